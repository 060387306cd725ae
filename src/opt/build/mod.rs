//! From bytecode to a [`Graph`], in one walk that builds SSA form and inlines as it goes.
//!
//! The walk is an abstract interpretation, like V8's Maglev: it takes the opcodes in order, and keeps for each register
//! the value that it holds. Each opcode has the *paths* that have reached it. They are merged, unless keeping them
//! apart lets a test be decided, which is jump threading. An operation with a fast and a slow way leaves an *outcome*
//! for each, and those become paths.
//!
//! The [`Builder`] owns little itself. Its state is in these parts, none of which knows the builder:
//!
//! | Part | Owns |
//! |---|---|
//! | `emitter` | The graph, and the block that instructions are appended to. |
//! | `ssa` | One frame's registers along each path, and the block parameters where paths meet. |
//! | `inline_stack` | The functions that are being walked, and the budget for inlining more. |
//! | `facts` | What is known of values beyond the graph, and what the code assumes of its module. |
//! | `analysis` | What holds for every copy of a function: its loops and its live registers. |
//!
//! The other files are the builder's methods. `walk`, `loops`, `exceptions`, `inline` and `side_exits` follow control
//! flow. `opcodes` says what each opcode does, with the help of one file for each family of them.
//! `debugging` adds what a debugger needs.

mod access;
mod analysis;
mod arithmetic;
mod by_name;
mod calls;
mod casts;
mod compare;
mod debugging;
mod emitter;
mod exceptions;
mod facts;
mod inline;
mod inline_stack;
mod intrinsics;
mod loops;
mod maps;
mod objects;
mod opcodes;
mod partial;
mod side_exits;
mod ssa;
mod strings;
mod switches;
mod virtuals;
mod walk;

use std::sync::Arc;

use self::analysis::{Analysis, Loop};
pub(crate) use self::analysis::{AnalysisCache, outermost_loops};
use self::emitter::{Check, Emitter, Outcomes};
pub(crate) use self::facts::Assumptions;
use self::facts::Facts;
use self::inline_stack::InlineStack;
use self::side_exits::{Osr, SideExits};
use self::ssa::Ssa;
use super::ir::{Block, Graph, Inst, Site, Terminator, Value};
use super::{Bailout, ProfileUse, Request};
use crate::bytecode::{OpIndex, Reg};
use crate::link::{Body, Linked, Observations, Profile, Summary, Tier, Unit};
use crate::platform::Class as Repr;
use crate::runtime::{Callee, Type};

/// Of a function with more opcodes than this, most are usually left out.
const MAX_EXPECTED_SIZE: usize = 500;

/// A function that is being walked: the one to compile, or one inlined into it.
struct Frame {
    body: Body,
    analysis: Arc<Analysis>,
    ssa: Ssa,
    at: OpIndex,
    /// The call that this stands in for.
    caller: Site,
    /// Whether it only lends its module to an adapter, which has no opcodes and is in no stack trace.
    is_shell: bool,
    /// Whether a function that it is inlined into has a handler around the call.
    is_caught_outside: bool,
    /// Whether the interpreter could not take over at `at`, as some of that opcode's work has been done.
    is_midway: bool,
    /// The loops around `at`, innermost last.
    open: Vec<loops::OpenLoop>,
    /// The opcodes to inline, if not all.
    partial: Option<partial::EarlyReturn>,
    /// The ways that lead off those.
    declined: Outcomes,
    /// The side exits, each with its number.
    exits: Outcomes,
    returns: Outcomes,
    throws: Outcomes,
    recording: debugging::Recording,
}

struct Builder<'a> {
    request: &'a Request,
    ins: Emitter,
    frame: Frame,
    stack: InlineStack,
    facts: Facts,
    exits: SideExits,
    osr: Option<Osr>,
    /// Whether a loop is being peeled, for which cold paths stay apart from the others.
    is_peeling: bool,
    loop_depth: usize,
    /// How many opcodes have been built.
    size: u32,
    field_cache_count: u32,
    bailout: Option<Bailout>,
}

pub(super) fn build(request: &Request, cache: &mut AnalysisCache) -> Result<(Graph, Summary, Assumptions), Bailout> {
    let (body, root) = (&request.body, request.body.version.callee);
    let analysis = if matches!(request.unit, Unit::Loop(_)) { cache.of(body) } else { Arc::new(Analysis::of(body)) };
    let mut builder = Builder {
        request,
        ins: Emitter::new(Graph::with_room_for((body.version.size as usize).min(MAX_EXPECTED_SIZE))),
        frame: Frame::new(body.clone(), analysis),
        stack: InlineStack::new(request),
        facts: Facts::default(),
        exits: SideExits::default(),
        osr: None,
        is_peeling: false,
        loop_depth: 0,
        size: 0,
        field_cache_count: 0,
        bailout: None,
    };
    let mut dead_registers = Box::default();
    match request.unit {
        Unit::Function => builder.whole_function(root, |this, args| {
            this.walk_function(args);
            std::mem::take(&mut this.frame.returns)
        }),
        Unit::Loop(header) => dead_registers = builder.build_osr(header),
        Unit::Adapter(adapter) => {
            builder.frame.is_shell = true;
            builder.whole_function(adapter, |this, args| {
                this.call_adapted(adapter.implementation().expect("it is one"), args)
            });
        }
    }
    let Builder { ins, stack, facts, exits, size, field_cache_count, bailout, .. } = builder;
    let (inlined, exits) = (stack.into_inlined(), exits.into_list());
    // The single-pass allocator is little tried with handlers.
    let has_handlers = ins.graph.blocks.iter().any(|block| matches!(block.terminator, Terminator::Try { .. }));
    let is_hasty = request.is_hasty && request.tier == Tier::Baseline && !has_handlers;
    let summary = Summary { tier: request.tier, is_hasty, size, inlined, exits, field_cache_count, dead_registers };
    bailout.map_or(Ok((ins.graph, summary, facts.assumptions)), Err)
}

