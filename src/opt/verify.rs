//! The IR verifier: checks what every pass may assume of a graph, so that a faulty pass is caught where it goes wrong.
//!
//! - Each value is defined once, and its definition dominates its uses.
//! - Operands, block arguments and results have the representations that their users need.
//! - Only jumps pass arguments, every other edge is the only way into its block, and each loop has one way in.
//! - A handler covers a call or an allocation, and its landing block is the only place for the exception.

use super::cfg::{Cfg, Dominators};
use super::ir::{Block, Condition, Graph, Inst, Terminator, Test, Unary, Value, widened};
use crate::platform::Class as Repr;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Fault {
    #[error("{0:?} is defined twice")]
    DefinedTwice(Value),
    #[error("{0:?} is used in {1:?}, where it is not defined")]
    NotDominated(Value, Block),
    #[error("{0:?} or an operand of it has the wrong representation")]
    Operand(Value),
    #[error("{0:?} is in the wrong place for its kind")]
    Misplaced(Value),
    #[error("the jump from {0:?} has the wrong arguments")]
    Arguments(Block),
    #[error("the terminator of {0:?} has a wrong operand")]
    Terminator(Block),
    #[error("the edge from {0:?} to {1:?} must be the only way in, and pass nothing")]
    SharedEdge(Block, Block),
    #[error("the edge from {0:?} goes back to {1:?}, which does not dominate it")]
    Irreducible(Block, Block),
}

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: Cfg,
    dominators: Dominators,
    /// By value, the block that defines it. Blocks are visited in order, so it is set before any use that it dominates.
    homes: Vec<Option<Block>>,
}

fn require(holds: bool, fault: Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault) }
}

pub(super) fn run(graph: &Graph) -> Result<(), Fault> {
    let cfg = Cfg::of(graph);
    let mut verifier = Verifier { graph, dominators: cfg.dominators(), homes: vec![None; graph.value_count()], cfg };
    verifier.cfg.order.clone().into_iter().try_for_each(|block| verifier.block(block))
}

impl Verifier<'_> {
    fn repr(&self, value: Value) -> Repr {
        self.graph.repr(self.graph.resolve(value))
    }

    fn define(&mut self, value: Value, block: Block) -> Result<(), Fault> {
        require(self.homes[value.index()].replace(block).is_none(), Fault::DefinedTwice(value))
    }

    fn check_uses(&self, block: Block, for_each: impl FnOnce(&mut dyn FnMut(&Value))) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for_each(&mut |&operand| {
            let value = self.graph.resolve(operand);
            let is_floating = self.graph.is_constant(value) || self.graph[value] == Inst::Thread;
            if !is_floating && !self.homes[value.index()].is_some_and(|home| self.dominators.dominates(home, block)) {
                outcome = Err(Fault::NotDominated(value, block));
            }
        });
        outcome
    }

    fn block(&mut self, block: Block) -> Result<(), Fault> {
        let graph = self.graph;
        for &param in &graph[block].params {
            require(matches!(graph[param], Inst::Param | Inst::Alias(_)), Fault::Misplaced(param))?;
            self.define(param, block)?;
        }
        let lands_here =
            |&from: &Block| matches!(graph[from].terminator, Terminator::Try { landing, .. } if landing == block);
        let is_landing = self.cfg.predecessors(block).iter().any(lands_here);
        for (index, &value) in graph[block].insts.iter().enumerate() {
            require(graph[value] != Inst::Caught || is_landing && index == 0, Fault::Misplaced(value))?;
            self.inst(value, block)?;
            self.define(value, block)?;
        }
        self.terminator(block)
    }

    fn is_sound(&self, Condition { test, lhs, rhs }: Condition) -> bool {
        let repr = self.repr(lhs);
        let suits = if repr.is_float() { test != Test::Below } else { test != Test::LessOrEqual };
        repr == self.repr(rhs) && repr != Repr::Void && suits
    }

    fn inst(&self, value: Value, block: Block) -> Result<(), Fault> {
        use Repr::{I64, Void};
        let (inst, repr) = (&self.graph[value], self.graph.repr(value));
        self.check_uses(block, |visit| inst.for_each_operand(visit))?;
        let is_sound = match *inst {
            Inst::Const(_) | Inst::Address(_) | Inst::Thread | Inst::Param => return Err(Fault::Misplaced(value)),
            Inst::Alias(other) => self.repr(other) == repr,
            Inst::Caught => repr == I64,
            Inst::CheckStack | Inst::Fence => repr == Void,
            Inst::Unary(op, operand) => converts(op, self.repr(operand), repr),
            Inst::Binary(_, lhs, rhs) => self.repr(lhs) == repr && self.repr(rhs) == repr,
            Inst::Select(condition, a, b) => self.is_sound(condition) && self.repr(a) == repr && self.repr(b) == repr,
            Inst::Load(access) => self.repr(access.base) == I64 && widened(access.slot.repr) == repr,
            Inst::Store(access, stored) => {
                self.repr(access.base) == I64 && widened(access.slot.repr) == self.repr(stored)
            }
            Inst::Allocate(ref allocation) => {
                repr == I64 && allocation.fields.iter().all(|&(slot, field)| widened(slot.repr) == self.repr(field))
            }
            Inst::Call(ref call) => call.args.iter().all(|&arg| self.repr(arg) != Void),
        };
        require(is_sound, Fault::Operand(value))
    }

    fn terminator(&mut self, block: Block) -> Result<(), Fault> {
        let (graph, terminator) = (self.graph, &self.graph[block].terminator);
        self.check_uses(block, |visit| terminator.for_each_operand(visit))?;
        let is_sound = match *terminator {
            Terminator::Unreachable => true,
            Terminator::Return(value) => value.map(|value| self.repr(value)) == graph.result.map(widened),
            Terminator::Branch { condition, odds, .. } => self.is_sound(condition) && (0.0..=1.0).contains(&odds),
            Terminator::Switch(index, ref targets) => self.repr(index) == Repr::I32 && !targets.is_empty(),
            Terminator::Try { inst, normal, landing } => {
                self.inst(inst, block)?;
                // Where it throws, it has no value.
                self.define(inst, normal)?;
                matches!(graph[inst], Inst::Call(_) | Inst::Allocate(_)) && normal != landing
            }
            Terminator::Jump(target, ref args) => {
                let params = graph[target].params.iter().map(|&param| graph.repr(param));
                require(params.eq(args.iter().map(|&arg| self.repr(arg))), Fault::Arguments(block))?;
                let is_reducible = !self.cfg.is_back_edge(block, target) || self.dominators.dominates(target, block);
                return require(is_reducible, Fault::Irreducible(block, target));
            }
        };
        require(is_sound, Fault::Terminator(block))?;
        terminator.successors().try_for_each(|target| {
            let is_only_way = self.cfg.predecessors(target) == [block] && graph[target].params.is_empty();
            require(is_only_way, Fault::SharedEdge(block, target))
        })
    }
}

