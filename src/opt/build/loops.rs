//! Building loops.
//!
//! A small innermost loop has its first turn peeled off, and is built as two loops, one inside the other:
//!
//! ```text
//! outer: first turn
//! inner: next turn, then back to `inner`
//! cold:  the rest of a turn that left the usual way, then back to `outer`
//! ```
//!
//! The inner loop has no rare call to spoil what is known, and the first turn has made its checks and loads. So
//! removing what is redundant also does loop-invariant code motion.

use super::Builder;
use super::analysis::Loop;
use super::emitter::Check;
use super::ssa::{Path, Paths};
use crate::bytecode::{OpIndex, Reg};
use crate::link::Tier;
use crate::natives;
use crate::opt::ir::{Binary, Inst, Target};
use crate::opt::memory::Effects;
use crate::opt::{Bailout, helpers, layout};
use crate::platform::Class as Repr;

/// How often a loop is taken to turn if it has no profile.
const USUAL_TURNS: f32 = 8.0;
/// More would only let one loop take the whole budget for inlining.
const MAX_TURNS: f32 = 16.0;
const MIN_PEELED_TURNS: f32 = 3.0;
const MAX_WEIGHT: f32 = 1e6;
const MAX_DEPTH: usize = 200;
/// In opcodes, with those of the functions that it is likely to inline.
const MAX_PEELED_SIZE: usize = 220;
/// A peeled `for` loop polls, and looks at what other threads have written, once in this many turns.
const FENCE_INTERVAL: i64 = 1024;

pub(super) struct OpenLoop {
    extent: Loop,
    entry_weight: f32,
    /// The paths that have gone back to the header.
    back: Paths,
    /// While cold paths are put off, those that have been, each with the opcode it is at.
    parked: Option<Vec<(OpIndex, Path)>>,
}

/// A loop's first block, and the registers that it takes.
struct Header {
    start: Path,
    regs: Vec<Reg>,
}

