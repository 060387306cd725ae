//! Taking paths from one opcode to the next, and merging them.

use smallvec::SmallVec;

use super::loops::Loop;
use super::path::{Outcomes, Path, Paths};
use super::{Builder, DEAD};
use crate::bytecode::{Op, OpIndex, Reg};
use crate::opt::Refusal;
use crate::opt::ir::{Exit, Inst, Value, Values};
use crate::platform::Class;

/// How many paths may stay apart at one opcode.
const MAX_THREADED_PATHS: usize = 8;
/// Jumps into the middle of nested loops can multiply the code without end.
const MAX_VALUES: usize = 4_000_000;

impl Builder<'_> {
    /// Walks from `first` to `last`, which are the whole function or else the loop `inside`.
    pub(super) fn walk(&mut self, first: OpIndex, last: OpIndex, inside: Option<Loop>) {
        let (body, facts) = (self.frame.body.clone(), self.frame.facts.clone());
        let ops = &body.function().ops;
        let mut at = first;
        let mut next_loop = facts.loops.first_from(first + OpIndex::from(inside.is_some()));
        while at <= last && self.refusal.is_none() {
            if let Some(inner) = next_loop.filter(|inner| inner.header == at) {
                self.build_loop(inner);
                at = inner.last + 1;
                next_loop = facts.loops.first_from(at);
                continue;
            }
            let op = &ops[at as usize];
            let paths = std::mem::take(&mut self.frame.pending[at as usize]);
            for path in self.gather(paths, at, op) {
                self.frame.at = at;
                self.resume(path);
                self.step(op);
                self.go_to(at + 1);
            }
            if self.graph.value_count() > MAX_VALUES {
                self.refusal = Some(Refusal::TooLarge);
            }
            at += 1;
        }
    }

    pub(super) fn resume(&mut self, path: Path) {
        (self.block, self.registers) = (path.block, path.registers);
    }

    /// Ends the current path, to go on with it elsewhere.
    pub(super) fn take_path(&mut self) -> Option<Path> {
        let block = std::mem::replace(&mut self.block, DEAD);
        (block != DEAD).then(|| Path { block, registers: std::mem::take(&mut self.registers) })
    }

    pub(super) fn go_to(&mut self, target: OpIndex) {
        if let Some(path) = self.take_path() {
            self.send(path, target);
        }
    }

    /// As [`Self::go_to`], from a block on the side: the registers stay for the main path.
    pub(super) fn fork_to(&mut self, target: OpIndex, written: Option<(Reg, Value)>) {
        if self.block != DEAD {
            let registers = self.registers.clone();
            written.into_iter().for_each(|(reg, value)| self.set(reg, value));
            self.go_to(target);
            self.registers = registers;
        }
    }

    /// Goes on along each outcome, with its value in `dst`.
    pub(super) fn set_each(&mut self, dst: Reg, mut outcomes: Outcomes) {
        let last = outcomes.pop();
        for (block, value) in outcomes {
            self.block = block;
            self.fork_to(self.frame.at + 1, Some((dst, value)));
        }
        self.block = last.map_or(DEAD, |(block, _)| block);
        last.into_iter().for_each(|(_, value)| self.set(dst, value));
    }

    /// Goes on from all outcomes at once.
    pub(super) fn join_as(&mut self, outcomes: Outcomes, class: Class) -> Value {
        let (block, value) = match outcomes[..] {
            [] => (DEAD, self.graph.constant(class, 0)),
            [only] => only,
            [(_, first), ..] => {
                let block = self.graph.add_block(outcomes.iter().map(|&(from, _)| self.graph[from].weight).sum());
                let differs = outcomes.iter().any(|&(_, value)| value != first);
                for (from, value) in outcomes {
                    self.graph[from].exit = Exit::Jump(block, differs.then_some(value).into_iter().collect());
                }
                (block, if differs { self.graph.add_param(block, class) } else { first })
            }
        };
        self.block = block;
        value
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
                _ if self.has_lanes && self.graph[path.block].weight == 0.0 => &mut cold,
                _ => &mut warm,
            };
            group.push(path);
        }
        apart.extend([warm, cold].into_iter().filter_map(|group| self.merge(group, at)));
        apart
    }

    /// Whether the opcode needs no code of its own on this path.
    fn costs_nothing(&self, op: &Op, path: &Path) -> bool {
        let is_known = |reg: Reg| {
            let value = path.registers.get(reg).map(|value| &self.graph[value]);
            matches!(value, Some(Inst::Const(_) | Inst::Address(_) | Inst::Allocate(_)))
        };
        match *op {
            Op::Mov { .. } | Op::UnsafeCast { .. } | Op::Int { .. } | Op::Bool { .. } | Op::Null { .. } => true,
            Op::JAlways { .. } | Op::Label | Op::Nop | Op::EndTrap { .. } => true,
            Op::Ret { .. } => self.own_takeover().is_none(),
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

    /// Makes one path of all those that reach an opcode.
    pub(super) fn merge(&mut self, mut paths: Paths, at: OpIndex) -> Option<Path> {
        if paths.len() <= 1 {
            return paths.pop();
        }
        let mut differing = SmallVec::<[Reg; 16]>::new();
        for pair in paths.windows(2) {
            let differences = pair[0].registers.differences(&pair[1].registers);
            differing.extend(differences.filter(|&reg| self.frame.facts.liveness.is_live(reg, at)));
        }
        differing.sort_by_key(|reg| reg.0);
        differing.dedup();
        let merged =
            self.with_params(&paths[0], &differing, paths.iter().map(|path| self.graph[path.block].weight).sum());
        paths.into_iter().for_each(|path| self.jump(path, &merged, &differing));
        Some(merged)
    }

    /// A path from a new block that has a parameter for each of `regs`, and is otherwise like `model`.
    pub(super) fn with_params(&mut self, model: &Path, regs: &[Reg], weight: f32) -> Path {
        let mut path = Path { block: self.graph.add_block(weight), registers: model.registers.clone() };
        for &reg in regs {
            path.registers.set(reg, Some(self.graph.add_param(path.block, self.class(reg))));
        }
        path
    }

    /// Ends a path at a block that [`Self::with_params`] made.
    pub(super) fn jump(&mut self, from: Path, to: &Path, regs: &[Reg]) {
        let args: Values = regs.iter().map(|&reg| from.registers.get(reg).unwrap_or_else(|| self.zero(reg))).collect();
        self.graph[from.block].exit = Exit::Jump(to.block, args);
    }
}
