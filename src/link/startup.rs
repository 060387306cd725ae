//! The parts of a module's entry function.
//!
//! Haxe's entry function sets up the types, runs each static initialiser, and ends by calling `main` and then perhaps
//! the event loop.

use crate::bytecode::{Function, FunctionId, Module, Op};

fn is_static(module: &Module, id: FunctionId, class: Option<&str>, name: &str) -> bool {
    let Some(member) = (id.index() < module.function_id_count()).then(|| module.member(id)).flatten() else {
        return false;
    };
    let owner = module.ty(member.owner).as_obj().map(|owner| module.name(owner.name));
    module.name(member.name) == name && class.is_none_or(|class| owner == Some(class))
}

/// The position of the call to `main`, or of the final return if there is none.
pub(crate) fn main_call(module: &Module) -> usize {
    let ops = &entry(module).ops;
    let end = ops.len().saturating_sub(1);
    let mut start = end;
    for (class, name) in [(Some("haxe.$EntryPoint"), "run"), (None, "main")] {
        if let Some(Op::Call0 { function, .. }) = ops[..start].last()
            && is_static(module, *function, class, name)
        {
            start -= 1;
        }
    }
    start
}

pub(crate) fn entry(module: &Module) -> &Function {
    module.function(module.entry).expect("loading checks that the entry is a function")
}

/// The entry function, up to the call to `main`.
pub(super) fn without_main(module: &Module) -> Function {
    let (entry, start) = (entry(module), main_call(module));
    entry.map_ops(|at, op| if at >= start && op.as_direct_call().is_some() { Op::Nop } else { op })
}
