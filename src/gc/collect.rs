//! Collections: the pause, and the work between pauses.
//!
//! There is one kind of pause. It is always a young collection, and may also begin, advance or end an old cycle.
//! Between pauses, a thread that takes blocks first *assists* the collector: it sweeps, marks and runs finalizers in
//! proportion to what it allocates. The pacer says how much, and when the next pause is due.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::allocator::Pace;
use super::arena::Arena;
use super::heap::{HEAP, Heap};
use super::mark::Marker;
use super::mutator::Mutator;
use super::pacer::{LARGE_HEAP, PACER, Pacer, YoungWork};
use super::roots::ROOTS;
use super::tracer::{self, TRACER, Tracer, trace_slice};
use super::{BLOCK_BYTES, KB, background, dirty_pages, finalize, scavenger, settings, stats, weak, world};
use crate::platform;

/// Blocks swept in the pause that ends a cycle.
const SWEEP_IN_PAUSE: usize = 1024;
/// The blocks that a thread has taken and not used must be few beside the nursery.
const BATCHES_PER_NURSERY: usize = 16;
const FINALIZERS_PER_BLOCK: usize = 64;
/// Scanning between two looks at the clock, in spare time.
const SPARE_SCAN: usize = 32 * KB;
/// In stress mode, cycles last for many collections, so that the program runs in every phase of one.
const STRESS_SCAN: usize = 4 * KB;

/// Why a pause happens, which decides what it does for the old cycle.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    NurseryFull,
    SpareTime,
    Stress,
    /// Does a whole cycle.
    Full,
}

/// Does the work that allocating `bytes` calls for; a safepoint.
pub(super) fn assist(mutator: &Mutator, bytes: usize) {
    mutator.safepoint();
    mutator.is_collecting.store(true, Relaxed);
    let (young_due, scan, insists) = {
        let mut heap = HEAP.lock();
        let allocated = mutator.allocator.report(&mut heap);
        scavenger::assist(&mut heap, bytes);
        let mut pacer = PACER.lock();
        let scan = pacer.charge(allocated);
        (pacer.is_young_due(heap.young_bytes(), bytes), scan, pacer.must_wait_for_marker(tracer::progress()))
    };
    if settings::is_enabled() {
        // This is owed before a pause too. If each allocation fills the nursery, there is no other time for it.
        if let Some(duration) = trace_slice(scan, insists) {
            stats::record_pause(duration);
        }
        if young_due {
            pause(Reason::NurseryFull, || is_young_due(bytes));
        }
    }
    finalize::run(FINALIZERS_PER_BLOCK);
    mutator.is_collecting.store(false, Relaxed);
}

/// Whether a young collection should come before `bytes` more are allocated.
pub(super) fn is_young_due(bytes: usize) -> bool {
    let young_bytes = HEAP.lock().young_bytes();
    PACER.lock().is_young_due(young_bytes, bytes)
}

/// The most blocks that a thread takes at once.
pub(super) fn largest_batch() -> usize {
    (PACER.lock().young_budget() / BATCHES_PER_NURSERY / BLOCK_BYTES).max(1)
}

pub(super) fn stress() {
    pause(Reason::Stress, || true);
    finalize::run(usize::MAX);
}

/// Frees everything that is unreachable now.
pub(super) fn reclaim_all() {
    pause(Reason::Full, || true);
    finalize::run(usize::MAX);
}

/// Releases what unreachable handles hold, unless the program has turned collections off. The thread is running.
pub(crate) fn finalize_unreachable() {
    if settings::is_enabled() {
        reclaim_all();
    }
}

/// Collects everything in one pause, runs the finalizers, and returns free memory. The thread is running.
pub(crate) fn collect() {
    reclaim_all();
    PACER.lock().forget_peak();
    while scavenger::step() {}
}

