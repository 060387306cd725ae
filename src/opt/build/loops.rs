//! A function's loops, as ranges of opcodes that nest.

use std::ops::RangeInclusive;

use crate::bytecode::{Function, Op, OpIndex, Reg, Verified};

/// From the target of a backward edge to the last opcode that has such an edge, or that an overlapping loop has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Loop {
    pub header: OpIndex,
    pub last: OpIndex,
}

/// Sorted by header.
pub(super) struct Loops(Vec<Loop>);

impl Loops {
    pub(super) fn of(function: &Function, verified: &Verified) -> Loops {
        let mut edges = Vec::new();
        for (last, op) in (0..).zip(&function.ops) {
            let mut note = |header| edges.extend((header <= last).then_some(Loop { header, last }));
            op.for_each_target(&mut note);
            verified.handler(last).inspect(|handler| note(handler.target));
        }
        edges.sort_by_key(|edge| std::cmp::Reverse((edge.header, edge.last)));
        edges.dedup_by_key(|edge| edge.header);
        let mut outermost = Vec::<Loop>::new();
        for edge in &mut edges {
            while let Some(inner) = outermost.pop_if(|inner| inner.header <= edge.last) {
                edge.last = edge.last.max(inner.last);
            }
            outermost.push(*edge);
        }
        edges.reverse();
        Loops(edges)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first loop that starts at this opcode or later.
    pub(super) fn first_from(&self, at: OpIndex) -> Option<Loop> {
        self.0.get(self.0.partition_point(|other| other.header < at)).copied()
    }

    pub(super) fn outermost_around(&self, at: OpIndex) -> Option<Loop> {
        self.0.iter().find(|other| other.range().contains(&at)).copied()
    }

    pub(super) fn is_innermost(&self, outer: Loop) -> bool {
        self.first_from(outer.header + 1).is_none_or(|next| next.header > outer.last)
    }
}

impl Loop {
    pub(super) fn range(self) -> RangeInclusive<OpIndex> {
        self.header..=self.last
    }

    pub(super) fn ops(self, function: &Function) -> &[Op] {
        &function.ops[self.header as usize..=self.last as usize]
    }

    /// The registers that may change in it, each once.
    pub(super) fn written(self, function: &Function, verified: &Verified) -> Vec<Reg> {
        let caught = self.range().filter_map(|at| Some(verified.handler(at)?.exception));
        let mut written: Vec<_> = self.ops(function).iter().filter_map(Op::written).chain(caught).collect();
        written.sort_by_key(|reg| reg.0);
        written.dedup();
        written
    }

    /// Whether it counts up to a limit, as `for` does, and so is not waiting for another thread.
    pub(super) fn is_counted(self, function: &Function) -> bool {
        let ops = self.ops(function);
        let is_jump = |op: &&Op| {
            let mut jumps = false;
            op.for_each_target(|_| jumps = true);
            jumps
        };
        matches!(ops.iter().find(is_jump), Some(&Op::JSGte { lhs, target, .. })
            if target > self.last && ops.contains(&Op::Incr { dst: lhs }))
    }
}
