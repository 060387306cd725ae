//! Address space and the pages behind it.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};

/// What may be done with a range of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    Read,
    ReadWrite,
    ReadExecute,
}

/// The size of a page in bytes, a power of two.
pub(crate) fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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
pub(crate) fn reserve(len: usize) -> io::Result<Reservation> {
    let len = len.checked_next_multiple_of(page_size()).ok_or(io::ErrorKind::OutOfMemory)?;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the system picks the address, so no existing mapping is affected.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0) };
    match NonNull::new(start.cast()) {
        Some(first) if start != libc::MAP_FAILED => Ok(Reservation { start: first, len }),
        _ => Err(io::Error::last_os_error()),
    }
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
        unsafe { protect(self.as_ptr().add(offsets.start), offsets.len(), Protection::ReadWrite) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range came from `mmap` and has no other owner.
        unsafe { libc::munmap(self.as_ptr().cast(), self.len) };
    }
}

/// Changes what may be done with `len` bytes of committed pages.
///
/// # Safety
/// `start` is page-aligned, the range lies in a [`Reservation`], and nothing relies on an access that is taken away.
pub(crate) unsafe fn protect(start: *mut u8, len: usize, protection: Protection) -> io::Result<()> {
    let flags = match protection {
        Protection::Read => libc::PROT_READ,
        Protection::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        Protection::ReadExecute => libc::PROT_READ | libc::PROT_EXEC,
    };
    // SAFETY: the caller owns the range.
    match unsafe { libc::mprotect(start.cast(), len, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Gives the memory behind committed pages back to the system. They stay usable, and read as zero.
///
/// # Safety
/// The range is page-aligned, writable, lies in a [`Reservation`], and its contents are no longer needed.
pub(crate) unsafe fn discard(start: *mut u8, len: usize) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller owns the range.
    let done = unsafe { libc::madvise(start.cast(), len, libc::MADV_DONTNEED) == 0 };
    // Elsewhere `MADV_DONTNEED` does not promise zeroes, so map fresh pages over the old ones.
    #[cfg(not(target_os = "linux"))]
    // SAFETY: the caller owns the range.
    let done = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        libc::mmap(start.cast(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) != libc::MAP_FAILED
    };
    if done { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Asks for huge pages behind a range, which makes touching it for the first time much cheaper. Only a hint.
pub(crate) fn prefer_huge_pages(addresses: Range<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents and no access.
    unsafe {
        libc::madvise(addresses.start as *mut _, addresses.len(), libc::MADV_HUGEPAGE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = addresses;
}

/// The machine's memory in bytes.
pub(crate) fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).unwrap_or(0) * page_size()
}

/// The most address space that this process may hold, in bytes.
pub(crate) fn address_space_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur as usize
}
