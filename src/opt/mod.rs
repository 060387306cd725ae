//! The optimiser: from a function's bytecode to a [`Graph`] that is ready to lower.
//!
//! Whatever needs Haxe's types is done here, and Cranelift is left with instruction selection and register allocation.
//! Nothing is assumed that could later turn out wrong: a guess is always tested, and has a way round.

mod build;
mod cfg;
mod escape;
mod fold;
pub(crate) mod helpers;
pub(crate) mod ir;
mod known;
pub(crate) mod layout;
mod memory;
mod naturals;
mod print;
mod prune;
mod simplify;

use std::sync::Arc;

pub(crate) use self::cfg::Cfg;
use self::ir::{Block, Graph, Inst, Target};
pub(crate) use self::memory::{Access, Effects, Slot};
use crate::bytecode::OpIndex;
use crate::link::{Body, Version};
use crate::runtime::Callee;

/// Which code to make for a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Function,
    /// The loop that starts at this opcode, to take over from an interpreted frame.
    Loop(OpIndex),
    /// This adapter, which calls the body's function.
    Adapter(Callee),
}

/// What to compile, and how.
#[derive(Clone)]
pub(crate) struct Request {
    pub body: Arc<Body>,
    pub unit: Unit,
    /// Without it, each opcode is lowered on its own, which tells a fault in a pass from one in lowering.
    pub optimises: bool,
    pub uses_profiles: bool,
    /// Whether to note where each instruction comes from, for the profiler.
    pub keeps_origins: bool,
    /// Whether the processor can round a float in one instruction.
    pub has_rounding: bool,
}

/// Why a function is left to the interpreter.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it is too large to compile")]
    TooLarge,
    #[error("its loops are nested too deeply to compile")]
    TooDeep,
    #[error("it cannot be compiled: {0}")]
    Backend(String),
}

pub(crate) struct Optimised {
    pub graph: Graph,
    /// The versions of other functions that are part of it.
    pub inlined: Vec<(Callee, Arc<Version>)>,
}

pub(crate) fn optimise(request: &Request) -> Result<Optimised, Refusal> {
    let mut optimised = build::build(request)?;
    let graph = &mut optimised.graph;
    prune::run(graph);
    if request.optimises {
        let has_loops = naturals::run(graph);
        simplify(graph);
        // An object that goes may take with it the tests that kept another alive.
        let mut rounds = 0;
        while rounds < 2 && escape::run(graph) {
            prune::run(graph);
            naturals::run(graph);
            simplify(graph);
            rounds += 1;
        }
        // The first round has removed calls and stores, which kept loads in their loops.
        if rounds == 0 && has_loops {
            simplify(graph);
        }
    }
    drop_needless_stack_check(graph);
    Ok(optimised)
}

fn simplify(graph: &mut Graph) {
    simplify::run(graph);
    prune::run(graph);
}

/// The stack's reserve has room for a function that calls no other.
fn drop_needless_stack_check(graph: &mut Graph) {
    let calls_haxe =
        |value| matches!(&graph[value], Inst::Call(call) if matches!(call.target, Target::Callee(_) | Target::Itself));
    if !Cfg::of(graph).order.iter().flat_map(|&block| graph.insts_of(block)).any(calls_haxe) {
        let insts = std::mem::take(&mut graph[Block::ENTRY].insts);
        graph[Block::ENTRY].insts = insts.into_iter().filter(|&value| graph[value] != Inst::CheckStack).collect();
    }
}
