//! Tracing: finding the objects that words point to, and scanning those in turn.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::arena::Arena;
use super::block::{self, BLOCK_BYTES, BlockInfo, Marks, Object};
use super::page_vec::PageVec;
use super::{KB, MB, WORD, cards};
use crate::platform;

/// A longer object is scanned in pieces, which bounds both a slice's overrun and the stack's growth.
const PIECE_BYTES: usize = 4 * KB;
/// How many objects are on their way from memory while one is scanned.
const PREFETCH_DEPTH: usize = 8;
/// A cache line.
const LINE_BYTES: usize = 64;
/// What is held and lives on is scanned twice, so a collection that has held this much promotes the rest.
const MAX_HELD_BYTES: usize = 2 * MB;

/// What a scan does with the objects that it finds.
type Pass = u8;
/// Keeps young ones for one more collection, unless they have had that.
const HOLD: Pass = 0;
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

/// Reads a word that another thread may be writing.
///
/// # Safety
/// The address is aligned and readable.
#[inline(always)]
pub(super) unsafe fn load(address: usize) -> usize {
    // SAFETY: the caller guarantees the address.
    unsafe { AtomicUsize::from_ptr(address as *mut usize) }.load(Relaxed)
}

/// The addresses of the whole, aligned words in a range.
#[inline(always)]
pub(super) fn words(range: Range<usize>) -> impl Iterator<Item = usize> {
    (range.start.div_ceil(WORD)..range.end / WORD).map(|index| index * WORD)
}

/// What an old cycle has found so far.
#[derive(Clone, Copy, Default)]
pub(super) struct CycleTotals {
    /// The size of the objects that were old when it began and are alive.
    pub(super) live_bytes: usize,
    /// How much of that it had to scan.
    pub(super) scanned_bytes: usize,
}

/// The size of the young objects that a collection has found alive.
#[derive(Clone, Copy, Default)]
pub(super) struct Survivors {
    pub(super) promoted: usize,
    pub(super) held: usize,
}

pub(super) struct Marker {
    held: PageVec<Span>,
    young: PageVec<Span>,
    old: PageVec<Span>,
    /// Empty, and kept for its memory.
    spare: PageVec<Span>,
    survivors: Survivors,
    cycle: Option<CycleTotals>,
}

impl Marker {
    pub(super) const fn new() -> Self {
        Self {
            held: PageVec::new(),
            young: PageVec::new(),
            old: PageVec::new(),
            spare: PageVec::new(),
            survivors: Survivors { promoted: 0, held: 0 },
            cycle: None,
        }
    }

    pub(super) fn in_cycle(&self) -> bool {
        self.cycle.is_some()
    }

    /// Whether the old cycle knows of objects that it has not scanned.
    pub(super) fn has_old_work(&self) -> bool {
        !self.old.as_slice().is_empty()
    }

    /// Starts an old cycle. The last one has been swept, so no traced bit is set.
    pub(super) fn begin_cycle(&mut self) {
        self.cycle = Some(CycleTotals::default());
    }

    pub(super) fn end_cycle(&mut self) -> Option<CycleTotals> {
        self.old = PageVec::new();
        self.cycle.take()
    }

    /// Queues the parts of old objects that were stored to. Comes before anything is promoted, to scan that only once.
    ///
    /// Returns their size.
    pub(super) fn queue_dirty_cards(&mut self, arena: &Arena) -> usize {
        cards::take_dirty(arena, |block, offsets| {
            let (info, base) = (arena.info(block), arena.address(block));
            let mut queue = |part: Range<usize>| {
                let (start, end) = (part.start.max(offsets.start), part.end.min(offsets.end));
                if start < end {
                    self.young.push(Span { start: base + start, bytes: end - start });
                }
            };
            match info.small_bytes() {
                0 => {
                    if let Some(object) = arena.large_object(block, info).filter(Object::is_old) {
                        queue(0..BLOCK_BYTES.min(object.start + object.bytes - base));
                    }
                }
                bytes => {
                    let slots = info.slot_at(offsets.start)..info.slot_at(offsets.end - 1) + 1;
                    block::runs(arena.marks(block), slots, Marks::old)
                        .for_each(|run| queue(run.start * bytes..run.end * bytes));
                }
            }
        });
        self.young.as_slice().iter().map(|span| span.bytes).sum()
    }

    /// Scans the spans that are queued. Those are mostly old objects that point to few young ones, so a line at a
    /// time is tested without a branch, while the next span is on its way from memory.
    fn rescan(&mut self, arena: &Arena) {
        let local = *arena;
        let queued = std::mem::replace(&mut self.young, std::mem::replace(&mut self.spare, PageVec::new()));
        let spans = queued.as_slice();
        for (index, &span) in spans.iter().enumerate() {
            let (next, end) = (spans.get(index + 1).unwrap_or(&span), span.start + span.bytes);
            (next.start + span.bytes..next.start + next.bytes.min(PIECE_BYTES))
                .step_by(LINE_BYTES)
                .for_each(platform::prefetch);
            let (mut line, block) = (span.start, arena.block_at(span.start).expect("a span lies in the heap"));
            while line + LINE_BYTES <= end {
                platform::prefetch(next.start + (line - span.start));
                // SAFETY: the line is in the span.
                if local.may_be_young((0..LINE_BYTES / WORD).map(|word| unsafe { load(line + word * WORD) }), block) {
                    self.promote_from(arena, Span { start: line, bytes: LINE_BYTES });
                }
                line += LINE_BYTES;
            }
            self.promote_from(arena, Span { start: line, bytes: end - line });
        }
        self.spare = queued;
        self.spare.clear();
    }

