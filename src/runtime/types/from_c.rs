//! Types that a C library has declared itself. They lack all that we keep after `hl_type`, so each is replaced by ours.

use std::slice;

use super::{Field, Type, TypeData};
use crate::bytecode::TypeKind;
use crate::runtime::{Bytes, FieldHash, Result, Thread, error, typed};

/// `hl_type`.
#[repr(C)]
pub(crate) struct CTypeData {
    kind: u32,
    detail: *const (),
    _vtable: usize,
    origin: usize,
}

/// The start of `hl_type_fun`.
#[repr(C)]
struct CFunction {
    params: *const *const CTypeData,
    result: *const CTypeData,
    arity: i32,
}

/// The start of `hl_type_virtual`.
#[repr(C)]
struct CVirtual {
    fields: *const CField,
    count: i32,
}

/// `hl_obj_field`.
#[repr(C)]
struct CField {
    name: Bytes,
    ty: *const CTypeData,
    _hash: i32,
}

const _: () = assert!(size_of::<CField>() == size_of::<Field>());

/// The virtuals made so far, by the address of C's description. Only one thread at a time makes any.
#[derive(Default)]
struct Virtuals(parking_lot::ReentrantMutex<std::cell::RefCell<rustc_hash::FxHashMap<usize, Type>>>);

impl Type {
    /// Our type for an `hl_type` of anyone's.
    ///
    /// # Safety
    /// `data` must point at one that is complete, as HashLink would need it.
    #[inline]
    pub(crate) unsafe fn from_c(data: *const CTypeData) -> Result<Type> {
        // SAFETY: the caller's promise.
        let header = unsafe { &*data };
        let Some(&kind) = TypeKind::ALL.get(header.kind as usize) else {
            return Err(error(format_args!("Invalid type kind {}", header.kind)));
        };
        match Type::basic(kind) {
            Some(basic) => Ok(basic),
            None if header.origin == TypeData::OURS => Ok(typed(data as u64)),
            // SAFETY: the caller's promise.
            None => unsafe { import(kind, header.detail) },
        }
    }
}

/// # Safety
/// `detail` must be what an `hl_type` of this kind points to.
#[cold]
unsafe fn import(kind: TypeKind, detail: *const ()) -> Result<Type> {
    let realm = Thread::current().realm();
    // SAFETY: the caller's promise.
    unsafe {
        match kind {
            TypeKind::Abstract => {
                Ok(Bytes::from_ptr(detail.cast()).map_or(Type::ABSTRACT, |name| realm.abstract_type(&name.to_text())))
            }
            _ if detail.is_null() => Err(error(format_args!("A native library passed an empty {} type", kind.name()))),
            TypeKind::Ref | TypeKind::Null | TypeKind::Packed => {
                Ok(realm.parameterised_type(kind, Type::from_c(detail.cast())?))
            }
            TypeKind::Fun | TypeKind::Method => {
                let function = &*detail.cast::<CFunction>();
                let params = items(function.params, function.arity).iter().map(|&param| Type::from_c(param));
                Ok(realm.function_type(kind, &params.collect::<Result<Vec<_>>>()?, Type::from_c(function.result)?))
            }
            TypeKind::Virtual => {
                let known = realm.state::<Virtuals>().0.lock();
                if let Some(&ty) = known.borrow().get(&(detail as usize)) {
                    return Ok(ty);
                }
                let (ty, declared) = (realm.declare_virtual(0), &*detail.cast::<CVirtual>());
                known.borrow_mut().insert(detail as usize, ty);
                let import = |field: &CField| Ok((FieldHash::of_bytes(field.name), Type::from_c(field.ty)?));
                let fields: Result<Vec<_>> = items(declared.fields, declared.count).iter().map(import).collect();
                ty.define_fields(fields.as_deref().unwrap_or_default());
                fields.map(|_| ty).inspect_err(|_| _ = known.borrow_mut().remove(&(detail as usize)))
            }
            _ => Err(error(format_args!("A native library cannot declare its own {} type in hlift", kind.name()))),
        }
    }
}

/// # Safety
/// Unless `count` is zero or less, `start` must point at that many.
unsafe fn items<'a, T>(start: *const T, count: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count > 0 { unsafe { slice::from_raw_parts(start, count as usize) } } else { &[] }
}
