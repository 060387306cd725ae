//! A table of addresses that are each made on first use.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::runtime::{Handle, Value};

/// It starts as zeroed memory, so the pages of entries that nobody asks for are never touched.
pub(super) struct Table<T> {
    words: Box<[AtomicU64]>,
    entry: PhantomData<fn() -> T>,
}

impl<T: Handle> Table<T> {
    pub(super) fn new(len: usize) -> Self {
        // SAFETY: zero is a valid atomic.
        Self { words: unsafe { Box::new_zeroed_slice(len).assume_init() }, entry: PhantomData }
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<T> {
        // SAFETY: a word is zero, or was set from a `T`.
        unsafe { Value::from_word(self.words[index].load(Acquire)) }
    }

    /// Sets an entry unless another thread got there first, and returns whichever counts.
    pub(super) fn offer(&self, index: usize, value: T) -> T {
        match self.words[index].compare_exchange(0, value.to_word(), AcqRel, Acquire) {
            Ok(_) => value,
            // SAFETY: as in `get`, and the word is not zero.
            Err(winner) => unsafe { T::from_word(winner) },
        }
    }

    #[inline(always)]
    pub(super) fn get_or_make(&self, index: usize, make: impl FnOnce() -> T) -> T {
        #[cold]
        #[inline(never)]
        fn first_use<T: Handle>(table: &Table<T>, index: usize, make: impl FnOnce() -> T) -> T {
            table.offer(index, make())
        }
        self.get(index).unwrap_or_else(|| first_use(self, index, make))
    }
}
