//! The pacer: how large the nursery is, when an old cycle begins, and how much of it each allocation pays for.
//!
//! Room for garbage buys time, since twice the room means half the collections. Both the nursery and the old objects'
//! *headroom* follow the square-root rule of MemBalancer (Kirisame, Shenoy and Panchekha, 2022): see [`balanced_room`].
//! So a small program gets a nursery that fits the processor's cache, and only one with many survivors gets more.
//!
//! Growth begins an old cycle. But a program that drops a large structure may never grow again, so a large heap is also
//! *probed* every second, by a cycle that is abandoned if it exceeds a small budget. A cycle's cost depends on what is
//! still alive, so a probe completes just when there is much to gain.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::external::{BYTES, DESCRIPTORS};
use super::mark::{CycleTotals, Survivors};
use super::{KB, MB, cards, settings};

/// What the process takes besides its heap: code, types, and the compiler.
const BASE_MEMORY: usize = 8 * MB;

/// How much time counts beside memory, in [`balanced_room`].
const YOUNG_TIME_WEIGHT: f64 = 4.0;
const OLD_TIME_WEIGHT: f64 = 1.0;
/// How many young collections their cost is averaged over.
const COST_SMOOTHING: usize = 8;

/// What one thread allocates between young collections.
const MIN_NURSERY: usize = MB;
const MAX_NURSERY: usize = 16 * MB;
/// The least for threads that must stop each other, and the least that the goals for pauses may demand.
const MODEST_NURSERY: usize = 4 * MB;
/// The nursery does not grow if that would make young collections longer than this.
const PAUSE_GOAL: Duration = Duration::from_millis(3);
/// Rescanning old objects takes longer with a larger nursery, and saves nothing. So the nursery shrinks above this.
const RESCAN_GOAL: usize = MB;

/// The old objects' headroom is at most a fifth of their size, or this if it is more.
const MODEST_HEADROOM: usize = 32 * MB;
const MIN_HEADROOM: usize = MB;
/// Bytes that a cycle scans for each byte promoted, so that it ends before the heap has grown by a quarter more.
const SCAN_PER_PROMOTED: usize = 4;
/// A cycle that scans no more than this is cheapest done in one pause.
const SMALL_CYCLE: usize = 8 * MB;
/// The old work done in a pause, which lets a cycle end although the program keeps finding it a little more.
const PAUSE_SCAN: usize = 128 * KB;
/// This many new descriptors bring a young collection on. The usual limits are 256 and 1,024.
const DESCRIPTOR_BUDGET: usize = 32;
/// This much more memory behind old handles begins a cycle, however small the heap.
const EXTERNAL_HEADROOM: usize = 8 * MB;

/// A [`Period`] lasts for this long, or for this much allocation.
const PERIOD_TIME: Duration = Duration::from_secs(1);
const PERIOD_BYTES: usize = 512 * MB;
/// A smaller heap has too little to give back for the clock to matter.
pub(super) const LARGE_HEAP: usize = 32 * MB;
/// What a probe may scan. Every second one gets twice that, every fourth four times, and so on, so one completes at last.
const PROBE_SCAN: usize = 4 * MB;

/// Never held across a safepoint. Taken after the heap's lock.
pub(super) static PACER: Mutex<Pacer> = Mutex::new(Pacer::new());

/// The room for garbage at which a little more of it would cost as much in memory as it saves in time.
///
/// Time spent collecting is proportional to `cost / room`, and the process grows by a share of `room / size`. Their
/// weighted sum is least at the square root below. `cost` is that of one collection, as the marker counts it.
fn balanced_room(cost: usize, live_bytes: usize, weight_of_time: f64) -> usize {
    (weight_of_time * cost as f64 * (BASE_MEMORY + live_bytes) as f64).sqrt() as usize
}

/// The marker counts only the objects that it scans. This adds a little for those that it only marks.
fn marking_cost(live_bytes: usize, scanning_cost: usize) -> usize {
    scanning_cost + live_bytes / 64
}

/// What a young collection found and did. Sizes are in bytes.
pub(super) struct YoungWork {
    pub(super) allocated: usize,
    /// The blocks in use when it began.
    pub(super) used: usize,
    /// How many threads had allocated anything, and how many much.
    pub(super) allocating_threads: usize,
    pub(super) busy_threads: usize,
    pub(super) survivors: Survivors,
    pub(super) rescanned: usize,
    /// How much of that it left for the cycle to scan again.
    pub(super) deferred: usize,
    pub(super) pause: Duration,
}

/// A stretch of the program's run. Each has one probe at most, and memory that it did not need goes back after it.
struct Period {
    began: Option<Instant>,
    allocated: usize,
    /// The most memory in use.
    peak: usize,
}

pub(super) struct Pacer {
    nursery: usize,
    /// The largest nursery that keeps pauses short.
    nursery_limit: usize,
    /// A moving average, for one thread.
    young_cost: usize,
    /// How many threads allocated much before the last young collection.
    threads: usize,
    last_pause: Duration,

