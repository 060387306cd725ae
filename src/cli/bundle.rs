//! A game in one executable: a copy of the command, then a module, then a trailer that says so.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{Result, complain, in_file};
use crate::bytecode::{self, Module};
use crate::{natives, platform};

/// Ends the trailer, after the module's length.
const MARK: [u8; 8] = *b"\0hlift\0\x01";
const TRAILER_SIZE: i64 = 16;

pub(super) fn write(file: &Path, output: &Path) -> Result {
    let bytes = fs::read(file).map_err(in_file(file))?;
    let module = Module::read(bytes.clone()).map_err(in_file(file))?;
    bytecode::verify_all(&module).map_err(in_file(file))?;
    let lacks_suffix = !env::consts::EXE_EXTENSION.is_empty() && output.extension().is_none();
    let output = if lacks_suffix { output.with_extension(env::consts::EXE_EXTENSION) } else { output.into() };
    if fs::canonicalize(&output).is_ok_and(|output| fs::canonicalize(file).is_ok_and(|file| file == output)) {
        return Err(in_file(&output)("the executable would replace its own module"));
    }
    write_executable(&bytes, &output).map_err(in_file(&output))?;

    let mut libraries: Vec<_> = module.natives.iter().map(|native| module.name(native.library)).collect();
    libraries.retain(|library| !library.starts_with('?') && !natives::is_built_in(library));
    libraries.sort_unstable();
    libraries.dedup();
    libraries.iter().for_each(|library| complain(format_args!("ship {library}.hdll beside {}", output.display())));
    Ok(())
}

fn write_executable(module: &[u8], output: &Path) -> io::Result<()> {
    platform::files::replace(output, |partial| {
        io::copy(&mut File::open(env::current_exe()?)?, partial)?;
        [module, &(module.len() as u64).to_le_bytes(), &MARK]
            .into_iter()
            .try_for_each(|part| partial.write_all(part))?;
        platform::files::make_executable(partial)
    })
}

/// This executable and the module in it, if it is a bundle.
pub(super) fn own() -> Option<(PathBuf, Vec<u8>)> {
    let path = env::current_exe().ok()?;
    let (mut file, mut trailer) = (File::open(&path).ok()?, [[0; 8]; 2]);
    let end = file.seek(SeekFrom::End(-TRAILER_SIZE)).ok()?;
    file.read_exact(trailer.as_flattened_mut()).ok().filter(|()| trailer[1] == MARK)?;
    let len = u64::from_le_bytes(trailer[0]);
    // What cannot be read shows as a truncated module.
    let mut module = Vec::new();
    file.seek(SeekFrom::Start(end.saturating_sub(len))).and_then(|_| file.take(len).read_to_end(&mut module)).ok();
    Some((path, module))
}
