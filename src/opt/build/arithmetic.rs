//! Numbers.

use super::Builder;
use crate::bytecode::Reg;
use crate::opt::helpers;
use crate::opt::ir::{Binary, Target, Unary, Value, widened};
use crate::opt::memory::Effects;
use crate::platform::Class;

impl Builder<'_> {
    pub(super) fn arithmetic(&mut self, op: Binary, dst: Reg, lhs: Reg, rhs: Reg) {
        let (lhs, rhs) = (self.get(lhs), self.get(rhs));
        self.compute(op, dst, lhs, rhs);
    }

    pub(super) fn arithmetic_with(&mut self, op: Binary, dst: Reg, lhs: Reg, rhs: i64) {
        let lhs = self.get(lhs);
        let rhs = self.graph.constant(self.graph.class(lhs), rhs as u64);
        self.compute(op, dst, lhs, rhs);
    }

    /// As in HashLink, this is a subtraction, so the negative of 0.0 is 0.0.
    pub(super) fn negate(&mut self, dst: Reg, src: Reg) {
        let (zero, value) = (self.zero(dst), self.get(src));
        self.compute(Binary::Sub, dst, zero, value);
    }

    fn compute(&mut self, op: Binary, dst: Reg, lhs: Value, rhs: Value) {
        let class = self.class(dst);
        let result = if op == Binary::Rem && class.is_float() {
            let args = [self.convert(lhs, Class::F64), self.convert(rhs, Class::F64)];
            let rest = self.call(Target::Helper(helpers::float_remainder()), &args, Effects::Pure, Class::F64);
            self.convert(rest, class)
        } else {
            self.binary(op, lhs, rhs)
        };
        let result = self.narrow(result, class);
        self.set(dst, result);
    }

    /// Converts a signed number.
    pub(super) fn convert(&mut self, value: Value, to: Class) -> Value {
        let (from, class) = (self.graph.class(value), widened(to));
        let converted = match (from.is_float(), to.is_float()) {
            _ if from == class => value,
            (true, true) => self.unary(Unary::FloatToFloat, class, value),
            (true, false) => self.unary(Unary::FloatToInt, class, value),
            (false, true) => self.unary(Unary::IntToFloat, class, value),
            (false, false) if class == Class::I64 => self.unary(Unary::SignExtend, class, value),
            (false, false) => self.unary(Unary::Truncate, class, value),
        };
        self.narrow(converted, to)
    }

    pub(super) fn unsigned_to_float(&mut self, src: Reg, to: Class) -> Value {
        let value = self.get(src);
        let low_half = self.convert(value, Class::I32);
        let natural = self.word_of(low_half);
        self.convert(natural, to)
    }
}
