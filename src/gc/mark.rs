//! Marking: finding the objects that words point to, and scanning those in turn.
//!
//! The scan is conservative: any word that points into an object counts. Objects that were found and not yet scanned
//! (the *grey* ones) wait on a mark stack. One loop serves young collections and the old cycle, specialised by a [`Pass`].
//!
//! Marking waits mostly for memory and for mispredicted branches. So a short queue lies between the stack and the scan,
//! in which each object is prefetched. The scan then only gathers the words that may matter, and a second loop marks a
//! batch of those. Neither branches on what it reads.

use std::ops::Range;

use super::arena::Arena;
use super::block::{self, BlockInfo, Marks, Object};
use super::page_vec::PageVec;
use super::words::load;
use super::{BLOCK_BYTES, KB, MB, WORD, cards};
use crate::platform;

/// A longer object is scanned in pieces, which bounds both a slice's overrun and the stack's growth.
const PIECE_BYTES: usize = KB;
/// How many pointers are gathered before they are marked.
const BATCH: usize = 32;
/// Room for a batch that its last piece has overfilled.
const BATCH_ROOM: usize = (BATCH + PIECE_BYTES / WORD).next_power_of_two();
/// How many objects are on their way from memory while one is scanned.
const PREFETCH_DEPTH: usize = 8;
/// A cache line.
const LINE_BYTES: usize = 64;
/// What is aged and lives on is scanned twice, so a collection that has aged this much promotes the rest.
const MAX_AGED_BYTES: usize = 2 * MB;
/// The unit of *cost*, which stands for time but is the same in every run. Reaching an object costs this much, and each
/// of its words one more.
const OBJECT_COST: usize = 32;

/// What a scan does with the objects that it finds.
type Pass = u8;
/// Keeps young ones for one more collection, unless they have had that.
const AGE: Pass = 0;
/// Makes young ones old.
const PROMOTE: Pass = 1;
/// Marks old ones for the cycle.
const TRACE: Pass = 2;
const PROMOTE_AND_TRACE: Pass = PROMOTE | TRACE;

/// Words that have yet to be scanned.
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    bytes: usize,
}

/// What an old cycle has found so far.
#[derive(Clone, Copy, Default)]
pub(super) struct CycleTotals {
    /// The size of the objects that were old when it began and are alive.
    pub(super) live_bytes: usize,
    /// How much of that it had to scan.
    pub(super) scanned_bytes: usize,
    /// What that cost: see [`OBJECT_COST`].
    pub(super) cost: usize,
}

/// The size of the young objects that a collection has found alive.
#[derive(Clone, Copy, Default)]
pub(super) struct Survivors {
    pub(super) promoted: usize,
    pub(super) aged: usize,
    /// What it cost to find them: see [`OBJECT_COST`].
    pub(super) cost: usize,
}

pub(super) struct Marker {
    aging: PageVec<Span>,
    young: PageVec<Span>,
    old: PageVec<Span>,
    /// The dirty parts of old objects that the cycle has not reached. Those may be dead, so the cycle must not trace from
    /// them. If it reaches one later, it scans all of it then.
    unreached: PageVec<Span>,
    survivors: Survivors,
    cycle: Option<CycleTotals>,
    /// How many bytes the cycle may scan, if it is a probe.
    budget: Option<usize>,
    /// The pointers that the scan has gathered. Off the stack, they cannot be taken for roots later.
    batch: [usize; BATCH_ROOM],
}

impl Marker {
    pub(super) const fn new() -> Self {
        Self {
            aging: PageVec::new(),
            young: PageVec::new(),
            old: PageVec::new(),
            unreached: PageVec::new(),
            survivors: Survivors { promoted: 0, aged: 0, cost: 0 },
            cycle: None,
            budget: None,
            batch: [0; BATCH_ROOM],
        }
    }

    /// How many bytes the cycle that is under way has scanned.
    pub(super) fn progress(&self) -> usize {
        self.cycle.map_or(0, |cycle| cycle.scanned_bytes)
    }

    pub(super) fn in_cycle(&self) -> bool {
        self.cycle.is_some()
    }

    /// Whether the old cycle knows of objects that it has not scanned.
    pub(super) fn has_old_work(&self) -> bool {
        !self.old.as_slice().is_empty()
    }

    /// Starts an old cycle. The last one has been swept, so no traced bit is set.
    pub(super) fn begin_cycle(&mut self, budget: Option<usize>) {
        (self.cycle, self.budget) = (Some(CycleTotals::default()), budget);
    }

    /// Makes a probe an ordinary cycle.
    pub(super) fn lift_budget(&mut self) {
        self.budget = None;
    }

    pub(super) fn is_probing(&self) -> bool {
        self.in_cycle() && self.budget.is_some()
    }

    /// Whether the cycle is a probe that has failed.
    pub(super) fn is_over_budget(&self) -> bool {
        self.has_old_work() && self.cycle.zip(self.budget).is_some_and(|(cycle, budget)| cycle.scanned_bytes >= budget)
    }

