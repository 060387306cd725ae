//! Switches: tests for the commonest cases, and a jump table for the rest.
//!
//! A table costs a bounds check, a load and an indirect jump. A test is one instruction, is predicted better, and tells
//! the code behind it what the value is.

use super::Builder;
use super::emitter::{DEAD, EVEN};
use crate::bytecode::{OpIndex, Reg};
use crate::opt::ir::{Terminator, Value};

/// The most cases that are tested for. A switch with no more than these has no table.
const MAX_TESTS: usize = 3;
/// The share of the remaining runs that a case must have to be tested for ahead of a table.
const MIN_TESTED_SHARE: f32 = 0.4;

impl Builder<'_> {
    pub(super) fn switch(&mut self, src: Reg, cases: &[OpIndex]) {
        let (index, default) = (self.get(src), self.frame.at + 1);
        if let Some(index) = self.ins.graph.as_constant(index) {
            return self.go_to(cases.get(index as usize).copied().unwrap_or(default));
        }
        let mut cases = cases.to_vec();
        if self.request.optimises {
            self.test_common_cases(index, &mut cases, default);
        }
        match cases.iter().rposition(|&target| target != default) {
            Some(last) if self.ins.block != DEAD => self.jump_by_table(index, &cases[..=last], default),
            _ => self.go_to(default),
        }
    }

    /// How often a switch has led to an opcode.
    fn entries(&self, target: OpIndex) -> f32 {
        self.profile().map_or(0.0, |profile| profile.at(target).entries() as f32)
    }

    /// Each case that is tested for is then sent to `default`, as it cannot come up any more.
    fn test_common_cases(&mut self, index: Value, cases: &mut [OpIndex], default: OpIndex) {
        let mut others: Vec<_> = (0..cases.len()).filter(|&case| cases[case] != default).collect();
        let is_small = others.len() <= MAX_TESTS;
        others.sort_by(|&a, &b| self.entries(cases[b]).total_cmp(&self.entries(cases[a])));
        let mut remaining: f32 = distinct(cases, default).into_iter().map(|target| self.entries(target)).sum();
        for &case in others.iter().take(MAX_TESTS) {
            let target = cases[case];
            let sharers = cases.iter().filter(|&&other| other == target).count() as f32;
            let count = self.entries(target) / sharers;
            let odds = match () {
                _ if self.is_unreached(target) => 0.0,
                _ if sharers == 1.0 && count > 0.0 && count >= remaining && self.speculates() => 1.0,
                _ => (count + EVEN) / (remaining + 1.0),
            };
            if !is_small && (count == 0.0 || sharers > 1.0 || odds < MIN_TESTED_SHARE) {
                return;
            }
            let value = self.ins.graph.constant(self.ins.graph.repr(index), case as u64);
            self.when(self.ins.equal(index, value), odds, |this| this.fork_to(target, None));
            cases[case] = default;
            remaining -= if sharers == 1.0 { self.entries(target) } else { 0.0 };
        }
    }

    fn jump_by_table(&mut self, index: Value, cases: &[OpIndex], default: OpIndex) {
        let targets = distinct(cases, default);
        let total: f32 = targets.iter().map(|&target| self.entries(target)).sum();
        let share = |target| match self.entries(target) {
            _ if total == 0.0 => 1.0 / (targets.len() as f32 * EVEN).clamp(1.0, 4.0),
            0.0 if !self.speculates() => 1.0 / (total + 1.0),
            count => count / total,
        };
        let weights: Vec<_> = targets.iter().map(|&target| self.ins.weight() * share(target)).collect();
        let blocks: Vec<_> = weights.into_iter().map(|weight| self.ins.graph.add_block(weight)).collect();
        let block_of = |target: &OpIndex| blocks[targets.partition_point(|other| other < target)];
        self.ins.finish(Terminator::Switch(index, cases.iter().chain([&default]).map(block_of).collect()));
        for (target, block) in targets.into_iter().zip(blocks) {
            self.ins.block = block;
            self.fork_to(target, None);
        }
    }
}

/// Every opcode that a switch leads to, in order.
fn distinct(cases: &[OpIndex], default: OpIndex) -> Vec<OpIndex> {
    let mut targets: Vec<_> = cases.iter().copied().chain([default]).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}
