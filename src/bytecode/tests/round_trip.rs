//! Real modules come back from the writer byte for byte, and from the text form with the same meaning.

use std::process::Command;
use std::{env, fs};

use super::{HELLO, tests_folder};
use crate::bytecode::cursor::{Cursor, MAX_INDEX, write_index};
use crate::bytecode::{Module, debug, verify};

/// Compiles a test program with the compiler that `variable` names.
fn compile(variable: &str, flags: &str) -> Vec<u8> {
    let haxe = env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to Haxe, or use jit-tests/run"));
    let module = env::temp_dir().join(format!("hlift-{}-{variable}-{}.hl", std::process::id(), flags.len()));
    let mut command = Command::new(haxe);
    command.current_dir(tests_folder()).args(flags.split(' ')).args(["-D", "hl-ver=1.13.0", "-hl"]).arg(&module);
    assert!(command.status().unwrap().success(), "{command:?}");
    let bytes = fs::read(&module).unwrap();
    fs::remove_file(module).unwrap();
    bytes
}

fn assert_round_trips(file: &[u8], version: u8, has_debug: bool) {
    let mut module = Module::read(file.into()).unwrap();
    assert_eq!((module.version, module.debug_files.is_some()), (version, has_debug));
    // Otherwise the opcodes would only be copied.
    module.functions = module.functions.iter().map(|function| function.map_ops(|_, op| op)).collect();
    assert!(module.write() == file, "the writer changes the file");

    // The text form numbers functions anew, which can rename the ones that are known by their number.
    let parsed = Module::parse(&module.display().to_string()).unwrap();
    let text = parsed.display().to_string();
    assert!(Module::parse(&text).unwrap().display().to_string() == text, "printing and parsing change the text");
    assert_eq!((parsed.version, parsed.functions.len()), (version, module.functions.len()));
    for (before, after) in module.functions.iter().zip(&parsed.functions) {
        verify(&module, before).and(verify(&parsed, after)).unwrap();
        assert!(before.ops.iter().map(|op| op.opcode()).eq(after.ops.iter().map(|op| op.opcode())));
        assert!(module.positions(before).eq(parsed.positions(after)));
    }
}

#[test]
fn version_4() {
    assert_round_trips(HELLO, 4, true);
    assert_round_trips(&compile("HAXE", "-cp conformance -main StructLayout -D hl_no_debug"), 4, false);
    assert_round_trips(&compile("HAXE_4_2", "-cp bench -main SaveGames -dce no"), 4, true);
}

/// Haxe writes version 5 only for a program with blocks of bytes.
#[test]
fn version_5() {
    let flags = "-cp bench -main XmlLevels -dce no -resource ../docs/examples/hello/hello.hl@data haxe.Resource";
    assert_round_trips(&compile("HAXE", flags), 5, true);
    assert_round_trips(&compile("HAXE", &format!("{flags} -D hl_no_debug")), 5, false);
}

/// No released compiler writes version 6, which adds the end of its scope to each variable.
#[test]
fn version_6() {
    let mut module = Module::read(HELLO.into()).unwrap();
    let variables = |module: &Module| -> Vec<Vec<_>> {
        module.functions.iter().map(|function| module.assignments(function).collect()).collect()
    };
    let before = variables(&module);
    assert!(before.concat().len() > 100);
    for (function, variables) in module.functions.iter_mut().zip(&before) {
        let mut encoded = debug::encode(&vec![debug::Place { file: Some(0), line: 7 }; function.ops.len()]);
        encoded.pop();
        write_index(&mut encoded, variables.len() as u32);
        for &(name, position) in variables {
            let numbers = [name.0, (position + 1).cast_unsigned(), function.ops.len() as u32];
            numbers.into_iter().for_each(|number| write_index(&mut encoded, number));
        }
        function.debug = encoded.into();
    }
    module.version = 6;
    let file = module.write();
    assert_round_trips(&file, 6, true);
    assert_eq!(variables(&Module::read(file).unwrap()), before);

    module.debug_files = None;
    module.functions.iter_mut().for_each(|function| function.debug = Vec::new().into());
    assert_round_trips(&module.write(), 6, false);
}

#[test]
fn indices_take_the_fewest_bytes() {
    let max = MAX_INDEX.cast_signed();
    for (index, size) in
        [(0, 1), (127, 1), (128, 2), (-1, 2), (8191, 2), (-8191, 2), (8192, 4), (-8192, 4), (max, 4), (-max, 4)]
    {
        let mut bytes = Vec::new();
        write_index(&mut bytes, index.cast_unsigned());
        assert_eq!((Cursor::new(&bytes).index().unwrap().cast_signed(), bytes.len()), (index, size));
    }
}

#[test]
fn text_saved_on_windows_is_the_same() {
    let text = Module::read(HELLO.into()).unwrap().display().to_string();
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert!(Module::parse(&saved).unwrap().write() == Module::parse(&text).unwrap().write());
}
