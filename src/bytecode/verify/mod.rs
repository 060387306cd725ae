//! Checks a function before it first runs, so that the interpreter and the compiler can rely on it.
//!
//! It makes damage and version skew a clear error. It is not a sandbox: bytecode has raw memory access and unchecked
//! casts, so one pointer type is accepted for another.

mod indices;
mod traps;
mod typing;

use super::{Function, Module, OpIndex, Reg, VerifyError};

/// What is wrong with an opcode, or with a function as a whole.
type Checked<T = ()> = Result<T, String>;

/// What verification has learnt about a function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verified {
    /// For each opcode, an index into `handlers` or one beyond it. Empty if the function catches nothing.
    regions: Box<[u32]>,
    handlers: Box<[Handler]>,
}

/// Where an exception goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handler {
    pub(crate) target: OpIndex,
    pub(crate) exception: Reg,
}

impl Verified {
    /// The handler of the innermost try region around an opcode. Unreachable opcodes have none.
    #[inline]
    pub(crate) fn handler(&self, op: OpIndex) -> Option<Handler> {
        self.handlers.get(*self.regions.get(op as usize)? as usize).copied()
    }
}

pub(crate) fn verify_all(module: &Module) -> Result<(), VerifyError> {
    module.functions.iter().try_for_each(|function| verify(module, function).map(drop))
}

/// Verifies a function of the module, or one derived from it.
pub(crate) fn verify(module: &Module, function: &Function) -> Result<Verified, VerifyError> {
    check(module, function).map_err(|(at, problem)| {
        let mut place = module.function_name(function.id).escape_debug().to_string();
        if let Some(at) = at {
            place += &format!(", opcode {at} ({})", function.ops[at as usize].opcode().name());
            if let Some(position) = module.position(function, at) {
                place += &format!(", at {}", position.to_string().replace(char::is_control, " "));
            }
        }
        VerifyError { place, problem: problem.replace(char::is_control, " ") }
    })
}

fn check(module: &Module, function: &Function) -> Result<Verified, (Option<OpIndex>, String)> {
    let ops = &function.ops[..];
    let typing = typing::Typing::new(module, function);
    typing.check_arguments().map_err(|problem| (None, problem))?;
    let mut has_traps = false;
    for (at, op) in (0..).zip(ops) {
        indices::check(module, function.regs.len(), ops, at)
            .and_then(|()| typing.check(op))
            .map_err(|problem| (Some(at), problem))?;
        has_traps |= traps::is_boundary(op);
    }
    if ops.last().is_none_or(|last| last.falls_through()) {
        return Err(((ops.len() as u32).checked_sub(1), "control runs off the end".into()));
    }
    if has_traps {
        traps::regions(ops).map_err(|(at, problem)| (Some(at), problem.into()))
    } else {
        Ok(Verified::default())
    }
}
