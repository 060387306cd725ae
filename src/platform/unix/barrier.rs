//! Having the system fence every running thread.

/// Says whether [`fence_all_threads`] works here.
#[cfg(target_os = "linux")]
pub(crate) fn register() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

#[cfg(target_os = "linux")]
pub(crate) fn fence_all_threads() {
    // A forked child has to register again.
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    assert!(fence() || register() && fence(), "the system goes on serving barriers");
}

#[cfg(target_os = "linux")]
pub(super) fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

#[cfg(target_os = "macos")]
pub(crate) fn register() -> bool {
    false
}

#[cfg(target_os = "macos")]
pub(crate) fn fence_all_threads() {
    unreachable!("each thread fences for itself")
}