impl Builder<'_> {
    /// Has a path go on at an opcode.
    pub(super) fn send(&mut self, path: Path, target: OpIndex) {
        if self.frame.partial.as_ref().is_some_and(|way| !way.contains(&target)) {
            return self.frame.declined.push((path.block, self.ins.graph.constant(Repr::Void, 0)));
        }
        let weight = &mut self.ins.graph[path.block].weight;
        for open in self.frame.open.iter_mut().rev() {
            if !open.extent.range().contains(&target) {
                // Whatever enters a loop leaves it, however seldom each turn does.
                *weight = if *weight == 0.0 { 0.0 } else { open.entry_weight };
            } else if let Some(parked) = open.parked.as_mut().filter(|_| *weight == 0.0) {
                return parked.push((target, path));
            } else if target == open.extent.header {
                return open.back.push(path);
            } else {
                break;
            }
        }
        self.frame.ssa.wait_at(target, path);
    }

    pub(super) fn leaves_loop(&self, target: OpIndex) -> bool {
        self.frame.open.last().is_some_and(|open| !open.extent.range().contains(&target))
    }

    pub(super) fn build_loop(&mut self, extent: Loop) {
        if self.loop_depth == MAX_DEPTH {
            return self.bailout = Some(Bailout::TooDeep);
        }
        // An opcode further on in the loop may share one before the next turn.
        self.facts.unshared_structures.clear();
        let mut entries = self.take_paths(extent.header);
        let side_entries = || self.frame.ssa.pending.range(extent.range()).flat_map(|(_, paths)| paths);
        let entry_weight = entries.iter().chain(side_entries()).map(|path| self.ins.graph[path.block].weight).sum();
        let has_side_entries = side_entries().next().is_some();
        self.loop_depth += 1;
        self.frame.open.push(OpenLoop { extent, entry_weight, back: Paths::new(), parked: None });
        if has_side_entries {
            // The rest of that turn is a copy, so that the loop itself has one way in.
            entries.extend(self.turn(extent));
        }
        let turns = self.expected_turns(extent);
        if let Some(header) = self.open_header(entries, extent, turns) {
            if entry_weight > 0.0 && turns >= MIN_PEELED_TURNS && self.is_worth_peeling(extent) {
                self.build_peeled(extent, &header);
            } else {
                self.frame.ssa.wait_at(extent.header, header.start.clone());
            }
            let back = self.turn(extent);
            self.close(back, extent, &header, None);
        }
        self.frame.open.pop();
        self.loop_depth -= 1;
    }

    /// For each time that the loop is entered.
    fn expected_turns(&self, extent: Loop) -> f32 {
        let Some(profile) = self.profile().filter(|profile| profile.at(extent.header).is_reached()) else {
            return USUAL_TURNS;
        };
        let mut repeats = 0.0;
        for (at, op) in extent.range().zip(extent.ops(self.frame.body.function())) {
            op.for_each_target(|target| {
                repeats += if target == extent.header { profile.at(at).ways()[1] as f32 } else { 0.0 }
            });
        }
        let entries = (profile.at(extent.header).entries() as f32 - 1.0 - repeats).max(1.0);
        (1.0 + repeats / entries).min(MAX_TURNS)
    }

    fn is_worth_peeling(&mut self, extent: Loop) -> bool {
        self.request.optimises
            && self.request.tier == Tier::Optimised
            && !self.is_peeling
            && self.frame.analysis.loops.is_innermost(extent)
            && self.expected_size(extent, MAX_PEELED_SIZE).is_some()
    }

    /// Builds the first turn and the inner loop, and leaves the cold paths pending.
    fn build_peeled(&mut self, extent: Loop, outer: &Header) {
        self.is_peeling = true;
        self.innermost().parked = Some(Vec::new());
        self.frame.ssa.wait_at(extent.header, outer.start.clone());
        let back = self.turn(extent);
        if let Some(inner) = self.open_header(back, extent, 1.0) {
            self.frame.ssa.wait_at(extent.header, inner.start.clone());
            let back = self.turn(extent);
            self.close(back, extent, &inner, Some(outer));
        }
        self.is_peeling = false;
        for (at, path) in self.innermost().parked.take().unwrap_or_default() {
            if at == extent.header { self.innermost().back.push(path) } else { self.frame.ssa.wait_at(at, path) }
        }
    }

    fn innermost(&mut self) -> &mut OpenLoop {
        self.frame.open.last_mut().expect("a loop is being built")
    }

    /// Walks the loop's opcodes once, and returns the paths that go round again.
    fn turn(&mut self, extent: Loop) -> Paths {
        self.walk(extent, true);
        self.facts.unshared_structures.clear();
        std::mem::take(&mut self.innermost().back)
    }

    fn open_header(&mut self, entries: Paths, extent: Loop, turns: f32) -> Option<Header> {
        let (body, ssa, ins) = (&self.frame.body, &self.frame.ssa, &mut self.ins);
        let entry = ssa.merge(ins, entries, extent.header)?;
        let live = self.frame.analysis.live_at(body, extent.header);
        let mut regs = extent.written(body.function(), &body.version.verified);
        regs.retain(|&reg| ssa.has_value(reg) && live.contains(reg));
        let start = ssa.with_params(ins, &entry, &regs, (ins.graph[entry.block].weight * turns).min(MAX_WEIGHT));
        ssa.jump(ins, &entry, &start, &regs);
        Some(Header { start, regs })
    }

    /// Takes paths back to `header`. Those that pause on the way go to `outer`, if the loop has been peeled.
    fn close(&mut self, back: Paths, extent: Loop, header: &Header, outer: Option<&Header>) {
        let Some(path) = self.frame.ssa.merge(&mut self.ins, back, extent.header) else { return };
        self.frame.ssa.resume(&mut self.ins, path);
        self.frame.at = extent.last;
        self.count_turn(extent);
        // The loop may be waiting for another thread, so it must not keep what it has loaded for ever.
        let has_threads = self.linked().may_have_threads();
        self.facts.assumptions.is_single_threaded |= !has_threads;
        match outer.zip(extent.counter(self.frame.body.function())) {
            Some((outer, counter)) if has_threads && self.frame.ssa.has_value(counter) => {
                let count = self.get(counter);
                let count = self.ins.binary_with(Binary::And, count, FENCE_INTERVAL - 1);
                let is_due = self.ins.is_zero(count);
                self.pause_when(is_due, outer, |this| {
                    this.ins.emit(Repr::Void, Inst::Fence);
                    this.poll(outer);
                });
            }
            _ => {
                has_threads.then(|| self.ins.emit(Repr::Void, Inst::Fence));
                self.poll(outer.unwrap_or(header));
            }
        }
        if let Some(path) = self.frame.ssa.take_path(&mut self.ins) {
            self.frame.ssa.jump(&mut self.ins, &path, &header.start, &header.regs);
        }
    }

    /// Serves any request that waits for the thread, and then goes on at `header`.
    fn poll(&mut self, header: &Header) {
        let (thread, asked) = (self.ins.graph.thread(), self.ins.graph.constant(Repr::I64, u64::MAX));
        let limit = self.ins.load(thread, layout::STACK_LIMIT);
        self.pause_when(self.ins.equal(limit, asked), header, |this| {
            if this.is_caught() && natives::polls_may_throw(this.linked().module()) {
                this.call_helper(helpers::poll_in_try(), &[], Effects::Anything, Repr::Void);
            } else {
                let effects = if this.linked().may_change_at_polls() { Effects::Anything } else { Effects::Reads };
                this.call(Target::Rare(helpers::poll()), &[], effects, Repr::Void);
            }
            let start = this.innermost().extent.header;
            this.hand_over_if_invalidated(start);
        });
    }

    fn pause_when(&mut self, check: Check, header: &Header, pause: impl FnOnce(&mut Self)) {
        self.when(check, 0.0, |this| {
            pause(this);
            let path = Path { block: this.ins.block, registers: this.frame.ssa.registers.clone() };
            this.frame.ssa.jump(&mut this.ins, &path, &header.start, &header.regs);
        });
    }
}
