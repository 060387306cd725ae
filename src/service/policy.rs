//! When code is worth compiling, and with how much effort.
//!
//! This is the ski-rental problem: compile when the time already lost equals the time that compiling takes, and the
//! total is never more than twice the best. Both sides are counted in opcodes. *Work* is the opcodes that have run, and
//! the *cost* of a compilation is the opcodes that go into it, so each threshold here is a number of passes over them.
//!
//! A job is asked for long before it has paid for itself, and `backlog` decides when to do it. So a game that waits for
//! its next frame is compiled at once, while a short batch job spends little on code that it would not use much.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::bytecode::{Op, OpIndex};
use crate::link::{Body, ExitReason, Feedback, SideExit, Tier, Unit, Version};
use crate::opt::ProfileUse;
use crate::runtime::Adapter;

/// What any compilation costs, however small its function.
pub(super) const FIXED_COST: u64 = 40;
/// What a side exit costs, besides the opcodes that the interpreter then runs.
pub(super) const EXIT_COST: u64 = 60;
const MAX_EXIT_WEIGHT: u64 = 10_000;

/// Interpreting an opcode this often takes as long as making baseline code for it.
const BASELINE_PAYS: f32 = 1500.0;
/// Running baseline code this often loses as much time as optimising it takes.
const OPTIMISING_PAYS: f32 = 40_000.0;
const OPTIMISING_HASTY_PAYS: f32 = 12_000.0;
/// The calls of an adapter that repay its compilation.
const ADAPTER_PAYS: f32 = 4000.0;

/// After this many recompilations, a class or function that the profile lacks gets slower code, and no side exit.
const MAX_TRUSTING: u32 = 3;
/// After this many, the code is made whole and has no side exits at all.
const MAX_SPECULATING: u32 = 6;

/// When to ask for each kind of job.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub baseline: u64,
    /// For code to replace baseline code.
    pub upgrade: u64,
    /// For skipping baseline code, if a function has become this hot while its job waited.
    optimised: u64,
    /// The work that side exits may leave to the interpreter. It is twice as much after each recompilation.
    missed: u64,
    /// In one frame.
    pub loop_turns: u32,
    /// A power of two.
    pub adapter_calls: u32,
    is_always_hasty: bool,
}

impl Thresholds {
    pub(super) const BACKGROUND: Thresholds = Thresholds {
        baseline: 30,
        upgrade: 500,
        optimised: 3000,
        missed: 30,
        loop_turns: 500,
        adapter_calls: 256,
        is_always_hasty: false,
    };
    /// With no thread to compile on, the program waits for each job, and none can be put off.
    pub(super) const FOREGROUND: Thresholds =
        Thresholds { baseline: 300, upgrade: 15_000, optimised: 15_000, missed: 300, ..Self::BACKGROUND };
    /// Takes even a short test through every transition.
    pub(super) const EAGER: Thresholds = Thresholds {
        baseline: 1,
        upgrade: 3,
        optimised: 3,
        missed: 0,
        loop_turns: 3,
        adapter_calls: 2,
        is_always_hasty: true,
    };
    /// Takes a test straight to optimised code, with a profile.
    pub(super) const NO_BASELINE: Thresholds = Thresholds { baseline: 50, optimised: 50, ..Self::FOREGROUND };

    /// The work that baseline code may do before it reports. Each report has the interpreter run one call, which keeps
    /// the profile fresh, and they come further apart as the function gets hotter.
    pub(super) fn baseline_budget(self, cost: u64, work: u64) -> u64 {
        (self.upgrade.div_ceil(4) * cost).max(work / 4)
    }

    /// Whether side exits have cost enough to ask for new code.
    pub(super) fn has_missed_too_much(self, code: &Feedback, owner: &Version) -> bool {
        code.is_outdated() || code.missed_work.load(Relaxed) >= (self.missed * cost_of(code)) << failures(owner)
    }
}

/// The cost of a function's first compilation, which leaves out what has never run.
pub(super) fn first_cost(version: &Version) -> u64 {
    u64::from(version.profile().coverage()) + FIXED_COST
}

pub(super) fn cost_of(code: &Feedback) -> u64 {
    u64::from(code.summary.size) + FIXED_COST
}

/// How often a function's code has proved wrong.
fn failures(version: &Version) -> u32 {
    version.heat.recompilations.load(Relaxed).min(MAX_SPECULATING)
}

/// Has a side exit count in the profile by the work that it led to. The old counts are from all of the function's time
/// in the interpreter, and would make what it does now look rare.
pub(super) fn weigh_exit(version: &Version, exit: &SideExit, work: u64) {
    let weight = (work / EXIT_COST).min(MAX_EXIT_WEIGHT) as u32;
    // A label's count says how often its loop turns.
    if weight > 0
        && exit.reason == ExitReason::Unreached
        && version.body().function().ops[exit.op as usize] != Op::Label
    {
        version.profile().at(exit.op).add(weight, [0, 0]);
    }
}

/// A piece of code that is wanted.
#[derive(Clone)]
pub(super) struct Job {
    pub version: Arc<Version>,
    pub unit: Unit,
    /// The code that is in its place now.
    pub replaces: Option<Arc<Feedback>>,
    /// For a loop that has yet to run: where the stretch of code ends that is to be compiled with it.
    pub stretch_end: Option<OpIndex>,
    pub cost: u64,
    /// Whether many others wait behind it.
    pub is_hurried: bool,
}

/// How to compile a job.
pub(super) struct Plan {
    pub stretch_end: Option<OpIndex>,
    pub tier: Tier,
    pub profile_use: ProfileUse,
    pub trusts_observations: bool,
    /// Whether baseline code is to be made in half the time, and be much slower.
    pub is_hasty: bool,
}

