//! Native stacks. A larger one is a mapping with a guard page, to which the thread switches.
//!
//! Only the pages that a stack has touched cost memory, so hlift asks for large ones. Under `ulimit -v` the whole size
//! counts, and a stack shrinks to a share of the limit, but not below what a C program's would have.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use super::limits::{Resource, soft_limit};
use crate::platform::{Reservation, Usage, address_space_limit, page_size, reserve};

/// Under `ulimit -v`, how many stacks of each kind would fit in the limit.
const SWITCHED_STACKS_PER_LIMIT: usize = 16;
const THREAD_STACKS_PER_LIMIT: usize = 1024;
/// What glibc gives a thread when `ulimit -s` is unlimited.
const FALLBACK_STACK_BYTES: usize = 2 << 20;
const MIN_STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// The stack that [`with_large_stack`] has switched to.
    static SWITCHED_STACK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// The addresses that the current thread's stack may use. It grows down from the end.
pub(crate) fn stack_bounds() -> Range<usize> {
    SWITCHED_STACK.get().map_or_else(system_stack_bounds, |(low, high)| low..high)
}

/// The size of stack to give a thread that would like `wanted` bytes, and may be one of many.
pub(crate) fn thread_stack_size(wanted: usize) -> usize {
    affordable_size(wanted, THREAD_STACKS_PER_LIMIT)
}

fn affordable_size(wanted: usize, stacks_per_limit: usize) -> usize {
    let Some(limit) = address_space_limit() else { return wanted };
    let usual = soft_limit(Resource::Stack).map_or(FALLBACK_STACK_BYTES, |bytes| bytes as usize);
    wanted.min((limit / stacks_per_limit).max(usual).max(MIN_STACK_BYTES))
}

/// Runs `body` on the current thread, on a fresh stack of `bytes` bytes, or fewer if address space is scarce.
///
/// The thread stays the same because window systems insist on the main one. It must not be attached to the collector.
pub(crate) fn with_large_stack<R>(bytes: usize, body: impl FnOnce() -> R) -> io::Result<R> {
    let stack = CallStack::new(affordable_size(bytes, SWITCHED_STACKS_PER_LIMIT))?;
    let outer = SWITCHED_STACK.replace(Some((stack.bounds().start, stack.bounds().end)));
    // SAFETY: the stack is fresh.
    let result = unsafe { stack.run(|| panic::catch_unwind(AssertUnwindSafe(body))) };
    SWITCHED_STACK.set(outer);
    Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// A stack with known bounds, for one call at a time.
pub(crate) struct CallStack(Reservation);

impl CallStack {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let (guard, bytes) = (page_size(), bytes.next_multiple_of(page_size()));
        let stack = reserve(guard + bytes, Usage::Data)?;
        stack.commit(guard..guard + bytes).map(|()| Self(stack))
    }

    pub(crate) fn bounds(&self) -> Range<usize> {
        self.0.addresses().start + page_size()..self.0.addresses().end
    }

    /// # Safety
    /// No other call may be under way on the stack.
    pub(crate) unsafe fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let (bounds, body) = (self.bounds(), || panic::catch_unwind(AssertUnwindSafe(body)));
        // SAFETY: the stack is page-aligned, unused and outlives the call, and no panic unwinds out of it.
        let result = unsafe { psm::on_stack(bounds.start as *mut u8, bounds.len(), body) };
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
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
