//! Tracing: finding the objects that words point to, and scanning those in turn.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::arena::{self, Arena, BLOCK_BYTES, BlockInfo, Object};
use super::page_vec::PageVec;
use super::{KB, WORD, cards};
use crate::platform;

/// A longer object is scanned in pieces, which bounds both a slice's overrun and the stack's growth.
const PIECE_BYTES: usize = 4 * KB;
/// How many objects are on their way from memory while one is scanned.
const PREFETCH_DEPTH: usize = 8;
/// A cache line.
const LINE_BYTES: usize = 64;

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

pub(super) struct Marker {
    young: PageVec<Span>,
    old: PageVec<Span>,
    /// Empty, and kept for its memory.
    spare: PageVec<Span>,
    promoted_bytes: usize,
    cycle: Option<CycleTotals>,
    /// Whether the young collection that is under way leaves the old cycle's share of the work for later.
    is_deferring: bool,
}

impl Marker {
    pub(super) const fn new() -> Self {
        Self {
            young: PageVec::new(),
            old: PageVec::new(),
            spare: PageVec::new(),
            promoted_bytes: 0,
            cycle: None,
            is_deferring: false,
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

    /// Marks what the words of `range` point to, for the young collection and for the old cycle if there is one.
    ///
    /// # Safety
    /// The range is readable, and every other thread is stopped.
    pub(super) unsafe fn scan_roots(&mut self, arena: &Arena, range: Range<usize>) {
        // SAFETY: the caller guarantees the range.
        unsafe {
            match self.in_cycle() && !self.is_deferring {
                true => self.scan::<true, true>(arena, range),
                false => self.scan::<true, false>(arena, range),
            }
        }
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
                    arena::runs(arena.marks(block), slots, true)
                        .for_each(|run| queue(run.start * bytes..run.end * bytes));
                }
            }
        });
        self.young.as_slice().iter().map(|span| span.bytes).sum()
    }

    /// Has the old cycle, which has other work left, scan the queued cards later too. Until [`Self::finish_young`],
    /// nothing is then traced. The pause that ends the cycle finds what it has missed from the roots.
    pub(super) fn defer_old_work(&mut self) {
        debug_assert!(self.has_old_work(), "this pause does not end the cycle");
        self.young.as_slice().iter().for_each(|&span| self.old.push(span));
        self.is_deferring = true;
    }

    /// Scans the spans that are queued. Those are mostly old objects that point to few young ones, so a line at a
    /// time is tested without a branch, while the next span is on its way from memory.
    fn rescan(&mut self, arena: &Arena) {
        let queued = std::mem::replace(&mut self.young, std::mem::replace(&mut self.spare, PageVec::new()));
        let spans = queued.as_slice();
        for (index, &span) in spans.iter().enumerate() {
            let (next, end) = (spans.get(index + 1).unwrap_or(&span), span.start + span.bytes);
            (next.start + span.bytes..next.start + next.bytes.min(PIECE_BYTES))
                .step_by(LINE_BYTES)
                .for_each(platform::prefetch);
            let mut line = span.start;
            while line + LINE_BYTES <= end {
                platform::prefetch(next.start + (line - span.start));
                // SAFETY: a span lies in the heap.
                unsafe {
                    if (0..LINE_BYTES / WORD).fold(false, |any, word| any | arena.is_young(load(line + word * WORD))) {
                        self.scan::<true, false>(arena, line..line + LINE_BYTES);
                    }
                }
                line += LINE_BYTES;
            }
            // SAFETY: as above.
            unsafe { self.scan::<true, false>(arena, line..end) };
        }
        self.spare = queued;
        self.spare.clear();
    }

    /// Promotes every young object reachable from what was queued. Returns the size of all that was promoted.
    pub(super) fn finish_young(&mut self, arena: &Arena) -> usize {
        if self.in_cycle() && !std::mem::take(&mut self.is_deferring) {
            self.drain::<true, true>(arena, usize::MAX);
        } else {
            self.rescan(arena);
            self.drain::<true, false>(arena, usize::MAX);
        }
        std::mem::take(&mut self.promoted_bytes)
    }

    /// Advances the old cycle by about `budget` bytes of scanning. Other threads may be running.
    pub(super) fn trace_old(&mut self, arena: &Arena, budget: usize) {
        let scanned = self.drain::<false, true>(arena, budget);
        if let Some(cycle) = &mut self.cycle {
            cycle.scanned_bytes += scanned;
        }
    }

    #[inline(always)]
    fn stack<const YOUNG: bool>(&mut self) -> &mut PageVec<Span> {
        if YOUNG { &mut self.young } else { &mut self.old }
    }

    /// Scans the young or the old stack until it is empty or `budget` is spent. Returns the bytes scanned.
    #[inline(never)]
    fn drain<const YOUNG: bool, const OLD: bool>(&mut self, arena: &Arena, budget: usize) -> usize {
        let arena = *arena;
        let mut queue = [Span::default(); PREFETCH_DEPTH];
        let (mut head, mut tail, mut scanned) = (0, 0, 0);
        loop {
            while tail - head < PREFETCH_DEPTH && (YOUNG || scanned < budget) {
                let Some(mut span) = self.stack::<YOUNG>().pop() else { break };
                if span.bytes > PIECE_BYTES {
                    self.stack::<YOUNG>()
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
            unsafe { self.scan::<YOUNG, OLD>(&arena, span.start..span.start + span.bytes) };
        }
    }

    /// Promotes the young objects that `range` points to if `YOUNG`, and traces the old ones if `OLD`.
    ///
    /// # Safety
    /// The range is readable.
    #[inline(always)]
    unsafe fn scan<const YOUNG: bool, const OLD: bool>(&mut self, arena: &Arena, range: Range<usize>) {
        for address in words(range) {
            // SAFETY: the caller guarantees the range.
            let word = unsafe { load(address) };
            let Some(block) = arena.block_at(word) else { continue };
            let info = arena.info(block);
            if !OLD && !info.has(BlockInfo::YOUNG) {
                continue;
            }
            let Some(object) = arena.object_in(block, info, word) else { continue };
            let span = Span { start: object.start, bytes: object.bytes };
            if !object.is_old() {
                if YOUNG && info.has(BlockInfo::YOUNG) {
                    object.set_old();
                    if OLD {
                        object.set_traced();
                    }
                    self.promoted_bytes += object.bytes;
                    if object.info.is_scanned() {
                        self.young.push(span);
                    }
                }
            } else if OLD && !object.is_traced() {
                object.set_traced();
                if let Some(cycle) = &mut self.cycle {
                    cycle.live_bytes += object.bytes;
                }
                if object.info.is_scanned() {
                    self.old.push(span);
                }
            }
        }
    }
}
