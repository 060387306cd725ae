//! Compiling in the background.
//!
//! A thread takes jobs from the backlog in batches, which share their pages. If none is due, it sleeps a little and looks
//! again. A thread with nothing to do ends, and gives the compiler's memory back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::backlog::Backlog;
use super::pipeline::Pipeline;
use super::policy::Job;
use crate::link::Linked;
use crate::platform;
use crate::runtime::Realm;

/// Finished code waits no longer than this for more to share its pages with.
const BATCH_TIME: Duration = Duration::from_millis(2);
/// The same where jobs wait much longer than that anyway. Installing a batch interrupts every core that the program uses.
const OVERLOADED_BATCH_TIME: Duration = Duration::from_millis(6);
/// How long to wait for a job to become due. It doubles while none does.
const FIRST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(12);
/// How long a thread outlives the last job.
const IDLE_TIME: Duration = Duration::from_millis(400);
const MAX_DEFAULT_THREADS: usize = 4;
pub(super) const STACK_SIZE: usize = 16 << 20;

/// Dropping it tells the threads to end, and does not wait for them.
pub(super) struct Queue(Arc<Shared>);

struct Shared {
    pipeline: Arc<Pipeline>,
    max_threads: Option<usize>,
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    backlog: Backlog,
    /// The instances whose stored code is to be loaded.
    to_preload: Vec<Arc<Linked>>,
    threads: usize,
    /// Those that found nothing waiting.
    idle_threads: usize,
    is_closed: bool,
}

/// One core is left to the program.
fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, MAX_DEFAULT_THREADS))
}

impl Queue {
    pub(super) fn new(pipeline: Arc<Pipeline>, max_threads: Option<usize>) -> Queue {
        let state = Mutex::new(State {
            backlog: Backlog::new(),
            to_preload: Vec::new(),
            threads: 0,
            idle_threads: 0,
            is_closed: false,
        });
        Queue(Arc::new(Shared { pipeline, max_threads, state, has_work: Condvar::new() }))
    }

    pub(super) fn push(&self, job: Job) {
        let realm = job.version.body().linked.realm().clone();
        let mut state = self.0.state.lock();
        let is_due = state.backlog.add(job, realm);
        self.0.wake(&mut state, is_due);
    }

    pub(super) fn preload(&self, linked: Arc<Linked>) {
        let mut state = self.0.state.lock();
        state.backlog.set_warm();
        state.to_preload.push(linked);
        self.0.wake(&mut state, true);
    }

    /// Withdraws the jobs of a realm.
    pub(super) fn forget(&self, realm: &Realm) {
        let mut state = self.0.state.lock();
        let dropped = state.backlog.remove(realm);
        let _freed_outside_the_lock: Vec<_> =
            state.to_preload.extract_if(.., |linked| std::ptr::eq(&**linked.realm(), realm)).collect();
        drop(state);
        dropped.iter().for_each(Job::withdraw);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.has_work.notify_all();
    }
}

impl Shared {
    /// A thread that is pausing will soon look by itself, so only what is urgent wakes it.
    fn wake(self: &Arc<Self>, state: &mut State, is_urgent: bool) {
        if state.threads == 0 {
            self.start_thread(state);
        } else if is_urgent || state.idle_threads == state.threads {
            self.has_work.notify_one();
        }
    }

    /// If the system has no thread to give, the next job asks again.
    fn start_thread(self: &Arc<Self>, state: &mut State) {
        let shared = self.clone();
        let thread = std::thread::Builder::new()
            .name("hlift-compiler".into())
            .stack_size(platform::thread_stack_size(STACK_SIZE));
        state.threads += usize::from(thread.spawn(move || shared.work()).is_ok());
    }

    fn work(self: Arc<Self>) {
        let max_threads = self.max_threads.unwrap_or_else(default_threads);
        let (mut state, mut pause) = (self.state.lock(), FIRST_PAUSE);
        while !state.is_closed {
            if let Some(linked) = state.to_preload.pop() {
                MutexGuard::unlocked(&mut state, || self.pipeline.preload(linked));
            } else if self.compile_batch(&mut state, max_threads) {
                pause = FIRST_PAUSE;
            } else if !state.backlog.is_empty() {
                self.has_work.wait_for(&mut state, pause);
                pause = LONGEST_PAUSE.min(2 * pause);
            } else {
                state.idle_threads += 1;
                let has_timed_out = self.has_work.wait_for(&mut state, IDLE_TIME).timed_out();
                state.idle_threads -= 1;
                if has_timed_out && state.backlog.is_empty() && state.to_preload.is_empty() {
                    break;
                }
            }
        }
        state.threads -= 1;
        if state.threads == 0 {
            drop(state);
            self.pipeline.release_memory();
        }
    }

    /// Says whether any job was due.
    fn compile_batch(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, max_threads: usize) -> bool {
        let Some(first) = state.backlog.take_next() else { return false };
        if !state.backlog.is_empty() && state.threads < max_threads {
            self.start_thread(state);
        }
        let (start, used_before) = (Instant::now(), platform::system::thread_cpu_time());
        let (mut next, mut batch) = (Some(first), Vec::new());
        while let Some(job) = next {
            batch.extend(MutexGuard::unlocked(state, || self.pipeline.compile(job)));
            let limit = if state.backlog.is_overloaded() { OVERLOADED_BATCH_TIME } else { BATCH_TIME };
            next = (start.elapsed() < limit).then(|| state.backlog.take_next()).flatten();
        }
        MutexGuard::unlocked(state, || self.pipeline.install(batch));
        state.backlog.spare_time.compiled(platform::system::thread_cpu_time() - used_before, start.elapsed());
        true
    }
}