fn converts(op: Unary, from: Repr, to: Repr) -> bool {
    match op {
        Unary::SignExtend | Unary::ZeroExtend => (from, to) == (Repr::I32, Repr::I64),
        Unary::Truncate => (from, to) == (Repr::I64, Repr::I32),
        Unary::Bits => from.size() == to.size() && from.is_float() != to.is_float(),
        Unary::IntToFloat => !from.is_float() && to.is_float(),
        Unary::FloatToInt => from.is_float() && !to.is_float(),
        Unary::FloatToFloat => from.is_float() && to.is_float() && from != to,
        Unary::Sqrt | Unary::Abs | Unary::Floor | Unary::Ceil => from.is_float() && from == to,
    }
}

#[cfg(test)]
mod tests {
    use super::super::ir::Binary;
    use super::*;

    /// `x < 0 ? x + 1 : x`, with its blocks in order and the sum.
    fn diamond() -> (Graph, [Block; 4], Value) {
        let mut graph = Graph::default();
        let blocks @ [entry, then, otherwise, end] = [(); 4].map(|()| graph.add_block(1.0));
        let (x, zero, one) =
            (graph.add_param(entry, Repr::I32), graph.constant(Repr::I32, 0), graph.constant(Repr::I32, 1));
        let condition = Condition { test: Test::Less, lhs: x, rhs: zero };
        graph[entry].terminator = Terminator::Branch { condition, then, otherwise, odds: 0.5 };
        let sum = graph.append(then, Repr::I32, Inst::Binary(Binary::Add, x, one));
        graph[then].terminator = Terminator::Jump(end, [sum][..].into());
        graph[otherwise].terminator = Terminator::Jump(end, [x][..].into());
        graph[end].terminator = Terminator::Return(Some(graph.add_param(end, Repr::I32)));
        graph.result = Some(Repr::I32);
        (graph, blocks, sum)
    }

    fn fault_after(plant: impl FnOnce(&mut Graph, [Block; 4], Value) -> Fault) {
        let (mut graph, blocks, sum) = diamond();
        assert_eq!(run(&graph), Ok(()));
        let expected = plant(&mut graph, blocks, sum);
        assert_eq!(run(&graph), Err(expected));
    }

    #[test]
    fn a_value_from_one_side_of_a_branch_is_not_defined_after_it() {
        fault_after(|graph, [.., end], sum| {
            graph[end].terminator = Terminator::Return(Some(sum));
            Fault::NotDominated(sum, end)
        });
    }

    #[test]
    fn an_operand_must_have_the_right_representation() {
        fault_after(|graph, _, sum| {
            let wide = graph.constant(Repr::I64, 1);
            graph[sum] = Inst::Binary(Binary::Add, wide, wide);
            Fault::Operand(sum)
        });
    }

    #[test]
    fn a_jump_must_match_its_target() {
        fault_after(|graph, [_, _, otherwise, _], _| {
            graph.jump_args(otherwise).clear();
            Fault::Arguments(otherwise)
        });
    }

    #[test]
    fn a_branch_must_be_the_only_way_into_its_target() {
        fault_after(|graph, [entry, then, otherwise, _], _| {
            graph[otherwise].terminator = Terminator::goto(then);
            Fault::SharedEdge(entry, then)
        });
    }

    #[test]
    fn only_a_landing_block_has_the_exception() {
        fault_after(|graph, [_, _, otherwise, _], _| {
            Fault::Misplaced(graph.append(otherwise, Repr::I64, Inst::Caught))
        });
    }
}
