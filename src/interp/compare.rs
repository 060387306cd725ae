//! What the conditional jumps compare.

use std::cmp::Ordering;

use super::arithmetic::{float, integer};
use super::frame::Frame;
use super::instruction::{Instruction, Kind};
use super::operands::{DynReg, Translator};
use crate::bytecode::{OpIndex, Reg, TypeKind};
use crate::platform::Class;
use crate::runtime::{HaxeString, Result, Type, Value, Virtual, Word, dyn_compare};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Equal,
    Less,
    Greater,
    AtMost,
    AtLeast,
}

impl Relation {
    /// None holds between values that have no order.
    fn holds(self, order: Option<Ordering>) -> bool {
        order.is_some_and(match self {
            Relation::Equal => Ordering::is_eq,
            Relation::Less => Ordering::is_lt,
            Relation::Greater => Ordering::is_gt,
            Relation::AtMost => Ordering::is_le,
            Relation::AtLeast => Ordering::is_ge,
        })
    }
}

/// One side of a comparison of pointers.
#[derive(Clone, Copy)]
struct Side {
    reg: Reg,
    /// To be read only if the type is dynamic.
    value: DynReg,
    ty: Type,
}

impl Side {
    fn string(self, frame: &Frame<'_>) -> Option<HaxeString> {
        self.ty.is_string().then(|| self.value.get(frame)?.as_string())?
    }

    /// The object that a virtual wraps, or else the value itself.
    fn unwrapped(self, frame: &Frame<'_>) -> Word {
        let virt = (self.ty.kind() == TypeKind::Virtual).then(|| self.value.get(frame)?.downcast::<Virtual>());
        virt.flatten().and_then(Virtual::value).map_or(frame.get(self.reg), Value::to_word)
    }
}

fn order_numbers(a: Word, b: Word, class: Class) -> Option<Ordering> {
    match class.is_float() {
        true => float(a, class).partial_cmp(&float(b, class)),
        false => Some(integer(a, class).cmp(&integer(b, class))),
    }
}

fn order_pointers(frame: &Frame<'_>, left: Side, right: Side, for_equality: bool) -> Result<Option<Ordering>> {
    use TypeKind as K;
    let (a, b) = (frame.get(left.reg), frame.get(right.reg));
    if for_equality && a == b {
        return Ok(Some(Ordering::Equal));
    }
    let both_dynamic = left.ty.is_dynamic() && right.ty.is_dynamic();
    Ok(match (left.ty.kind(), right.ty.kind()) {
        (K::Null, K::Null) if for_equality && left.ty == right.ty && !left.ty.inner().is_pointer() => {
            let boxes = left.value.get(frame).zip(right.value.get(frame));
            boxes.and_then(|(a, b)| order_numbers(a.unboxed(), b.unboxed(), left.ty.inner().class()))
        }
        (K::Dyn | K::Fun | K::Null, _) | (_, K::Dyn | K::Fun) if both_dynamic => {
            Some(dyn_compare(left.value.get(frame), right.value.get(frame))?.cmp(&0))
        }
        (K::Virtual, _) | (_, K::Virtual) => Some(left.unwrapped(frame).cmp(&right.unwrapped(frame))),
        (K::Obj | K::Struct, _) => match left.ty.methods().compare {
            Some(_) if a == 0 || b == 0 => None,
            Some(_) if for_equality && let Some((a, b)) = left.string(frame).zip(right.string(frame)) => {
                (a.units() == b.units()).then_some(Ordering::Equal)
            }
            Some(custom) => Some((custom.call(&[a, b])? as i32).cmp(&0)),
            None => Some(a.cmp(&b)),
        },
        _ => Some(a.cmp(&b)),
    })
}

impl Translator<'_> {
    /// A reload may give a class a `__compare`.
    fn is_equal_only_to_itself(&self, ty: Type) -> bool {
        ty.kind() == TypeKind::Enum || ty.is_class() && ty.methods().compare.is_none() && !self.linked.is_reloadable()
    }

    /// Jumps if whether the relation holds is as `expected`.
    pub(super) fn jump(&self, relation: Relation, expected: bool, lhs: Reg, rhs: Reg, target: OpIndex) -> Instruction {
        use Relation::*;
        let either = |[if_so, if_not]: [Kind; 2], a: Reg, b: Reg| {
            Instruction::new(if expected { if_so } else { if_not }, target, a.0, b.0)
        };
        let (ty, class) = (self.ty(lhs), self.class(lhs));
        match (relation, class) {
            (Equal, _) if self.is_equal_only_to_itself(ty) && self.is_equal_only_to_itself(self.ty(rhs)) => {
                either([Kind::JumpIfSame, Kind::JumpIfNotSame], lhs, rhs)
            }
            _ if ty.is_pointer() => {
                let [left, right] = [lhs, rhs].map(|reg| Side { reg, value: self.dynamic(reg), ty: self.ty(reg) });
                self.jump_if(target, move |frame| {
                    Ok(relation.holds(order_pointers(frame, left, right, relation == Equal)?) == expected)
                })
            }
            (Equal, _) if !class.is_float() => either([Kind::JumpIfSame, Kind::JumpIfNotSame], lhs, rhs),
            (Less, Class::I32) => either([Kind::JumpIfLessI32, Kind::JumpIfNotLessI32], lhs, rhs),
            (Greater, Class::I32) => either([Kind::JumpIfLessI32, Kind::JumpIfNotLessI32], rhs, lhs),
            (AtLeast, Class::I32) => either([Kind::JumpIfNotLessI32, Kind::JumpIfLessI32], lhs, rhs),
            (AtMost, Class::I32) => either([Kind::JumpIfNotLessI32, Kind::JumpIfLessI32], rhs, lhs),
            (Less, Class::F64) => either([Kind::JumpIfLessF64, Kind::JumpIfNotLessF64], lhs, rhs),
            (Greater, Class::F64) => either([Kind::JumpIfLessF64, Kind::JumpIfNotLessF64], rhs, lhs),
            (AtMost, Class::F64) => either([Kind::JumpIfAtMostF64, Kind::JumpIfNotAtMostF64], lhs, rhs),
            (AtLeast, Class::F64) => either([Kind::JumpIfAtMostF64, Kind::JumpIfNotAtMostF64], rhs, lhs),
            _ => self.jump_if(target, move |frame| {
                Ok(relation.holds(order_numbers(frame.get(lhs), frame.get(rhs), class)) == expected)
            }),
        }
    }
}
