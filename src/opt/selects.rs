//! If-conversion: a small branch that the processor cannot predict becomes selects.

use super::ir::{Binary, Block, Condition, Graph, Inst, Terminator, Test, Value, Values};
use super::memory::{Access, Region};
use crate::platform::Class as Repr;

/// Branches with odds further from even than this are predicted well enough.
const MIN_UNPREDICTABLE_ODDS: f32 = 0.08;
const MAX_SELECTS: usize = 2;

/// One way of a branch.
struct Side {
    target: Block,
    args: Values,
    /// What it leaves in the place that was stored to just before the branch.
    stored: Option<Value>,
    /// What it computes, which does no harm on the other way.
    computed: Option<Value>,
}

/// Replaces a branch whose two ways do no more than pass different numbers to the same block, or correct the number
/// that has just been stored.
pub(super) fn replace_branch(graph: &mut Graph, block: Block) -> Option<()> {
    let Terminator::Branch { condition, then, otherwise, odds } = graph[block].terminator else { return None };
    let store = graph[block].insts.last().and_then(|&last| match graph[last] {
        Inst::Store(access, stored) if access.slot.region != Region::Volatile => Some((access, stored)),
        _ => None,
    });
    let (a, b) = (side(graph, then, store)?, side(graph, otherwise, store)?);
    if a.target != b.target {
        return None;
    }
    let condition =
        a.computed.or(b.computed).map_or(condition, |computed| against_negation(graph, condition, computed));
    let choices = || a.args.iter().copied().zip(b.args.iter().copied()).chain(a.stored.zip(b.stored));
    let mut differing: Vec<_> = choices().filter(|(a, b)| a != b).collect();
    differing.sort_unstable();
    differing.dedup();
    let pays = odds.min(1.0 - odds) >= MIN_UNPREDICTABLE_ODDS
        && differing.len() <= MAX_SELECTS
        && differing.iter().all(|&(a, b)| has_quick_select(graph, condition, a, b));
    if !differing.is_empty() && !pays {
        return None;
    }
    for side in [then, otherwise] {
        graph[side] = Default::default();
    }
    graph[block].insts.extend(a.computed.into_iter().chain(b.computed));
    let select = |&(a, b): &(Value, Value)| graph.append(block, graph.repr(a), Inst::Select(condition, a, b));
    let selects: Values = differing.iter().map(select).collect();
    let choose = |pair: (Value, Value)| differing.binary_search(&pair).map_or(pair.0, |index| selects[index]);
    if let Some(((access, earlier), pair)) = store.zip(a.stored.zip(b.stored))
        && pair != (earlier, earlier)
    {
        graph.append(block, Repr::Void, Inst::Store(access, choose(pair)));
    }
    graph[block].terminator = Terminator::Jump(a.target, a.args.into_iter().zip(b.args).map(choose).collect());
    Some(())
}

fn side(graph: &Graph, block: Block, store: Option<(Access, Value)>) -> Option<Side> {
    let Terminator::Jump(target, ref args) = graph[block].terminator else { return None };
    let plain = || Side { target, args: args.clone(), stored: store.map(|(_, stored)| stored), computed: None };
    let only = match graph[block].insts[..] {
        [] => return Some(plain()),
        [only] => only,
        _ => return None,
    };
    match graph[only] {
        // It may be non-negative only because of the branch.
        _ if graph.non_negative.contains(&only) => None,
        Inst::Binary(op, ..) if !op.divides() && !graph.repr(only).is_float() || negation(graph, only).is_some() => {
            Some(Side { computed: Some(only), ..plain() })
        }
        Inst::Store(access, stored) if store?.0 == access => Some(Side { stored: Some(stored), ..plain() }),
        _ => None,
    }
}

/// The zero and the operand, if a value is the negative of a float.
fn negation(graph: &Graph, value: Value) -> Option<(Value, Value)> {
    let Inst::Binary(Binary::Sub, zero, operand) = graph[value] else { return None };
    (graph.repr(value).is_float() && graph.as_constant(zero) == Some(0)).then_some((zero, operand))
}

/// A float compares with its negative as it does with zero. Put that way, `x < 0 ? -x : x` is the greater of two.
fn against_negation(graph: &Graph, condition: Condition, negative: Value) -> Condition {
    match negation(graph, negative) {
        Some(pair) if pair == (condition.lhs, condition.rhs) => Condition { lhs: negative, ..condition },
        Some(pair) if pair == (condition.rhs, condition.lhs) => Condition { rhs: negative, ..condition },
        _ => condition,
    }
}

/// Of floats, x86-64 selects only the lesser or the greater without a branch.
fn has_quick_select(graph: &Graph, Condition { test, lhs, rhs }: Condition, a: Value, b: Value) -> bool {
    match graph.repr(a) {
        repr if repr.is_float() => test == Test::Less && [(lhs, rhs), (rhs, lhs)].contains(&(a, b)),
        repr => repr.size() == size_of::<i32>(),
    }
}
