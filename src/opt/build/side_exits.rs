//! Handing a call to the interpreter, and taking a loop from it.
//!
//! A *side exit* is what other compilers call an uncommon trap or a deoptimisation. It stands in for an opcode that
//! has never run, or for the failing side of a guard. Here it is an ordinary call, so no frame is rewritten: the code
//! passes its live registers to a helper, the interpreter runs the rest of that one function, and the code gets the
//! result. If the function was inlined, its caller then takes a side exit too, which keeps the cold path from ever
//! joining the usual one.
//!
//! The code of a loop, for on-stack replacement (OSR), is called by an interpreted frame. It leaves by writing that
//! frame's registers, and returning the number of the exit.

use rustc_hash::FxHashSet;

use super::Builder;
use super::analysis::Loop;
use super::emitter::{DEAD, Outcomes};
use super::ssa::Paths;
use crate::bytecode::{Op, OpIndex, Reg, TypeKind};
use crate::link::{ExitReason, SideExit, Tier};
use crate::opt::ir::{Binary, Block, Call, Inst, Target, Terminator, Test, Value};
use crate::opt::known::Known;
use crate::opt::memory::Effects;
use crate::opt::{helpers, layout};
use crate::platform::Class as Repr;
use crate::runtime::MAX_ARGUMENTS;

/// A run of this many plain opcodes is no more code than a side exit, and needs no second compilation.
const MAX_KEPT_RUN: usize = 10;
/// A function with cells needs room on the stack for all its registers if it has a side exit.
const MAX_REGISTERS_WITH_CELLS: usize = 512;
/// What a call costs, in opcodes.
const CALL_WORK: i32 = 12;
/// How far a loop may overdraw baseline code's budget. Most calls end before that, and the next one reports.
const LOOP_CREDIT: i32 = 1 << 20;

#[derive(Default)]
pub(super) struct SideExits {
    list: Vec<SideExit>,
    /// The blocks that have the result of a call which the interpreter has finished.
    after_interpreter: FxHashSet<Block>,
}

/// The interpreted frame whose loop is being built.
pub(super) struct Osr {
    /// The address of its registers.
    base: Value,
    /// Those that the loop may change, but for cells.
    written: Vec<Reg>,
}

/// What the interpreter needs to go on at an opcode.
pub(super) struct FrameState {
    op: OpIndex,
    live: Vec<(Reg, Value)>,
}

impl SideExits {
    fn add(&mut self, exit: SideExit) -> i32 {
        self.list.push(exit);
        self.list.len() as i32 - 1
    }

    pub(super) fn into_list(self) -> Box<[SideExit]> {
        self.list.into()
    }
}

