//! The state of a thread that runs Haxe: its roots, its exception, and its list of frames.
//!
//! Compiled code holds this structure's address in the pinned register. Other threads reach it by posting a task, which
//! it runs at its next poll.

use super::code_map::SiteCache;
use super::stack::Activation;
use super::{Abort, Realm, Result, Symbol, Thrown, Word, error, throw};
use crate::gc::{self, Mutator};
use crate::platform::{self, Frame};
use parking_lot::{Condvar, Mutex};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// The stack kept in reserve for natives and for reporting an overflow, unless that is over a quarter of it.
const STACK_RESERVE: usize = 256 << 10;
/// The format counts arguments in a byte, and a closure adds its bound value.
pub(crate) const MAX_ARGUMENTS: usize = 256;
pub(crate) const STACK_OVERFLOW: &str = "Stack overflow";
const HAS_TASKS: u32 = 1;
const IS_ENDING: u32 = 1 << 31;

/// Work that one thread hands to another. An `Err` leaves the Haxe code that the thread is running, so it must come
/// from [`abort`](super::abort): the places that poll have no handlers, except in a module that can start a sentinel.
pub(crate) type Task = Box<dyn FnOnce() -> Result<()> + Send>;

#[repr(C)]
pub(crate) struct Thread {
    /// Where compiled code last called out. It is first because the stubs write it.
    pub(super) exit: Cell<Frame>,
    /// See [`platform::HANDOFF_OFFSET`]. It need not be a root, since it is read before the next poll.
    handoff: [Cell<Word>; 2],
    mutator: Mutator,
    pub(super) roots: Roots,
    pub(super) activation: Cell<*const Activation>,
    realm: AtomicPtr<Realm>,
    pub(super) trace: RefCell<Vec<Symbol>>,
    pub(super) abort: RefCell<Option<Abort>>,
    pub(super) error_handler_scope: Cell<Option<Symbol>>,
    pub(super) sites: SiteCache,
    /// While it takes a step in a debugger, the depth of the deepest frame that the step may end in. Otherwise zero.
    pub(crate) step_depth: Cell<usize>,
    tasks: Mutex<VecDeque<Task>>,
    /// What a signal handler has left for the next poll.
    end: Cell<Option<fn()>>,
    /// Whether [`Thread::unpark`] has been called since the last wait ended. Rust's own parking needs a thread-local
    /// that is gone when C's destructors run.
    is_woken: Mutex<bool>,
    woken: Condvar,
    /// The start and length of the stack on which a host can call in directly.
    pub(super) entry_stack: Cell<(usize, usize)>,
    /// The system's number for the thread whose fibers this one carries, if it is a carrier.
    pub(super) carried_by: Option<i32>,
    /// The host's innermost call, of a type that only that layer knows.
    pub(crate) host_call: Cell<*const ()>,
    this: Weak<Thread>,
}

const _: () = assert!(offset_of!(Thread, handoff) == platform::HANDOFF_OFFSET);

/// The Haxe values that a thread holds outside its stack.
#[repr(C)]
pub(super) struct Roots {
    pub exception: Cell<Word>,
    pub error_handler: Cell<Word>,
    overflow_arguments: [Cell<Word>; MAX_ARGUMENTS],
}

// SAFETY: other threads use only the atomics, the locks and the mutator, or walk the stack while this one is stopped.
unsafe impl Sync for Thread {}
// SAFETY: as above.
unsafe impl Send for Thread {}

static ALL: Mutex<Vec<Arc<Thread>>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
    static ATTACHMENT: RefCell<Option<Attachment>> = const { RefCell::new(None) };
}

/// Detaches its thread when dropped, at the latest when the OS thread ends.
struct Attachment(Arc<Thread>);

impl Drop for Attachment {
    fn drop(&mut self) {
        if !crate::platform::system::has_killed_other_threads() {
            self.0.stop();
        }
    }
}

impl Thread {
    pub(crate) const MUTATOR_OFFSET: usize = offset_of!(Thread, mutator);
    pub(crate) const OVERFLOW_ARGUMENTS_OFFSET: usize = offset_of!(Thread, roots.overflow_arguments);

