//! Address space and the pages behind it.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use super::os::memory as os;
pub(crate) use super::os::memory::{address_space_limit, discard, page_size, physical_memory, prefer_huge_pages};

/// What a reservation is for, which some systems must know from the start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Data,
    /// Data that may get a [`WriteWatch`](super::WriteWatch).
    WatchableData,
    Code,
}

/// A range of address space, given back on drop. Its pages cannot be touched until they are committed.
#[derive(Debug)]
pub(crate) struct Reservation {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a reservation is only an address range; it hands out no references.
unsafe impl Send for Reservation {}
// SAFETY: as above.
unsafe impl Sync for Reservation {}

/// Reserves `len` bytes of address space, rounded up to whole pages.
pub(crate) fn reserve(len: usize, usage: Usage) -> io::Result<Reservation> {
    let len = len.checked_next_multiple_of(page_size()).ok_or(io::ErrorKind::OutOfMemory)?;
    Ok(Reservation { start: os::map(len, usage)?, len })
}

impl Reservation {
    /// The first byte.
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The addresses covered.
    pub(crate) fn addresses(&self) -> Range<usize> {
        self.as_ptr() as usize..self.as_ptr() as usize + self.len
    }

    /// Makes the pages at these offsets readable and writable. Pages that were not committed read as zero.
    pub(crate) fn commit(&self, offsets: Range<usize>) -> io::Result<()> {
        assert!(offsets.start <= offsets.end && offsets.end <= self.len, "pages lie inside their reservation");
        // SAFETY: the pages are ours, and code is never committed twice.
        unsafe { os::commit(self.as_ptr().add(offsets.start), offsets.len()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range has no other owner.
        unsafe { os::unmap(self.as_ptr(), self.len) };
    }
}
