//! `hlift bundle`.
//!
//! What it does to a Windows executable is tested on every system, with one that has headers and no code. Under Wine,
//! the same tests also run the real thing.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::process::Command;

use libtest2_mimic::Trial;
use object::Object;
use object::read::pe::PeFile64;

use crate::bad_input::OVERSIZED;
use crate::command::{PROGRAM, build, text};
use crate::process::{Folder, Outcome, TIMEOUT, executable, hlift};
use crate::{Result, root, target, trial};

const OUTPUT: &str = "[4,299995,[]]\n";
const MODULE_MARK: &[u8] = b"\0hlift\0\x01";

pub fn trials() -> Vec<Trial> {
    macro_rules! named {
        ($($test:ident),*) => { [$((stringify!($test), $test as fn(&Folder) -> Result)),*] };
    }
    let tests = named![
        passes_every_argument_on,
        format_1_runs_and_opens,
        oversized_module,
        holds_precompiled_code,
        holds_the_profile,
        carries_code_to_another_base,
        a_bundle_can_be_the_base,
        mistakes_leave_no_file,
        only_a_plain_file_is_replaced,
        libraries_are_copied,
        windows_look,
        signing
    ];
    let windows_tests = named![asks_for_the_fast_gpu, a_failure_without_a_console_is_logged];
    let make = |(name, test): (&str, fn(&Folder) -> Result)| {
        let name = format!("bundle/{name}");
        trial(name.clone(), move || Folder::with(&name, test))
    };
    tests.into_iter().chain(windows_tests.into_iter().filter(|_| target::is_windows())).map(make).collect()
}

fn play(folder: &Folder, game: &str, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8(folder.step(target::command(folder.join(game)).args(args))?)?)
}

fn passes_every_argument_on(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    text(folder, &["bundle", "main.hl", "-o", "my game.exe"])?;
    fs::remove_file(folder.join("main.hl"))?;
    assert_eq!(play(folder, "my game.exe", &["--help", "é"])?, "[4,299995,[--help,é]]\n");
    Ok(())
}

/// The file is put together here, as the first release did it.
fn format_1_runs_and_opens(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    let module = fs::read(folder.join("main.hl"))?;
    fs::copy(executable(), folder.join("game.exe"))?;
    let parts = [&module, &(module.len() as u64).to_le_bytes()[..], MODULE_MARK].concat();
    fs::File::options().append(true).open(folder.join("game.exe"))?.write_all(&parts)?;
    assert_eq!(text(folder, &["dump", "game.exe"])?, text(folder, &["dump", "main.hl"])?);
    text(folder, &["bundle", "game.exe", "-o", "renewed.exe"])?;
    assert_eq!([play(folder, "game.exe", &[])?, play(folder, "renewed.exe", &[])?], [OUTPUT; 2]);
    text(folder, &["precompile", "game.exe"])?;
    assert_eq!(play(folder, "game.exe", &[])?, OUTPUT);
    Ok(())
}

/// The figure of `--stats`, when the command runs a bundle with no cache.
fn precompiled_hits(folder: &Folder, game: &str) -> Result<u64> {
    let Outcome { stdout, stderr, .. } = folder.run(hlift().args(["--no-cache", "--stats", game]), "", TIMEOUT)?;
    assert_eq!(String::from_utf8(stdout)?, OUTPUT, "{stderr}");
    Ok(stderr.lines().find_map(|line| line.strip_prefix("precompiled hits")).ok_or("no figure")?.trim().parse()?)
}

fn holds(folder: &Folder, game: &str, file: &str) -> Result<bool> {
    Ok(memchr::memmem::find(&fs::read(folder.join(game))?, &fs::read(folder.join(file))?).is_some())
}

fn holds_precompiled_code(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    // Such as another version of hlift may have left.
    fs::write(folder.join("main.hl.code"), "unusable")?;
    text(folder, &["bundle", "main.hl", "-o", "game.exe"])?;
    assert!(precompiled_hits(folder, "game.exe")? > 0);
    text(folder, &["bundle", "game.exe", "-o", "plain.exe", "--no-precompile"])?;
    assert_eq!(precompiled_hits(folder, "plain.exe")?, 0);
    assert!(text(folder, &["precompile", "plain.exe"])?.ends_with(" into plain.exe\n"));
    assert!(precompiled_hits(folder, "plain.exe")? > 0);
    assert_eq!(play(folder, "plain.exe", &[])?, OUTPUT);
    Ok(())
}