    /// The current thread, which must be attached. The reference must not leave the thread.
    #[inline(always)]
    pub(crate) fn current() -> &'static Thread {
        Self::try_current().expect("Haxe runs only inside `Thread::enter`")
    }

    #[inline(always)]
    pub(crate) fn try_current() -> Option<&'static Thread> {
        // SAFETY: the attachment keeps the thread alive while this is set.
        unsafe { CURRENT.get().as_ref() }
    }

    /// The current thread, attached now if it was not. It is outside Haxe until it enters.
    #[inline]
    pub(crate) fn attached() -> &'static Thread {
        Self::try_current().or_else(Self::try_attached).expect("a thread that is ending has a carrier")
    }

    /// As [`Self::attached`], unless the thread's locals are being destroyed.
    #[cold]
    pub(super) fn try_attached() -> Option<&'static Thread> {
        if CURRENT.get().is_null() {
            ATTACHMENT.try_with(|own| own.replace(Some(Attachment(Self::start(None))))).ok();
        }
        Self::try_current()
    }

    /// The OS thread's own, as against a carrier.
    pub(super) fn own() -> Option<Arc<Thread>> {
        ATTACHMENT.try_with(|own| own.borrow().as_ref().map(|own| own.0.clone())).ok().flatten()
    }

    /// Makes another of the OS thread's the current one. It is never inlined, so that it finds the thread-locals anew.
    #[inline(never)]
    pub(super) fn switch_to(thread: Option<&Thread>) {
        CURRENT.set(thread.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: each thread is attached until `stop`, which leaves none current.
        unsafe { Mutator::switch_to(thread.map(Thread::mutator)) };
    }

    #[inline(never)]
    pub(super) fn switch_to_own() {
        Self::switch_to(Self::own().as_deref());
    }

    /// Attaches a new thread, which becomes the current one. Its owner must call [`Self::stop`].
    pub(super) fn start(carried_by: Option<i32>) -> Arc<Thread> {
        Self::switch_to(None);
        let thread = Arc::new_cyclic(|this| Thread {
            exit: Cell::default(),
            mutator: Mutator::new(),
            roots: Roots {
                exception: Cell::new(0),
                error_handler: Cell::new(0),
                overflow_arguments: [const { Cell::new(0) }; MAX_ARGUMENTS],
            },
            activation: Cell::new(ptr::null()),
            realm: AtomicPtr::default(),
            trace: RefCell::default(),
            abort: RefCell::default(),
            error_handler_scope: Cell::new(None),
            handoff: Default::default(),
            sites: SiteCache::new(),
            step_depth: Cell::new(0),
            tasks: Mutex::default(),
            end: Cell::new(None),
            is_woken: Mutex::new(false),
            woken: Condvar::new(),
            entry_stack: Cell::default(),
            carried_by,
            host_call: Cell::new(ptr::null()),
            this: this.clone(),
        });
        // SAFETY: the `Arc` keeps the mutator and the roots in place until the attachment detaches them.
        unsafe {
            thread.mutator.set_extra_roots(ptr::from_ref(&thread.roots).cast(), size_of::<Roots>());
            thread.mutator.attach();
        }
        thread.use_stack(thread.mutator.stack_bounds());
        CURRENT.set(Arc::as_ptr(&thread));
        ALL.lock().push(thread.clone());
        thread
    }

    pub(super) fn stop(&self) {
        Self::switch_to(Some(self));
        ALL.lock().retain(|thread| !ptr::eq(&**thread, self));
        self.mutator.detach();
        CURRENT.set(ptr::null());
    }

    /// Says which stack the thread runs on from now. It must be outside Haxe.
    pub(super) fn use_stack(&self, stack: Range<usize>) {
        self.mutator.set_stack_limit(stack.start + STACK_RESERVE.min(stack.len() / 4));
        self.entry_stack.set((stack.start, stack.len()));
        self.mutator.set_stack_bounds(stack);
    }

    /// Detaches the current thread before it ends or leaves its stack. It must have no Haxe frames.
    pub(crate) fn detach() {
        drop(ATTACHMENT.take());
    }

    /// Runs `body` as Haxe code of `realm`, from any thread in any state.
    #[inline]
    pub(crate) fn enter<T>(realm: &Realm, body: impl FnOnce() -> T) -> T {
        struct Leave(&'static Thread, gc::ThreadState, *mut Realm);
        impl Drop for Leave {
            #[inline]
            fn drop(&mut self) {
                self.0.realm.store(self.2, Ordering::Relaxed);
                self.0.mutator.leave(self.1);
            }
        }
        let thread = Self::attached();
        let _leave = Leave(thread, thread.mutator.enter(), thread.realm.load(Ordering::Relaxed));
        thread.realm.store(ptr::from_ref(realm).cast_mut(), Ordering::Relaxed);
        body()
    }

    /// The realm whose code the current thread runs.
    #[inline]
    pub(crate) fn realm(&self) -> &Realm {
        self.try_realm().expect("Haxe runs only inside `Thread::enter`")
    }

    #[inline]
    pub(crate) fn try_realm(&self) -> Option<&Realm> {
        // SAFETY: `enter` borrows the realm for as long as it is set.
        unsafe { self.realm.load(Ordering::Relaxed).as_ref() }
    }

    /// Whether the innermost Haxe code on this thread is the realm's. Any thread may ask.
    pub(crate) fn runs(&self, realm: &Realm) -> bool {
        ptr::eq(self.realm.load(Ordering::Relaxed), realm)
    }

    /// Every attached thread.
    pub(crate) fn all() -> Vec<Arc<Thread>> {
        ALL.lock().clone()
    }

    /// The current thread, in a form that can go to another.
    pub(crate) fn handle() -> Arc<Thread> {
        Self::attached().this.upgrade().expect("the attachment holds its thread")
    }

    #[inline(always)]
    pub(crate) fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    #[inline]
    pub(crate) fn overflow_argument(&self, index: usize) -> &Cell<Word> {
        &self.roots.overflow_arguments[index]
    }

    #[inline]
    pub(crate) fn handoff(&self) -> &Cell<Word> {
        &self.handoff[0]
    }

    #[inline]
    pub(super) fn in_foreign_code<T>(&self, call: impl FnOnce() -> T) -> T {
        self.mutator.enter_foreign();
        let result = call();
        self.mutator.leave_foreign();
        result
    }

    /// Has this thread run `task` at its next poll, and wakes it if it waits. Any thread may call this.
    pub(crate) fn post(&self, task: Task) {
        self.tasks.lock().push_back(task);
        self.mutator.request(HAS_TASKS);
        self.unpark();
        platform::readiness::wake_all();
    }

    /// If the current thread is running compiled code, has its next poll call `end`. A signal handler may call this.
    pub(crate) fn end_at_next_poll(&self, end: fn()) -> bool {
        let will_poll = self.mutator.is_running() && self.compiled_boundary().is_some();
        if will_poll {
            self.end.set(Some(end));
            self.mutator.request(IS_ENDING);
        }
        will_poll
    }

    /// Ends the thread's current or next [`Thread::park`]. Any thread may call this.
    pub(crate) fn unpark(&self) {
        *self.is_woken.lock() = true;
        self.woken.notify_one();
    }

    /// Waits for [`Thread::unpark`], a task or the timeout, and polls. It can also end for no reason.
    pub(crate) fn park(&self, timeout: Option<Duration>) -> Result<()> {
        self.poll_if_asked()?;
        gc::blocking(|| {
            let mut is_woken = self.is_woken.lock();
            match timeout {
                _ if *is_woken => {}
                Some(timeout) => _ = self.woken.wait_for(&mut is_woken, timeout),
                None => self.woken.wait(&mut is_woken),
            }
            *is_woken = false;
        });
        self.poll_if_asked()
    }

    #[inline(always)]
    pub(crate) fn poll_if_asked(&self) -> Result<()> {
        if self.mutator.stack_limit() == usize::MAX { self.poll() } else { Ok(()) }
    }

    /// Serves a collection or reload that waits for this thread, and runs its tasks.
    #[cold]
    pub(crate) fn poll(&self) -> Result<()> {
        let requests = self.mutator.poll();
        if requests & IS_ENDING != 0 {
            self.end.take().inspect(|end| end());
        }
        if requests & HAS_TASKS == 0 {
            return Ok(());
        }
        // A task may post another, which is for a later poll.
        let count = self.tasks.lock().len();
        for _ in 0..count {
            let Some(task) = self.tasks.lock().pop_front() else { break };
            task().inspect_err(|_| self.mutator.request(HAS_TASKS))?;
        }
        Ok(())
    }

    /// Polls, and throws if the stack is nearly used up.
    #[inline(always)]
    pub(crate) fn check_stack(&self) -> Result<()> {
        if platform::stack_pointer() < self.mutator.stack_limit() { self.stack_limit_reached() } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn stack_limit_reached(&self) -> Result<()> {
        self.poll()?;
        if platform::stack_pointer() < self.mutator.real_stack_limit() { Err(error(STACK_OVERFLOW)) } else { Ok(()) }
    }
}

/// [`Thread::check_stack`], for Rust code that recurses as deep as a program's data.
#[inline(always)]
pub(crate) fn check_stack() -> Result<()> {
    Thread::current().check_stack()
}

impl From<gc::OutOfMemory> for Thrown {
    #[cold]
    fn from(_: gc::OutOfMemory) -> Thrown {
        // The exception is static, since there may be no room for one.
        static TEXT: [u16; 14] = {
            let (mut units, mut index) = ([0; 14], 0);
            while index < 13 {
                units[index] = b"Out of memory"[index] as u16;
                index += 1;
            }
            units
        };
        #[repr(C)]
        struct TextBox(super::Type, &'static [u16; 14]);
        static EXCEPTION: TextBox = TextBox(super::Type::BYTES, &TEXT);
        throw(ptr::from_ref(&EXCEPTION) as Word)
    }
}