impl Builder<'_> {
    pub(super) fn is_in_osr_frame(&self) -> bool {
        self.osr.is_some() && self.stack.is_at_root()
    }

    /// The address of the interpreted frame's registers, if the current function is the one whose loop is being built.
    pub(super) fn osr_registers(&self) -> Option<Value> {
        self.osr.as_ref().filter(|_| self.stack.is_at_root()).map(|osr| osr.base)
    }

    /// Whether an opcode has never run, and the code may count on that.
    pub(super) fn is_unreached(&self, at: OpIndex) -> bool {
        self.profile().is_some_and(|profile| !profile.at(at).is_reached()) && self.speculates()
    }

    /// Whether it is also worth leaving out.
    pub(super) fn is_left_out(&self, first: OpIndex) -> bool {
        let is_inline = |object| self.ty(object).kind() != TypeKind::Virtual;
        let mut at = first;
        for _ in 0..=MAX_KEPT_RUN {
            at = match self.frame.body.function().ops[at as usize] {
                _ if !self.is_unreached(at) => return false,
                Op::Ret { .. } => return false,
                Op::JAlways { target } => target,
                Op::Field { object, .. } | Op::SetField { object, .. } if is_inline(object) => at + 1,
                Op::GetThis { .. } | Op::SetThis { .. } if is_inline(Reg(0)) => at + 1,
                Op::GetGlobal { .. } | Op::NullCheck { .. } | Op::EndTrap { .. } => at + 1,
                ref op if super::partial::is_plain(op) => at + 1,
                _ => return true,
            };
        }
        true
    }

    /// Ends the paths to an opcode that has never run. Gives back what has to be built after all.
    pub(super) fn exit_unreached(&mut self, paths: Paths, at: OpIndex) -> Paths {
        let Some(path) = self.frame.ssa.merge(&mut self.ins, paths, at) else { return Paths::new() };
        self.frame.ssa.resume(&mut self.ins, path);
        if let Some(state) = self.frame_state(at) {
            self.side_exit(state, ExitReason::Unreached);
        }
        self.frame.ssa.take_path(&mut self.ins).into_iter().collect()
    }

    /// Ends the current block with a side exit at the current opcode, if it can and the profile has proved reliable.
    pub(super) fn exit_unexpected(&mut self) {
        if let Some(state) = self.frame_state(self.frame.at).filter(|_| self.request.trusts_observations) {
            self.side_exit(state, ExitReason::Unexpected);
        }
    }

    /// The current path's state, if a side exit to this opcode is possible.
    pub(super) fn frame_state(&mut self, op: OpIndex) -> Option<FrameState> {
        if !(self.speculates() || self.hands_over()) || self.frame.is_midway || self.ins.block == DEAD {
            return None;
        }
        let (state, cells) = (self.capture(op), self.frame.analysis.cells.len());
        let has_room = cells == 0 || self.frame.body.function().regs.len() <= MAX_REGISTERS_WITH_CELLS;
        (self.is_in_osr_frame() || has_room && state.live.len() + cells <= MAX_ARGUMENTS).then_some(state)
    }

    fn capture(&mut self, op: OpIndex) -> FrameState {
        let (is_live, is_osr) = (self.frame.analysis.live_at(&self.frame.body, op), self.is_in_osr_frame());
        let (ssa, ins) = (&self.frame.ssa, &mut self.ins);
        let mut live: Vec<_> = match self.osr.as_ref().filter(|_| is_osr) {
            Some(osr) => {
                osr.written.iter().filter(|&&reg| is_live.contains(reg)).map(|&reg| (reg, ssa.get(ins, reg))).collect()
            }
            None => is_live.iter().filter(|&reg| ssa.has_value(reg)).map(|reg| (reg, ssa.get(ins, reg))).collect(),
        };
        // A new interpreted frame starts as zeroes.
        live.retain(|&(_, value)| is_osr || ins.graph.as_constant(value) != Some(0));
        // The interpreter takes variables from their record, where a debugger may have changed them.
        live.retain(|&(reg, _)| self.recorded_index(op, reg).is_none());
        // The oldest values are those that most exits pass, and they can share the stores if they use the same places.
        live.sort_by_key(|&(_, value)| (self.ins.graph.is_constant(value), value));
        FrameState { op, live }
    }

    /// Ends the current block, and has the interpreter go on.
    pub(super) fn side_exit(&mut self, FrameState { op, live }: FrameState, reason: ExitReason) {
        if reason != ExitReason::LoopEnd {
            self.ins.graph[self.ins.block].weight = 0.0;
        }
        if let Some(base) = self.osr_registers() {
            live.into_iter()
                .for_each(|(reg, value)| self.ins.store(base, self.frame.ssa.slot(reg, reg.index()), value));
            let number = self.exits.add(SideExit { version: None, op, reason, live: [].into(), cells: [].into() });
            let number = self.ins.int(number);
            return self.ins.finish(Terminator::Return(Some(number)));
        }
        let (frame, thread) = (&self.frame, self.ins.graph.thread());
        let addresses = frame.analysis.cells.iter().filter_map(|&reg| Some(frame.ssa.cell(reg)?.base));
        for (index, value) in live.iter().map(|&(_, value)| value).chain(addresses).enumerate() {
            self.ins.store(thread, layout::overflow_argument(index, self.ins.graph.repr(value)), value);
        }
        if let Some(file) = frame.ssa.file {
            self.ins.graph.register_files[file as usize] = Some(frame.body.function().regs.len() as u32);
        }
        let with_repr = |reg: Reg| (reg, frame.analysis.repr(reg));
        let number = self.exits.add(SideExit {
            version: Some(frame.body.version.clone()),
            op,
            reason,
            live: live.iter().map(|&(reg, _)| with_repr(reg)).collect(),
            cells: frame.analysis.cells.iter().map(|&reg| with_repr(reg)).collect(),
        });
        let number = self.ins.graph.constant(Repr::I64, number as u64);
        self.frame.exits.extend(self.ins.only(number));
    }

    /// Ends all the side exits of the current frame in one call, since calls are what takes longest to compile.
    pub(super) fn call_interpreter(&mut self) {
        if self.frame.exits.is_empty() {
            return;
        }
        let number = self.ins.join_as(std::mem::take(&mut self.frame.exits), Repr::I64);
        self.pass_record();
        let (frame, args) = (&self.frame, [self.ins.address(Known::Feedback), number]);
        // The interpreted frame stands for this one, in stack traces and with its handlers.
        let (target, site) = (Target::Helper(helpers::side_exit()), frame.caller);
        let call = Inst::Call(Call { target, args: args[..].into(), effects: Effects::Anything, site }.into());
        let word = match frame.is_caught_outside {
            true => self.emit_tried(Repr::I64, call, 0.0, Self::raise_in_caller),
            false => self.ins.emit(Repr::I64, call),
        };
        let result = self.ins.word_as(word, self.frame.body.version.callee.ty().result().class());
        self.exits.after_interpreter.insert(self.ins.block);
        self.frame.returns.extend(self.ins.only(result));
    }

    /// Goes on after a call. Where the interpreter has finished an inlined callee, it finishes this function too.
    pub(super) fn set_result(&mut self, dst: Reg, outcomes: Outcomes) {
        let (interpreted, compiled): (Outcomes, Outcomes) =
            outcomes.into_iter().partition(|(block, _)| self.exits.after_interpreter.contains(block));
        if !interpreted.is_empty() {
            let (next, registers) = (self.frame.at + 1, self.frame.ssa.registers.clone());
            let result = self.ins.join_as(interpreted, self.frame.analysis.repr(dst));
            self.exits.after_interpreter.insert(self.ins.block);
            self.set(dst, result);
            let returns = matches!(self.frame.body.function().ops[next as usize], Op::Ret { .. });
            match self.frame_state(next).filter(|_| !returns || self.hands_over()) {
                Some(state) => self.side_exit(state, ExitReason::AfterCallee),
                None => self.go_to(next),
            }
            self.frame.ssa.registers = registers;
        }
        self.set_each(dst, compiled);
    }

    /// Has baseline code count a call, and report when its budget is spent.
    pub(super) fn count_call(&mut self, whole: Loop) {
        self.count_work(whole, CALL_WORK, 0);
    }

    /// The same for a turn of a loop.
    pub(super) fn count_turn(&mut self, extent: Loop) {
        self.count_work(extent, 0, LOOP_CREDIT);
    }

    fn count_work(&mut self, extent: Loop, fixed: i32, credit: i32) {
        if self.request.tier != Tier::Baseline || !self.stack.is_at_root() {
            return;
        }
        // One pass takes about half of the opcodes that have ever run.
        let has_run = |&at: &OpIndex| self.profile().is_none_or(|profile| profile.at(at).is_reached());
        let work = fixed + extent.range().filter(has_run).count().div_ceil(2) as i32;
        let state =
            if self.is_in_osr_frame() { Some(self.capture(extent.header)) } else { self.frame_state(extent.header) };
        let Some(state) = state else { return };
        let (feedback, limit) = (self.ins.address(Known::Feedback), self.ins.int(-credit));
        let left = self.ins.load(feedback, layout::BUDGET);
        let left = self.ins.binary_with(Binary::Sub, left, work.into());
        self.ins.store(feedback, layout::BUDGET, left);
        self.when(self.ins.test(Test::Less, left, limit), 0.0, |this| this.side_exit(state, ExitReason::Hot));
    }

    /// Builds the code of one loop, which takes the address of an interpreted frame's registers. Gives the registers
    /// that the frame should forget first.
    pub(super) fn build_osr(&mut self, header: OpIndex) -> Box<[Reg]> {
        let (body, analysis) = (self.frame.body.clone(), self.frame.analysis.clone());
        let extent = analysis.loops.first_from(header).expect("a backward jump makes a loop");
        let extent = Loop { last: self.request.stretch_end.unwrap_or(extent.last), ..extent };
        let base = self.ins.graph.add_param(Block::ENTRY, Repr::I64);
        self.ins.graph.result = Some(Repr::I32);
        self.frame.ssa.share_cells(base);
        let mut written = extent.written(body.function(), &body.version.verified);
        written.retain(|&reg| self.frame.ssa.has_value(reg));
        let live = analysis.live_at(&body, header);
        for reg in live.iter().filter(|&reg| self.frame.ssa.has_value(reg)).collect::<Vec<_>>() {
            let (slot, null) = (self.frame.ssa.slot(reg, reg.index()), self.ins.null());
            let value = self.ins.load(base, slot);
            self.frame.ssa.set(&mut self.ins, reg, value);
            // The collector scans the frame, and must not find there what the loop goes on to drop.
            if self.ty(reg).is_pointer()
                && written.binary_search(&reg).is_ok()
                && self.recorded_index(header, reg).is_none()
            {
                self.ins.store(base, slot, null);
            }
        }
        self.osr = Some(Osr { base, written });
        self.go_to(header);
        self.walk(extent, false);
        while let Some((at, paths)) = self.frame.ssa.pending.pop_first() {
            if let Some(path) = self.frame.ssa.merge(&mut self.ins, paths, at) {
                self.frame.ssa.resume(&mut self.ins, path);
                self.end_loop(at);
            }
        }
        let is_dead = |&reg: &Reg| !live.contains(reg) && self.frame.ssa.has_value(reg) && self.ty(reg).is_pointer();
        (0..body.function().regs.len() as u32)
            .map(Reg)
            .filter(is_dead)
            .filter(|&reg| self.recorded_index(header, reg).is_none())
            .collect()
    }

    /// Returns from the code of a loop, to an opcode outside it or to a `Ret`.
    pub(super) fn end_loop(&mut self, at: OpIndex) {
        let state = self.capture(at);
        self.side_exit(state, ExitReason::LoopEnd);
    }
}