fn holds_the_profile(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    text(folder, &["--compile-threads=0", "main.hl"])?;
    text(folder, &["precompile", "--use-profile", "main.hl"])?;
    fs::rename(folder.join("main.hl.code"), folder.join("profiled"))?;
    text(folder, &["bundle", "main.hl", "-o", "from-the-cache.exe"])?;

    // As on a machine that builds the game, and has never run it.
    fs::remove_dir_all(folder.join("code-cache"))?;
    text(folder, &["bundle", "main.hl", "-o", "no-profile.exe"])?;
    let size = |game: &str| fs::metadata(folder.join(game)).map(|file| file.len());
    assert_ne!(size("from-the-cache.exe")?, size("no-profile.exe")?);
    fs::write(folder.join("main.hl.code"), fs::read(folder.join("profiled"))?)?;
    text(folder, &["bundle", "main.hl", "-o", "from-the-file.exe"])?;
    assert!(holds(folder, "from-the-file.exe", "profiled")?);
    Ok(())
}

fn carries_code_to_another_base(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    fs::write(folder.join("mac"), mac_base())?;
    fs::write(folder.join("main.hl.code"), "compiled on that platform")?;
    text(folder, &["bundle", "main.hl", "-o", "game", "--base", "mac"])?;
    assert!(holds(folder, "game", "main.hl.code")?);
    let refusal = folder.run(hlift().args(["precompile", "game"]), "", TIMEOUT)?.stderr;
    assert!(refusal.contains("game: it is for macOS"), "{refusal}");
    Ok(())
}

fn oversized_module(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    text(folder, &["bundle", "main.hl", "-o", "game.exe"])?;
    let mut game = fs::File::options().write(true).open(folder.join("game.exe"))?;
    game.seek(SeekFrom::End(OVERSIZED as i64))?;
    game.write_all(&[&OVERSIZED.to_le_bytes(), MODULE_MARK].concat())?;
    drop(game);
    let Outcome { status, stderr, .. } = folder.run(&mut target::command(folder.join("game.exe")), "", TIMEOUT)?;
    assert!(status.code() == Some(1) && stderr.contains("game.exe: over the limit"), "{status}: {stderr}");
    Ok(())
}

fn a_bundle_can_be_the_base(folder: &Folder) -> Result {
    build(folder, "class Main { static function main() Sys.println('an earlier game'); }")?;
    text(folder, &["bundle", "main.hl", "-o", "first.exe"])?;
    build(folder, PROGRAM)?;
    text(folder, &["bundle", "main.hl", "-o", "second.exe", "--base", "first.exe"])?;
    assert_eq!(play(folder, "second.exe", &[])?, OUTPUT);
    let second = fs::read(folder.join("second.exe"))?;
    assert_eq!(memchr::memmem::find(&second, b"an earlier game"), None);
    Ok(())
}

/// An ELF header for AArch64, followed by what tells hlift from other programs.
fn linux_base() -> Vec<u8> {
    let mut header = [0; 64];
    header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    header[18] = 183;
    [&header, &b"HLIFT_CACHE_DIR"[..]].concat()
}

fn mac_base() -> Vec<u8> {
    [&b"\xCF\xFA\xED\xFE"[..], &[0; 28], b"HLIFT_CACHE_DIR"].concat()
}

const PE_HEADER: usize = 0x40;
const SUBSYSTEM: usize = 92;

/// The command itself if that is for Windows, or else a console program with one section and no code.
fn windows_base(folder: &Folder) -> Result<&'static str> {
    let mut file = vec![0; 0x400];
    let fields: [(usize, &[u8]); 13] = [
        (0, b"MZ"),
        (0x3C, &[PE_HEADER as u8]),
        // x86-64, one section, and the size of the optional header.
        (PE_HEADER, b"PE\0\0\x64\x86\x01"),
        (PE_HEADER + 20, b"\xF0\0\x22\0\x0B\x02"),
        // The alignment of sections in memory and in the file, then the sizes of the image and of the headers.
        (PE_HEADER + 56, b"\0\x10\0\0\0\x02"),
        (PE_HEADER + 80, b"\0\x20\0\0\0\x02"),
        (PE_HEADER + SUBSYSTEM, &[3]),
        // The number of data directories.
        (PE_HEADER + 132, &[16]),
        // The section's name, its size and place in memory, and the same in the file.
        (PE_HEADER + 264, b".rdata"),
        (PE_HEADER + 272, b"\0\x02\0\0\0\x10"),
        (PE_HEADER + 280, b"\0\x02\0\0\0\x02"),
        (PE_HEADER + 300, b"\x40\0\0\x40"),
        (0x200, b"HLIFT_CACHE_DIR"),
    ];
    fields.into_iter().for_each(|(at, bytes)| file[at..][..bytes.len()].copy_from_slice(bytes));
    fs::write(folder.join("base.exe"), if target::is_windows() { fs::read(executable())? } else { file })?;
    Ok("base.exe")
}

