//! Each limit admits its figure and refuses one more.

use super::{MAIN, refusal};
use crate::bytecode::limits::{ARGUMENTS, FILE_SIZE, Limit, MEMBERS, NESTING, OPCODES, REGISTERS, TABLE, TYPE_SIZE};
use crate::bytecode::{FunDef, LoadError, Module, Op, Reg, TypeDef, TypeId};

/// `load` gives the error, if any, for a module with that many of what is limited.
fn assert_exact(limit: &Limit, load: impl Fn(usize) -> Option<String>) {
    assert_eq!(load(limit.max), None);
    assert_eq!(load(limit.max + 1), Some(over(limit)));
}

fn over(limit: &Limit) -> String {
    limit.check(usize::MAX).unwrap_err().to_string()
}

fn load_after(change: impl FnOnce(&mut Module)) -> Option<String> {
    let mut module = Module::parse(MAIN).unwrap();
    change(&mut module);
    Module::read(module.write()).err().map(|error| error.to_string())
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn file_size() {
    // Untouched pages of zeroes take no memory.
    let load = |size| Module::read(vec![0; size]).unwrap_err();
    assert_eq!(load(FILE_SIZE.max), LoadError::Foreign);
    assert_eq!(load(FILE_SIZE.max + 1).to_string(), over(&FILE_SIZE));
}

#[test]
fn tables() {
    assert_exact(&TABLE, |count| load_after(|module| module.globals = vec![TypeId(0); count]));
}

#[test]
fn registers() {
    assert_exact(&REGISTERS, |count| load_after(|module| module.functions[0].regs = vec![TypeId(0); count].into()));
}

#[test]
fn opcodes() {
    let code = |count| std::iter::repeat_n(Op::Ret { src: Reg(0) }, count).collect();
    assert_exact(&OPCODES, |count| load_after(|module| module.functions[0].ops = code(count)));
}

#[test]
fn arguments() {
    assert_exact(&ARGUMENTS, |count| refusal(&format!("native a@b({}) -> void", vec!["i32"; count].join(", "))));
}

#[test]
fn members() {
    assert_exact(&MEMBERS, |count| {
        refusal(&format!("class C {{\n{}}}", numbered(count, |n| format!("field f{n}: u8\n"))))
    });
    assert_exact(&MEMBERS, |count| refusal(&format!("enum E {{\n{}}}", numbered(count, |n| format!("case K{n}\n")))));
}

#[test]
fn nesting() {
    let derived = |n| format!("class C{} extends C{n} {{\n}}\n", n + 1);
    assert_exact(&NESTING, |count| refusal(&format!("class C0 {{\n}}\n{}", numbered(count, derived))));
    let references = |count: usize| (0..count as u32).map(|n| TypeDef::Ref(TypeId(if n == 0 { 0 } else { n + 1 })));
    assert_exact(&NESTING, |count| load_after(|module| module.types.extend(references(count))));
    let deep = 100_000;
    assert_eq!(refusal(&format!("global g: {}i32{}", "ref<".repeat(deep), ">".repeat(deep))), Some(over(&NESTING)));
}

#[test]
fn types_that_double_at_each_level() {
    let doubling = |levels: u32| {
        let level = |n| TypeDef::Fun(FunDef { args: [TypeId(n)].into(), ret: TypeId(n) });
        load_after(|module| module.types.extend((1..=levels).map(level)))
    };
    assert_eq!(doubling(16), None);
    assert_eq!(doubling(17), Some(over(&TYPE_SIZE)));
    assert_eq!(doubling(200), Some(over(&TYPE_SIZE)));
}

#[test]
fn the_manual_states_each_limit() {
    let manual = super::MANUAL.to_lowercase().replace(',', "");
    for limit in [FILE_SIZE, TABLE, REGISTERS, OPCODES, ARGUMENTS, MEMBERS, NESTING, TYPE_SIZE] {
        let is_its_row = |row: &str| row.contains(limit.what) && row.ends_with(&format!("| {} |", limit.max));
        assert!(manual.lines().any(is_its_row), "docs/bytecode.md lacks the limit on {}", limit.what);
    }
}