    pub(super) fn end_cycle(&mut self) -> Option<CycleTotals> {
        self.old = PageVec::new();
        self.cycle.take()
    }

    /// Queues the parts of old objects that were stored to. Comes before anything is promoted, to scan that only once.
    ///
    /// Returns their size.
    pub(super) fn queue_dirty_cards(&mut self, arena: &Arena) -> usize {
        let in_cycle = self.in_cycle();
        cards::take_dirty(arena, |block, offsets| {
            let (info, base) = (arena.info(block), arena.address(block));
            let queue = |stack: &mut PageVec<Span>, part: Range<usize>| {
                let (start, end) = (part.start.max(offsets.start), part.end.min(offsets.end));
                if start < end {
                    stack.push(Span { start: base + start, bytes: end - start });
                }
            };
            match info.small_bytes() {
                0 => {
                    if let Some(object) = arena.large_object(block, info).filter(Object::is_old) {
                        let stack = if in_cycle && !object.is_traced() { &mut self.unreached } else { &mut self.young };
                        queue(stack, 0..BLOCK_BYTES.min(object.start + object.bytes - base));
                    }
                }
                bytes => {
                    let slots = info.slot_at(offsets.start)..info.slot_at(offsets.end - 1) + 1;
                    let queue_runs = |stack: &mut PageVec<Span>, bits: fn(&Marks) -> u64| {
                        let runs = block::runs(arena.marks(block), slots.clone(), bits);
                        runs.for_each(|run| queue(stack, run.start * bytes..run.end * bytes));
                    };
                    if in_cycle {
                        queue_runs(&mut self.young, |marks| marks.old() & marks.traced.get());
                        queue_runs(&mut self.unreached, |marks| marks.old() & !marks.traced.get());
                    } else {
                        queue_runs(&mut self.young, Marks::old);
                    }
                }
            }
        });
        self.young.as_slice().iter().chain(self.unreached.as_slice()).map(|span| span.bytes).sum()
    }

    /// Promotes what is queued, and what the cards of unreached objects lead to. It traces nothing.
    fn promote_with_unreached(&mut self, arena: &Arena) {
        while let Some(span) = self.unreached.pop() {
            self.young.push(span);
        }
        self.drain::<PROMOTE>(arena, usize::MAX);
    }

    /// Promotes every young object that the roots or the queued cards lead to, and traces for the cycle if there is one.
    ///
    /// # Safety
    /// The roots are readable, and every other thread is stopped.
    pub(super) unsafe fn promote_all(&mut self, arena: &Arena, roots: impl Iterator<Item = Range<usize>>) -> Survivors {
        // SAFETY: the caller guarantees the roots, and the stack is drained below.
        unsafe { self.queue_roots::<PROMOTE>(roots) };
        if self.in_cycle() {
            self.drain::<PROMOTE_AND_TRACE>(arena, usize::MAX);
        }
        self.promote_with_unreached(arena);
        std::mem::take(&mut self.survivors)
    }

    /// Promotes what the queued cards lead to, but only ages what the roots alone do: that is mostly work in progress.
    ///
    /// It traces nothing, so a cycle must have other work left. That scans the cards later, and the pause that ends it
    /// finds the rest from the roots.
    ///
    /// # Safety
    /// As for [`Self::promote_all`].
    pub(super) unsafe fn promote_or_age(
        &mut self,
        arena: &Arena,
        roots: impl Iterator<Item = Range<usize>>,
    ) -> Survivors {
        if self.in_cycle() {
            debug_assert!(self.has_old_work(), "this pause does not end the cycle");
            self.young.as_slice().iter().for_each(|&span| self.old.push(span));
        }
        self.promote_with_unreached(arena);
        // SAFETY: the caller guarantees the roots, and the stack is drained below.
        unsafe { self.queue_roots::<AGE>(roots) };
        self.drain::<AGE>(arena, usize::MAX);
        // This also promotes what was aged and is reached again, since no card would tell of an old object's pointer to it.
        self.drain::<PROMOTE>(arena, usize::MAX);
        std::mem::take(&mut self.survivors)
    }

    /// Advances the old cycle by about `budget` bytes of scanning. Other threads may be running.
    pub(super) fn trace_old(&mut self, arena: &Arena, budget: usize) {
        self.drain::<TRACE>(arena, budget);
    }

    #[inline(always)]
    fn stack<const PASS: Pass>(&mut self) -> &mut PageVec<Span> {
        match PASS {
            AGE => &mut self.aging,
            TRACE => &mut self.old,
            _ => &mut self.young,
        }
    }

    /// # Safety
    /// The roots stay readable until the pass's stack has been drained.
    unsafe fn queue_roots<const PASS: Pass>(&mut self, roots: impl Iterator<Item = Range<usize>>) {
        let aligned = roots.map(|range| range.start.next_multiple_of(WORD)..range.end / WORD * WORD);
        for range in aligned.filter(|range| !range.is_empty()) {
            self.stack::<PASS>().push(Span { start: range.start, bytes: range.len() });
        }
    }

