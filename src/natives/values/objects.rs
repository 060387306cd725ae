//! Reflection on objects: most of `Reflect`, and `Std.string`.
//!
//! Haxe hashes a field's name once, with [`hash`], and passes that number to the others.

use crate::natives::abi::{Native, Ref, natives};
use crate::natives::terminated::Utf16Text;
use crate::runtime::stdlib::StdClass;
use crate::runtime::{self, Array, Bytes, Dyn, FieldHash, Result, Text, Type, Typed, Value, Virtual, number_text};

pub(super) const NATIVES: &[Native] = natives! {
    alloc_obj,
    obj_get_field,
    obj_set_field,
    obj_has_field [reads],
    obj_delete_field,
    obj_fields,
    obj_copy,
    get_virtual_value [reads],
    hash [reads, writes_opaque],
    field_name [reads],
    value_to_string,
};

fn alloc_obj(ty: Type) -> Result<Option<Dyn>> {
    // A host could otherwise call, through `Type.createInstance`, the constructor that takes an address and a length.
    if ty.std_class() == Some(StdClass::Bytes) && ty.realm().has_erased_host_values() {
        return Err(runtime::error(format_args!("Can't create an instance of {ty}")));
    }
    // SAFETY: all but a struct start with their type, and programs cast a struct without looking at it.
    runtime::alloc_object(ty).map(|object| unsafe { Value::from_word(object) })
}

fn obj_get_field(object: Option<Dyn>, name: i32) -> Result<Option<Dyn>> {
    object.filter(|object| object.has_fields()).map_or(Ok(None), |object| object.dynamic_field(FieldHash(name)))
}

fn obj_set_field(object: Dyn, name: i32, value: Option<Dyn>) -> Result<()> {
    // A host could otherwise do through `Reflect` what it may not do itself.
    if object.ty().holds_raw_memory() && object.ty().realm().has_erased_host_values() {
        return Err(runtime::error(format_args!("Can't write a field of {}", object.ty())));
    }
    object.set_field(FieldHash(name), value.map_or(Typed::zero(Type::DYN), Typed::exact))
}

fn obj_has_field(object: Option<Dyn>, name: i32) -> bool {
    object.is_some_and(|object| runtime::has_field(object, FieldHash(name)))
}

fn obj_delete_field(object: Option<Dyn>, name: i32) -> Result<bool> {
    object.map_or(Ok(false), |object| runtime::delete_field(object, FieldHash(name)))
}

fn obj_fields(object: Option<Dyn>) -> Result<Option<Array>> {
    object.map_or(Ok(None), runtime::field_names)
}

fn obj_copy(object: Option<Dyn>) -> Result<Option<Dyn>> {
    object.map_or(Ok(None), runtime::copy_object)
}

fn get_virtual_value(virt: Option<Dyn>) -> Option<Dyn> {
    virt?.downcast::<Virtual>()?.value()
}

fn hash(name: Utf16Text) -> i32 {
    name.field_hash().0
}

fn field_name(name: i32) -> Bytes {
    FieldHash(name).bytes()
}

fn value_to_string(value: Option<Dyn>, len: Ref<i32>) -> Result<Bytes> {
    let mut text = Text::new();
    match value.map(|value| (value.ty(), value.unboxed())) {
        Some((ty, word)) if ty == Type::I32 => {
            text.extend(itoa::Buffer::new().format(word as i32).bytes().map(u16::from))
        }
        Some((ty, word)) if ty == Type::F64 => text.extend(number_text::float(f64::from_bits(word)).units()),
        _ => runtime::write_value(&mut text, value)?,
    }
    len.set(text.len() as i32);
    Bytes::from_units(&text)
}
