//! Compiling in the background, the hottest first.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::pipeline::{Job, Pipeline};
use crate::opt::Unit;
use crate::runtime::{Realm, Symbol};

const CAPACITY: usize = 512;
/// Finished code waits no longer than this for more to share its pages with.
const BATCH_TIME: Duration = Duration::from_micros(500);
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

#[derive(Default)]
struct State {
    waiting: Vec<Job>,
    /// The functions that have a loop waiting or being compiled. Its code covers the loops around it too.
    with_loops: Vec<Symbol>,
    threads: usize,
    idle_threads: usize,
    is_closed: bool,
}

/// One core is left to the program.
fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, MAX_DEFAULT_THREADS))
}

impl Job {
    /// Roughly the time that interpreting it has taken, for each unit of the time that compiling it will.
    fn heat(&self) -> u64 {
        let version = &self.body.version;
        u64::from(version.calls.load(Relaxed)) + u64::from(version.iterations.load(Relaxed))
    }

    fn loop_owner(&self) -> Option<Symbol> {
        matches!(self.unit, Unit::Loop(_)).then(|| self.body.version.symbol(0))
    }
}

impl Queue {
    pub(super) fn new(pipeline: Arc<Pipeline>, max_threads: Option<usize>) -> Queue {
        Queue(Arc::new(Shared { pipeline, max_threads, state: Mutex::default(), has_work: Condvar::new() }))
    }

    /// Says whether there was room.
    pub(super) fn push(&self, job: Job) -> bool {
        let mut state = self.0.state.lock();
        if state.waiting.len() == CAPACITY || job.loop_owner().is_some_and(|owner| state.with_loops.contains(&owner)) {
            return false;
        }
        state.with_loops.extend(job.loop_owner());
        state.waiting.push(job);
        if state.idle_threads > 0 {
            self.0.has_work.notify_one();
        } else if state.threads == 0 {
            self.0.start_thread(&mut state);
        }
        true
    }

    pub(super) fn forget(&self, realm: &Realm) {
        let mut state = self.0.state.lock();
        let dropped: Vec<_> =
            state.waiting.extract_if(.., |job| std::ptr::eq(&**job.body.linked.realm(), realm)).collect();
        state.with_loops.retain(|&owner| dropped.iter().all(|job| job.loop_owner() != Some(owner)));
        // Dropping a job can free a module, which must not happen under the lock.
        drop(state);
        dropped
            .iter()
            .filter(|job| job.unit == Unit::Function)
            .for_each(|job| job.body.version.requested.store(false, Relaxed));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.has_work.notify_all();
    }
}

impl Shared {
    /// If the system has no thread to give, the next job asks again.
    fn start_thread(self: &Arc<Self>, state: &mut State) {
        let shared = self.clone();
        let thread = std::thread::Builder::new().name("hlift-compiler".into()).stack_size(STACK_SIZE);
        state.threads += usize::from(thread.spawn(move || shared.work()).is_ok());
    }

    fn work(self: Arc<Self>) {
        let max_threads = self.max_threads.unwrap_or_else(default_threads);
        let mut state = self.state.lock();
        while !state.is_closed {
            if state.waiting.is_empty() {
                state.idle_threads += 1;
                self.has_work.wait(&mut state);
                state.idle_threads -= 1;
                continue;
            }
            if state.waiting.len() > 1 && state.idle_threads == 0 && state.threads < max_threads {
                self.start_thread(&mut state);
            }
            let (start, mut batch, mut loops) = (Instant::now(), Vec::new(), Vec::new());
            while let Some(hottest) = (0..state.waiting.len()).max_by_key(|&index| state.waiting[index].heat())
                && start.elapsed() < BATCH_TIME
            {
                let job = state.waiting.swap_remove(hottest);
                loops.extend(job.loop_owner());
                batch.extend(MutexGuard::unlocked(&mut state, || self.pipeline.compile(job)));
            }
            MutexGuard::unlocked(&mut state, || self.pipeline.install(batch));
            state.with_loops.retain(|owner| !loops.contains(owner));
        }
    }
}
