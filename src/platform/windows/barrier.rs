//! Having the system fence every running thread.

use windows_sys::Win32::System::Threading::FlushProcessWriteBuffers;

/// Says whether [`fence_all_threads`] works here.
pub(crate) fn register() -> bool {
    true
}

pub(crate) fn fence_all_threads() {
    // SAFETY: the call has no preconditions.
    unsafe { FlushProcessWriteBuffers() }
}
