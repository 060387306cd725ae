//! Comparing strings, which is built inline where one of them is a short literal.

use super::Builder;
use super::emitter::{Check, EVEN, Outcomes};
use crate::bytecode::Op;
use crate::opt::helpers;
use crate::opt::ir::{Binary, Inst, Test, Value};
use crate::opt::memory::{Access, Effects, Region, Slot};
use crate::platform::Class as Repr;
use crate::runtime::Type;

/// The most units that are compared inline.
const MAX_INLINE_LENGTH: i32 = 16;
/// The odds that two strings which are put in order differ in their first unit.
const DIFFERS_AT_ONCE: f32 = 0.6;

impl Builder<'_> {
    /// Whether two strings that are not null are equal.
    pub(super) fn have_same_text(&mut self, a: Value, b: Value, string: Type) -> Outcomes {
        let [bytes, length] = [0, 1].map(|index| &string.layout().fields[index]);
        let read = |this: &mut Self, object, field| {
            let Access { base, slot } = this.locate(object, string, field);
            this.ins.load(base, slot)
        };
        let (count, other_count, mut outcomes) = (read(self, a, length), read(self, b, length), Outcomes::new());
        self.outcome_when(&mut outcomes, !self.ins.equal(count, other_count), EVEN, |this| this.ins.int(0));
        let count = if self.ins.graph.is_constant(count) { count } else { other_count };
        let (a, b) = (read(self, a, bytes), read(self, b, bytes));
        let is_same = match self.ins.graph.as_integer(count).map(|count| count as i32) {
            Some(count @ 0..=MAX_INLINE_LENGTH) => {
                let is_same = self.have_same_units(a, b, count);
                self.ins.truth(is_same)
            }
            _ => self.call_helper(helpers::same_text(), &[a, b, count], Effects::Reads, Repr::I32),
        };
        outcomes.extend(self.ins.only(is_same));
        outcomes
    }

    fn have_same_units(&mut self, a: Value, b: Value, count: i32) -> Check {
        let (size, mut difference) = (count as usize * size_of::<u16>(), self.ins.null());
        let Some(repr) = [Repr::I64, Repr::I32, Repr::U16].into_iter().find(|repr| repr.size() <= size) else {
            return self.ins.is_zero(difference);
        };
        for offset in (0..size).step_by(repr.size()) {
            // The last load overlaps the one before it, so that none reads past the end.
            let slot = Slot::plain(repr, offset.min(size - repr.size()), Region::Raw);
            let (x, y) = (self.ins.load(a, slot), self.ins.load(b, slot));
            let bits = self.ins.binary(Binary::Xor, x, y);
            let bits = self.ins.word_of(bits);
            difference = self.ins.binary(Binary::Or, difference, bits);
        }
        self.ins.is_zero(difference)
    }

    /// Stands in for `string_compare` where a `switch` tests for a literal, and goes on for any other use.
    pub(super) fn match_literal(&mut self, text: Value, literal: Value, count: Value) -> Outcomes {
        let (body, mut outcomes) = (self.frame.body.clone(), Outcomes::new());
        // Haxe has just compared the count with the literal's length, so `simplify` will remove this test of it.
        if let [.., Op::Int { value, .. }, Op::JNotEq { .. }, _, _] = body.function().ops[..self.frame.at as usize]
            && let length @ 0..=MAX_INLINE_LENGTH = body.linked.module().ints[value.index()]
            && matches!(self.ins.graph[literal], Inst::Address(_))
            && self.facts.element_buffers.contains(&text)
            && self.is_only_tested_for_zero()
        {
            let expected = self.ins.int(length);
            self.outcome_when(&mut outcomes, self.ins.equal(count, expected), 1.0, |this| {
                let is_same = this.have_same_units(text, literal, length);
                this.ins.truth(!is_same)
            });
        }
        outcomes
    }

    /// Whether the result of the current call is compared with zero at once, and then never read again.
    fn is_only_tested_for_zero(&self) -> bool {
        let (body, at) = (&self.frame.body, self.frame.at);
        let [
            ref call,
            Op::Int { dst: zero, value },
            Op::JEq { lhs, rhs, target } | Op::JNotEq { lhs, rhs, target },
            ..,
        ] = body.function().ops[at as usize..]
        else {
            return false;
        };
        let is_dead = |next| !self.frame.analysis.live_at(body, next).contains(lhs);
        call.as_direct_call().is_some_and(|(dst, ..)| dst == lhs && self.frame.ssa.has_value(dst))
            && (rhs, body.linked.module().ints[value.index()]) == (zero, 0)
            && lhs != rhs
            && is_dead(target)
            && is_dead(at + 3)
    }

    /// Gives what `bytes_compare16` does if the first units differ, and goes on for anything else.
    pub(super) fn order_by_first_unit(&mut self, a: Value, b: Value, count: Value) -> Outcomes {
        let (mut outcomes, mut unfinished, zero) = (Outcomes::new(), Outcomes::new(), self.ins.int(0));
        let checks = [!self.ins.test(Test::Less, zero, count), self.ins.is_zero(a), self.ins.is_zero(b)];
        checks.into_iter().for_each(|check| self.outcome_when(&mut unfinished, check, 0.0, |_| zero));
        let [x, y] = [a, b].map(|text| self.ins.load(text, Slot::raw(Type::U16, 0)));
        self.outcome_when(&mut outcomes, !self.ins.equal(x, y), DIFFERS_AT_ONCE, |this| {
            this.ins.binary(Binary::Sub, x, y)
        });
        unfinished.extend(self.ins.only(zero));
        self.ins.join_as(unfinished, Repr::Void);
        outcomes
    }
}
