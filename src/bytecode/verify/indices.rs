//! Checks that what an opcode's operands point to exists.

use super::Checked;
use crate::bytecode::{Module, Op, OpIndex, Operand};

#[inline]
pub(super) fn check(module: &Module, regs: usize, ops: &[Op], at: OpIndex) -> Checked {
    let op = &ops[at as usize];
    let mut missing = None;
    op.for_each_operand(
        #[inline(always)]
        |operand| {
            use Operand::*;
            let mut exists = |what: &'static str, index: u32, count: usize| {
                if index as usize >= count {
                    missing = Some((what, index));
                }
            };
            match operand {
                Out(reg) | In(reg) | InOut(reg) | Caught(reg) => exists("register", reg.0, regs),
                Args(list) => list.iter().for_each(|reg| exists("register", reg.0, regs)),
                List(list) => list.iter().for_each(|reg| exists("register", reg.0, regs)),
                Target(target) => exists("jump target", *target, ops.len()),
                Cases(targets) => targets.iter().for_each(|target| exists("jump target", *target, ops.len())),
                Mark(end) => exists("end of switch", *end, ops.len() + 1),
                Int(id) => exists("integer", id.0, module.ints.len()),
                Float(id) => exists("float", id.0, module.floats.len()),
                String(id) => exists("string", id.0, module.strings.len()),
                Bytes(id) => exists("block of bytes", id.0, module.bytes_count()),
                Function(id) => exists("function", id.0, module.function_id_count()),
                Global(id) => exists("global", id.0, module.globals.len()),
                Type(id) => exists("type", id.0, module.types.len()),
                Index(_) | Flag(_) => {}
            }
        },
    );
    if regs == 0 && matches!(op, Op::CallThis { .. } | Op::GetThis { .. } | Op::SetThis { .. }) {
        missing = Some(("register", 0));
    }
    if let Some((what, index)) = missing {
        return Err(format!("{what} {} does not exist", index.cast_signed()));
    }

    // Every loop then passes a label, where it can be counted and stopped.
    let mut unlabelled = None;
    op.for_each_target(|target| {
        if target <= at && !matches!(ops[target as usize], Op::Label) {
            unlabelled = Some(target);
        }
    });
    unlabelled.map_or(Ok(()), |target| Err(format!("jumps back to opcode {target}, which is not a Label")))
}
