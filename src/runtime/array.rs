//! `hl.NativeArray`.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::slice;

use super::{Handle, Headed, Result, Type, Value, Word, error, load, store};
use crate::bytecode::TypeKind;
use crate::gc;

/// `varray`. The elements follow it.
#[repr(C)]
struct ArrayData {
    ty: Type,
    element: Type,
    len: i32,
}

static EMPTY_DYNAMIC: ArrayData = ArrayData { ty: Type::ARRAY, element: Type::DYN, len: 0 };

/// An array of fixed length that knows its element type.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Array(NonNull<ArrayData>);

// SAFETY: a transparent wrapper of one non-null pointer.
unsafe impl Handle for Array {}

impl Headed for Array {
    const KIND: TypeKind = TypeKind::Array;
}

/// An array of `len` zeroes or nulls.
#[inline]
pub(crate) fn alloc_array(element: Type, len: i32) -> Result<Array> {
    let Ok(count) = usize::try_from(len) else { return Err(error("Invalid array size")) };
    if count == 0 && element == Type::DYN {
        return Ok(Array((&EMPTY_DYNAMIC).into()));
    }
    let block = gc::alloc(Array::DATA_OFFSET + count * element.size(), element.block_kind())?.cast::<ArrayData>();
    // SAFETY: the block is fresh and starts with room for the header.
    unsafe { block.write(ArrayData { ty: Type::ARRAY, element, len }) };
    Ok(Array(block))
}

impl Array {
    pub(crate) const ELEMENT_TYPE_OFFSET: usize = offset_of!(ArrayData, element);
    pub(crate) const LEN_OFFSET: usize = offset_of!(ArrayData, len);
    pub(crate) const DATA_OFFSET: usize = size_of::<ArrayData>();

    /// An array of `make(item)` for each item. Each result is stored at once, so `make` may allocate.
    pub(crate) fn collect<I: ExactSizeIterator, T: Value>(
        element: Type,
        items: impl IntoIterator<IntoIter = I>,
        mut make: impl FnMut(I::Item) -> Result<T>,
    ) -> Result<Self> {
        let items = items.into_iter();
        let array = alloc_array(element, i32::try_from(items.len()).unwrap_or(-1))?;
        for (index, item) in items.enumerate() {
            array.set(index, make(item)?.to_word());
        }
        Ok(array)
    }

    #[inline(always)]
    fn header(&self) -> &ArrayData {
        // SAFETY: the handle points at an array, whose header never changes.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn element_type(self) -> Type {
        self.header().element
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.header().len as usize
    }

    /// The address of the first element.
    #[inline(always)]
    pub(crate) fn data(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    fn address(self, index: usize) -> *mut u8 {
        assert!(index < self.len(), "an array index is in bounds");
        self.data().wrapping_add(index * self.element_type().size())
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> Word {
        // SAFETY: `address` checks the index.
        unsafe { load(self.address(index), self.element_type()) }
    }

    #[inline]
    pub(crate) fn set(self, index: usize, word: Word) {
        // SAFETY: `address` checks the index.
        unsafe { store(self.address(index), self.element_type(), word) }
    }

    /// # Safety
    /// The elements must be `T`s, and unchanged while the slice lives.
    #[inline]
    pub(crate) unsafe fn as_slice<'a, T: Value>(self) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.data().cast(), self.len()) }
    }
}