    /// Takes the next piece to scan off the pass's stack, and starts to fetch it.
    #[inline(always)]
    fn pop_piece<const PASS: Pass>(&mut self) -> Option<Span> {
        let mut span = self.stack::<PASS>().pop()?;
        if span.bytes > 2 * LINE_BYTES {
            if span.bytes > PIECE_BYTES {
                self.stack::<PASS>().push(Span { start: span.start + PIECE_BYTES, bytes: span.bytes - PIECE_BYTES });
                span.bytes = PIECE_BYTES;
            }
            (span.start + LINE_BYTES..span.start + span.bytes).step_by(LINE_BYTES).for_each(platform::prefetch);
        }
        platform::prefetch(span.start);
        platform::prefetch(span.start + span.bytes - 1);
        Some(span)
    }

    /// Scans the pass's stack until it is empty or, for the old cycle alone, `budget` bytes are scanned.
    #[inline(never)]
    fn drain<const PASS: Pass>(&mut self, arena: &Arena, budget: usize) {
        let arena = *arena;
        let mut queue = [Span::default(); PREFETCH_DEPTH];
        let (mut head, mut tail, mut scanned) = (0, 0, 0);
        loop {
            let mut count = 0;
            while count < BATCH {
                while tail - head < PREFETCH_DEPTH && (PASS != TRACE || scanned < budget) {
                    let Some(span) = self.pop_piece::<PASS>() else { break };
                    queue[tail % PREFETCH_DEPTH] = span;
                    tail += 1;
                }
                if head == tail {
                    break;
                }
                let span = queue[head % PREFETCH_DEPTH];
                head += 1;
                scanned += span.bytes;
                for index in 0..span.bytes / WORD {
                    // SAFETY: a span lies in the heap, or in roots that are still readable.
                    let word = unsafe { load(span.start + index * WORD) };
                    let matters =
                        if PASS & TRACE != 0 { arena.block_at(word).is_some() } else { arena.is_in_young_block(word) };
                    self.batch[count % BATCH_ROOM] = word;
                    count += usize::from(matters);
                }
            }
            if count == 0 {
                break;
            }
            self.mark_batch::<PASS>(&arena, count);
        }
        let cost = head * OBJECT_COST + scanned / WORD;
        if PASS != TRACE {
            self.survivors.cost += cost;
        } else if let Some(cycle) = &mut self.cycle {
            cycle.scanned_bytes += scanned;
            cycle.cost += cost;
        }
    }

    /// Marks and queues the objects that the first `count` words of the batch point to.
    #[inline(always)]
    fn mark_batch<const PASS: Pass>(&mut self, arena: &Arena, count: usize) {
        let in_cycle = PASS & TRACE != 0;
        if in_cycle {
            // Old objects lie all over the heap, so their marks are seldom in the cache.
            self.batch[..count].iter().for_each(|&word| arena.prefetch_marks(word));
        }
        let may_age = PASS == AGE && self.survivors.aged <= MAX_AGED_BYTES;
        let (mut promoted_bytes, mut aged_bytes, mut traced_bytes) = (0, 0, 0);
        for index in 0..count {
            let Some(object) = arena.object_at(self.batch[index % BATCH_ROOM]) else { continue };
            let (old, traced) = (object.marks.old.get(), object.marks.traced.get());
            let (is_old, is_traced) = (old & object.bit != 0, traced & object.bit != 0);
            let is_young = (PASS != TRACE) & !is_old & object.is_young();
            let promotes = is_young & (!may_age | object.info.has(BlockInfo::AGED));
            let ages = is_young & !promotes & !is_traced;
            let traces = in_cycle & is_old & !is_traced;

            let bit_if = |condition: bool| object.bit & u64::from(condition).wrapping_neg();
            object.marks.traced.set(traced & !bit_if(promotes) | bit_if(ages | traces | promotes & in_cycle));
            let (span, is_scanned) = (Span { start: object.start, bytes: object.bytes }, object.info.is_scanned());
            if PASS != TRACE {
                object.marks.old.set(old | bit_if(promotes));
                promoted_bytes += object.bytes * usize::from(promotes);
                self.young.push_if(promotes & is_scanned, span);
            }
            if PASS == AGE {
                aged_bytes += object.bytes * usize::from(ages);
                self.aging.push_if(ages & is_scanned, span);
            }
            if in_cycle {
                traced_bytes += object.bytes * usize::from(traces);
                self.old.push_if(traces & is_scanned, span);
            }
        }
        self.survivors.promoted += promoted_bytes;
        self.survivors.aged += aged_bytes;
        if in_cycle && let Some(cycle) = &mut self.cycle {
            cycle.live_bytes += traced_bytes;
        }
    }
}
