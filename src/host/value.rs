//! Values whose type is known only at run time.

use super::convert::sealed::{HaxeType, Shape};
use super::{Context, FromHaxe, Object, Result, ToHaxe};
use crate::bytecode::TypeKind;
use crate::runtime::{self, Dyn, Type, Word};

/// Any Haxe value, as `Dynamic` is.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Null, or the result of a function that has none.
    #[default]
    Null,
    /// A `Bool`.
    Bool(bool),
    /// An `Int`, or a narrower integer.
    Int(i32),
    /// A `haxe.Int64`.
    Int64(i64),
    /// A `Float` or a `Single`.
    Float(f64),
    /// A copy of a `String`.
    String(String),
    /// Anything else.
    Object(Object),
}

impl Shape for Value {
    const IS_UNTYPED: bool = true;

    fn suits(_: HaxeType) -> bool {
        true
    }
}

impl ToHaxe for Value {
    #[inline]
    fn lower(&self, context: &Context, to: HaxeType) -> Result<Word> {
        match self {
            Value::Null => None::<()>.lower(context, to),
            Value::Bool(value) => value.lower(context, to),
            Value::Int(value) => value.lower(context, to),
            Value::Int64(value) => value.lower(context, to),
            Value::Float(value) => value.lower(context, to),
            Value::String(value) => value.lower(context, to),
            Value::Object(value) => value.lower(context, to),
        }
    }
}

impl FromHaxe for Value {
    #[inline]
    fn lift(context: &Context, word: Word, from: HaxeType) -> Result<Value> {
        use TypeKind as K;
        Ok(match from.0.kind() {
            K::Void => Value::Null,
            K::Bool => Value::Bool(bool::lift(context, word, from)?),
            K::I32 | K::U8 | K::U16 => Value::Int(i32::lift(context, word, from)?),
            K::I64 | K::Guid => Value::Int64(i64::lift(context, word, from)?),
            K::F32 | K::F64 => Value::Float(f64::lift(context, word, from)?),
            // SAFETY: the word has been cast to `Dynamic`.
            _ => match unsafe { <Option<Dyn> as runtime::Value>::from_word(context.cast(word, from.0, Type::DYN)?) } {
                None => Value::Null,
                Some(boxed) if !boxed.ty().is_pointer() => Value::lift(context, boxed.unboxed(), HaxeType(boxed.ty()))?,
                Some(text) if text.ty().is_string() => {
                    Value::String(String::lift(context, text.unboxed(), HaxeType(text.ty()))?)
                }
                Some(other) => Value::Object(context.hold(other)),
            },
        })
    }
}

impl Value {
    /// The most common values, which need no conversion.
    #[inline(always)]
    pub(crate) fn lift_plain(word: Word, from: HaxeType) -> Option<Value> {
        match from.0 {
            ty if ty == Type::I32 => Some(Value::Int(word as i32)),
            ty if ty == Type::F64 => Some(Value::Float(f64::from_bits(word))),
            ty if ty == Type::VOID => Some(Value::Null),
            _ => None,
        }
    }
}
