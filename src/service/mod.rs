//! The compile service: what is compiled, when, and on which thread.
//!
//! A function moves through three tiers. The interpreter runs it first, and gathers its profile. Once it is warm it
//! gets *baseline* code, which is cheap to make, and once it is hot, *optimised* code. Each tier counts its own work and
//! reports here when a budget runs out. Compiled code also reports its side exits, and is compiled again if they cost
//! too much. A frame that stays in one loop gets code for that loop alone, by on-stack replacement.
//!
//! This file turns those reports into jobs. The others are:
//!
//! | File | Job |
//! |---|---|
//! | `policy` | What a job has lost and will cost, and how to compile it. |
//! | `backlog`, `spare_time` | Which job is next, and whether it is to be done yet. |
//! | `stretches` | Compiling ahead of a function that runs one short loop after another. |
//! | `queue` | The threads that do the jobs. |
//! | `pipeline` | One job, from bytecode to installed code. |
//! | `store` | The cache and precompiled code, which let a function skip the first tiers. |
//! | `installed` | What each instance runs, and freeing what a reload has replaced. |
//! | `ahead`, `listing` | Compiling without running: for `precompile`, for hosts and for `dump`. |

mod ahead;
mod backlog;
mod config;
mod installed;
mod listing;
mod pipeline;
mod policy;
mod queue;
mod spare_time;
mod stats;
mod store;
mod stretches;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::config::Config;
pub use self::config::Mode;
use self::installed::Installed;
pub(crate) use self::listing::{Listing, list};
use self::pipeline::Pipeline;
use self::policy::{EXIT_COST, FIXED_COST, Job, Thresholds};
use self::queue::Queue;
pub use self::stats::CompileStats;
#[cfg(any(fuzzing, test))]
pub(crate) use self::store::read_as_stored;
pub(crate) use self::store::{default_cache_dir, precompiled_path};
use crate::bytecode::OpIndex;
pub(crate) use crate::jit::Processor;
use crate::link::{Body, Change, Code, Executor, ExitReason, Feedback, Profile, Retired, SideExit, Unit, Version};
use crate::runtime::{Callee, Realm, Result, Thread, Word};
use crate::{gc, interp, platform};

/// How much stack a thread must have left to compile on it.
const STACK_TO_COMPILE: usize = 1 << 20;
/// Baseline code does at least this much work for each opcode that the interpreter samples.
const SAMPLING_RATIO: u64 = 256;

pub(crate) struct Service {
    pipeline: Arc<Pipeline>,
    /// Absent if whoever needs code compiles it.
    queue: Option<Queue>,
}

impl Service {
    /// Starts no thread and reads no file until a function is called.
    pub(crate) fn new(config: Config) -> Arc<Service> {
        let (thresholds, threads) = match config.threads {
            _ if config::is_switched_on("EAGER") => (Thresholds::EAGER, Some(0)),
            _ if config::is_switched_on("NO_BASELINE") => (Thresholds::NO_BASELINE, Some(0)),
            threads if threads == Some(0) || config.mode != Mode::Tiered => (Thresholds::FOREGROUND, Some(0)),
            threads => (Thresholds::BACKGROUND, threads),
        };
        let pipeline = Arc::new(Pipeline::new(config, thresholds));
        let queue = (threads != Some(0)).then(|| Queue::new(pipeline.clone(), threads));
        Arc::new(Service { pipeline, queue })
    }

    pub(crate) fn stats(&self) -> CompileStats {
        *self.pipeline.stats.lock()
    }

    fn submit(&self, job: Job) {
        match &self.queue {
            _ if job.version.is_pinned() => job.withdraw(),
            Some(queue) => queue.push(job),
            None if has_stack_to_compile() => {
                gc::blocking(|| self.pipeline.install(self.pipeline.compile(job).into_iter().collect()))
            }
            None => job.withdraw(),
        }
    }

    fn request_function(&self, version: &Version, cost: u64) {
        version.heat.grant(u64::MAX);
        if !version.heat.is_requested.swap(true, Relaxed) {
            self.submit(Job::first(version.shared(), Unit::Function, cost));
        }
    }

    fn request_replacement(&self, code: &Feedback, owner: Arc<Version>) {
        if !code.is_superseded.swap(true, Relaxed) {
            self.submit(Job::replacing(owner, code.shared()));
        }
    }

    /// Gives a function the code that earlier runs have left for it. The very first call finds out if there is any.
    fn first_call(&self, version: &Version) {
        let body = version.body();
        let stored = has_stack_to_compile().then(|| self.pipeline.open_store(&body.linked)).flatten();
        if let Some(stored) = stored.filter(|stored| !stored.is_empty()) {
            self.queue.iter().filter(|_| stored.claim_preload()).for_each(|queue| queue.preload(body.linked.clone()));
            self.pipeline.load_stored(&body);
        }
    }

    /// Baseline code has used up its budget. It gets another, and a successor if it has become hot.
    fn baseline_reported(&self, code: &Feedback) {
        let (thresholds, cost) = (self.pipeline.thresholds, policy::cost_of(code));
        let Some(owner) = code.owner.upgrade() else {
            code.budget.renew(u64::MAX);
            return;
        };
        let work = owner.heat.work() + code.budget.spent();
        owner.heat.settled_work.fetch_add(code.budget.renew(thresholds.baseline_budget(cost, work)), Relaxed);
        if work >= thresholds.upgrade * cost {
            self.request_replacement(code, owner);
        }
    }