/// Frees the recent objects that are unreachable, in one short pause. The thread is running.
pub(crate) fn collect_young() {
    pause(Reason::NurseryFull, || true);
    finalize::run(FINALIZERS_PER_BLOCK);
}

/// Does now, for about `budget` at most, work that would otherwise interrupt the program later.
///
/// Returns whether any is left. The thread is running.
pub(crate) fn collect_for(budget: Duration) -> bool {
    let began = Instant::now();
    let mut paused = false;
    while let Some(left) = budget.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
        Mutator::running().safepoint();
        let (worthwhile, expected_pause) = {
            let mut heap = HEAP.lock();
            Mutator::running().allocator.report(&mut heap);
            let pacer = PACER.lock();
            let cycle_due = !heap.is_sweeping() && pacer.is_cycle_due(0, true);
            (pacer.is_young_worthwhile(heap.young_bytes()) || cycle_due, pacer.expected_pause())
        };
        let fits = expected_pause + expected_pause / 4 < left;
        if worthwhile && fits && !paused {
            pause(Reason::SpareTime, || true);
            paused = true;
        } else if !(trace_slice(SPARE_SCAN, true).is_some() || scavenger::step() || finalize::run(1)) {
            // All that a cycle can still need is the pause that ends it.
            let in_cycle = TRACER.lock().marker.in_cycle();
            if !(in_cycle && fits) {
                return in_cycle || (worthwhile && !paused);
            }
            pause(Reason::SpareTime, || true);
        }
    }
    true
}

/// Stops the world for a young collection, if that is still `wanted` when it is this thread's turn.
fn pause(reason: Reason, wanted: impl Fn() -> bool) {
    let began = Instant::now();
    platform::with_saved_registers(|stack_top| {
        let collect =
            |mutators: &[&Mutator]| tracer::in_pause(|tracer| collect_stopped(tracer, mutators, stack_top, reason));
        if world::stop_if(&wanted, collect).is_some() {
            stats::record_pause(began.elapsed());
        }
    });
    // Stress is for finding faults, which must then come again.
    if reason != Reason::Stress && has_background_work() {
        background::wake();
    }
}

fn has_background_work() -> bool {
    let is_tracing = TRACER.try_lock().is_some_and(|tracer| tracer.marker.has_old_work());
    let heap = HEAP.lock();
    is_tracing || heap.pool.resident_bytes() >= LARGE_HEAP && scavenger::has_work(&heap)
}

