//! The pointers that C passes. Only a call from C makes one, so each is what its name says.

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

use crate::natives::abi::Pointer;
use crate::runtime::{self, Bytes, CTypeData, Dyn, Handle, Result, Type, Value, Word};

macro_rules! pointers {
    ($($(#[$doc:meta])* $name:ident($target:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($target);

        // SAFETY: a transparent wrapper of one non-null pointer.
        unsafe impl Handle for $name {}

        impl Pointer for $name {
            fn write_signature(out: &mut String) {
                <Bytes as Pointer>::write_signature(out);
            }
        }
    )*};
}

pointers! {
    /// An `hl_type`, ours or the library's own.
    CType(NonNull<CTypeData>);
    /// A `vdynamic`, which the library may have built on its stack around a type of its own.
    CDyn(NonNull<Option<CType>>);
    /// UTF-16 that ends with a NUL.
    Utf16(Bytes);
    /// UTF-8 that ends with a NUL.
    Utf8(NonNull<c_char>);
    /// A variable, whose type another argument gives.
    Variable(NonNull<u8>);
}

impl CType {
    #[inline]
    pub(super) fn get(self) -> Result<Type> {
        // SAFETY: the module's contract.
        unsafe { Type::from_c(self.0.as_ptr()) }
    }
}

impl CDyn {
    pub(super) fn ty(self) -> Result<Type> {
        // SAFETY: a dynamic value starts with its type.
        unsafe { self.0.read() }.ok_or_else(runtime::null_access)?.get()
    }

    /// Whether the value starts with one of our types, and so can be used as it is.
    pub(super) fn is_of(self, ty: Type) -> bool {
        // SAFETY: as in `ty`.
        unsafe { self.0.read() }.to_word() == ty.to_word()
    }

    /// The variable at an offset in the value.
    pub(super) fn at(self, offset: usize) -> Variable {
        // SAFETY: callers pass an offset that values of this type have.
        Variable(unsafe { self.0.cast::<u8>().add(offset) })
    }

    pub(super) fn get(self) -> Result<Dyn> {
        match self.ty()? {
            ty if ty.kind() == crate::bytecode::TypeKind::Fun => {
                super::calls::closure(self).map(runtime::Headed::as_dyn)
            }
            // SAFETY: the value starts with its type.
            ty if self.is_of(ty) => Ok(unsafe { Dyn::from_word(self.to_word()) }),
            ty if ty.is_dynamic() => Err(runtime::error(format_args!("A native library built its own {ty}"))),
            ty => Dyn::boxed(self.at(Dyn::PAYLOAD_OFFSET).load(ty), ty),
        }
    }
}

/// [`CDyn::get`], for a value that may be null.
pub(super) fn nullable(value: Option<CDyn>) -> Result<Option<Dyn>> {
    value.map(CDyn::get).transpose()
}

impl Utf16 {
    pub(super) fn units<'a>(self) -> &'a [u16] {
        // SAFETY: the module's contract.
        unsafe { self.0.units() }
    }

    pub(super) fn to_text(self) -> String {
        String::from_utf16_lossy(self.units())
    }
}

impl Utf8 {
    pub(super) fn to_text(self) -> String {
        // SAFETY: the module's contract.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }.to_string_lossy().into_owned()
    }

    /// The text as UTF-16. It is read only as far as it is used, since a caller that gives a length may not end it.
    pub(super) fn units(self) -> impl Iterator<Item = u16> {
        // SAFETY: the module's contract; nothing is read after the NUL.
        let bytes =
            (0..).map(move |index| unsafe { self.0.add(index).cast::<u8>().read() }).take_while(|&byte| byte != 0);
        let mut bytes = bytes.peekable();
        let characters = std::iter::from_fn(move || {
            let (mut sequence, mut len) = ([bytes.next()?; 4], 1);
            while len < (sequence[0].leading_ones() as usize).min(4)
                && let Some(byte) = bytes.next_if(|byte| byte.leading_ones() == 1)
            {
                sequence[len] = byte;
                len += 1;
            }
            Some(str::from_utf8(&sequence[..len]).map_or(None, |text| text.chars().next()).unwrap_or('\u{FFFD}'))
        });
        characters.flat_map(|character| {
            let mut units = [0; 2];
            let len = character.encode_utf16(&mut units).len();
            units.into_iter().take(len)
        })
    }
}

impl Variable {
    pub(super) fn load(self, ty: Type) -> Word {
        // SAFETY: the module's contract.
        unsafe { runtime::load(self.0.as_ptr(), ty) }
    }

    pub(super) fn store(self, ty: Type, word: Word) {
        // SAFETY: the module's contract.
        unsafe { runtime::store(self.0.as_ptr(), ty, word) }
    }

    /// Element number `index` of the array of pointers that starts here.
    pub(super) fn pointer<T: Handle>(self, index: usize) -> Option<T> {
        // SAFETY: the module's contract.
        unsafe { self.0.cast::<Option<T>>().add(index).read() }
    }
}
