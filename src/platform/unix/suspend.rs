//! Suspending a thread that runs code which never polls.
//!
//! A signal interrupts the thread. The system saves its registers on its stack, and the handler waits below them.

use std::cell::Cell;
use std::ptr;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

use super::crash::position;
use crate::platform::{Position, stack_pointer};

const FREE: usize = 0;
const REQUESTED: usize = 1;
const SPINS: usize = 500;

thread_local! {
    static CURRENT: Cell<*const Suspension> = const { Cell::new(ptr::null()) };
}

/// The means to suspend one thread.
#[derive(Debug, Default)]
pub(crate) struct Suspension {
    thread: AtomicUsize,
    /// `FREE`, `REQUESTED`, or the top of the suspended thread's stack.
    state: AtomicUsize,
    context: AtomicPtr<libc::ucontext_t>,
}

impl Suspension {
    /// Makes this the means to suspend the current thread.
    ///
    /// # Safety
    /// `self` stays in place until this thread calls [`Self::unbind`], which it does before it ends.
    pub(crate) unsafe fn bind(&self) {
        // SAFETY: `pthread_self` has no preconditions.
        self.thread.store(unsafe { libc::pthread_self() } as usize, SeqCst);
        CURRENT.set(self);
    }

    /// Undoes [`Self::bind`].
    pub(crate) fn unbind(&self) {
        CURRENT.set(ptr::null());
        self.thread.store(0, SeqCst);
    }

    /// Asks the thread to stop. It may hold any lock when it does, the allocator's included.
    ///
    /// # Safety
    /// The thread stays bound during the call.
    pub(crate) unsafe fn request(&self) {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(install_handler);
        self.state.store(REQUESTED, SeqCst);
        // SAFETY: a bound thread is alive.
        unsafe { libc::pthread_kill(self.thread.load(SeqCst) as libc::pthread_t, signal()) };
    }

    /// Once the thread has stopped, the address from which its stack holds all its values, registers included.
    pub(crate) fn stack_top(&self) -> Option<usize> {
        Some(self.state.load(SeqCst)).filter(|&state| state > REQUESTED)
    }

    /// Where the thread was, once it has stopped.
    pub(crate) fn position(&self) -> Option<Position> {
        // SAFETY: the context lies on the stack of the thread, which waits in the handler.
        self.stack_top().map(|_| position(unsafe { &*self.context.load(SeqCst) }))
    }

    /// Where else its values are. Here, that is nowhere.
    pub(crate) fn registers(&self) -> Option<std::ops::Range<usize>> {
        None
    }

    /// Lets the thread go on, or withdraws the request.
    pub(crate) fn resume(&self) {
        self.state.store(FREE, SeqCst);
    }
}

fn signal() -> libc::c_int {
    #[cfg(target_os = "linux")]
    return libc::SIGRTMIN() + 9;
    #[cfg(not(target_os = "linux"))]
    return libc::SIGXCPU;
}

fn install_handler() {
    // SAFETY: an all-zero `sigaction` is valid, and the handler is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = wait_until_resumed as *const () as usize;
        action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal(), &action, ptr::null_mut());
    }
}

extern "C" fn wait_until_resumed(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: a bound suspension stays in place.
    let Some(suspension) = (unsafe { CURRENT.get().as_ref() }) else { return };
    let stack_top = stack_pointer();
    suspension.context.store(context.cast(), SeqCst);
    if suspension.state.compare_exchange(REQUESTED, stack_top, SeqCst, SeqCst).is_err() {
        return;
    }
    // Taking a sample is over long before a sleep would be.
    (0..SPINS).take_while(|_| suspension.state.load(SeqCst) == stack_top).for_each(|_| std::hint::spin_loop());
    let nap = libc::timespec { tv_sec: 0, tv_nsec: 20_000 };
    while suspension.state.load(SeqCst) == stack_top {
        // SAFETY: `nap` is valid. With every signal blocked the call cannot fail, so it leaves `errno` alone.
        unsafe { libc::nanosleep(&nap, ptr::null_mut()) };
    }
}
