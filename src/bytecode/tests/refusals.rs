//! What the parser, the loader and the verifier refuse, and in which words.

use super::{HELLO, MAIN, refusal};
use crate::bytecode::{FunctionId, Module, Op, OperandMut, TypeDef, TypeId, verify};

/// The cases of a table: each line is `text | more text => message`.
fn cases(table: &str) -> impl Iterator<Item = (String, &str)> {
    table.lines().filter_map(|line| line.split_once(" => ")).map(|(text, message)| (text.replace(" | ", "\n"), message))
}

fn assert_refused(table: &str, module: impl Fn(&str) -> String) {
    let wrong = cases(table).filter_map(|(text, message)| {
        let found = refusal(&module(&text));
        (!found.as_ref().is_some_and(|found| found.ends_with(message))).then(|| format!("{text}\ngave {found:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn wrong_opcodes() {
    let table = include_str!("../../../jit-tests/support/wrong-opcodes.txt");
    let (frame, table) = table.split_once("\n---\n").unwrap();
    assert_eq!(refusal(&frame.replace("CASE", "Nop")), None);
    assert_refused(table, |text| frame.replace("CASE", text));
}

#[test]
fn wrong_declarations() {
    assert_refused(include_str!("../../../jit-tests/support/wrong-declarations.txt"), str::to_owned);
}

#[test]
fn an_error_names_the_function_the_opcode_and_the_line() {
    let text = "class Game {\nmethod update = update\n}\nfun update(this: Game) -> void {\n\
                at Game.hx:11\nNop\nat Game.hx:12\nIncr this\nRet this\n}";
    let message = "invalid function Game.update, opcode 1 (Incr), at Game.hx:12: register 0 is class, not an integer";
    assert_eq!(refusal(text).unwrap(), message);
}

/// The text form cannot name what does not exist, so this changes each operand of a real module.
#[test]
fn every_index_is_checked() {
    const ABSENT: u32 = 1 << 20;
    let module = Module::read(HELLO.into()).unwrap();
    let mut seen = Vec::new();
    for (function, at, op) in
        module.functions.iter().flat_map(|f| f.ops.iter().enumerate().map(move |(at, op)| (f, at, op)))
    {
        if seen.contains(&op.opcode()) {
            continue;
        }
        seen.push(op.opcode());
        let mut operands = 0;
        op.for_each_operand(|_| operands += 1);
        for damaged in 0..operands {
            let (mut changed, mut position) = (op.clone(), 0..);
            changed.for_each_operand_mut(|operand| {
                use OperandMut::*;
                match operand {
                    _ if position.next() != Some(damaged) => {}
                    Out(reg) | In(reg) | InOut(reg) | Caught(reg) => reg.0 = ABSENT,
                    Args(regs) => regs.iter_mut().for_each(|reg| reg.0 = ABSENT),
                    List(regs) => regs.iter_mut().for_each(|reg| reg.0 = ABSENT),
                    Target(index) | Mark(index) | Index(index) => *index = ABSENT,
                    Cases(targets) => targets.fill(ABSENT),
                    Int(id) => id.0 = ABSENT,
                    Float(id) => id.0 = ABSENT,
                    String(id) => id.0 = ABSENT,
                    Bytes(id) => id.0 = ABSENT,
                    Function(id) => id.0 = ABSENT,
                    Global(id) => id.0 = ABSENT,
                    Type(id) => id.0 = ABSENT,
                    Flag(_) => {}
                }
            });
            let function = function.map_ops(|index, op: Op| if index == at { changed.clone() } else { op });
            let error = verify(&module, &function).err().map(|error| error.to_string());
            assert!(changed == *op || error.is_some_and(|error| error.contains(&ABSENT.to_string())), "{changed:?}");
        }
    }
    assert!(seen.len() > 50, "the module uses only {seen:?}");
}

#[test]
fn damaged_tables() {
    type Damage = fn(&mut Module);
    let read_after = |damage: Damage| {
        let mut module = Module::parse(MAIN).unwrap();
        damage(&mut module);
        Module::read(module.write()).unwrap_err().to_string()
    };
    let cases: [(Damage, &str); 6] = [
        (|module| module.types.push(TypeDef::Ref(TypeId(2))), "type 2 contains itself"),
        (|module| module.types.push(TypeDef::Null(TypeId(3))), "type 3 does not exist"),
        (|module| module.globals.push(TypeId(u32::MAX)), "type -1 does not exist"),
        (|module| module.entry = FunctionId(1), "function 1 does not exist"),
        (|module| module.functions[0].id = FunctionId(1), "function number 1 is out of range or used twice"),
        (|module| module.functions[0].ty = TypeId(0), "a function has type 0, which is not a function type"),
    ];
    for (damage, message) in cases {
        assert_eq!(read_after(damage), format!("damaged bytecode: {message}"));
    }
}