    last_cycle: CycleTotals,
    /// Bytes promoted since the last complete cycle began.
    growth: usize,
    /// How much of that came before the cycle that is under way.
    growth_before_cycle: usize,
    /// The scanning that the last young collection has added to a cycle.
    debt: usize,
    /// How much of the cycle that is under way should be done by now.
    owed: usize,
    /// Whether most of what was promoted before the last cycle was still alive in it.
    is_growing: bool,
    /// The size of the blocks that hold old objects, and the least that it has been since the last cycle.
    old_block_bytes: usize,
    least_old_block_bytes: usize,

    period: Period,
    previous_peak: usize,
    /// How many periods have ended since the last complete cycle, and whether the last has had its probe.
    periods: usize,
    is_probe_due: bool,
}

impl Pacer {
    const fn new() -> Self {
        Self {
            nursery: MIN_NURSERY,
            nursery_limit: MODEST_NURSERY,
            young_cost: 0,
            threads: 1,
            last_pause: Duration::ZERO,
            last_cycle: CycleTotals { live_bytes: 0, scanned_bytes: 0, cost: 0 },
            growth: 0,
            growth_before_cycle: 0,
            debt: 0,
            owed: 0,
            is_growing: true,
            old_block_bytes: 0,
            least_old_block_bytes: 0,
            period: Period { began: None, allocated: 0, peak: 0 },
            previous_peak: 0,
            periods: 0,
            is_probe_due: false,
        }
    }

    /// What all threads together allocate between young collections.
    pub(super) fn young_budget(&self) -> usize {
        (self.nursery * self.threads).min(settings::heap_limit() / 4)
    }

    /// How much may be promoted from the beginning of one cycle to that of the next.
    fn headroom(&self) -> usize {
        let CycleTotals { live_bytes: live, cost, .. } = self.last_cycle;
        balanced_room(marking_cost(live, cost), live, OLD_TIME_WEIGHT)
            .clamp(MIN_HEADROOM, MODEST_HEADROOM.max(live / 5))
            .min(settings::heap_limit().saturating_sub(live) / 2)
    }

    /// Whether a young collection should come before `bytes` more are allocated.
    pub(super) fn is_young_due(&self, young_bytes: usize, bytes: usize) -> bool {
        let young_bytes = young_bytes + BYTES.young();
        (young_bytes != 0 && young_bytes + bytes > self.young_budget())
            || DESCRIPTORS.young() > DESCRIPTOR_BUDGET
            || self.is_period_over()
    }

    /// Whether a young collection now, in time the host has to spare, would save one later.
    pub(super) fn is_young_worthwhile(&self, young_bytes: usize) -> bool {
        young_bytes >= self.young_budget() / 4
    }

    pub(super) fn expected_pause(&self) -> Duration {
        self.last_pause
    }

    /// Whether a cycle should begin, given what the current young collection has promoted. Spare time begins it early.
    pub(super) fn is_cycle_due(&self, promoted: usize, in_spare_time: bool) -> bool {
        // A few survivors can tie up many blocks, so growth is measured in both.
        let growth = self.growth.max(self.old_block_bytes.saturating_sub(self.least_old_block_bytes));
        growth + promoted >= if in_spare_time { self.headroom() / 4 * 3 } else { self.headroom() }
            || self.is_external_cycle_due()
    }

    /// Whether old handles hold so much more than after the last cycle that many may be dead.
    fn is_external_cycle_due(&self) -> bool {
        BYTES.promoted() > self.headroom().max(EXTERNAL_HEADROOM).max(BYTES.live() / 2)
            || DESCRIPTORS.promoted() > (2 * DESCRIPTOR_BUDGET).max(DESCRIPTORS.live() / 2)
    }

    /// If a probe should begin, how many bytes it may scan.
    pub(super) fn probe_budget(&self) -> Option<usize> {
        self.is_probe_due.then(|| PROBE_SCAN << self.periods.trailing_zeros())
    }

    /// How many bytes a cycle may scan in a pause. `is_first` says that growth has begun it in this one.
    pub(super) fn scan_in_pause(&self, is_first: bool) -> usize {
        // Handles take up too little of the heap for their allocation to pay for a cycle.
        let hurries = self.is_external_cycle_due();
        if hurries || is_first && self.last_cycle.scanned_bytes < SMALL_CYCLE { SMALL_CYCLE } else { PAUSE_SCAN }
    }

    /// Counts an allocation against the cycle. Returns how many bytes it should scan in return.
    pub(super) fn charge(&mut self, bytes: usize) -> usize {
        let share_of_debt = bytes.saturating_mul(self.debt) / self.young_budget().max(1);
        self.owed = self.owed.saturating_add(share_of_debt);
        bytes / 2 + share_of_debt
    }

