//! A thread that takes slow work off the program's own, once the heap is large and if there is a core to spare.
//!
//! It marks for the old cycle, and touches fresh memory before it is needed: in a virtual machine, the first touch of a
//! huge page can take longer than a frame. Nothing depends on it, since the program does whatever it has not done.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};

use parking_lot::{Mutex, MutexGuard};

use super::collect;
use crate::platform;

static HELPER: LazyLock<Option<Thread>> = LazyLock::new(|| {
    thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
    Some(thread::Builder::new().name("hlift-heap".into()).spawn(work).ok()?.thread().clone())
});

static UNTOUCHED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
static TOUCHING: Mutex<()> = Mutex::new(());

/// Has it look for marking to do.
pub(super) fn wake() {
    HELPER.iter().for_each(Thread::unpark);
}

/// Has it bring in the memory behind these committed pages of the heap.
pub(super) fn touch_soon(pages: impl Iterator<Item = Range<usize>>) {
    if HELPER.is_some() {
        // The last is taken first. Earlier requests have been served, or overtaken by the program.
        let mut pages: Vec<_> = pages.collect();
        pages.reverse();
        *UNTOUCHED.lock() = pages;
        wake();
    }
}

/// Keeps it off the heap's pages, so that they can be given back. `None` if it is touching some.
pub(super) fn hold_off() -> Option<MutexGuard<'static, ()>> {
    TOUCHING.try_lock().inspect(|_| UNTOUCHED.lock().clear())
}

fn work() {
    loop {
        if !touch_next() && !collect::trace_beside_program() {
            thread::park();
        }
    }
}

fn touch_next() -> bool {
    let _touching = TOUCHING.lock();
    let Some(pages) = UNTOUCHED.lock().pop() else { return false };
    for page in pages.step_by(platform::page_size()) {
        // SAFETY: the page is committed. The exchange counts as a write, but changes nothing that a thread has stored.
        unsafe { AtomicUsize::from_ptr(page as *mut usize) }.compare_exchange(0, 0, Relaxed, Relaxed).ok();
    }
    true
}
