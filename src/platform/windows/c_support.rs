//! What C libraries expect `libhl` to get from the system for them.

use std::ffi::{OsStr, c_int};
use std::ptr;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_EXECUTE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

/// `jmp_buf`.
#[repr(C, align(16))]
pub(crate) struct JumpBuffer {
    /// The frame up to which a jump runs destructors, or zero for none.
    frame: u64,
    _registers: [u64; 31],
}

/// Makes the `setjmp` that filled the buffer return again.
///
/// # Safety
/// Its frame must be live on this thread, and no frame below it may have anything to drop.
pub(crate) unsafe extern "C" fn long_jump(buffer: *mut JumpBuffer, result: c_int) -> ! {
    unsafe extern "C" {
        fn longjmp(buffer: *mut JumpBuffer, result: c_int) -> !;
    }
    // SAFETY: the caller's promise. Unwinding would stop at the first frame of ours, which forbids it.
    unsafe {
        (*buffer).frame = 0;
        longjmp(buffer, result)
    }
}

/// The number by which the system and its debuggers know the current thread.
pub(crate) fn thread_id() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() as i32 }
}

/// A copy of a path or an argument as the system's C functions take it, which is never freed.
pub(crate) fn leak_os_text(text: &OsStr) -> usize {
    super::wide(text).leak().as_ptr() as usize
}

/// Memory that is writable and executable at once, which hlift itself never uses. Null if the system refuses.
pub(crate) fn map_writable_code(len: usize) -> *mut u8 {
    // SAFETY: a new allocation overlaps nothing.
    unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE).cast() }
}

/// # Safety
/// The range must come from [`map_writable_code`], and be no longer in use.
pub(crate) unsafe fn unmap_writable_code(start: *mut u8, _len: usize) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(start.cast(), 0, MEM_RELEASE) };
}
