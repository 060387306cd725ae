//! Liveness analysis: which registers hold a value that may still be read.
//!
//! It is the usual backward dataflow analysis, on bit sets, repeated until nothing changes. Sets are kept only where
//! paths can meet, and at intervals; the set at any other opcode is worked out from the next. Inside a try region any
//! opcode may throw, so what the handler reads is live throughout.

use smallvec::SmallVec;

use super::{Function, Op, OpIndex, Reg, Verified};

const UNTRACKED: u32 = u32::MAX;
/// The longest run of opcodes without a set.
const INTERVAL: usize = 8;

pub(crate) struct Liveness {
    /// For each opcode, the number of its set.
    numbers: Vec<u32>,
    sets: Vec<u64>,
    words: usize,
}

/// The registers that are live before one opcode.
pub(crate) struct LiveSet(SmallVec<[u64; 4]>);

impl LiveSet {
    pub(crate) fn contains(&self, reg: Reg) -> bool {
        self.0[bit(reg).0] & bit(reg).1 != 0
    }

    /// In order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Reg> {
        (0..).zip(&self.0).flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| Reg(index * u64::BITS + rest.trailing_zeros()))
        })
    }
}

fn bit(reg: Reg) -> (usize, u64) {
    (reg.index() / 64, 1 << (reg.index() % 64))
}

impl Liveness {
    pub(crate) fn of(function: &Function, verified: &Verified) -> Liveness {
        let mut numbers = vec![UNTRACKED; function.ops.len() + 1];
        let mut count = 0;
        let mut track = |at: usize| {
            if numbers[at] == UNTRACKED {
                (numbers[at], count) = (count, count + 1);
            }
        };
        for (at, op) in function.ops.iter().enumerate() {
            op.for_each_target(|target| [target as usize, at + 1].into_iter().for_each(&mut track));
            if matches!(op, Op::Ret { .. }) || at % INTERVAL == 0 {
                track(at);
            }
        }
        let words = function.regs.len().div_ceil(64);
        let mut liveness = Liveness { numbers, sets: vec![0; count as usize * words], words };
        while liveness.sweep(function, verified, |_, _| {}) {}
        liveness
    }

    fn span(&self, at: OpIndex) -> Option<std::ops::Range<usize>> {
        let number = Some(self.numbers[at as usize]).filter(|&number| number != UNTRACKED)? as usize;
        Some(number * self.words..(number + 1) * self.words)
    }

    fn add_set(&self, live: &mut [u64], at: OpIndex, except: Option<Reg>) {
        let set = &self.sets[self.span(at).expect("every target has a set")];
        let (skipped_word, skipped_bit) = except.map_or((0, 0), bit);
        for (index, (word, other)) in live.iter_mut().zip(set).enumerate() {
            *word |= if index == skipped_word { other & !skipped_bit } else { *other };
        }
    }

    /// Turns the set after an opcode into the set before it. Says whether the opcode has an edge that goes backwards.
    fn step_back(&self, live: &mut [u64], at: OpIndex, op: &Op, verified: &Verified) -> bool {
        let mut goes_back = false;
        if !op.falls_through() {
            live.fill(0);
        }
        if !matches!(op, Op::Trap { .. }) {
            op.for_each_target(|target| {
                goes_back |= target <= at;
                self.add_set(live, target, None);
            });
        }
        if let Some((word, bit)) = op.written().map(bit) {
            live[word] &= !bit;
        }
        if let Some(handler) = verified.handler(at) {
            goes_back |= handler.target <= at;
            self.add_set(live, handler.target, Some(handler.exception));
        }
        op.for_each_read(|reg| live[bit(reg).0] |= bit(reg).1);
        goes_back
    }

    /// Goes through the function backwards once, and says whether that must be done again.
    fn sweep(&mut self, function: &Function, verified: &Verified, mut visit: impl FnMut(OpIndex, &[u64])) -> bool {
        let mut live = vec![0; self.words];
        let (mut has_changed, mut has_loops) = (false, false);
        for (at, op) in (0..function.ops.len() as OpIndex).zip(&function.ops).rev() {
            has_loops |= self.step_back(&mut live, at, op, verified);
            visit(at, &live);
            if let Some(span) = self.span(at) {
                has_changed |= self.sets[span.clone()] != live;
                self.sets[span].copy_from_slice(&live);
            }
        }
        has_changed && has_loops
    }

    /// For each opcode, whether it and those after it read nothing that earlier ones wrote, but for `ignored`.
    pub(crate) fn fresh_starts(
        mut self,
        function: &Function,
        verified: &Verified,
        ignored: impl Fn(Reg) -> bool,
    ) -> Vec<bool> {
        let mut counted = vec![0; self.words];
        (0..function.regs.len() as u32)
            .map(Reg)
            .filter(|&reg| !ignored(reg))
            .map(bit)
            .for_each(|(word, bit)| counted[word] |= bit);
        let mut is_fresh = vec![false; function.ops.len()];
        self.sweep(function, verified, |at, live| {
            is_fresh[at as usize] = live.iter().zip(&counted).all(|(a, b)| a & b == 0)
        });
        is_fresh
    }

    /// The function must be the one that was analysed.
    pub(crate) fn live_at(&self, function: &Function, verified: &Verified, at: OpIndex) -> LiveSet {
        let end = function.ops.len() as OpIndex;
        let next = (at..end).find(|&other| self.span(other).is_some()).unwrap_or(end);
        let mut live =
            self.span(next).map_or_else(|| SmallVec::from_elem(0, self.words), |span| self.sets[span].into());
        for at in (at..next).rev() {
            self.step_back(&mut live, at, &function.ops[at as usize], verified);
        }
        LiveSet(live)
    }
}