#[inline(never)]
fn collect_stopped(Tracer { marker, checker }: &mut Tracer, mutators: &[&Mutator], stack_top: usize, reason: Reason) {
    let began = Instant::now();
    let (heap, pacer) = (&mut *HEAP.lock(), &mut *PACER.lock());
    let arena = Arena::get();
    let (mut allocating_threads, mut busy_threads) = (0, 0);
    for pace in mutators.iter().map(|mutator| mutator.allocator.retire(heap)) {
        allocating_threads += usize::from(pace != Pace::Idle);
        busy_threads += usize::from(pace == Pace::Busy);
    }
    settle_cycle(marker, heap, pacer, reason);

    let checking = settings::is_checking();
    let roots = ROOTS.lock();
    let all_roots = || -> _ {
        // SAFETY: this is called only while the threads are frozen.
        roots.ranges().chain(mutators.iter().flat_map(|mutator| unsafe { mutator.roots() }))
    };
    let can_begin_cycle = !marker.in_cycle() && !heap.is_sweeping();
    let probe_budget = if reason == Reason::Stress { stress_probe_budget() } else { pacer.probe_budget() };
    let (mut work, cycle_began, cycle_complete) = world::freeze(mutators, stack_top, || {
        dirty_pages::dirty_cards(&arena);
        let rescanned = marker.queue_dirty_cards(&arena);
        // Leaving the cards for the cycle to scan later keeps the pause short, but adds to what the cycle has left.
        let can_afford = match reason {
            Reason::NurseryFull | Reason::SpareTime => !pacer.is_cycle_late(),
            Reason::Stress => rescanned < STRESS_SCAN / 2,
            Reason::Full => false,
        };
        let defers = can_afford && marker.has_old_work();
        let is_needed = |promoted| match reason {
            Reason::NurseryFull | Reason::SpareTime => pacer.is_cycle_due(promoted, reason == Reason::SpareTime),
            Reason::Stress => probe_budget.is_none(),
            Reason::Full => true,
        };
        let begins_cycle = |promoted| can_begin_cycle && (is_needed(promoted) || probe_budget.is_some());
        // A cycle neither begins nor ends while objects are aged, and spare time has no work in progress to age.
        let ages = defers || !marker.in_cycle() && reason != Reason::SpareTime && !begins_cycle(0);
        // SAFETY: roots are readable, and the threads are frozen.
        let survivors = unsafe {
            if ages { marker.promote_or_age(&arena, all_roots()) } else { marker.promote_all(&arena, all_roots()) }
        };
        let work = YoungWork {
            allocated: heap.young_bytes(),
            used: heap.pool.used_bytes(),
            allocating_threads,
            busy_threads,
            survivors,
            rescanned,
            deferred: if defers { rescanned } else { 0 },
            pause: began.elapsed(),
        };

        let (cycle_began, is_needed) = (!ages && begins_cycle(survivors.promoted), is_needed(survivors.promoted));
        if cycle_began {
            marker.begin_cycle(probe_budget.filter(|_| !is_needed));
            // SAFETY: as above.
            unsafe { marker.promote_all(&arena, all_roots()) };
        }
        let scan = match reason {
            Reason::NurseryFull | Reason::SpareTime if defers => 0,
            Reason::NurseryFull => pacer.scan_in_pause(cycle_began && is_needed),
            Reason::SpareTime => SPARE_SCAN,
            Reason::Stress => STRESS_SCAN,
            Reason::Full => usize::MAX,
        };
        marker.trace_old(&arena, scan);
        let cycle_complete = marker.in_cycle() && !defers && !marker.has_old_work();
        if checking {
            // SAFETY: the threads are frozen.
            unsafe { checker.check(&arena, heap, cycle_complete) };
        }
        (work, cycle_began, cycle_complete)
    });
    drop(roots);

    weak::clear_dead(&arena, cycle_complete);
    work.survivors.promoted += finalize::queue_dead(&arena, marker.in_cycle(), cycle_complete) * finalize::NATIVE_BYTES;
    pacer.young_collected(&work);
    heap.sweep_young();
    if cycle_began {
        pacer.cycle_began();
    }
    if cycle_complete && marker.is_probing() {
        // The old objects have not grown for a whole period, so they are not about to need their room again.
        pacer.forget_peak();
    }
    if let Some(totals) = cycle_complete.then(|| marker.end_cycle()).flatten() {
        pacer.cycle_ended(totals);
        heap.begin_sweep();
        heap.sweep(if reason == Reason::Full { usize::MAX } else { SWEEP_IN_PAUSE });
    }
    pacer.swept(heap.old_bytes());
    stats::record_collection(cycle_complete, work.survivors);
}

/// Decides, as a pause begins, whether the cycle that is under way goes on.
fn settle_cycle(marker: &mut Marker, heap: &mut Heap, pacer: &Pacer, reason: Reason) {
    if pacer.is_cycle_due(0, false) {
        marker.lift_budget();
    }
    // A cycle keeps what has died since it began, which a full collection must not.
    if (marker.is_over_budget() || reason == Reason::Full) && marker.end_cycle().is_some() {
        heap.begin_unmarking();
    }
    if reason == Reason::Full {
        heap.sweep(usize::MAX);
    }
}

/// In stress mode, some cycles are probes that are soon abandoned.
fn stress_probe_budget() -> Option<usize> {
    stats::young_collections().is_multiple_of(5).then_some(2 * STRESS_SCAN)
}
