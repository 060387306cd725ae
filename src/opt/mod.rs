//! The optimiser: from a function's bytecode to a [`Graph`] that is ready to lower.
//!
//! Whatever needs Haxe's types is done here, and Cranelift is left with instruction selection and register allocation.
//! Nothing from a profile is taken on trust: each guess is tested in the code, and has either a slow way round or a
//! side exit to the interpreter.
//!
//! | Step | Technique |
//! |---|---|
//! | `build` | SSA construction, with inlining, guarded devirtualisation, jump threading and loop peeling. |
//! | `ranges` | Range analysis, for bounds checks. |
//! | `simplify` | Global value numbering, load elimination and branch elimination. |
//! | `escape` | Partial escape analysis and scalar replacement. |
//! | `prune` | Dead code elimination, after each of the others, and if-conversion by `selects`. |
//! | `tails` | Tail merging, for side exits. |
//! | `verify` | Checks the graph after every step, in tests and fuzzing. |
//!
//! `ir` defines the graph, `memory` its alias analysis and `cfg` its dominators. `fold` has the local rules that
//! several steps share. `known`, `layout` and `helpers` describe the runtime as compiled code sees it.

mod build;
mod cfg;
mod escape;
mod fold;
pub(crate) mod helpers;
pub(crate) mod ir;
mod known;
pub(crate) mod layout;
mod memory;
mod print;
mod prune;
mod ranges;
mod selects;
mod simplify;
mod tails;
mod verify;

use std::sync::LazyLock;

pub(crate) use self::build::{AnalysisCache, Assumptions, outermost_loops};
pub(crate) use self::cfg::Cfg;
use self::ir::{Block, Graph, Inst, Target, Value};
pub(crate) use self::known::{Data, Known};
pub(crate) use self::memory::{Access, Effects, Slot};
use crate::bytecode::OpIndex;
use crate::link::{Body, Profile, Summary, Tier, Unit};
use crate::runtime::Callee;

/// What to compile, and how.
#[derive(Clone)]
pub(crate) struct Request {
    pub body: Body,
    pub unit: Unit,
    /// For a loop: the last opcode of a stretch of code that starts with it, if that is wanted too.
    pub stretch_end: Option<OpIndex>,
    pub tier: Tier,
    /// See [`Summary::is_hasty`].
    pub is_hasty: bool,
    /// Without it, each opcode is lowered on its own, which tells a fault in a pass from one in lowering.
    pub optimises: bool,
    pub profile_use: ProfileUse,
    /// Whether a class or function that a profile lacks may lead to a side exit, and not to slower code.
    pub trusts_observations: bool,
    /// Whether to note where each instruction comes from, for the profiler.
    pub keeps_origins: bool,
    /// Whether the processor can round a float in one instruction.
    pub has_rounding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProfileUse {
    None,
    /// For the odds of branches and the targets of calls. The code is complete.
    Hints,
    /// What has never run is left out, too.
    Speculation,
}

/// Why a function is left to the interpreter.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Bailout {
    #[error("it is too large to compile")]
    TooLarge,
    #[error("its loops are nested too deeply to compile")]
    TooDeep,
    #[error("it cannot be compiled: {0}")]
    Backend(String),
}

pub(crate) struct Optimised {
    pub graph: Graph,
    pub summary: Summary,
    pub assumptions: Assumptions,
}

impl Request {
    /// A function's profile, if it has run and the request uses profiles.
    fn profile_of<'a>(&self, body: &'a Body) -> Option<&'a Profile> {
        (self.profile_use != ProfileUse::None)
            .then(|| body.version.profile())
            .filter(|profile| profile.at(0).is_reached())
    }
}

pub(crate) fn optimise(request: &Request, cache: &mut AnalysisCache) -> Result<Optimised, Bailout> {
    let (mut graph, summary, mut assumptions) = build::build(request, cache)?;
    run(&mut graph, "build", |_| {});
    match request.tier {
        _ if !request.optimises => run(&mut graph, "prune", prune::run),
        Tier::Baseline => simplify(&mut graph),
        Tier::Optimised => run_all_passes(&mut graph, request.body.linked.is_reloadable()),
    }
    // Code with side exits may be replaced, and a deep recursion must then move on to its successor.
    if request.unit == Unit::Function && summary.exits.is_empty() && !request.body.linked.is_reloadable() {
        recurse_directly(&mut graph, request.body.version.callee);
    }
    let cfg = Cfg::of(&graph);
    drop_needless_stack_check(&mut graph, &cfg);
    if request.optimises && !summary.exits.is_empty() {
        run(&mut graph, "tails", |graph| tails::run(graph, &cfg));
    }
    let types = graph.known_addresses().filter_map(|known| if let Known::Type(ty) = known { Some(ty) } else { None });
    assumptions.types.extend(types);
    Ok(Optimised { graph, summary, assumptions })
}

fn run_all_passes(graph: &mut Graph, is_reloadable: bool) {
    run(graph, "prune", prune::run);
    let has_loops = run(graph, "ranges", ranges::run);
    simplify(graph);
    // An object that goes may take with it the tests that kept another alive.
    let mut rounds = 0;
    while rounds < 2 && run(graph, "escape", |graph| escape::run(graph, is_reloadable)) {
        run(graph, "prune", prune::run);
        run(graph, "ranges", ranges::run);
        simplify(graph);
        rounds += 1;
    }
    // The first round has removed calls and stores, which kept loads in their loops.
    if rounds == 0 && has_loops {
        simplify(graph);
    }
}

fn simplify(graph: &mut Graph) {
    run(graph, "simplify", simplify::run);
    run(graph, "prune", prune::run);
}

fn run<T>(graph: &mut Graph, name: &str, pass: impl FnOnce(&mut Graph) -> T) -> T {
    let result = pass(graph);
    static IS_ASKED_FOR: LazyLock<bool> = LazyLock::new(|| std::env::var_os("HLIFT_INTERNAL_VERIFY").is_some());
    if (cfg!(any(debug_assertions, fuzzing)) || *IS_ASKED_FOR)
        && let Err(fault) = verify::run(graph)
    {
        panic!("after {name}: {fault}\n{graph}");
    }
    result
}

fn recurse_directly(graph: &mut Graph, itself: Callee) {
    for value in (0..graph.value_count() as u32).map(Value) {
        let is_recursion = matches!(&graph[value], Inst::Call(call)
            if matches!(call.target, Target::Callee(callee) if graph.as_callee(callee) == Some(itself)));
        if is_recursion && let Inst::Call(call) = &mut graph[value] {
            call.target = Target::Itself;
        }
    }
}

/// The stack's reserve has room for a function that calls no other.
fn drop_needless_stack_check(graph: &mut Graph, cfg: &Cfg) {
    let calls_haxe =
        |value| matches!(&graph[value], Inst::Call(call) if matches!(call.target, Target::Callee(_) | Target::Itself));
    if !cfg.order.iter().flat_map(|&block| graph.insts_of(block)).any(calls_haxe) {
        let insts = std::mem::take(&mut graph[Block::ENTRY].insts);
        graph[Block::ENTRY].insts = insts.into_iter().filter(|&value| graph[value] != Inst::CheckStack).collect();
    }
}