    /// Apart, so that the loop around it keeps its registers.
    #[inline(never)]
    fn promote_from(&mut self, arena: &Arena, span: Span) {
        // SAFETY: a span lies in the heap.
        unsafe { self.scan::<PROMOTE>(arena, span.start..span.start + span.bytes) };
    }

    /// Promotes every young object that the roots or the queued cards lead to, and traces for the cycle if there is one.
    ///
    /// # Safety
    /// The roots are readable, and every other thread is stopped.
    pub(super) unsafe fn promote_all(&mut self, arena: &Arena, roots: impl Iterator<Item = Range<usize>>) -> Survivors {
        if self.in_cycle() {
            // SAFETY: the caller guarantees the roots.
            roots.for_each(|range| unsafe { self.scan::<PROMOTE_AND_TRACE>(arena, range) });
            self.drain::<PROMOTE_AND_TRACE>(arena, usize::MAX);
        } else {
            self.rescan(arena);
            // SAFETY: as above.
            roots.for_each(|range| unsafe { self.scan::<PROMOTE>(arena, range) });
            self.drain::<PROMOTE>(arena, usize::MAX);
        }
        std::mem::take(&mut self.survivors)
    }

    /// Promotes what the queued cards lead to, but only holds what the roots alone do: that is mostly work in progress.
    ///
    /// It traces nothing, so a cycle must have other work left. That scans the cards later, and the pause that ends it
    /// finds the rest from the roots.
    ///
    /// # Safety
    /// As for [`Self::promote_all`].
    pub(super) unsafe fn promote_some(
        &mut self,
        arena: &Arena,
        roots: impl Iterator<Item = Range<usize>>,
    ) -> Survivors {
        if self.in_cycle() {
            debug_assert!(self.has_old_work(), "this pause does not end the cycle");
            self.young.as_slice().iter().for_each(|&span| self.old.push(span));
        }
        self.rescan(arena);
        self.drain::<PROMOTE>(arena, usize::MAX);
        // SAFETY: the caller guarantees the roots.
        roots.for_each(|range| unsafe { self.scan::<HOLD>(arena, range) });
        self.drain::<HOLD>(arena, usize::MAX);
        // This also promotes what was held and is reached again, since no card would tell of an old object's pointer to it.
        self.drain::<PROMOTE>(arena, usize::MAX);
        std::mem::take(&mut self.survivors)
    }

    /// Advances the old cycle by about `budget` bytes of scanning. Other threads may be running.
    pub(super) fn trace_old(&mut self, arena: &Arena, budget: usize) {
        let scanned = self.drain::<TRACE>(arena, budget);
        if let Some(cycle) = &mut self.cycle {
            cycle.scanned_bytes += scanned;
        }
    }

    #[inline(always)]
    fn stack<const PASS: Pass>(&mut self) -> &mut PageVec<Span> {
        match PASS {
            HOLD => &mut self.held,
            TRACE => &mut self.old,
            _ => &mut self.young,
        }
    }

    #[inline(always)]
    fn queue<const PASS: Pass>(&mut self, object: &Object) {
        if object.info.is_scanned() {
            self.stack::<PASS>().push(Span { start: object.start, bytes: object.bytes });
        }
    }

    /// Scans the pass's stack until it is empty or `budget` is spent. Returns the bytes scanned.
    #[inline(never)]
    fn drain<const PASS: Pass>(&mut self, arena: &Arena, budget: usize) -> usize {
        let arena = *arena;
        let mut queue = [Span::default(); PREFETCH_DEPTH];
        let (mut head, mut tail, mut scanned) = (0, 0, 0);
        loop {
            while tail - head < PREFETCH_DEPTH && (PASS != TRACE || scanned < budget) {
                let Some(mut span) = self.stack::<PASS>().pop() else { break };
                if span.bytes > PIECE_BYTES {
                    self.stack::<PASS>()
                        .push(Span { start: span.start + PIECE_BYTES, bytes: span.bytes - PIECE_BYTES });
                    span.bytes = PIECE_BYTES;
                }
                platform::prefetch(span.start);
                platform::prefetch(span.start + span.bytes - 1);
                queue[tail % PREFETCH_DEPTH] = span;
                tail += 1;
            }
            if head == tail {
                return scanned;
            }
            let span = queue[head % PREFETCH_DEPTH];
            head += 1;
            scanned += span.bytes;
            // SAFETY: a span lies in the heap.
            unsafe { self.scan::<PASS>(&arena, span.start..span.start + span.bytes) };
        }
    }

    /// Marks and queues the objects that `range` points to.
    ///
    /// # Safety
    /// The range is readable.
    #[inline(always)]
    unsafe fn scan<const PASS: Pass>(&mut self, arena: &Arena, range: Range<usize>) {
        let traces = PASS & TRACE != 0;
        for address in words(range) {
            // SAFETY: the caller guarantees the range.
            let word = unsafe { load(address) };
            let Some(block) = arena.block_at(word) else { continue };
            let info = arena.info(block);
            if !traces && !info.has(BlockInfo::YOUNG) {
                continue;
            }
            let Some(object) = arena.object_in(block, info, word) else { continue };
            if object.is_old() {
                if traces && !object.is_traced() {
                    object.set_traced();
                    if let Some(cycle) = &mut self.cycle {
                        cycle.live_bytes += object.bytes;
                    }
                    self.queue::<TRACE>(&object);
                }
            } else if PASS != TRACE && object.is_young() {
                if PASS != HOLD || object.info.has(BlockInfo::AGED) || self.survivors.held > MAX_HELD_BYTES {
                    object.promote(traces);
                    self.survivors.promoted += object.bytes;
                    self.queue::<PROMOTE>(&object);
                } else if !object.is_traced() {
                    object.set_traced();
                    self.survivors.held += object.bytes;
                    self.queue::<HOLD>(&object);
                }
            }
        }
    }
}
