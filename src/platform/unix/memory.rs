//! Address space and the pages behind it.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::platform::Usage;

/// What may be done with a range of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protection {
    Read,
    ReadWrite,
    #[cfg(target_os = "linux")]
    ReadExecute,
}

/// The size of a page in bytes, a power of two.
pub(crate) fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub(crate) fn map(len: usize, usage: Usage) -> io::Result<NonNull<u8>> {
    let (access, flags) = match usage {
        // Each thread sees such pages as either writable or executable.
        #[cfg(target_os = "macos")]
        Usage::Code => (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_JIT),
        _ => (libc::PROT_NONE, 0),
    };
    // SAFETY: the system picks the address, so no existing mapping is affected.
    let start =
        unsafe { libc::mmap(ptr::null_mut(), len, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)
}

/// # Safety
/// The range is page-aligned, and lies in a reservation.
pub(crate) unsafe fn commit(start: *mut u8, len: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { protect(start, len, Protection::ReadWrite) }
}

/// # Safety
/// The range came from [`map`], and is no longer in use.
pub(crate) unsafe fn unmap(start: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start.cast(), len) };
}

/// Changes what may be done with `len` bytes of committed pages.
///
/// # Safety
/// `start` is page-aligned, the range lies in a reservation, and nothing relies on an access that is taken away.
pub(super) unsafe fn protect(start: *mut u8, len: usize, protection: Protection) -> io::Result<()> {
    let flags = match protection {
        Protection::Read => libc::PROT_READ,
        Protection::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        #[cfg(target_os = "linux")]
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
/// The range is page-aligned, writable, lies in a reservation, and its contents are no longer needed.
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
