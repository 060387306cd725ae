//! Arithmetic, conversions and comparisons.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::{Lowering, machine_type};
use crate::opt::ir::{Binary, Condition, Inst, Test, Unary, Value};
use crate::platform::Class as Repr;

impl Lowering<'_> {
    /// Whether the condition comes out as `expected`.
    pub(super) fn condition(&mut self, Condition { test, lhs, rhs }: Condition, expected: bool) -> ir::Value {
        let (a, b) = (self.value(lhs), self.value(rhs));
        self.compare(test, a, b, expected)
    }

    fn compare(&mut self, test: Test, a: ir::Value, b: ir::Value, expected: bool) -> ir::Value {
        let (int, float) = match test {
            Test::Equal => (IntCC::Equal, FloatCC::Equal),
            Test::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Test::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Test::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        };
        match self.builder.func.dfg.value_type(a).is_float() {
            true => self.builder.ins().fcmp(if expected { float } else { float.complement() }, a, b),
            false => self.builder.ins().icmp(if expected { int } else { int.complement() }, a, b),
        }
    }

    pub(super) fn select(&mut self, condition: Condition, a: Value, b: Value) -> ir::Value {
        if let (Some(bit @ (0 | 1)), Some(other)) = (self.graph.as_integer(a), self.graph.as_integer(b))
            && other == 1 - bit
        {
            let (truth, ty) = (self.condition(condition, bit == 1), self.type_of(a));
            return self.builder.ins().uextend(ty, truth);
        }
        // Cranelift sees a minimum or a maximum only if the very values that are compared are selected.
        let (x, y) = (self.value(a), self.value(b));
        let [lhs, rhs] = [condition.lhs, condition.rhs].map(|operand| match () {
            _ if operand == a => x,
            _ if operand == b => y,
            _ => self.value(operand),
        });
        let holds = self.compare(condition.test, lhs, rhs, true);
        self.builder.ins().select(holds, x, y)
    }

    pub(super) fn unary(&mut self, op: Unary, repr: Repr, operand: Value) -> ir::Value {
        let (x, ty) = (self.value(operand), machine_type(repr));
        let ins = self.builder.ins();
        match op {
            Unary::SignExtend => ins.sextend(ty, x),
            Unary::ZeroExtend => ins.uextend(ty, x),
            Unary::Truncate => ins.ireduce(ty, x),
            Unary::Bits => ins.bitcast(ty, MemFlagsData::new(), x),
            Unary::IntToFloat => ins.fcvt_from_sint(ty, x),
            Unary::FloatToInt => self.float_to_int(x, ty),
            Unary::FloatToFloat if repr == Repr::F64 => ins.fpromote(ty, x),
            Unary::FloatToFloat => ins.fdemote(ty, x),
            Unary::Sqrt => ins.sqrt(x),
            Unary::Abs => ins.fabs(x),
            Unary::Floor => ins.floor(x),
            Unary::Ceil => ins.ceil(x),
        }
    }

    fn float_to_int(&mut self, x: ir::Value, ty: ir::Type) -> ir::Value {
        let limit = (1u64 << (ty.bits() - 1)) as f64;
        let limit = match self.builder.func.dfg.value_type(x) {
            types::F32 => self.builder.ins().f32const(limit as f32),
            _ => self.builder.ins().f64const(limit),
        };
        let fits = self.builder.ins().fcmp(FloatCC::LessThan, x, limit);
        let lowest = (1u64 << (ty.bits() - 1)) as i64;
        self.either(
            fits,
            true,
            |this| this.builder.ins().fcvt_to_sint_sat(ty, x),
            |this| this.builder.ins().iconst(ty, lowest),
        )
    }

    /// The number and the count, if these are the two halves of a rotation to the left. Haxe has no operator for one.
    fn rotation(&self, high: Value, low: Value) -> Option<(Value, i64)> {
        let (&Inst::Binary(Binary::Shl, number, up), &Inst::Binary(Binary::UShr, other, down)) =
            (&self.graph[high], &self.graph[low])
        else {
            return None;
        };
        let (up, down, width) =
            (self.graph.as_integer(up)?, self.graph.as_integer(down)?, self.type_of(high).bits().into());
        (number == other && (1..width).contains(&up) && down == width - up).then_some((number, up))
    }

    pub(super) fn binary(&mut self, op: Binary, lhs: Value, rhs: Value) -> ir::Value {
        if matches!(op, Binary::Or | Binary::Xor)
            && let Some((number, count)) = self.rotation(lhs, rhs).or_else(|| self.rotation(rhs, lhs))
        {
            let number = self.value(number);
            return self.builder.ins().rotl_imm_u(number, count);
        }
        let (a, b, is_float) = (self.value(lhs), self.value(rhs), self.graph.repr(lhs).is_float());
        let ins = self.builder.ins();
        match op {
            Binary::Add if is_float => ins.fadd(a, b),
            Binary::Sub if is_float => ins.fsub(a, b),
            Binary::Mul if is_float => ins.fmul(a, b),
            Binary::Div if is_float => ins.fdiv(a, b),
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.sshr(a, b),
            Binary::UShr => ins.ushr(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem => match self.graph.as_integer(rhs) {
                Some(divisor @ (..-1 | 2..)) if self.graph.repr(lhs) == Repr::I32 => {
                    self.divide_by(op, a, divisor as i32)
                }
                _ => self.divide(op, a, b),
            },
        }
    }

    /// The processor traps on a divisor of zero, and on `MIN / -1`.
    fn divide(&mut self, op: Binary, a: ir::Value, b: ir::Value) -> ir::Value {
        let is_usual = match op {
            Binary::Div | Binary::Rem => {
                let raised = self.builder.ins().iadd_imm_s(b, 1);
                self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, raised, 1)
            }
            _ => b,
        };
        let usual = |this: &mut Self| match op {
            Binary::Div => this.builder.ins().sdiv(a, b),
            Binary::Rem => this.builder.ins().srem(a, b),
            Binary::UDiv => this.builder.ins().udiv(a, b),
            _ => this.builder.ins().urem(a, b),
        };
        // For those divisors, the quotient is the product and the remainder is zero.
        self.either(is_usual, true, usual, |this| match op {
            Binary::Div => this.builder.ins().imul(a, b),
            _ => this.builder.ins().bxor(b, b),
        })
    }

    /// Multiplies by the reciprocal, after Granlund and Montgomery's "Division by invariant integers".
    fn divide_by(&mut self, op: Binary, a: ir::Value, divisor: i32) -> ir::Value {
        let quotient = if matches!(op, Binary::UDiv | Binary::URem) {
            let wide = self.builder.ins().uextend(types::I64, a);
            let reciprocal = self.builder.ins().iconst(types::I64, (u64::MAX / u64::from(divisor as u32) + 1) as i64);
            let quotient = self.builder.ins().umulhi(wide, reciprocal);
            self.builder.ins().ireduce(types::I32, quotient)
        } else {
            let size = u64::from(divisor.unsigned_abs());
            let shift = 31 + size.next_power_of_two().ilog2();
            let wide = self.builder.ins().sextend(types::I64, a);
            let product = self.builder.ins().imul_imm_s(wide, ((1 << shift) / size + 1) as i64);
            let floor = self.builder.ins().sshr_imm_u(product, i64::from(shift));
            let floor = self.builder.ins().ireduce(types::I32, floor);
            let sign = self.builder.ins().sshr_imm_u(a, 31);
            if divisor < 0 { self.builder.ins().isub(sign, floor) } else { self.builder.ins().isub(floor, sign) }
        };
        if matches!(op, Binary::Div | Binary::UDiv) {
            return quotient;
        }
        let whole = self.builder.ins().imul_imm_s(quotient, i64::from(divisor));
        self.builder.ins().isub(a, whole)
    }
}
