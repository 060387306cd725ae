//! Write tracking for any Unix: protect pages, and lift the protection in a signal handler.

use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::platform::unix::memory::{Protection, protect};
use crate::platform::{Reservation, Usage, page_size, reserve};

const SIGNAL: libc::c_int = if cfg!(target_os = "macos") { libc::SIGBUS } else { libc::SIGSEGV };

static WATCH: OnceLock<FaultWatch> = OnceLock::new();

pub(crate) struct FaultWatch {
    start: usize,
    /// The end of the highest page ever protected.
    end: AtomicUsize,
    page_size: usize,
    /// One flag for each page.
    protected: Reservation,
    /// Set when the system had no room for one more change of protection.
    given_up: AtomicBool,
    previous_handler: libc::sigaction,
}

impl FaultWatch {
    /// # Safety
    /// As for [`WriteWatch::new`](super::WriteWatch::new).
    pub(super) unsafe fn install(addresses: Range<usize>) -> Option<&'static Self> {
        let protected = reserve(addresses.len() / page_size(), Usage::Data).ok()?;
        protected.commit(0..protected.addresses().len()).ok()?;
        // SAFETY: an all-zero `sigaction` is valid, and the handler is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGNAL, ptr::null(), &mut action);
            let (start, end) = (addresses.start, AtomicUsize::new(addresses.start));
            let given_up = AtomicBool::new(false);
            WATCH
                .set(Self { start, end, page_size: page_size(), protected, given_up, previous_handler: action })
                .ok()?;
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            // A thread suspended halfway through the handler would leave a page writable and unreported.
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(SIGNAL, &action, ptr::null_mut());
        }
        WATCH.get()
    }

    fn flags(&self, pages: &Range<usize>) -> &[AtomicBool] {
        // SAFETY: the reservation is committed, and holds only these flags.
        let all =
            unsafe { std::slice::from_raw_parts(self.protected.as_ptr().cast(), self.protected.addresses().len()) };
        &all[(pages.start - self.start) / self.page_size..(pages.end - self.start) / self.page_size]
    }

    pub(super) fn take_written(&self, pages: Range<usize>, visit: &mut dyn FnMut(Range<usize>)) {
        if self.given_up.load(SeqCst) {
            return visit(pages);
        }
        self.end.fetch_max(pages.end, SeqCst);
        let mut any = false;
        for (flag, page) in self.flags(&pages).iter().zip(pages.clone().step_by(self.page_size)) {
            if !flag.load(Relaxed) {
                flag.store(true, Relaxed);
                visit(page..page + self.page_size);
                any = true;
            }
        }
        if any {
            self.set_protection(&pages, Protection::Read);
        }
    }

    pub(super) fn unwatch(&self, pages: Range<usize>) {
        self.set_protection(&pages, Protection::ReadWrite);
        self.flags(&pages).iter().for_each(|flag| flag.store(false, SeqCst));
    }

    fn set_protection(&self, pages: &Range<usize>, protection: Protection) {
        // SAFETY: the pages lie in the watched reservation, and the handler gives back any access taken away.
        unsafe {
            if protect(pages.start as *mut u8, pages.len(), protection).is_err() {
                // Each change splits a mapping, and a process may have only so many. This merges them all again.
                self.given_up.store(true, SeqCst);
                if protect(self.start as *mut u8, self.end.load(SeqCst) - self.start, Protection::ReadWrite).is_err() {
                    libc::abort();
                }
            }
        }
    }
}

extern "C" fn on_fault(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    type Handler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);

    let Some(watch) = WATCH.get() else { return };
    // SAFETY: the system passes valid information, which holds an address for this signal.
    let address = unsafe { (*info).si_addr() } as usize;
    if (watch.start..watch.end.load(SeqCst)).contains(&address) {
        let page = address - address % watch.page_size;
        return watch.unwatch(page..page + watch.page_size);
    }
    // SAFETY: the previous handler is called as its flags say it was declared.
    unsafe {
        match watch.previous_handler.sa_sigaction {
            // The fault comes again, and takes its default course.
            libc::SIG_DFL | libc::SIG_IGN => drop(libc::signal(signal, libc::SIG_DFL)),
            handler if watch.previous_handler.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, extern "C" fn(libc::c_int)>(handler)(signal),
        }
    }
}
