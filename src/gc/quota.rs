//! Limits on what one owner keeps alive, in a heap whose objects do not know their owners.
//!
//! The only way to tell is to trace from the owner's roots, so that is put off for as long as a cheap bound allows. What
//! it keeps cannot have grown by more than it has allocated since, nor by more than has survived in the whole heap.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::arena::Arena;
use super::heap::HEAP;
use super::mutator::{Activity, Mutator};
use super::roots::ROOTS;
use super::words::{load, words};
use super::{BLOCK_BYTES, WORD, stats, world};
use crate::platform;

static ADMISSION: OnceLock<fn(usize) -> bool> = OnceLock::new();

/// Has `admits` asked, on the allocating thread, before so many bytes are taken from the heap. There is only one.
pub(crate) fn set_admission(admits: fn(usize) -> bool) {
    ADMISSION.get_or_init(|| admits);
}

#[inline]
pub(super) fn admits(bytes: usize) -> bool {
    ADMISSION.get().is_none_or(|admits| admits(bytes))
}

/// An owner's roots.
pub(crate) struct Holdings<'a> {
    /// Those of the collector's ranges of roots that are its own.
    pub(crate) ranges: Vec<Range<usize>>,
    pub(crate) words: Vec<u64>,
    /// Whether a thread's stack is its own.
    pub(crate) owns: &'a dyn Fn(&Mutator) -> bool,
}

pub(crate) struct Quota {
    limit: usize,
    /// Never held across a safepoint.
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// What the last trace found.
    kept: usize,
    allocated_since: usize,
    /// [`stats::promoted_bytes`] at that time.
    promoted_then: usize,
}

impl Quota {
    pub(crate) fn new(limit: usize) -> Quota {
        Quota { limit, account: Mutex::new(Account { promoted_then: stats::promoted_bytes(), ..Account::default() }) }
    }

    /// Whether the owner may have so many more bytes. The thread is running, and `holdings` is called in a stop.
    pub(crate) fn charge<'a>(&self, bytes: usize, holdings: impl FnOnce() -> Holdings<'a>) -> bool {
        if self.surely_fits(bytes) {
            return true;
        }
        world::stop_the_world(|mutators| {
            let (holdings, room) = (holdings(), self.limit.saturating_sub(bytes));
            let mut kept = measure(&holdings, mutators, false);
            if kept > room {
                // A stale word on a stack may have led to another owner's objects.
                kept = measure(&holdings, mutators, true);
            }
            let fits = kept + bytes <= self.limit;
            let allocated_since = if fits { bytes } else { 0 };
            *self.account.lock() = Account { kept, allocated_since, promoted_then: stats::promoted_bytes() };
            fits
        })
    }

    fn surely_fits(&self, bytes: usize) -> bool {
        let new = HEAP.lock().young_bytes();
        let (young, promoted) = (new + stats::aged_bytes(), stats::promoted_bytes());
        let mut account = self.account.lock();
        let growth = account.allocated_since.min(promoted.saturating_sub(account.promoted_then) + young) + bytes;
        // Some slack keeps traces apart, and lets a handler run. An owner that has used that up twice gets no more.
        let slack = self.limit / 8;
        let room = if account.kept / 2 > self.limit / 2 + slack {
            0
        } else {
            self.limit.saturating_sub(account.kept).max(slack)
        };
        account.allocated_since += bytes;
        growth <= room
    }
}

/// The bytes that the holdings lead to, perhaps without what other ranges of roots lead to. The world is stopped.
fn measure(holdings: &Holdings<'_>, mutators: &[&Mutator], spares_others: bool) -> usize {
    // With these held, no memory that is read here can go away.
    let (_heap, roots) = (HEAP.lock(), ROOTS.lock());
    let (own, others): (Vec<_>, Vec<_>) = roots.added_ranges().partition(|range| holdings.ranges.contains(range));
    let mut trace = Trace::new(Arena::get());
    if spares_others {
        trace.scan(others);
    }
    platform::with_saved_registers(|own_top| {
        let stack = |mutator: &&Mutator| match mutator.activity() {
            _ if std::ptr::eq(*mutator, Mutator::running()) => Some(own_top..mutator.stack_bounds().end),
            Activity::Blocked(top) | Activity::Foreign(top) => Some(top..mutator.stack_bounds().end),
            Activity::Running | Activity::Outside => None,
        };
        let words = holdings.words.as_ptr_range();
        let stacks = mutators.iter().filter(|mutator| (holdings.owns)(mutator)).filter_map(stack);
        trace.scan(own.into_iter().chain(stacks).chain(std::iter::once(words.start.addr()..words.end.addr())).collect())
    })
}

/// A conservative trace with marks of its own, so that it does not disturb a cycle.
struct Trace {
    arena: Arena,
    /// A bit for each word of the heap.
    seen: Vec<u64>,
}

impl Trace {
    fn new(arena: Arena) -> Trace {
        Trace { seen: vec![0; arena.blocks() * BLOCK_BYTES / WORD / 64], arena }
    }

    /// The size of the objects that these readable ranges lead to, and that were not seen before.
    fn scan(&mut self, mut pending: Vec<Range<usize>>) -> usize {
        let mut bytes = 0;
        while let Some(range) = pending.pop() {
            // SAFETY: the range is a root, a stack or an object.
            let objects = words(range).filter_map(|address| self.arena.object_at(unsafe { load(address) }));
            for object in objects.filter(|object| object.is_old() || object.is_young()) {
                let index = (object.start - self.arena.address(0)) / WORD;
                let (seen, bit) = (&mut self.seen[index / 64], 1 << (index % 64));
                if *seen & bit == 0 {
                    *seen |= bit;
                    bytes += object.bytes;
                    pending.extend(object.info.is_scanned().then_some(object.start..object.start + object.bytes));
                }
            }
        }
        bytes
    }
}
