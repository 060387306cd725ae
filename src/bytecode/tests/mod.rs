//! Tests that need the inside of a module. `jit-tests/` has those that go through the command.

mod limits;
mod refusals;
mod round_trip;

use std::fs;
use std::path::Path;

use super::{Module, Opcode, verify};

const HELLO: &[u8] = include_bytes!("../../../docs/examples/hello/hello.hl");
const MANUAL: &str = include_str!("../../../docs/bytecode.md");
const MAIN: &str = "fun main() -> void {\nreg nothing: void\nRet nothing\n}\n";

fn tests_folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/jit-tests"))
}

/// Why a text with an empty `main` added is not a valid module.
fn refusal(text: &str) -> Option<String> {
    match Module::parse(&format!("{text}\n{MAIN}")) {
        Ok(module) => module.functions.iter().find_map(|function| Some(verify(&module, function).err()?.to_string())),
        Err(error) => Some(error.to_string()),
    }
}

#[test]
fn every_opcode_has_a_test() {
    let mut untested: Vec<_> = Opcode::ALL.iter().map(|opcode| opcode.name()).collect();
    for entry in fs::read_dir(tests_folder().join("opcodes")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let (claims, code): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with(";! opcodes:"));
        let code = code.iter().filter(|line| !line.starts_with("; "));
        let used: Vec<_> = code.flat_map(|line| line.split([' ', ','])).collect();
        for name in claims.iter().flat_map(|line| line.split(' ').skip(2)) {
            assert!(used.contains(&name), "a test names {name} but does not use it");
            untested.retain(|other| *other != name);
        }
    }
    assert!(untested.is_empty(), "no file in jit-tests/opcodes tests {untested:?}");
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let example = MANUAL.split("```").find_map(|block| block.strip_prefix("hlt")).unwrap();
    let module = Module::parse(example).unwrap();
    module.functions.iter().for_each(|function| drop(verify(&module, function).unwrap()));
}
