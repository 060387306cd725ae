//! Where the current thread's stack is, and running on a larger one.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use crate::platform::{Usage, page_size, reserve};

thread_local! {
    /// The stack that [`with_large_stack`] has switched to.
    static SWITCHED_STACK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// The addresses that the current thread's stack may use. It grows down from the end.
pub(crate) fn stack_bounds() -> Range<usize> {
    SWITCHED_STACK.get().map_or_else(system_stack_bounds, |(low, high)| low..high)
}

/// Runs `body` on the current thread, on a fresh stack of `bytes` bytes.
///
/// The thread stays the same because window systems insist on the main one. It must not be attached to the collector.
pub(crate) fn with_large_stack<R>(bytes: usize, body: impl FnOnce() -> R) -> io::Result<R> {
    let guard = page_size();
    let bytes = bytes.next_multiple_of(guard);
    let stack = reserve(guard + bytes, Usage::Data)?;
    stack.commit(guard..guard + bytes)?;
    let low = stack.addresses().start + guard;
    let outer = SWITCHED_STACK.replace(Some((low, low + bytes)));
    // SAFETY: the stack is page-aligned and outlives the call, and no panic unwinds out of it.
    let result = unsafe { psm::on_stack(low as *mut u8, bytes, || panic::catch_unwind(AssertUnwindSafe(body))) };
    SWITCHED_STACK.set(outer);
    Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

#[cfg(target_os = "linux")]
fn system_stack_bounds() -> Range<usize> {
    let (mut low, mut len) = (std::ptr::null_mut(), 0);
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the attributes are read only after `pthread_getattr_np` has filled them in.
    unsafe {
        let status = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        assert_eq!(status, 0, "the system knows the bounds of a running thread's stack");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut len);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    low as usize..low as usize + len
}

#[cfg(target_os = "macos")]
fn system_stack_bounds() -> Range<usize> {
    // SAFETY: the current thread is alive.
    let (high, len) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread) as usize, libc::pthread_get_stacksize_np(thread))
    };
    high - len..high
}
