//! Counters for hosts and for `hl.Gc`.

use std::time::Duration;

use parking_lot::Mutex;

use super::heap::HEAP;
use super::mark::Survivors;
use super::mutator::Mutator;

/// What the collector has done in this process.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stats {
    /// Bytes ever allocated. Exact for the calling thread; others report a few blocks at a time.
    pub(crate) allocated_bytes: u64,
    /// Objects ever allocated, counted in the same way.
    pub(crate) allocations: u64,
    /// The size of the blocks that hold objects: what the heap limit bounds.
    pub(crate) used_bytes: usize,
    /// That, and the free blocks not yet returned to the system.
    pub(crate) resident_bytes: usize,
    pub(crate) young_collections: u64,
    pub(crate) old_collections: u64,
    pub(crate) pauses: Pauses,
}

/// The times that a thread spent collecting instead of running the program, since [`reset_pauses`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pauses {
    pub(crate) count: u64,
    pub(crate) total: Duration,
    pub(crate) longest: Duration,
    pub(crate) last: Duration,
}

#[derive(Default)]
struct Counters {
    promoted_bytes: usize,
    aged_bytes: usize,
    young_collections: u64,
    old_collections: u64,
    pauses: Pauses,
}

static COUNTERS: std::sync::LazyLock<Mutex<Counters>> = std::sync::LazyLock::new(Mutex::default);

pub(super) fn record_collection(ended_cycle: bool, survivors: Survivors) {
    let mut counters = COUNTERS.lock();
    counters.promoted_bytes += survivors.promoted;
    counters.aged_bytes = survivors.aged;
    counters.young_collections += 1;
    counters.old_collections += u64::from(ended_cycle);
}

/// How many bytes have ever survived to become old.
pub(super) fn promoted_bytes() -> usize {
    COUNTERS.lock().promoted_bytes
}

/// How many bytes survived the last collection and stayed young.
pub(super) fn aged_bytes() -> usize {
    COUNTERS.lock().aged_bytes
}

pub(super) fn young_collections() -> u64 {
    COUNTERS.lock().young_collections
}

pub(super) fn record_pause(last: Duration) {
    let pauses = &mut COUNTERS.lock().pauses;
    *pauses = Pauses { count: pauses.count + 1, total: pauses.total + last, longest: pauses.longest.max(last), last };
}

/// Starts the pause statistics afresh, as after a loading screen.
pub(crate) fn reset_pauses() {
    COUNTERS.lock().pauses = Pauses::default();
}

/// Any thread may ask.
pub(crate) fn stats() -> Stats {
    let own = Mutator::current().map(|mutator| {
        let state = mutator.enter();
        let unreported = mutator.allocator.unreported();
        let reported = HEAP.lock().allocated();
        mutator.leave(state);
        reported + unreported
    });
    let heap = HEAP.lock();
    let allocated = own.unwrap_or(heap.allocated());
    let counters = COUNTERS.lock();
    Stats {
        allocated_bytes: allocated.bytes as u64,
        allocations: allocated.objects as u64,
        used_bytes: heap.pool.used_bytes(),
        resident_bytes: heap.pool.resident_bytes(),
        young_collections: counters.young_collections,
        old_collections: counters.old_collections,
        pauses: counters.pauses,
    }
}