fn mistakes_leave_no_file(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    fs::write(folder.join("linux"), linux_base())?;
    fs::write(folder.join("other"), &linux_base()[..64])?;
    let windows = windows_base(folder)?;
    for (args, reason) in [
        (&["-o", "main.hl"][..], "its own module"),
        (&["-o", "linux", "--base", "linux"], "its own base"),
        (&["-o", "game.exe", "--base", "main.hl"], "main.hl: it is not an executable of hlift"),
        (&["-o", "game.exe", "--base", "other"], "other: it is not an executable of hlift"),
        (&["-o", "game.exe", "--base", "linux", "--no-console"], "not for Linux on AArch64"),
        (&["-o", "game.exe", "--base", windows, "--icon", "main.hl"], "main.hl: it is not an .ico file"),
        (&["-o", "game.exe", "--copy-libraries", "nowhere"], "nowhere: "),
    ] {
        let Outcome { status, stderr, .. } = folder.run(hlift().args(["bundle", "main.hl"]).args(args), "", TIMEOUT)?;
        assert!(status.code() == Some(1) && stderr.contains(reason), "{args:?}: {status}: {stderr}");
        assert!(!folder.join("game.exe").exists(), "{args:?}");
    }
    Ok(())
}

fn only_a_plain_file_is_replaced(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    fs::create_dir(folder.join("folder.exe"))?;
    let mut outputs = vec!["folder.exe"];
    #[cfg(unix)]
    if !target::is_windows() {
        fs::write(folder.join("game"), "")?;
        std::os::unix::fs::symlink("game", folder.join("link"))?;
        text(folder, &["bundle", "main.hl", "-o", "link"])?;
        assert!(folder.join("link").is_symlink());
        assert_eq!(play(folder, "game", &[])?, OUTPUT);
        folder.step(Command::new("mkfifo").arg("pipe"))?;
        outputs.push("pipe");
    }
    for output in outputs {
        let Outcome { stderr, .. } = folder.run(hlift().args(["bundle", "main.hl", "-o", output]), "", TIMEOUT)?;
        assert!(stderr.contains("it is not a plain file") && !folder.join(output).is_file(), "{output}: {stderr}");
    }
    Ok(())
}

fn libraries_are_copied(folder: &Folder) -> Result {
    let source = "class Main {
        @:hlNative('sample', 'fail') static function fail(code:Int) {}
        @:hlNative('?absent', 'nothing') static function nothing() {}
        static function main() try { fail(7); nothing(); } catch (e:Dynamic) Sys.println('called');
    }";
    build(folder, source)?;
    fs::create_dir(folder.join("out"))?;
    let bundle = |args: &[&str]| {
        folder
            .run(hlift().args(["bundle", "main.hl", "-o", "out/game.exe"]).args(args), "", TIMEOUT)
            .map(|run| run.stderr)
    };
    assert!(bundle(&["--copy-libraries", "."])?.contains("sample.hdll is in none of the folders"));
    let notes = bundle(&[])?;
    assert!(notes.contains("has no precompiled code") && notes.contains("ship sample.hdll beside out/game.exe"));

    target::build_library(folder, &root().join("libraries/c/sample.c"))?;
    fs::write(folder.join("mac"), mac_base())?;
    assert!(bundle(&["--copy-libraries", ".", "--base", "mac"])?.contains("it is not a library for macOS"));
    fs::rename(folder.join("sample.hdll"), folder.join("logs/sample.hdll"))?;
    // On Windows, `logs` also has the `libhl.dll` that the library was linked against.
    assert_eq!(bundle(&["--copy-libraries", ".", "--copy-libraries", "logs"])?, "");
    assert_eq!(fs::read_dir(folder.join("out"))?.count(), 2);
    assert_eq!(play(folder, "out/game.exe", &[])?, "called\n");
    Ok(())
}

