//! Appending instructions and branches to a graph. Constants are folded on the way in.

use smallvec::SmallVec;

use crate::opt::ir::{Binary, Block, Condition, Graph, Inst, Site, Terminator, Test, Unary, Value, Values, widened};
use crate::opt::known::Known;
use crate::opt::memory::{Access, Slot};
use crate::platform::Class as Repr;
use crate::runtime::Type;

/// The odds of what nothing is known about.
pub(super) const EVEN: f32 = 0.5;
/// The odds of what is not expected, but is worth optimising for.
pub(super) const SELDOM: f32 = 0.03;

/// Where code goes that cannot be reached. Nothing is kept of it.
pub(super) const DEAD: Block = Block(u32::MAX);

/// The ways in which one operation can end: each a block with no terminator yet, and the result there.
pub(super) type Outcomes = SmallVec<[(Block, Value); 3]>;

pub(super) struct Emitter {
    pub graph: Graph,
    /// It has no terminator yet.
    pub block: Block,
    /// Where instructions come from, if the profiler wants to know.
    pub origin: Option<Site>,
}

/// A condition, or its opposite.
#[derive(Clone, Copy)]
pub(super) struct Check {
    condition: Condition,
    holds: bool,
}

impl std::ops::Not for Check {
    type Output = Check;

    fn not(self) -> Check {
        Check { holds: !self.holds, ..self }
    }
}

impl Emitter {
    pub(super) fn new(mut graph: Graph) -> Emitter {
        Emitter { block: graph.add_block(1.0), graph, origin: None }
    }

    pub(super) fn emit(&mut self, repr: Repr, mut inst: Inst) -> Value {
        if self.block == DEAD {
            return self.graph.constant(repr, 0);
        }
        self.graph.fold(repr, &mut inst).unwrap_or_else(|| {
            let value = self.graph.append(self.block, repr, inst);
            self.graph.origins.extend(self.origin.map(|site| (value, site)));
            value
        })
    }

    pub(super) fn finish(&mut self, terminator: Terminator) {
        if self.block != DEAD {
            self.graph[std::mem::replace(&mut self.block, DEAD)].terminator = terminator;
        }
    }

    pub(super) fn weight(&self) -> f32 {
        if self.block == DEAD { 0.0 } else { self.graph[self.block].weight }
    }

    pub(super) fn int(&mut self, value: i32) -> Value {
        self.graph.constant(Repr::I32, value as u64)
    }

    pub(super) fn null(&mut self) -> Value {
        self.graph.constant(Repr::I64, 0)
    }

    pub(super) fn address(&mut self, known: Known) -> Value {
        self.graph.address(known)
    }

    pub(super) fn type_value(&mut self, ty: Type) -> Value {
        self.address(Known::Type(ty))
    }

    pub(super) fn unary(&mut self, op: Unary, repr: Repr, operand: Value) -> Value {
        self.emit(repr, Inst::Unary(op, operand))
    }

    pub(super) fn binary(&mut self, op: Binary, lhs: Value, rhs: Value) -> Value {
        self.emit(self.graph.repr(lhs), Inst::Binary(op, lhs, rhs))
    }

    pub(super) fn binary_with(&mut self, op: Binary, lhs: Value, rhs: i64) -> Value {
        let rhs = self.graph.constant(self.graph.repr(lhs), rhs as u64);
        self.binary(op, lhs, rhs)
    }

    pub(super) fn select(&mut self, check: Check, then: Value, otherwise: Value) -> Value {
        let (a, b) = if check.holds { (then, otherwise) } else { (otherwise, then) };
        self.emit(self.graph.repr(a), Inst::Select(check.condition, a, b))
    }

    /// The check as a Haxe `Bool`.
    pub(super) fn truth(&mut self, check: Check) -> Value {
        let (yes, no) = (self.int(1), self.int(0));
        self.select(check, yes, no)
    }

    pub(super) fn load(&mut self, base: Value, slot: Slot) -> Value {
        match slot.repr {
            Repr::Void => self.graph.constant(Repr::Void, 0),
            repr => self.emit(repr, Inst::Load(Access { base, slot })),
        }
    }

    pub(super) fn store(&mut self, base: Value, slot: Slot, value: Value) {
        if slot.repr != Repr::Void {
            self.emit(Repr::Void, Inst::Store(Access { base, slot }, value));
        }
    }

    pub(super) fn test(&self, test: Test, lhs: Value, rhs: Value) -> Check {
        Check { condition: Condition { test, lhs, rhs }, holds: true }
    }

    pub(super) fn equal(&self, lhs: Value, rhs: Value) -> Check {
        self.test(Test::Equal, lhs, rhs)
    }

    pub(super) fn is_zero(&mut self, value: Value) -> Check {
        let zero = self.graph.constant(self.graph.repr(value), 0);
        self.equal(value, zero)
    }

    pub(super) fn is_type(&mut self, actual: Value, ty: Type) -> Check {
        let expected = self.type_value(ty);
        self.equal(actual, expected)
    }

