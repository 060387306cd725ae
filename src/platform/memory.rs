//! Virtual memory, in the usual two steps: *reserve* a range of addresses, then *commit* the pages that are needed.
//!
//! Reserving is normally free, so the heap and the code space reserve far more than most programs use. Under
//! `ulimit -v` a reservation counts in full, and would take room from threads and from `malloc`. There,
//! [`reserve_growable`] only chooses addresses that nothing else is likely to get, and maps them as they are needed.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use parking_lot::Mutex;

use super::os::memory as os;
pub(crate) use super::os::memory::{
    address_space_limit, conserve_address_space, discard, page_size, physical_memory, populate, prefer_huge_pages,
};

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
    /// How many bytes from the start the system has set aside. Only a growable reservation has fewer than `len`.
    mapped: Mutex<usize>,
}

// SAFETY: a reservation is only an address range; it hands out no references.
unsafe impl Send for Reservation {}
// SAFETY: as above.
unsafe impl Sync for Reservation {}

/// Reserves `len` bytes of address space, rounded up to whole pages.
pub(crate) fn reserve(len: usize, usage: Usage) -> io::Result<Reservation> {
    let len = whole_pages(len)?;
    Ok(Reservation { start: os::map(len, usage)?, len, mapped: Mutex::new(len) })
}

/// Like [`reserve`], for a large range that is used from its start. Only the used part counts against `ulimit -v`.
pub(crate) fn reserve_growable(len: usize, usage: Usage) -> io::Result<Reservation> {
    let len = whole_pages(len)?;
    match os::choose_remote_range(len) {
        Some(start) => Ok(Reservation { start, len, mapped: Mutex::new(0) }),
        None => reserve(len, usage),
    }
}

/// Has `malloc` give the system what it holds free. The other systems' allocators do so unasked.
pub(crate) fn release_free_memory() {
    #[cfg(target_os = "linux")]
    // SAFETY: it has no precondition.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn whole_pages(len: usize) -> io::Result<usize> {
    Ok(len.checked_next_multiple_of(page_size()).ok_or(io::ErrorKind::OutOfMemory)?)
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

    /// Makes sure that the system has set the first `len` bytes aside. Only a growable reservation can fail.
    pub(super) fn grow_to(&self, len: usize) -> io::Result<()> {
        assert!(len <= self.len, "pages lie inside their reservation");
        let (len, mut mapped) = (whole_pages(len)?, self.mapped.lock());
        if len > *mapped {
            os::map_at(self.as_ptr().wrapping_add(*mapped), len - *mapped)?;
            *mapped = len;
        }
        Ok(())
    }

    /// Makes the pages at these offsets readable and writable. Pages that were not committed read as zero.
    pub(crate) fn commit(&self, offsets: Range<usize>) -> io::Result<()> {
        assert!(offsets.start <= offsets.end, "the range is not reversed");
        self.grow_to(offsets.end)?;
        // SAFETY: the pages are ours, and committing changes no contents.
        unsafe { os::commit(self.as_ptr().add(offsets.start), offsets.len()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapped part has no other owner.
        unsafe { os::unmap(self.as_ptr(), *self.mapped.get_mut()) };
    }
}
