//! Virtual memory through `VirtualAlloc`, which has reserving and committing built in.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

use super::check;
use crate::platform::Usage;

const MEM_WRITE_WATCH: u32 = 0x20_0000;

/// The size of a page in bytes.
pub(crate) fn page_size() -> usize {
    4096
}

pub(crate) fn map(len: usize, usage: Usage) -> io::Result<NonNull<u8>> {
    let flags = MEM_RESERVE | if usage == Usage::WatchableData { MEM_WRITE_WATCH } else { 0 };
    // SAFETY: the system picks the address, so no existing mapping is affected.
    NonNull::new(unsafe { VirtualAlloc(ptr::null(), len, flags, PAGE_READWRITE) }.cast())
        .ok_or_else(io::Error::last_os_error)
}

/// Address space is not limited here, so every range is reserved whole.
pub(crate) fn choose_remote_range(_len: usize) -> Option<NonNull<u8>> {
    None
}

pub(crate) fn map_at(_start: *mut u8, _len: usize) -> io::Result<()> {
    unreachable!("every range is reserved whole")
}

/// # Safety
/// The range is page-aligned, and lies in a reservation.
pub(crate) unsafe fn commit(start: *mut u8, len: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    check((!unsafe { VirtualAlloc(start.cast(), len, MEM_COMMIT, PAGE_READWRITE) }.is_null()).into())
}

/// # Safety
/// As for [`commit`], and the contents are no longer needed.
pub(super) unsafe fn decommit(start: *mut u8, len: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    check(unsafe { VirtualFree(start.cast(), len, MEM_DECOMMIT) })
}

/// # Safety
/// The range came from [`map`], and is no longer in use.
pub(crate) unsafe fn unmap(start: *mut u8, _len: usize) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(start.cast(), 0, MEM_RELEASE) };
}

/// Gives the memory behind committed pages back to the system. They stay usable, and read as zero.
///
/// # Safety
/// The range is page-aligned, writable, lies in a reservation, and its contents are no longer needed.
pub(crate) unsafe fn discard(start: *mut u8, len: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { decommit(start, len) }?;
    // SAFETY: as above.
    if unsafe { commit(start, len) }.is_err() {
        // Another process has taken the last memory in between, and the pages cannot be left unusable.
        std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; 4096]>());
    }
    Ok(())
}

/// Large pages take a privilege here.
pub(crate) fn prefer_huge_pages(_: Range<usize>) {}

/// Pages get their memory when they are touched.
pub(crate) fn populate(_: Range<usize>) {}

/// The machine's memory in bytes.
pub(crate) fn physical_memory() -> usize {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..MEMORYSTATUSEX::default() };
    // SAFETY: `status` states its size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys as usize
}

/// Windows has no such limit.
pub(crate) fn address_space_limit() -> Option<usize> {
    None
}

pub(crate) fn conserve_address_space() {}
