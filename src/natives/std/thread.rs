//! `sys.thread.Thread` and `Tls`.
//!
//! Haxe knows a thread by a number that is never reused, so a handle stays harmless after its thread has ended. A `Tls`
//! is a map from those numbers to values, and a thread that ends takes its own values out.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::map::Table;
use super::text::c_string;
use crate::gc;
use crate::natives::abi::{Fun, Named, Native, RawAbstract, natives};
use crate::natives::terminated::Utf8Text;
use crate::platform::{SystemThread, system};
use crate::runtime::{self, Bytes, Dyn, Gc, Result, Rooted, Thread, Value};

pub(super) const NATIVES: &[Native] =
    natives![thread_current, thread_create, thread_set_name, thread_get_name, tls_alloc, tls_get, tls_set];

/// A number that no other thread ever has. Haxe holds it as a pointer, which it only compares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::natives) struct ThreadId(NonZeroUsize);

impl Named for ThreadId {
    const NAME: &'static str = "hl_thread";
}

thread_local! {
    static ID: Cell<Option<ThreadId>> = const { Cell::new(None) };
    static LISTING: Cell<Option<Listing>> = const { Cell::new(None) };
    /// On a thread that Haxe started, the [`Locals`] in which it has a value, by address, to clear when it ends.
    /// That thread's body empties it. A destructor would run only in `Sys.exit`, when the roots' lock may be lost.
    static USED_LOCALS: ManuallyDrop<RefCell<Option<UsedLocals>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

type UsedLocals = FxHashMap<u64, Rooted<Gc<Locals>>>;

/// The threads that have an id and have not ended.
static THREADS: LazyLock<Mutex<FxHashMap<ThreadId, Stage>>> = LazyLock::new(Mutex::default);

enum Stage {
    /// It has yet to run, and will then take this name.
    Starting(Option<String>),
    Running(SystemThread),
}

/// Keeps a thread in [`THREADS`].
struct Listing(ThreadId);

impl Listing {
    fn new() -> Listing {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let id = ThreadId(NonZeroUsize::MIN.saturating_add(COUNT.fetch_add(1, Ordering::Relaxed)));
        THREADS.lock().insert(id, Stage::Starting(None));
        Listing(id)
    }

    /// Makes this the current thread's, until it ends.
    #[cold]
    fn adopt(self) -> ThreadId {
        let (id, thread) = (self.0, SystemThread::current());
        ID.set(Some(id));
        // A thread whose locals are being destroyed is as good as ended, and the listing is dropped.
        let _ = LISTING.try_with(|listing| {
            listing.set(Some(self));
            let mut threads = THREADS.lock();
            if let Some(Stage::Starting(Some(name))) = threads.insert(id, Stage::Running(thread)) {
                // SAFETY: it is the current thread.
                unsafe { thread.set_name(&name) };
            }
        });
        id
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if !system::has_killed_other_threads() {
            THREADS.lock().remove(&self.0);
        }
    }
}

impl ThreadId {
    #[inline]
    pub(super) fn current() -> ThreadId {
        ID.get().unwrap_or_else(|| Listing::new().adopt())
    }

    fn handle(self) -> RawAbstract<ThreadId> {
        RawAbstract(NonNull::without_provenance(self.0))
    }

    fn of(handle: RawAbstract<ThreadId>) -> ThreadId {
        ThreadId(handle.0.addr())
    }
}

/// The names that an instance has given to threads.
#[derive(Default)]
struct Names(Mutex<FxHashMap<ThreadId, CString>>);

fn with_names<T>(access: impl FnOnce(&mut FxHashMap<ThreadId, CString>) -> T) -> T {
    access(&mut Thread::current().realm().state::<Names>().0.lock())
}

pub(in crate::natives) fn thread_current() -> RawAbstract<ThreadId> {
    ThreadId::current().handle()
}

fn thread_create(job: Fun<fn() -> ()>) -> Result<RawAbstract<ThreadId>> {
    let (listing, job) = (Listing::new(), Rooted::new(job));
    let id = listing.0;
    let body = move || {
        listing.adopt();
        USED_LOCALS.with(|used| used.replace(Some(UsedLocals::default())));
        let result = job.get().call();
        LISTING.take();
        with_names(|names| names.remove(&id));
        for root in USED_LOCALS.with(|used| used.take()).unwrap_or_default().into_values() {
            root.get().with_values(|values, me| values.remove(me));
        }
        result
    };
    let started = Thread::current().realm().hooks().spawn_thread(Box::new(body));
    started.map(|()| id.handle()).map_err(|error| runtime::error(format_args!("Cannot start a thread: {error}")))
}

fn thread_set_name(thread: RawAbstract<ThreadId>, name: Utf8Text) {
    let (id, name) = (ThreadId::of(thread), name.c_str());
    let mut threads = THREADS.lock();
    match threads.get_mut(&id) {
        None => return,
        Some(Stage::Starting(pending)) => *pending = Some(name.to_string_lossy().into()),
        // SAFETY: a thread takes itself off the list before it ends, and the list is locked.
        Some(Stage::Running(thread)) => unsafe { thread.set_name(&name.to_string_lossy()) },
    }
    with_names(|names| names.insert(id, name.to_owned()));
}

fn thread_get_name(thread: RawAbstract<ThreadId>) -> Result<Option<Bytes>> {
    let name = with_names(|names| names.get(&ThreadId::of(thread)).cloned());
    name.map(|name| c_string(name.as_bytes())).transpose()
}

/// A `Tls`: a value for each thread. It is on the scanned heap, so the values go when it does.
struct Locals(Mutex<Table<i64>>);

impl Named for Locals {
    const NAME: &'static str = "hl_tls";
}

impl Locals {
    /// Calls `access` with the values and the current thread's key.
    fn with_values<T>(&self, access: impl FnOnce(&mut Table<i64>, i64) -> T) -> T {
        // The holder may be allocating, and so waiting for this thread to stop.
        let mut values = self.0.try_lock().unwrap_or_else(|| gc::blocking(|| self.0.lock()));
        access(&mut values, ThreadId::current().0.get() as i64)
    }
}

/// The values are kept alive, whatever the program asks.
fn tls_alloc(_keeps_alive: bool) -> Result<Gc<Locals>> {
    Gc::new(Locals(Mutex::new(Table::EMPTY)))
}

fn tls_get(locals: Gc<Locals>) -> Option<Dyn> {
    // SAFETY: `tls_set` stored a dynamic value.
    unsafe { Value::from_word(locals.with_values(|values, me| values.get(me)).unwrap_or(0)) }
}

fn tls_set(locals: Gc<Locals>, value: Option<Dyn>) -> Result<()> {
    let address = locals.to_word();
    if USED_LOCALS.with(|used| used.borrow().is_some()) {
        USED_LOCALS.with(|used| match (&mut *used.borrow_mut(), value) {
            (Some(used), Some(_)) => _ = used.entry(address).or_insert_with(|| Rooted::new(locals)),
            (Some(used), None) => _ = used.remove(&address),
            (None, _) => {}
        });
    } else {
        locals.with_values(forget_ended_threads);
    }
    locals.with_values(|values, me| if value.is_some() { values.set(me, value) } else { Ok(_ = values.remove(me)) })
}

/// A host's threads end without notice, so their values are removed whenever the table has doubled.
fn forget_ended_threads(values: &mut Table<i64>, me: i64) {
    if values.len().is_power_of_two() && values.get(me).is_none() {
        let (mut ended, threads) = (Vec::new(), THREADS.lock());
        let is_listed = |key| NonZeroUsize::new(key as usize).is_some_and(|id| threads.contains_key(&ThreadId(id)));
        values.list(|_, key, _| ended.extend((!is_listed(key)).then_some(key)));
        ended.into_iter().for_each(|key| _ = values.remove(key));
    }
}