impl Frame {
    fn new(body: Body, analysis: Arc<Analysis>) -> Frame {
        Frame {
            ssa: Ssa::new(body.clone(), analysis.clone()),
            at: 0,
            caller: Site::OUTSIDE,
            is_shell: false,
            is_caught_outside: false,
            is_midway: false,
            open: Vec::new(),
            partial: None,
            declined: Outcomes::new(),
            exits: Outcomes::new(),
            returns: Outcomes::new(),
            throws: Outcomes::new(),
            recording: debugging::Recording::default(),
            analysis,
            body,
        }
    }
}

impl Builder<'_> {
    fn whole_function(&mut self, callee: Callee, body: impl FnOnce(&mut Self, &[Value]) -> Outcomes) {
        let (ty, graph) = (callee.ty(), &mut self.ins.graph);
        let param = |param: &Type| match param.class() {
            Repr::Void => graph.constant(Repr::Void, 0),
            repr => graph.add_param(Block::ENTRY, repr),
        };
        let args: Vec<_> = ty.params().iter().map(param).collect();
        let result = Some(ty.result().class()).filter(|&repr| repr != Repr::Void);
        graph.result = result;
        self.ins.emit(Repr::Void, Inst::CheckStack);
        for (block, value) in body(self, &args) {
            self.ins.graph[block].terminator = Terminator::Return(result.map(|_| value));
        }
    }

    /// Walks the current frame from its start, and leaves its ends in it.
    fn walk_function(&mut self, args: &[Value]) {
        self.frame.ssa.reserve_cells(&mut self.ins);
        for (reg, &arg) in (0..).map(Reg).zip(args) {
            self.frame.ssa.set(&mut self.ins, reg, arg);
            self.record(0, reg, arg);
        }
        self.hand_over_at_entry();
        let whole = Loop { header: 0, last: self.frame.body.version.size - 1 };
        self.count_call(whole);
        self.go_to(0);
        self.walk(whole, false);
        self.call_interpreter();
    }

    fn linked(&self) -> &Linked {
        &self.frame.body.linked
    }

    fn ty(&self, reg: Reg) -> Type {
        self.linked().ty(self.frame.body.function().reg_type(reg))
    }

    fn repr(&self, reg: Reg) -> Repr {
        self.frame.analysis.repr(reg)
    }

    fn zero(&mut self, reg: Reg) -> Value {
        self.ins.graph.constant(self.frame.analysis.repr(reg), 0)
    }

    fn get(&mut self, reg: Reg) -> Value {
        let value = self.frame.ssa.get(&mut self.ins, reg);
        self.facts.share(value);
        value
    }

    fn set(&mut self, reg: Reg, value: Value) {
        self.frame.ssa.set(&mut self.ins, reg, value);
        self.record_assignment(reg, value);
    }

    /// Whether code may grow for the sake of speed at this point.
    fn specialises(&self) -> bool {
        self.request.optimises && self.request.tier == Tier::Optimised && self.ins.weight() > 0.0
    }

    /// The current function's profile, if it has run.
    fn profile(&self) -> Option<&Profile> {
        self.request.profile_of(&self.frame.body).filter(|_| !self.frame.is_shell)
    }

    fn speculates(&self) -> bool {
        self.request.profile_use == ProfileUse::Speculation && self.profile().is_some() && self.frame.partial.is_none()
    }

    /// What the current opcode has met, if that is worth code of its own.
    fn observations(&self) -> Observations {
        let profile = self.profile().filter(|_| self.specialises());
        profile.map(|profile| profile.observations(self.frame.at)).unwrap_or_default()
    }

    /// Builds `side` for when the check holds, and goes on for when it does not. `side` must end its block or hand it
    /// to someone who will. With odds of zero or one, the way that is not expected is cold.
    fn when(&mut self, check: Check, odds: f32, side: impl FnOnce(&mut Self)) {
        if let Some(rest) = self.ins.branch(check, odds) {
            side(self);
            self.ins.block = rest;
        }
    }

    /// Adds an outcome for when the check holds, and goes on for when it does not.
    fn outcome_when(
        &mut self,
        outcomes: &mut Outcomes,
        check: Check,
        odds: f32,
        value: impl FnOnce(&mut Self) -> Value,
    ) {
        self.when(check, odds, |this| {
            let value = value(this);
            outcomes.extend(this.ins.only(value));
        });
    }
}