    /// A side exit has left this much work to the interpreter.
    fn missed(&self, code: &Feedback, work: u64) {
        code.missed_work.fetch_add(work, Relaxed);
        let owner = code.owner.upgrade().filter(|_| !code.is_superseded.load(Relaxed));
        if let Some(owner) = owner.filter(|owner| self.pipeline.thresholds.has_missed_too_much(code, owner)) {
            self.request_replacement(code, owner);
        }
    }
}

fn has_stack_to_compile() -> bool {
    platform::stack_pointer().saturating_sub(Thread::current().mutator().real_stack_limit()) > STACK_TO_COMPILE
}

impl Executor for Service {
    fn run(&self, version: &Version, args: &[Word]) -> Result<Word> {
        interp::call(version, args)
    }

    unsafe fn resume(&self, code: &Feedback, exit: &SideExit) -> Result<Word> {
        let (version, mut work) = (exit.version.as_ref().expect("only a loop's own exits return"), 0);
        let is_sample = exit.reason == ExitReason::Hot;
        // The call may never return, or call this code again, so it is counted before it runs.
        let report = || if is_sample { self.baseline_reported(code) } else { self.missed(code, EXIT_COST) };
        // SAFETY: the caller's promise.
        let outcome = unsafe { interp::resume(version, exit, report, &mut work) };
        if !is_sample {
            code.missed_work.fetch_add(work, Relaxed);
            policy::weigh_exit(version, exit, work);
        } else if self.queue.is_some() {
            code.budget.extend_to(SAMPLING_RATIO * work);
        }
        outcome
    }

    fn hot_loop_turns(&self) -> u32 {
        if self.pipeline.mode() == Mode::Tiered { self.pipeline.thresholds.loop_turns } else { u32::MAX }
    }

    fn budget_spent(&self, version: &Version) {
        let (heat, threshold) = (&version.heat, self.pipeline.thresholds.baseline);
        let is_first = !heat.has_been_called.swap(true, Relaxed);
        if is_first {
            self.first_call(version);
        }
        match self.pipeline.mode() {
            Mode::Interp => heat.grant(u64::MAX),
            Mode::Jit => self.request_function(version, FIXED_COST),
            Mode::Tiered if is_first => heat.grant(threshold * FIXED_COST),
            Mode::Tiered => {
                let cost = policy::first_cost(version);
                match (threshold * cost).checked_sub(heat.work()) {
                    Some(rest @ 1..) => heat.grant(rest),
                    _ => self.request_function(version, cost),
                }
            }
        }
        if is_first && version.callee.compiled().is_none() {
            self.pipeline.stats.lock().interpreted_functions += 1;
        }
    }

    fn loop_is_hot(&self, version: &Version, header: OpIndex) {
        if version.request_loop(header) {
            self.submit(Job::first(version.shared(), Unit::Loop(header), FIXED_COST));
            stretches::to_compile_ahead(version, header).into_iter().for_each(|job| self.submit(job));
        }
    }

    fn exit_taken(&self, code: &Feedback, exit: &SideExit) {
        if exit.reason == ExitReason::Hot {
            // A loop in a stretch has turned out to be long. The interpreter will profile it, and ask for better code.
            let is_same = |other: &dyn Code| std::ptr::eq(&**other.feedback(), code);
            return code.owner.upgrade().into_iter().for_each(|owner| owner.discard_loops(is_same));
        }
        // The interpreter finishes the turn, and what that took is known only at the next exit.
        let now = code.owner.upgrade().map_or(0, |owner| owner.heat.work());
        let before = Some(code.work_at_exit.swap(now, Relaxed)).filter(|&before| before > 0);
        self.missed(code, EXIT_COST + before.map_or(0, |before| now.saturating_sub(before)));
    }

    fn adapter_called(&self, adapter: Callee, version: &Version, calls: u32) {
        let is_due = match self.pipeline.mode() {
            Mode::Interp => false,
            // Nothing is precompiled for adapters, and in this mode a precompiled run is not to compile.
            Mode::Jit => {
                calls == 1
                    && !self.pipeline.store.of(&version.body().linked).is_some_and(|stored| stored.has_precompiled())
            }
            Mode::Tiered => calls == self.pipeline.thresholds.adapter_calls,
        };
        if is_due {
            self.submit(Job::first(version.shared(), Unit::Adapter(adapter), FIXED_COST));
        }
    }

    fn restore_profile(&self, body: &Body, profile: &Profile) {
        self.pipeline.store.of(&body.linked).inspect(|stored| stored.restore_profile(body, profile));
    }

    fn retire(&self, realm: &Realm, retired: Retired) {
        Installed::of(realm).retire(retired);
    }

    fn reloaded(&self, realm: &Realm, change: Change<'_>) {
        // Each job would keep its version of the module in memory. What is still hot is asked for again.
        self.queue.iter().for_each(|queue| queue.forget(realm));
        Installed::of(realm).discard_outdated(change);
    }

    fn release(&self, realm: &Realm) {
        self.queue.iter().for_each(|queue| queue.forget(realm));
        Installed::of(realm).release();
    }
}