    /// Goes on where the check holds, and gives the block for where it does not. If it can never hold, nothing changes.
    pub(super) fn branch(&mut self, mut check: Check, odds: f32) -> Option<Block> {
        if self.block == DEAD {
            return None;
        }
        if let Some(holds) = self.graph.decide(&mut check.condition) {
            return (holds == check.holds).then_some(DEAD);
        }
        let weight = self.weight();
        // A long run of branches must not round a weight down to cold.
        let share = |odds: f32| if weight * odds.ceil() == 0.0 { 0.0 } else { (weight * odds).max(1e-6) };
        let (taken, rest) = (self.graph.add_block(share(odds)), self.graph.add_block(share(1.0 - odds)));
        let (then, otherwise, odds) = if check.holds { (taken, rest, odds) } else { (rest, taken, 1.0 - odds) };
        self.finish(Terminator::Branch { condition: check.condition, then, otherwise, odds });
        self.block = taken;
        Some(rest)
    }

    /// Ends the current block as the one outcome of an operation.
    pub(super) fn only(&mut self, value: Value) -> Outcomes {
        let block = std::mem::replace(&mut self.block, DEAD);
        (block != DEAD).then_some((block, value)).into_iter().collect()
    }

    /// Goes on from all outcomes at once.
    pub(super) fn join_as(&mut self, outcomes: Outcomes, repr: Repr) -> Value {
        let ways = outcomes.into_iter().map(|(block, value)| (block, [value].into_iter().collect()));
        let joined = self.join(&ways.collect::<SmallVec<[_; 4]>>());
        joined.first().copied().filter(|_| repr != Repr::Void).unwrap_or_else(|| self.graph.constant(repr, 0))
    }

    /// Goes on from several blocks, each of which has a list of values. Gives the one list that stands for them.
    pub(super) fn join(&mut self, ways: &[(Block, Values)]) -> Values {
        let [(_, first), _, ..] = ways else {
            let (block, values) = ways.first().cloned().unwrap_or((DEAD, Values::new()));
            self.block = block;
            return values;
        };
        self.block = self.graph.add_block(ways.iter().map(|(from, _)| self.graph[*from].weight).sum());
        let differs = |index: usize| ways.iter().any(|(_, values)| values[index] != first[index]);
        let differing: SmallVec<[_; 4]> =
            (0..first.len()).filter(|&index| differs(index) && self.graph.repr(first[index]) != Repr::Void).collect();
        for (from, values) in ways {
            let args = differing.iter().map(|&index| values[index]).collect();
            self.graph[*from].terminator = Terminator::Jump(self.block, args);
        }
        let mut joined = first.clone();
        for index in differing {
            joined[index] = self.graph.add_param(self.block, self.graph.repr(first[index]));
        }
        joined
    }

    pub(super) fn word_of(&mut self, value: Value) -> Value {
        match self.graph.repr(value) {
            Repr::Void => self.null(),
            Repr::I64 => value,
            Repr::F64 => self.unary(Unary::Bits, Repr::I64, value),
            Repr::F32 => {
                let bits = self.unary(Unary::Bits, Repr::I32, value);
                self.word_of(bits)
            }
            Repr::U8 | Repr::U16 | Repr::I32 => self.unary(Unary::ZeroExtend, Repr::I64, value),
        }
    }

    pub(super) fn word_as(&mut self, word: Value, repr: Repr) -> Value {
        match repr {
            Repr::Void => self.graph.constant(repr, 0),
            Repr::I64 => word,
            Repr::F64 => self.unary(Unary::Bits, repr, word),
            Repr::F32 => {
                let bits = self.word_as(word, Repr::I32);
                self.unary(Unary::Bits, repr, bits)
            }
            Repr::U8 | Repr::U16 | Repr::I32 => self.unary(Unary::Truncate, Repr::I32, word),
        }
    }

    /// Clears the bits that a narrow representation does not have.
    pub(super) fn narrow(&mut self, value: Value, repr: Repr) -> Value {
        match repr {
            Repr::U8 | Repr::U16 => self.binary_with(Binary::And, value, repr.truncate(u64::MAX) as i64),
            _ => value,
        }
    }

    /// Converts a signed number.
    pub(super) fn convert(&mut self, value: Value, to: Repr) -> Value {
        let (from, repr) = (self.graph.repr(value), widened(to));
        let converted = match (from.is_float(), to.is_float()) {
            _ if from == repr => value,
            (true, true) => self.unary(Unary::FloatToFloat, repr, value),
            (true, false) => self.unary(Unary::FloatToInt, repr, value),
            (false, true) => self.unary(Unary::IntToFloat, repr, value),
            (false, false) if repr == Repr::I64 => self.unary(Unary::SignExtend, repr, value),
            (false, false) => self.unary(Unary::Truncate, repr, value),
        };
        self.narrow(converted, to)
    }
}
