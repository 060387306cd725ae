//! The compile service: what is compiled, when, and on which thread.

mod ahead;
mod cache;
mod config;
mod installed;
mod listing;
mod pipeline;
mod queue;
mod shipped;
mod stats;
mod stored;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::cache::default_cache_dir;
pub(crate) use self::config::Config;
pub use self::config::Mode;
use self::config::Thresholds;
pub(crate) use self::listing::{Listing, list};
use self::pipeline::{Job, Pipeline};
use self::queue::Queue;
pub(crate) use self::shipped::path_beside as precompiled_path;
pub use self::stats::CompileStats;
use crate::bytecode::OpIndex;
use crate::interp::{self, Promotion};
pub(crate) use crate::jit::Processor;
use crate::link::{Body, Change, Code, Executor};
use crate::opt::Unit;
use crate::runtime::{Callee, Realm, Result, Thread, Word};
use crate::{gc, platform};

/// How much stack a thread must have left to compile on it.
const STACK_TO_COMPILE: usize = 1 << 20;

pub(crate) struct Service {
    mode: Mode,
    thresholds: Thresholds,
    pipeline: Arc<Pipeline>,
    /// Absent if whoever needs code compiles it.
    queue: Option<Queue>,
}

impl Service {
    /// Starts no thread and reads no file until something is to be compiled.
    pub(crate) fn new(config: Config) -> Arc<Service> {
        let (mode, is_eager) = (config.mode, config::is_switched_on("EAGER"));
        let threads = if is_eager || mode != Mode::Tiered { Some(0) } else { config.threads };
        let pipeline = Arc::new(Pipeline::new(config));
        let queue = (threads != Some(0)).then(|| Queue::new(pipeline.clone(), threads));
        Arc::new(Service {
            mode,
            thresholds: if is_eager { Thresholds::EAGER } else { Thresholds::USUAL },
            pipeline,
            queue,
        })
    }

    pub(crate) fn stats(&self) -> CompileStats {
        *self.pipeline.stats.lock()
    }

    /// Says whether the job is done or on its way. If not, it is worth asking again.
    fn submit(&self, job: Job) -> bool {
        self.queue.as_ref().map_or_else(|| self.compile_here(job.clone()), |queue| queue.push(job.clone()))
    }

    fn compile_here(&self, job: Job) -> bool {
        let has_room =
            platform::stack_pointer().saturating_sub(Thread::current().mutator().real_stack_limit()) > STACK_TO_COMPILE;
        if has_room {
            gc::blocking(|| self.pipeline.install(self.pipeline.compile(job).into_iter().collect()));
        }
        has_room
    }

    /// Has the function compiled, unless that has been asked for.
    fn promote(&self, body: &Arc<Body>, submit: impl FnOnce(Job) -> bool) {
        let requested = &body.version.requested;
        if !requested.load(Relaxed)
            && !requested.swap(true, Relaxed)
            && !submit(Job { body: body.clone(), unit: Unit::Function })
        {
            requested.store(false, Relaxed);
        }
    }

    fn promote_loop(&self, body: &Arc<Body>, header: OpIndex) {
        if body.compiled_loop(header).is_none() && !body.version.is_refused.load(Relaxed) {
            self.submit(Job { body: body.clone(), unit: Unit::Loop(header) });
        }
    }
}

impl Executor for Service {
    fn run(&self, body: Arc<Body>, args: &[Word]) -> Result<Word> {
        let version = &*body.version;
        let calls = version.calls.load(Relaxed).saturating_add(1);
        version.calls.store(calls, Relaxed);
        match self.mode {
            Mode::Interp => {}
            Mode::Jit => self.promote(&body, |job| self.compile_here(job)),
            // A loop has no shipped code of its own to move to.
            Mode::Tiered if calls == 1 && self.pipeline.is_shipped(&body) && body.has_loops() => {
                self.promote(&body, |job| self.compile_here(job));
            }
            Mode::Tiered if self.thresholds.is_hot(calls, version.iterations.load(Relaxed)) => {
                self.promote(&body, |job| self.submit(job));
            }
            Mode::Tiered => {}
        }
        if body.callee.compiled().is_some() && body.is_current() {
            return body.callee.call(args);
        }
        if calls == 1 {
            self.pipeline.stats.lock().interpreted_functions += 1;
        }
        if self.mode != Mode::Tiered {
            return interp::run(&body, args, None);
        }
        if calls >= self.thresholds.calls_to_profile {
            body.start_profile();
        }
        let request = |body: &Arc<Body>, header| self.promote_loop(body, header);
        interp::run(
            &body,
            args,
            Some(&Promotion { iterations: self.thresholds.iterations_to_compile, request: &request }),
        )
    }

    fn adapter_called(&self, adapter: Callee, body: Arc<Body>, calls: u32) {
        // Nothing is shipped for adapters, and a precompiled run is not to compile.
        let is_due = self.mode == Mode::Jit || self.mode == Mode::Tiered && self.thresholds.is_hot(calls, 0);
        if is_due && !self.pipeline.is_shipped(&body) && !self.thresholds.is_hot(calls / 2, 0) {
            self.submit(Job { body, unit: Unit::Adapter(adapter) });
        }
    }

    fn retire(&self, realm: &Realm, code: Arc<dyn Code>) {
        self.pipeline.installed.retire(realm, code);
    }

    fn reloaded(&self, realm: &Realm, change: Change<'_>) {
        // Each job would keep its version of the module in memory. What is still hot is asked for again.
        self.queue.iter().for_each(|queue| queue.forget(realm));
        self.pipeline.installed.discard_outdated(realm, change);
    }

    fn release(&self, realm: &Realm) {
        self.queue.iter().for_each(|queue| queue.forget(realm));
        self.pipeline.installed.release(realm);
        self.pipeline.shipped.forget(realm);
    }
}

/// Reads bytes as each kind of file, as they are and as if their checksum were right.
#[cfg(any(fuzzing, test))]
pub(crate) fn read_as_stored(bytes: &[u8]) {
    for bytes in [bytes, &stored::with_checksum(bytes.get(size_of::<u128>()..).unwrap_or_default())] {
        stored::decode::<(crate::jit::Key, crate::jit::Artifact)>(bytes);
        if let Some(bundle) = stored::decode::<shipped::Bundle>(bytes) {
            bundle.keys.iter().for_each(|&key| drop(bundle.get(key)));
        }
    }
}