/// Checks that a bundle for Windows has the module, and runs it if it can.
fn check_windows_bundle(folder: &Folder, game: &str) -> Result {
    assert_eq!(text(folder, &["dump", game])?, text(folder, &["dump", "main.hl"])?);
    if target::is_windows() {
        assert_eq!(play(folder, game, &[])?, OUTPUT);
    }
    Ok(())
}

fn windows_look(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    // One image of 1 by 1 pixels, whose data is only copied.
    let picture = b"the icon's picture";
    let header = [0, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1, 0, 32, 0, picture.len() as u8, 0, 0, 0, 22, 0, 0, 0];
    fs::write(folder.join("game.ico"), [&header[..], picture].concat())?;
    let base = windows_base(folder)?;
    text(folder, &["bundle", "main.hl", "-o", "game", "--base", base, "--no-console", "--icon", "game.ico"])?;
    if target::is_windows() {
        text(folder, &["precompile", "game.exe"])?;
    }
    let game = editpe::Image::parse_file(folder.join("game.exe"))?;
    assert_eq!(game.subsystem(), editpe::constants::IMAGE_SUBSYSTEM_WINDOWS_GUI);
    assert_eq!(game.resource_directory().ok_or("no resources")?.get_main_icon()?, Some(&picture[..]));
    check_windows_bundle(folder, "game.exe")
}

fn sign(folder: &Folder, file: &str) -> Result<String> {
    let signed = format!("signed-{file}");
    let keys = ["-certs", "signer.pem", "-key", "signer.key"];
    folder.step(Command::new("osslsigncode").arg("sign").args(keys).args(["-in", file, "-out", &signed]))?;
    folder.step(Command::new("osslsigncode").args(["verify", "-CAfile", "signer.pem", "-in", &signed]))?;
    Ok(signed)
}

fn signing(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=signer -addext extendedKeyUsage=codeSigning";
    folder.step(Command::new("openssl").args(request.split(' ')).args([
        "-keyout",
        "signer.key",
        "-out",
        "signer.pem",
    ]))?;
    // The base's own signature must go. An odd length makes the second signature need padding.
    let base = sign(folder, windows_base(folder)?)?;
    let module = fs::File::options().append(true).open(folder.join("main.hl"))?;
    module.set_len(module.metadata()?.len() | 1)?;
    text(folder, &["bundle", "main.hl", "-o", "game.exe", "--base", &base])?;
    check_windows_bundle(folder, "game.exe")?;
    let signed = sign(folder, "game.exe")?;
    assert!(folder.run(hlift().args(["precompile", &signed]), "", TIMEOUT)?.stderr.contains("it is signed"));
    check_windows_bundle(folder, &signed)
}

fn asks_for_the_fast_gpu(folder: &Folder) -> Result {
    build(folder, PROGRAM)?;
    text(folder, &["bundle", "main.hl", "-o", "game.exe", "--no-console"])?;
    let bytes = fs::read(folder.join("game.exe"))?;
    let game = PeFile64::parse(&*bytes)?;
    for name in ["NvOptimusEnablement", "AmdPowerXpressRequestHighPerformance"] {
        let export = game.exports()?.into_iter().find(|export| export.name() == name.as_bytes()).ok_or(name)?;
        let data = game.section_table().pe_data_at(&*bytes, (export.address() - game.relative_address_base()) as u32);
        assert_eq!(data.and_then(<[u8]>::first_chunk), Some(&1u32.to_le_bytes()), "{name}");
    }
    Ok(())
}

/// The tests redirect the game's output, so it shows no message box.
fn a_failure_without_a_console_is_logged(folder: &Folder) -> Result {
    let source = "class Main { static function main() {
        if (Sys.args().length == 0) throw 'out of luck';
        var log = Sys.getEnv('TEMP') + '/failing game.log';
        Sys.print(sys.io.File.getContent(log));
        sys.FileSystem.deleteFile(log);
    } }";
    build(folder, source)?;
    text(folder, &["bundle", "main.hl", "-o", "failing game.exe", "--no-console"])?;
    let outcome = folder.run(&mut target::command(folder.join("failing game.exe")), "", TIMEOUT)?;
    assert_eq!(outcome.status.code(), Some(1));
    let log = text(folder, &["main.hl", "read the log"])?;
    assert!(log.contains("out of luck") && log.contains("Main.main"), "{log}");
    Ok(())
}
