//! What the interpreter notes for the optimiser. Threads may lose each other's counts, which are only hints.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use smallvec::SmallVec;

use crate::runtime::Callee;

const TARGETS: usize = 2;

/// One record for each opcode of a function.
pub(crate) struct Profile(Box<[Site]>);

struct Site {
    counts: [AtomicU32; 2],
    calls: [AtomicU32; TARGETS],
    targets: [AtomicUsize; TARGETS],
}

/// Where an indirect call went.
#[derive(Default)]
pub(crate) struct Targets {
    /// The first two callees, the more frequent one first.
    pub seen: SmallVec<[(Callee, u32); TARGETS]>,
    pub others: u32,
}

#[inline(always)]
fn increment(count: &AtomicU32) {
    count.store(count.load(Relaxed).saturating_add(1), Relaxed);
}

impl Profile {
    pub(super) fn new(ops: usize) -> Profile {
        // SAFETY: zero is a valid atomic.
        Profile(unsafe { Box::new_zeroed_slice(ops).assume_init() })
    }

    #[inline(always)]
    pub(crate) fn count(&self, op: usize, taken: bool) {
        increment(&self.0[op].counts[usize::from(taken)]);
    }

    /// Notes an indirect call, which also counts as falling through.
    #[inline]
    pub(crate) fn called(&self, op: usize, callee: Callee) {
        let site = &self.0[op];
        increment(&site.counts[0]);
        for (target, calls) in site.targets.iter().zip(&site.calls) {
            if target.load(Relaxed) == 0 {
                target.store(callee.address(), Relaxed);
            }
            if target.load(Relaxed) == callee.address() {
                return increment(calls);
            }
        }
    }

    /// How often the opcode fell through, and how often it jumped.
    pub(crate) fn counts(&self, op: usize) -> [u32; 2] {
        self.0[op].counts.each_ref().map(|count| count.load(Relaxed))
    }

    pub(crate) fn targets(&self, op: usize) -> Targets {
        let site = &self.0[op];
        let mut targets = Targets { seen: SmallVec::new(), others: site.counts[0].load(Relaxed) };
        for (target, calls) in site.targets.iter().zip(&site.calls) {
            if let address @ 1.. = target.load(Relaxed) {
                let calls = calls.load(Relaxed);
                // SAFETY: `called` stored a callee's address.
                targets.seen.push((unsafe { Callee::from_address_unchecked(address) }, calls));
                targets.others = targets.others.saturating_sub(calls);
            }
        }
        targets.seen.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
        targets
    }
}
