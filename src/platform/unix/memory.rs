//! Virtual memory through `mmap`. A reserved page is mapped with no access, and committing it grants access.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::limits::{Resource, soft_limit};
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

/// If address space is limited, the start of `len` unmapped bytes that lie far from every other mapping.
///
/// Linux places each mapping next to the earlier ones. The limit bounds their total, so they stay clear of addresses
/// that are several times that far away. Should one get there after all, [`map_at`] fails.
pub(crate) fn choose_remote_range(len: usize) -> Option<NonNull<u8>> {
    const ALIGNMENT: usize = 1 << 30;
    static CHOSEN_BYTES: AtomicUsize = AtomicUsize::new(0);

    let limit = address_space_limit().filter(|_| cfg!(target_os = "linux"))?;
    let neighbour = map(page_size(), Usage::Data).ok()?.as_ptr();
    // SAFETY: the page was mapped only to learn where mappings go.
    unsafe { unmap(neighbour, page_size()) };
    // The gaps allow for `neighbour` differing from one call to the next.
    let distance = limit.checked_mul(4)?.checked_add(len)?.checked_add(2 * ALIGNMENT)?;
    let distance = distance.checked_add(CHOSEN_BYTES.fetch_add(distance, Relaxed))?;
    // Lower addresses are left to the executable and its `brk` heap.
    let start = (neighbour as usize).checked_sub(distance).filter(|&start| start > neighbour as usize / 8 * 7)?;
    NonNull::new((start / ALIGNMENT * ALIGNMENT) as *mut u8)
}

/// Reserves exactly these pages, unless any is in use.
pub(crate) fn map_at(start: *mut u8, len: usize) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without `MAP_FIXED` the address is a hint, so no existing mapping is affected.
    match unsafe { libc::mmap(start.cast(), len, libc::PROT_NONE, flags, -1, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        mapped if mapped == start.cast() => Ok(()),
        elsewhere => {
            // SAFETY: the mapping is new.
            unsafe { unmap(elsewhere.cast(), len) };
            Err(io::ErrorKind::OutOfMemory.into())
        }
    }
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

/// Puts memory behind committed pages at once. Only a hint, which Linux has taken since 5.14.
pub(crate) fn populate(addresses: Range<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents and no access.
    unsafe {
        libc::madvise(addresses.start as *mut _, addresses.len(), libc::MADV_POPULATE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = addresses;
}

/// The machine's memory in bytes.
pub(crate) fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).unwrap_or(0) * page_size()
}

/// The most address space that this process may hold, in bytes, if `ulimit -v` has set that.
pub(crate) fn address_space_limit() -> Option<usize> {
    soft_limit(Resource::AddressSpace).map(|bytes| bytes as usize)
}

/// If address space is scarce, has threads share `malloc`'s arenas. glibc would reserve 64 MB for each thread's own.
pub(crate) fn conserve_address_space() {
    #[cfg(target_os = "linux")]
    {
        const LIMIT_PER_ARENA: usize = 2 << 30;
        const MAX_ARENAS: usize = 16;
        let arenas = address_space_limit().map(|limit| limit.div_ceil(LIMIT_PER_ARENA));
        if let Some(arenas) = arenas.filter(|&arenas| arenas <= MAX_ARENAS) {
            // SAFETY: the setting only affects arenas that are yet to be made.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas as libc::c_int) };
        }
    }
}
