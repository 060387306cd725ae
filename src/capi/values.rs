//! `hlift_value`.

use std::mem::ManuallyDrop;

use super::Items;
use crate::host::{Error, ErrorKind, Object, Result, Value};

const NULL: u32 = 0;
const BOOL: u32 = 1;
const INT: u32 = 2;
const INT64: u32 = 3;
const FLOAT: u32 = 4;
const STRING: u32 = 5;
const OBJECT: u32 = 6;

/// `kind` says which member of `content` is set.
#[repr(C)]
pub(super) struct CValue {
    kind: u32,
    content: Content,
}

#[repr(C)]
union Content {
    boolean: u8,
    integer: i32,
    integer64: i64,
    real: f64,
    string: ManuallyDrop<Slice>,
    object: *mut Object,
}

#[repr(C)]
struct Slice(Items<u8>, usize);

impl From<Value> for CValue {
    #[inline]
    fn from(value: Value) -> CValue {
        let (kind, content) = match value {
            Value::Null => (NULL, Content { integer64: 0 }),
            Value::Bool(value) => (BOOL, Content { boolean: value.into() }),
            Value::Int(integer) => (INT, Content { integer }),
            Value::Int64(integer64) => (INT64, Content { integer64 }),
            Value::Float(real) => (FLOAT, Content { real }),
            Value::String(text) => {
                let (length, data) = (text.len(), Box::into_raw((text + "\0").into_boxed_str()));
                (STRING, Content { string: ManuallyDrop::new(Slice(Items(data.cast()), length)) })
            }
            Value::Object(object) => (OBJECT, Content { object: Box::into_raw(Box::new(object)) }),
        };
        CValue { kind, content }
    }
}

impl CValue {
    #[inline]
    pub(super) fn get(&self) -> Result<Value> {
        let invalid = |what| Error::of(ErrorKind::Type, what);
        // SAFETY: the type's invariant, which the header asks of C.
        Ok(unsafe {
            match self.kind {
                NULL => Value::Null,
                BOOL => Value::Bool(self.content.boolean != 0),
                INT => Value::Int(self.content.integer),
                INT64 => Value::Int64(self.content.integer64),
                FLOAT => Value::Float(self.content.real),
                STRING => {
                    let bytes = self.content.string.0.get(self.content.string.1);
                    Value::String(str::from_utf8(bytes).map_err(|_| invalid("a string is not UTF-8"))?.into())
                }
                OBJECT => self.content.object.as_ref().cloned().map_or(Value::Null, Value::Object),
                _ => return Err(invalid("a value is of no known kind")),
            }
        })
    }
}

#[inline]
pub(super) fn list(values: &Items<CValue>, count: usize) -> Result<Vec<Value>> {
    values.get(count).iter().map(CValue::get).collect()
}

#[unsafe(no_mangle)]
extern "C" fn hlift_value_copy(value: &CValue) -> CValue {
    value.get().unwrap_or_default().into()
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hlift_value_clear(value: &mut CValue) {
    let CValue { kind, content } = std::mem::replace(value, Value::Null.into());
    // SAFETY: the header asks for a value that `from` made.
    unsafe {
        match kind {
            STRING => drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(content.string.0.0, content.string.1 + 1))),
            OBJECT if !content.object.is_null() => drop(Box::from_raw(content.object)),
            _ => {}
        }
    }
}
