//! Finding the way by which a function returns at once, such as a recursion's base case.
//!
//! That much can be inlined where the whole is too large. It has no effects, so the other way just makes the call.

use smallvec::SmallVec;

use crate::bytecode::{Function, Op, OpIndex};
use crate::link::Body;

/// In opcodes, as are the next.
const MAX_LENGTH: usize = 12;
/// A frame has room for each opcode, however few are walked.
const MAX_FUNCTION_SIZE: usize = 1000;
/// The share of calls that must take it, if that is known.
const MIN_SHARE: f32 = 0.2;

/// In order.
pub(super) type Shortcut = SmallVec<[OpIndex; MAX_LENGTH]>;

pub(super) fn find(body: &Body, is_recursion: bool, uses_profiles: bool) -> Option<Shortcut> {
    let function = Some(body.function()).filter(|function| function.ops.len() <= MAX_FUNCTION_SIZE)?;
    let mut start = Shortcut::new();
    let test = follow(function, 0, &mut start)?;
    let is_plain = |reg| !body.linked.ty(function.reg_type(reg)).is_pointer();
    let target = match function.ops[test as usize] {
        Op::JTrue { target, .. }
        | Op::JFalse { target, .. }
        | Op::JNull { target, .. }
        | Op::JNotNull { target, .. } => target,
        Op::JSLt { lhs, rhs, target }
        | Op::JSGte { lhs, rhs, target }
        | Op::JSGt { lhs, rhs, target }
        | Op::JSLte { lhs, rhs, target }
        | Op::JNotLt { lhs, rhs, target }
        | Op::JNotGte { lhs, rhs, target }
        | Op::JEq { lhs, rhs, target }
        | Op::JNotEq { lhs, rhs, target }
            if is_plain(lhs) && is_plain(rhs) =>
        {
            target
        }
        _ => return None,
    };
    let counts = body.version.profile().filter(|_| uses_profiles).map(|profile| profile.counts(test as usize));
    let is_taken = |side: usize| {
        counts.map_or(is_recursion, |counts| counts[side] as f32 > MIN_SHARE * (counts[0] as f32 + counts[1] as f32))
    };
    [test + 1, target].into_iter().enumerate().filter(|&(side, first)| first > test && is_taken(side)).find_map(
        |(_, first)| {
            let mut way = start.clone();
            matches!(function.ops[follow(function, first, &mut way)? as usize], Op::Ret { .. }).then_some(way)
        },
    )
}

/// Lists opcodes that have no effect and cannot throw, and then the first other one, which it also gives.
fn follow(function: &Function, mut at: OpIndex, way: &mut Shortcut) -> Option<OpIndex> {
    while way.len() < MAX_LENGTH {
        way.push(at);
        at = match function.ops.get(at as usize)? {
            &Op::JAlways { target } if target > at => target,
            Op::Mov { .. } | Op::Int { .. } | Op::Float { .. } | Op::Bool { .. } | Op::Null { .. } | Op::Nop => at + 1,
            Op::Add { .. }
            | Op::Sub { .. }
            | Op::Mul { .. }
            | Op::Neg { .. }
            | Op::Not { .. }
            | Op::ToSFloat { .. } => at + 1,
            Op::Shl { .. } | Op::SShr { .. } | Op::UShr { .. } | Op::And { .. } | Op::Or { .. } | Op::Xor { .. } => {
                at + 1
            }
            _ => return Some(at),
        };
    }
    None
}
