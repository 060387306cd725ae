//! Appending instructions and branches to the current block.

use super::path::Outcomes;
use super::{Builder, DEAD};
use crate::opt::ir::{Binary, Call, Condition, Exit, Helper, Inst, Site, Target, Test, Unary, Value};
use crate::opt::known::Known;
use crate::opt::memory::{Access, Effects, Slot};
use crate::platform::Class;
use crate::runtime::Type;

/// The odds of what nothing is known about.
pub(super) const EVEN: f32 = 0.5;
/// The odds of what is not expected, but is worth optimising for.
pub(super) const SELDOM: f32 = 0.03;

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

impl Builder<'_> {
    pub(super) fn emit(&mut self, class: Class, mut inst: Inst) -> Value {
        if self.block == DEAD {
            return self.graph.constant(class, 0);
        }
        self.graph.fold(class, &mut inst).unwrap_or_else(|| {
            let value = self.graph.append(self.block, class, inst);
            if self.request.keeps_origins {
                let site = self.site();
                self.graph.origins.insert(value, site);
            }
            value
        })
    }

    pub(super) fn finish(&mut self, exit: Exit) {
        if self.block != DEAD {
            self.graph[std::mem::replace(&mut self.block, DEAD)].exit = exit;
        }
    }

    pub(super) fn weight(&self) -> f32 {
        if self.block == DEAD { 0.0 } else { self.graph[self.block].weight }
    }

    pub(super) fn int(&mut self, value: i32) -> Value {
        self.graph.constant(Class::I32, value as u64)
    }

    pub(super) fn null(&mut self) -> Value {
        self.graph.constant(Class::I64, 0)
    }

    pub(super) fn type_value(&mut self, ty: Type) -> Value {
        self.graph.address(Known::Type(ty))
    }

    pub(super) fn other_address(&mut self, address: usize) -> Value {
        self.graph.address(Known::Other(address))
    }

    pub(super) fn unary(&mut self, op: Unary, class: Class, operand: Value) -> Value {
        self.emit(class, Inst::Unary(op, operand))
    }

    pub(super) fn binary(&mut self, op: Binary, lhs: Value, rhs: Value) -> Value {
        self.emit(self.graph.class(lhs), Inst::Binary(op, lhs, rhs))
    }

    pub(super) fn binary_with(&mut self, op: Binary, lhs: Value, rhs: i64) -> Value {
        let rhs = self.graph.constant(self.graph.class(lhs), rhs as u64);
        self.binary(op, lhs, rhs)
    }

    pub(super) fn select(&mut self, check: Check, then: Value, otherwise: Value) -> Value {
        let (a, b) = if check.holds { (then, otherwise) } else { (otherwise, then) };
        self.emit(self.graph.class(a), Inst::Select(check.condition, a, b))
    }

    /// The check as a Haxe `Bool`.
    pub(super) fn truth(&mut self, check: Check) -> Value {
        let (yes, no) = (self.int(1), self.int(0));
        self.select(check, yes, no)
    }

    pub(super) fn load(&mut self, base: Value, slot: Slot) -> Value {
        match slot.class {
            Class::Void => self.graph.constant(Class::Void, 0),
            class => self.emit(class, Inst::Load(Access { base, slot })),
        }
    }

    pub(super) fn store(&mut self, base: Value, slot: Slot, value: Value) {
        if slot.class != Class::Void {
            self.emit(Class::Void, Inst::Store(Access { base, slot }, value));
        }
    }

    pub(super) fn test(&self, test: Test, lhs: Value, rhs: Value) -> Check {
        Check { condition: Condition { test, lhs, rhs }, holds: true }
    }

    pub(super) fn equal(&self, lhs: Value, rhs: Value) -> Check {
        self.test(Test::Equal, lhs, rhs)
    }

    pub(super) fn is_zero(&mut self, value: Value) -> Check {
        let zero = self.graph.constant(self.graph.class(value), 0);
        self.equal(value, zero)
    }

    /// Builds `side` for when the check holds, and goes on for when it does not. `side` must end its block or hand it
    /// to someone who will. With odds of zero or one, the way that is not expected is cold.
    pub(super) fn when(&mut self, mut check: Check, odds: f32, side: impl FnOnce(&mut Self)) {
        if self.block == DEAD {
            return;
        }
        let (taken, rest) = match self.graph.decide(&mut check.condition) {
            Some(holds) if holds == check.holds => (self.block, DEAD),
            Some(_) => return,
            None => {
                let weight = self.weight();
                // A long run of branches must not round a weight down to cold.
                let share = |odds: f32| if weight * odds.ceil() == 0.0 { 0.0 } else { (weight * odds).max(1e-6) };
                let (taken, rest) = (self.graph.add_block(share(odds)), self.graph.add_block(share(1.0 - odds)));
                let (then, otherwise, odds) = if check.holds { (taken, rest, odds) } else { (rest, taken, 1.0 - odds) };
                self.finish(Exit::Branch { condition: check.condition, then, otherwise, odds });
                (taken, rest)
            }
        };
        self.block = taken;
        side(self);
        self.block = rest;
    }

    /// Adds an outcome for when the check holds, and goes on for when it does not.
    pub(super) fn outcome_when(
        &mut self,
        outcomes: &mut Outcomes,
        check: Check,
        odds: f32,
        value: impl FnOnce(&mut Self) -> Value,
    ) {
        self.when(check, odds, |this| {
            let value = value(this);
            outcomes.extend(this.only(value));
        });
    }

    /// Ends the current block as the one outcome of an operation.
    pub(super) fn only(&mut self, value: Value) -> Outcomes {
        let block = std::mem::replace(&mut self.block, DEAD);
        (block != DEAD).then_some((block, value)).into_iter().collect()
    }

    pub(super) fn site(&mut self) -> Site {
        if self.frame.is_shell {
            return Site::OUTSIDE;
        }
        self.graph.add_site(self.frame.body.version.symbol(self.frame.at), self.frame.caller)
    }

    pub(super) fn is_caught(&self) -> bool {
        self.frame.is_caught_outside
            || !self.frame.is_shell && self.frame.body.version.verified.handler(self.frame.at).is_some()
    }

    /// Emits an instruction that throws with these odds.
    pub(super) fn emit_throwing(&mut self, class: Class, inst: Inst, odds: f32) -> Value {
        if self.block == DEAD || !self.is_caught() {
            return self.emit(class, inst);
        }
        let (inst, weight) = (self.graph.add(class, inst), self.weight());
        let (normal, landing) = (self.graph.add_block(weight), self.graph.add_block(weight * odds));
        self.finish(Exit::Try { inst, normal, landing });
        self.block = landing;
        let exception = self.emit(Class::I64, Inst::Caught);
        self.raise(exception);
        self.block = normal;
        inst
    }

    /// Ends the current block at the handler of the current opcode, which may be in a caller.
    pub(super) fn raise(&mut self, exception: Value) {
        match self.frame.body.version.verified.handler(self.frame.at) {
            Some(handler) => self.fork_to(handler.target, Some((handler.exception, exception))),
            None => {
                let outcome = self.only(exception);
                self.frame.throws.extend(outcome);
            }
        }
    }

    pub(super) fn call(&mut self, target: Target, args: &[Value], effects: Effects, class: Class) -> Value {
        let args = args.iter().copied().filter(|&arg| self.graph.class(arg) != Class::Void).collect();
        let site = if effects == Effects::Pure { Site::OUTSIDE } else { self.site() };
        let call = Inst::Call(Call { target, args, effects, site }.into());
        let result = match target {
            _ if effects == Effects::Pure => self.emit(class, call),
            Target::Rare(_) => self.emit(class, call),
            Target::Helper(_) => self.emit_throwing(class, call, 0.0),
            Target::Callee(_) | Target::Itself => self.emit_throwing(class, call, SELDOM),
        };
        if class == Class::Void { self.graph.constant(class, 0) } else { result }
    }

    pub(super) fn call_rare(&mut self, helper: Helper, effects: Effects) {
        self.call(Target::Rare(helper), &[], effects, Class::Void);
    }

    /// Calls a helper that takes and gives whole words.
    pub(super) fn call_helper(&mut self, helper: Helper, args: &[Value], effects: Effects, class: Class) -> Value {
        let words: Vec<_> = args.iter().map(|&arg| self.word_of(arg)).collect();
        let word = self.call(Target::Helper(helper), &words, effects, Class::I64);
        self.word_as(word, class)
    }

    /// Calls a helper that always throws.
    pub(super) fn fail(&mut self, helper: Helper, args: &[Value]) {
        let args = args.iter().map(|&arg| self.word_of(arg)).collect();
        // The error handler that a program may set can write anything.
        let call = Call { target: Target::Helper(helper), args, effects: Effects::Anything, site: self.site() };
        self.emit_throwing(Class::Void, Inst::Call(call.into()), 1.0);
        self.finish(Exit::Unreachable);
    }

    pub(super) fn word_of(&mut self, value: Value) -> Value {
        match self.graph.class(value) {
            Class::Void => self.null(),
            Class::I64 => value,
            Class::F64 => self.unary(Unary::Bits, Class::I64, value),
            Class::F32 => {
                let bits = self.unary(Unary::Bits, Class::I32, value);
                self.word_of(bits)
            }
            Class::U8 | Class::U16 | Class::I32 => self.unary(Unary::ZeroExtend, Class::I64, value),
        }
    }

    fn word_as(&mut self, word: Value, class: Class) -> Value {
        match class {
            Class::Void => self.graph.constant(class, 0),
            Class::I64 => word,
            Class::F64 => self.unary(Unary::Bits, class, word),
            Class::F32 => {
                let bits = self.word_as(word, Class::I32);
                self.unary(Unary::Bits, class, bits)
            }
            Class::U8 | Class::U16 | Class::I32 => self.unary(Unary::Truncate, Class::I32, word),
        }
    }

    /// Clears the bits that a narrow class does not have.
    pub(super) fn narrow(&mut self, value: Value, class: Class) -> Value {
        match class {
            Class::U8 | Class::U16 => self.binary_with(Binary::And, value, class.truncate(u64::MAX) as i64),
            _ => value,
        }
    }
}
