//! Dynamic fields, casts and boxes.

use super::params::{CDyn, CType, Utf8, Utf16, Variable, nullable};
use super::types::of_kind;
use crate::bytecode::TypeKind;
use crate::natives::abi::{Native, natives};
use crate::natives::handles::Boxable;
use crate::runtime::{self, Dyn, FieldHash, Result, Type, Value, Virtual, Word};

pub(super) const NATIVES: &[Native] = natives![
    hash_gen,
    hash_utf8,
    "dyn_geti" => get::<i32>,
    "dyn_getp" => get::<i64>,
    "dyn_geti64" => get_number::<i64>,
    "dyn_getf" => get_number::<f32>,
    "dyn_getd" => get_number::<f64>,
    "dyn_seti" => set::<i32>,
    "dyn_setp" => set::<i64>,
    "dyn_seti64" => set_number::<i64>,
    "dyn_setf" => set_number::<f32>,
    "dyn_setd" => set_number::<f64>,
    "dyn_casti" => cast::<i32>,
    "dyn_castp" => cast::<i64>,
    "dyn_casti64" => cast_number::<i64>,
    "dyn_castf" => cast_number::<f32>,
    "dyn_castd" => cast_number::<f64>,
    dyn_compare,
    make_dyn,
    write_dyn,
    to_virtual,
    virtual_make_value,
];

/// HashLink can be asked not to remember the name. That is what tells colliding names apart, so we always do.
fn hash_gen(name: Utf16, _remember: bool) -> i32 {
    FieldHash::of_units(name.units()).0
}

fn hash_utf8(name: Utf8) -> i32 {
    FieldHash::of_units(&name.units().collect::<runtime::Text>()).0
}

fn as_c<T: Boxable>(word: Word) -> T {
    // SAFETY: any bits are a number.
    unsafe { T::from_word(word) }
}

/// The value for one of `ty`, which may be narrower than C's parameter.
fn from_c<T: Boxable>(value: T, ty: Type) -> Word {
    if ty == Type::BOOL { (value.to_word() != 0).into() } else { ty.class().truncate(value.to_word()) }
}

fn get<T: Boxable>(object: Dyn, name: i32, to: CType) -> Result<T> {
    runtime::get_field(object, FieldHash(name), to.get()?).map(as_c)
}

fn get_number<T: Boxable>(object: Dyn, name: i32) -> Result<T> {
    runtime::get_field(object, FieldHash(name), T::TYPE).map(as_c)
}

fn set<T: Boxable>(object: Dyn, name: i32, from: CType, value: T) -> Result<()> {
    let from = from.get()?;
    runtime::set_field(object, FieldHash(name), from, from_c(value, from))
}

fn set_number<T: Boxable>(object: Dyn, name: i32, value: T) -> Result<()> {
    runtime::set_field(object, FieldHash(name), T::TYPE, value.to_word())
}

fn cast<T: Boxable>(variable: Variable, from: CType, to: CType) -> Result<T> {
    let from = from.get()?;
    runtime::cast(variable.load(from), from, to.get()?).map(as_c)
}

fn cast_number<T: Boxable>(variable: Variable, from: CType) -> Result<T> {
    let from = from.get()?;
    runtime::cast(variable.load(from), from, T::TYPE).map(as_c)
}

fn dyn_compare(a: Option<CDyn>, b: Option<CDyn>) -> Result<i32> {
    runtime::dyn_compare(nullable(a)?, nullable(b)?)
}

fn make_dyn(variable: Variable, ty: CType) -> Result<Option<Dyn>> {
    let ty = ty.get()?;
    let word = variable.load(ty);
    // C may write to the box of a number, so it must not be a shared one.
    if ty == Type::I32 { Dyn::fresh_box(word, ty).map(Some) } else { runtime::to_dyn(word, ty) }
}

/// Converts a value and stores it. A temporary box, such as one on C's stack, is copied rather than kept.
fn write_dyn(variable: Variable, ty: CType, value: Option<CDyn>, is_temporary: bool) -> Result<()> {
    let (ty, mut value) = (ty.get()?, nullable(value)?);
    if let Some(temporary) = value.filter(|_| is_temporary) {
        value = runtime::to_dyn(temporary.unboxed(), temporary.ty())?;
    }
    variable.store(ty, runtime::cast(value.to_word(), Type::DYN, ty)?);
    Ok(())
}

fn to_virtual(ty: CType, value: Option<Dyn>) -> Result<i64> {
    runtime::to_virtual(value.to_word(), of_kind(ty, &[TypeKind::Virtual])?).map(as_c)
}

fn virtual_make_value(value: Dyn) -> Result<Dyn> {
    value.downcast().map_or(Ok(value), Virtual::make_value)
}