    /// Whether a thread should do its share even if that means waiting for another, given how much the cycle has scanned.
    ///
    /// While the live set is being replaced, what is promoted during a cycle adds to the peak. While it grows, a
    /// cycle frees little and may lag somewhat, but no further, since the growth can end at any time.
    pub(super) fn must_wait_for_marker(&self, progress: usize) -> bool {
        let tolerated_lag = if self.is_growing { self.headroom() / 2 } else { 0 };
        self.is_cycle_late() || self.owed > progress + tolerated_lag
    }

    /// Records the size of the blocks that hold old objects, after a pause.
    pub(super) fn swept(&mut self, old_block_bytes: usize) {
        self.old_block_bytes = old_block_bytes;
        self.least_old_block_bytes = self.least_old_block_bytes.min(old_block_bytes);
    }

    /// Whether the cycle has fallen so far behind that allocation should wait for it.
    pub(super) fn is_cycle_late(&self) -> bool {
        self.growth - self.growth_before_cycle > self.headroom() || self.is_external_cycle_due()
    }

    pub(super) fn young_collected(&mut self, work: &YoungWork) {
        // One that came early says little about a full nursery.
        if work.allocated >= self.young_budget() / 2 {
            self.threads = work.busy_threads.max(1);
            self.limit_nursery(work);
            self.balance_nursery(work);
        }
        self.growth += work.survivors.promoted;
        self.debt = work.survivors.promoted.min(self.young_budget()) * SCAN_PER_PROMOTED + work.deferred;
        self.last_pause = work.pause;
        self.advance_period(work);
        BYTES.young_collected();
        DESCRIPTORS.young_collected();
    }

    fn limit_nursery(&mut self, work: &YoungWork) {
        let rescan_goal = RESCAN_GOAL.max(work.survivors.promoted + work.survivors.aged);
        let limit = if work.rescanned > rescan_goal {
            self.nursery / 2
        } else if work.pause > PAUSE_GOAL * 2 {
            self.nursery / 4 * 3
        } else if work.pause * 2 <= PAUSE_GOAL && work.rescanned * 2 <= rescan_goal {
            self.nursery_limit.max(self.nursery * 2)
        } else {
            self.nursery_limit
        };
        self.nursery_limit = limit.clamp(MODEST_NURSERY, MAX_NURSERY);
    }

    fn balance_nursery(&mut self, work: &YoungWork) {
        let Survivors { promoted, aged, cost } = work.survivors;
        // The card table is read in order, which is quick.
        let card_table_cost = (work.used >> cards::CARD_SHIFT) / 4;
        let cost = (marking_cost(promoted + aged, cost) + card_table_cost) / self.threads;
        self.young_cost = (self.young_cost * (COST_SMOOTHING - 1) + cost) / COST_SMOOTHING;
        let least = if work.allocating_threads > 1 { MODEST_NURSERY } else { MIN_NURSERY };
        let balanced = balanced_room(self.young_cost, self.last_cycle.live_bytes, YOUNG_TIME_WEIGHT);
        self.nursery = balanced.min(self.nursery_limit).max(least);
    }

    fn is_period_over(&self) -> bool {
        let is_large = self.recent_peak().max(self.old_block_bytes) >= LARGE_HEAP;
        self.period.allocated >= PERIOD_BYTES
            || is_large && self.period.began.is_some_and(|began| began.elapsed() >= PERIOD_TIME)
    }

    fn advance_period(&mut self, work: &YoungWork) {
        self.period.began.get_or_insert_with(Instant::now);
        self.period.allocated += work.allocated;
        if self.is_period_over() {
            self.previous_peak = self.period.peak;
            self.period = Period { began: Some(Instant::now()), allocated: 0, peak: 0 };
            self.periods += 1;
            self.is_probe_due = true;
        }
        self.period.peak = self.period.peak.max(work.used);
    }

    fn recent_peak(&self) -> usize {
        self.period.peak.max(self.previous_peak)
    }

    pub(super) fn cycle_began(&mut self) {
        self.growth_before_cycle = self.growth;
        self.owed = 0;
        self.is_probe_due = false;
    }

    pub(super) fn cycle_ended(&mut self, totals: CycleTotals) {
        self.is_growing = totals.live_bytes > self.last_cycle.live_bytes + self.growth_before_cycle / 2;
        self.least_old_block_bytes = usize::MAX;
        self.last_cycle = totals;
        self.growth -= std::mem::take(&mut self.growth_before_cycle);
        (self.periods, self.is_probe_due) = (0, false);
        BYTES.cycle_ended();
        DESCRIPTORS.cycle_ended();
    }

    /// The program is not expected to need its recent peak again.
    pub(super) fn forget_peak(&mut self) {
        (self.period.peak, self.previous_peak) = (0, 0);
    }

    /// How much memory to keep from the system: touching it afresh costs more than collecting it.
    pub(super) fn worth_keeping(&self, used_bytes: usize) -> usize {
        // Some slack keeps a heap of steady size from giving memory back only to take it again.
        const SLACK: usize = 2 * MB;
        self.recent_peak().max(used_bytes + self.young_budget()) + SLACK.max(used_bytes / 32)
    }
}
