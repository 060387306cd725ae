//! Waiting for a pipe, which Windows cannot do with a timeout.

use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Pipes::PeekNamedPipe;

const NAP: Duration = Duration::from_millis(1);

/// Tries until there is an outcome, or `timeout` has passed.
pub(super) fn retry<T>(timeout: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            None if start.elapsed() < timeout => std::thread::sleep(NAP),
            outcome => return outcome,
        }
    }
}

/// Waits until reading would not block. False if `timeout` passes first.
pub(super) fn wait_for_data(pipe: &impl AsRawHandle, timeout: Duration) -> bool {
    let attempt = || {
        let mut count = 0;
        // SAFETY: the handle is open, and each pointer is to a live local or may be null.
        let is_open = unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) };
        (is_open == 0 || count > 0).then_some(())
    };
    retry(timeout, attempt).is_some()
}