impl Plan {
    /// For code that has never run.
    pub(super) const BLIND: Plan = Plan {
        stretch_end: None,
        tier: Tier::Optimised,
        profile_use: ProfileUse::None,
        trusts_observations: false,
        is_hasty: false,
    };
    /// For code that will not be compiled again soon.
    pub(super) const TRAINED: Plan = Plan {
        stretch_end: None,
        tier: Tier::Optimised,
        profile_use: ProfileUse::Speculation,
        trusts_observations: true,
        is_hasty: false,
    };
}

impl Job {
    pub(super) fn first(version: Arc<Version>, unit: Unit, cost: u64) -> Job {
        Job { version, unit, replaces: None, stretch_end: None, cost, is_hurried: false }
    }

    pub(super) fn reaching_to(self, last: OpIndex) -> Job {
        Job { stretch_end: Some(last), ..self }
    }

    pub(super) fn replacing(version: Arc<Version>, code: Arc<Feedback>) -> Job {
        Job {
            version,
            unit: code.unit,
            cost: cost_of(&code),
            replaces: Some(code),
            stretch_end: None,
            is_hurried: false,
        }
    }

    /// How many passes the function has made over the opcodes that would be compiled.
    fn passes(&self) -> f32 {
        let in_baseline = self.replaces.as_ref().map_or(0, |code| code.budget.spent());
        (self.version.heat.work() + in_baseline) as f32 / self.cost as f32
    }

    /// The time that has been lost for want of it, for each unit of the time that it will take. At one it is paid for.
    pub(super) fn payoff(&self) -> f32 {
        match (&self.replaces, self.unit) {
            (Some(code), _) if code.is_outdated() => f32::INFINITY,
            (Some(code), _) => {
                // Code that has been wrong before is likely to be so again, which makes a new version worth less.
                let cost = self.cost as f32 * (1.0 + failures(&self.version) as f32 / 2.0);
                let missed = code.missed_work.load(Relaxed) as f32 / cost;
                let passes = if code.summary.tier == Tier::Baseline { self.passes() } else { 0.0 };
                missed / BASELINE_PAYS
                    + passes / if code.summary.is_hasty { OPTIMISING_HASTY_PAYS } else { OPTIMISING_PAYS }
            }
            (None, Unit::Function) => self.passes() / BASELINE_PAYS,
            // The nearest comes first.
            (None, Unit::Loop(header)) if self.stretch_end.is_some() => 1.0 + (self.version.size - header) as f32,
            // One frame is held up by it, and nothing says for how long.
            (None, Unit::Loop(_)) => f32::INFINITY,
            (None, Unit::Adapter(adapter)) => {
                adapter.implementation::<Adapter>().map_or(0, |adapter| adapter.calls.load(Relaxed)) as f32
                    / ADAPTER_PAYS
            }
        }
    }

    /// Decides when the job is about to run, since the function may have become hotter while it waited.
    pub(super) fn plan(&self, body: &Body, thresholds: Thresholds) -> Plan {
        if self.stretch_end.is_some() {
            return Plan { stretch_end: self.stretch_end, tier: Tier::Baseline, is_hasty: true, ..Plan::BLIND };
        }
        let threshold = if self.replaces.is_some() { thresholds.upgrade } else { thresholds.optimised };
        let is_hot = self.unit != Unit::Function || self.passes() >= threshold as f32;
        let was_optimised = self.replaces.as_ref().is_some_and(|code| code.summary.tier == Tier::Optimised);
        // A step up from baseline code is no sign of a poor profile, and neither is a reload.
        let has_failed = self.replaces.as_ref().is_some_and(|code| !code.is_outdated() && (was_optimised || !is_hot));
        let failures = self.version.heat.recompilations.fetch_add(has_failed.into(), Relaxed) + u32::from(has_failed);
        let speculates = failures < MAX_SPECULATING;
        Plan {
            stretch_end: None,
            // Baseline code reports through a side exit, so code that has none must be final.
            tier: if is_hot || was_optimised || !speculates || is_leaf(body) {
                Tier::Optimised
            } else {
                Tier::Baseline
            },
            profile_use: if speculates { ProfileUse::Speculation } else { ProfileUse::Hints },
            trusts_observations: failures < MAX_TRUSTING,
            is_hasty: self.is_hurried || thresholds.is_always_hasty,
        }
    }

    /// Whether it is for an interpreted frame that may be gone, as later calls go to compiled code.
    pub(super) fn may_be_needless(&self) -> bool {
        let is_for_frame = matches!(self.unit, Unit::Loop(_)) && self.replaces.is_none() && self.stretch_end.is_none();
        is_for_frame && self.version.callee.compiled().is_some()
    }

    /// Takes the job back, so that it can be asked for again.
    pub(super) fn withdraw(&self) {
        match (&self.replaces, self.unit) {
            (Some(code), _) => code.is_superseded.store(false, Relaxed),
            (None, Unit::Function) => self.version.heat.withdraw_request(),
            (None, Unit::Loop(header)) => self.version.withdraw_loop_request(header),
            (None, Unit::Adapter(adapter)) => {
                adapter.implementation::<Adapter>().into_iter().for_each(|adapter| adapter.calls.store(0, Relaxed))
            }
        }
    }
}

/// With no call, loop or dynamic operation, there is little that a second compilation could improve.
fn is_leaf(body: &Body) -> bool {
    let profile = body.version.profile();
    let is_simple = |op: &Op| *op != Op::Label && op.as_direct_call().is_none();
    let mut reached = (0..).zip(body.function().ops.iter()).filter(|&(at, _)| profile.at(at).is_reached());
    reached.all(|(at, op)| is_simple(op) && profile.histogram_index(at).is_none())
}
