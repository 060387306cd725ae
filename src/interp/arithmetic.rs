//! Numbers.

use crate::bytecode::Opcode;
use crate::platform::Class;
use crate::runtime::{Value, Word, float_to_i32, float_to_i64};

/// An integer's value. The narrow classes are unsigned.
#[inline(always)]
pub(super) fn integer(word: Word, class: Class) -> i64 {
    if class == Class::I32 { i64::from(word as i32) } else { word as i64 }
}

#[inline(always)]
pub(super) fn float(word: Word, class: Class) -> f64 {
    if class == Class::F32 { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
}

#[inline(always)]
pub(super) fn float_word(value: f64, class: Class) -> Word {
    if class == Class::F32 { (value as f32).to_word() } else { value.to_word() }
}

/// Callers pass `opcode` as a constant, so that only its arm remains.
#[inline(always)]
pub(super) fn binary(opcode: Opcode, lhs: Word, rhs: Word, class: Class) -> Word {
    if class.is_float() {
        // A double has enough bits that rounding it again gives the correctly rounded single.
        let (a, b) = (float(lhs, class), float(rhs, class));
        let result = match opcode {
            Opcode::Add => a + b,
            Opcode::Sub => a - b,
            Opcode::Mul => a * b,
            Opcode::SDiv => a / b,
            Opcode::SMod => a % b,
            _ => unreachable!("the verifier allows only these on floats"),
        };
        return float_word(result, class);
    }
    let (a, b) = (integer(lhs, class), integer(rhs, class));
    let count = rhs & if class == Class::I64 { 63 } else { 31 };
    class.truncate(match opcode {
        Opcode::Add => lhs.wrapping_add(rhs),
        Opcode::Sub => lhs.wrapping_sub(rhs),
        Opcode::Mul => lhs.wrapping_mul(rhs),
        Opcode::SDiv | Opcode::UDiv | Opcode::SMod | Opcode::UMod if rhs == 0 => 0,
        Opcode::SDiv => a.wrapping_div(b) as Word,
        Opcode::UDiv => lhs / rhs,
        Opcode::SMod => a.wrapping_rem(b) as Word,
        Opcode::UMod => lhs % rhs,
        Opcode::Shl => lhs << count,
        Opcode::SShr => (a >> count) as Word,
        Opcode::UShr => lhs >> count,
        Opcode::And => lhs & rhs,
        Opcode::Or => lhs | rhs,
        Opcode::Xor => lhs ^ rhs,
        _ => unreachable!("not a binary opcode"),
    })
}

pub(super) fn to_float(word: Word, from: Class, to: Class) -> Word {
    match (from.is_float(), to) {
        _ if from == to => word,
        (true, _) => float_word(float(word, from), to),
        (false, Class::F32) => (integer(word, from) as f32).to_word(),
        (false, _) => (integer(word, from) as f64).to_word(),
    }
}

pub(super) fn to_integer(word: Word, from: Class, to: Class) -> Word {
    to.truncate(match (from.is_float(), to) {
        (true, Class::I64) => float_to_i64(float(word, from)).to_word(),
        (true, _) => float_to_i32(float(word, from)).to_word(),
        (false, _) => integer(word, from).to_word(),
    })
}
