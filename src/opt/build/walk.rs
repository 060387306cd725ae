//! Taking paths from one opcode to the next.

use super::Builder;
use super::analysis::Loop;
use super::emitter::{DEAD, Outcomes};
use super::ssa::{Path, Paths};
use crate::bytecode::{Op, OpIndex, Reg};
use crate::link::Body;
use crate::opt::Bailout;
use crate::opt::ir::{Inst, Value};

/// How many paths may stay apart at one opcode.
const MAX_THREADED_PATHS: usize = 8;
/// Jumps into the middle of nested loops can multiply the code without end.
const MAX_VALUES: usize = 4_000_000;

impl Builder<'_> {
    /// Builds the opcodes that paths wait at, in a whole function or else in one turn of a loop.
    pub(super) fn walk(&mut self, extent: Loop, is_loop: bool) {
        let (body, analysis) = (self.frame.body.clone(), self.frame.analysis.clone());
        let mut from = extent.header;
        let mut next_loop = analysis.loops.first_from(from + OpIndex::from(is_loop));
        while from <= extent.last
            && self.bailout.is_none()
            && let Some((&(mut at), _)) = self.frame.ssa.pending.range(from..=extent.last).next()
        {
            if let Some(inner) = next_loop.filter(|inner| inner.header <= at) {
                if at <= inner.last {
                    self.build_loop(inner);
                }
                from = inner.last + 1;
                next_loop = analysis.loops.first_from(from);
                continue;
            }
            let paths = self.take_paths(at);
            let paths = self.gather(paths, at, &body.function().ops[at as usize]);
            // A path that is alone need not wait at each opcode.
            let is_alone = paths.len() == 1;
            let last = next_loop.map_or(extent.last, |inner| extent.last.min(inner.header - 1));
            for path in paths {
                self.frame.ssa.resume(&mut self.ins, path);
                self.build_opcode(&body, at);
                while is_alone && at < last && self.goes_straight_to(at + 1) {
                    at += 1;
                    self.build_opcode(&body, at);
                }
                self.go_to(at + 1);
            }
            if self.ins.graph.value_count() > MAX_VALUES {
                self.bailout = Some(Bailout::TooLarge);
            }
            from = at + 1;
        }
    }

    fn build_opcode(&mut self, body: &Body, at: OpIndex) {
        self.frame.at = at;
        self.ins.origin = self.request.keeps_origins.then(|| self.site());
        self.resumably(|this| this.step(body, &body.function().ops[at as usize]));
        self.size += 1;
    }

    /// Whether the current path would be the only one at the next opcode, and would be neither put off nor ended there.
    fn goes_straight_to(&self, next: OpIndex) -> bool {
        let may_be_turned_away = self.frame.partial.is_some() || self.is_peeling && self.ins.weight() == 0.0;
        self.ins.block != DEAD
            && self.bailout.is_none()
            && !may_be_turned_away
            && !self.frame.ssa.pending.contains_key(&next)
            && !self.is_unreached(next)
    }

    /// The paths that wait at an opcode, unless it has never run and they leave by a side exit.
    pub(super) fn take_paths(&mut self, at: OpIndex) -> Paths {
        let paths = self.frame.ssa.pending.remove(&at).unwrap_or_default();
        if self.is_left_out(at) { self.exit_unreached(paths, at) } else { paths }
    }

    pub(super) fn go_to(&mut self, target: OpIndex) {
        if let Some(path) = self.frame.ssa.take_path(&mut self.ins) {
            self.send(path, target);
        }
    }

    /// As [`Self::go_to`], from a block on the side: the registers stay for the main path.
    pub(super) fn fork_to(&mut self, target: OpIndex, written: Option<(Reg, Value)>) {
        if self.ins.block != DEAD {
            let registers = self.frame.ssa.registers.clone();
            written.into_iter().for_each(|(reg, value)| self.set(reg, value));
            self.go_to(target);
            self.frame.ssa.registers = registers;
        }
    }

    /// Goes on along each outcome, with its value in `dst`.
    pub(super) fn set_each(&mut self, dst: Reg, mut outcomes: Outcomes) {
        let last = outcomes.pop();
        for (block, value) in outcomes {
            self.ins.block = block;
            self.fork_to(self.frame.at + 1, Some((dst, value)));
        }
        self.ins.block = last.map_or(DEAD, |(block, _)| block);
        last.into_iter().for_each(|(_, value)| self.set(dst, value));
    }

    /// The paths along which to build an opcode.
    fn gather(&mut self, paths: Paths, at: OpIndex, op: &Op) -> Paths {
        if paths.len() <= 1 {
            return paths;
        }
        let threads = self.request.optimises && paths.len() <= MAX_THREADED_PATHS;
        let (mut apart, mut warm, mut cold) = (Paths::new(), Paths::new(), Paths::new());
        for path in paths {
            let group = match () {
                _ if threads && self.costs_nothing(op, &path) => &mut apart,
                _ if self.is_peeling && self.ins.graph[path.block].weight == 0.0 => &mut cold,
                _ => &mut warm,
            };
            group.push(path);
        }
        apart.extend([warm, cold].into_iter().filter_map(|group| self.frame.ssa.merge(&mut self.ins, group, at)));
        apart
    }

    /// Whether the opcode needs no code of its own on this path.
    fn costs_nothing(&self, op: &Op, path: &Path) -> bool {
        let is_known = |reg: Reg| {
            let value = path.registers.get(reg).map(|value| &self.ins.graph[value]);
            matches!(value, Some(Inst::Const(_) | Inst::Address(_) | Inst::Allocate(_)))
        };
        match *op {
            Op::Mov { .. } | Op::UnsafeCast { .. } | Op::Int { .. } | Op::Bool { .. } | Op::Null { .. } => true,
            Op::JAlways { .. } | Op::Label | Op::Nop | Op::EndTrap { .. } => true,
            Op::Ret { .. } => !self.is_in_osr_frame(),
            Op::JTrue { cond: src, .. }
            | Op::JFalse { cond: src, .. }
            | Op::JNull { src, .. }
            | Op::JNotNull { src, .. }
            | Op::NullCheck { src }
            | Op::Not { src, .. }
            | Op::Switch { src, .. }
            | Op::EnumIndex { src, .. }
            | Op::SafeCast { src, .. } => is_known(src),
            Op::JEq { lhs, rhs, .. }
            | Op::JNotEq { lhs, rhs, .. }
            | Op::JSLt { lhs, rhs, .. }
            | Op::JSGte { lhs, rhs, .. } => !self.ty(lhs).is_pointer() && is_known(lhs) && is_known(rhs),
            _ => false,
        }
    }
}
