//! The life of a block: handed to a thread, sorted after a young collection, swept after an old cycle.

use std::ops::Range;

use parking_lot::Mutex;

use super::arena::Arena;
use super::block::{self, BLOCK_BYTES, BlockInfo, Marks, Space};
use super::pacer::Pacer;
use super::pool::{Grant, Pool};
use super::size_class::SizeClass;
use super::{MB, foreign, settings};

/// Never held across a safepoint, so a running thread may wait for it.
pub(super) static HEAP: Mutex<Heap> = Mutex::new(Heap::new());

/// A block with less room than this is left alone until more of it dies.
const MIN_REUSABLE_BYTES: usize = BLOCK_BYTES / 8;
/// Free runs that hold fewer objects than this, on average, cost more to find than to fill.
const MIN_ROOMY_RUN: usize = 16;
const MIN_ROOMY_RUN_BYTES: usize = 1024;
/// The room that blocks with short runs may always waste.
const TOLERATED_WASTE: usize = 4 * MB;
/// Each refusal at the heap limit allows this much more, so that the exception can be built and handled.
const GRACE_STEP: usize = MB / 4;
const MAX_GRACE: usize = 2 * MB;

/// The partly used blocks of one space and size class.
struct Reusable {
    roomy: Vec<u32>,
    /// Blocks whose room is in short runs, each with that room in bytes.
    fragmented: Vec<(u32, u32)>,
}

pub(super) struct Heap {
    pub(super) pool: Pool,
    pub(super) pacer: Pacer,
    reusable: [[Reusable; SizeClass::COUNT]; Space::ALL.len()],
    fragmented_bytes: usize,
    /// Blocks handed out since the last young collection, or aged by it; of a large object, only the first.
    young: Vec<u32>,
    /// The blocks that the sweep has yet to visit.
    unswept: Range<usize>,
    /// The `PARITY` flag of blocks that were swept or taken since the last old cycle ended.
    parity: bool,
    grace: usize,
}

impl Heap {
    const fn new() -> Self {
        const NONE: Reusable = Reusable { roomy: Vec::new(), fragmented: Vec::new() };
        Self {
            pool: Pool::new(),
            pacer: Pacer::new(),
            reusable: [const { [NONE; SizeClass::COUNT] }; Space::ALL.len()],
            fragmented_bytes: 0,
            young: Vec::new(),
            unswept: 0..0,
            parity: false,
            grace: 0,
        }
    }

    /// From one to `most` adjacent blocks with room for objects of `class`. The thread gives each later one the first
    /// one's info when it gets there, and any that it does not reach count as free.
    pub(super) fn take_blocks(
        &mut self,
        space: Space,
        class: SizeClass,
        most: usize,
        user: Option<usize>,
    ) -> Option<Grant> {
        let wasteful = self.fragmented_bytes > TOLERATED_WASTE.max(self.pool.used_bytes() / 8);
        self.reuse(space, class, wasteful)
            .or_else(|| self.take_fresh(space, class, most, user))
            .or_else(|| self.reuse(space, class, true))
    }

    fn take_fresh(&mut self, space: Space, class: SizeClass, most: usize, user: Option<usize>) -> Option<Grant> {
        let most = if self.is_within_limit(2 * most, 0) { most } else { 1 };
        let grant = self.is_within_limit(1, self.grace).then(|| self.pool.take(1, most, space, user))??;
        Arena::get().set_info(grant.blocks.start, self.made_young(BlockInfo::small(space, class)));
        self.young.extend(grant.blocks.clone().map(|block| block as u32));
        Some(grant)
    }

    /// Blocks for one large object.
    pub(super) fn take_large(&mut self, space: Space, bytes: usize) -> Option<Grant> {
        let count = bytes.div_ceil(BLOCK_BYTES);
        let grace = if count == 1 { self.grace } else { 0 };
        let grant = self.is_within_limit(count, grace).then(|| self.pool.take(count, count, space, None))??;
        let arena = Arena::get();
        for (nth, block) in grant.blocks.clone().enumerate() {
            arena.set_info(block, self.made_young(BlockInfo::large(space, bytes, nth)));
        }
        self.young.push(grant.blocks.start as u32);
        Some(grant)
    }

    fn is_within_limit(&self, more_blocks: usize, grace: usize) -> bool {
        self.pool.used_bytes() + more_blocks * BLOCK_BYTES <= settings::heap_limit().saturating_add(grace)
    }

    fn made_young(&self, info: BlockInfo) -> BlockInfo {
        info.with(BlockInfo::YOUNG, true).with(BlockInfo::PARITY, self.parity)
    }

    fn reuse(&mut self, space: Space, class: SizeClass, even_fragmented: bool) -> Option<Grant> {
        let reusable = &mut self.reusable[space as usize][class.index()];
        let block = reusable.roomy.pop().or_else(|| {
            let (block, room) = reusable.fragmented.pop_if(|_| even_fragmented)?;
            self.fragmented_bytes -= room as usize;
            Some(block)
        })?;
        self.young.push(block);
        let (arena, block) = (Arena::get(), block as usize);
        foreign::unwatch(&arena, block..block + 1);
        arena.set_info(block, arena.info(block).with(BlockInfo::YOUNG, true));
        Some(Grant { blocks: block..block + 1, stale_bytes: BLOCK_BYTES })
    }

    /// Lets the program go a little past the limit, to handle the failure of an allocation.
    pub(super) fn extend_grace(&mut self) {
        self.grace = MAX_GRACE.min(self.grace + GRACE_STEP);
    }

    /// After a young collection: frees the young blocks in which nothing survived, ages those with objects that it
    /// held, and files the others.
    pub(super) fn sort_young_blocks(&mut self) {
        let arena = Arena::get();
        let mut young = std::mem::take(&mut self.young);
        young.retain(|&block| {
            let (block, info) = (block as usize, arena.info(block as usize));
            let marks = &arena.marks(block)[..info.slots().div_ceil(64)];
            if info.has(BlockInfo::AGED) {
                marks.iter().for_each(|marks| marks.traced.set(marks.traced.get() & marks.old()));
            } else if marks.iter().any(|marks| marks.held() != 0) {
                poison_free_slots(&arena, block);
                arena.set_info(block, info.with(BlockInfo::AGED, true));
                return true;
            }
            self.sort(&arena, block);
            false
        });
        self.young = young;
        self.pool.count_collection();
    }

    /// After an old cycle: no block may be reused until the sweep has visited it.
    pub(super) fn begin_sweep(&mut self) {
        debug_assert!(self.young.is_empty(), "the sweep would take held objects for traced ones");
        for reusable in self.reusable.as_flattened_mut() {
            reusable.roomy.clear();
            reusable.fragmented.clear();
        }
        self.fragmented_bytes = 0;
        self.parity = !self.parity;
        self.unswept = 0..Arena::get().blocks();
    }

    pub(super) fn is_sweeping(&self) -> bool {
        !self.unswept.is_empty()
    }

    /// Whether the block's old bits still include objects that the last cycle found dead.
    pub(super) fn awaits_sweep(&self, info: BlockInfo) -> bool {
        info.has(BlockInfo::PARITY) != self.parity
    }

    /// Sweeps up to `blocks` blocks.
    pub(super) fn sweep(&mut self, blocks: usize) {
        if !self.is_sweeping() {
            return;
        }
        let arena = Arena::get();
        let end = self.unswept.end.min(self.unswept.start.saturating_add(blocks));
        for block in std::mem::replace(&mut self.unswept.start, end)..end {
            let info = arena.info(block);
            if info.slots() != 0 && self.awaits_sweep(info) {
                for marks in &arena.marks(block)[..info.slots().div_ceil(64)] {
                    marks.old.set(marks.traced.get());
                    marks.traced.set(0);
                }
                self.sort(&arena, block);
            }
        }
        if !self.is_sweeping() && self.pool.used_bytes() + MAX_GRACE / 2 <= settings::heap_limit() {
            self.grace = 0;
        }
    }

    /// Frees or files a block whose old bits are exact.
    fn sort(&mut self, arena: &Arena, block: usize) {
        let info = arena.info(block);
        let blocks = block..block + info.large_bytes().map_or(1, |bytes| bytes.div_ceil(BLOCK_BYTES));
        let slots = info.slots();
        let marks = &arena.marks(block)[..slots.div_ceil(64)];
        poison_free_slots(arena, block);
        if marks.iter().all(|marks| marks.old.get() == 0) {
            foreign::unwatch(arena, blocks.clone());
            blocks.clone().for_each(|block| arena.set_info(block, BlockInfo::FREE));
            return self.pool.give_back(blocks);
        }
        for block in blocks {
            arena.set_info(
                block,
                arena.info(block).with(BlockInfo::YOUNG | BlockInfo::AGED, false).with(BlockInfo::PARITY, self.parity),
            );
        }
        let Some(class) = info.class() else { return };
        let free = slots - marks.iter().map(|marks| marks.old.get().count_ones() as usize).sum::<usize>();
        let room = free * class.bytes();
        if room < MIN_REUSABLE_BYTES {
            return;
        }
        // Each free run but the first follows an old object.
        let run_starts = marks.iter().map(|marks| (marks.old.get() << 1 & !marks.old.get()).count_ones() as usize);
        let runs = 1 + run_starts.sum::<usize>();
        let reusable = &mut self.reusable[info.space() as usize][class.index()];
        if free >= runs * MIN_ROOMY_RUN || room >= runs * MIN_ROOMY_RUN_BYTES {
            reusable.roomy.push(block as u32);
        } else {
            reusable.fragmented.push((block as u32, room as u32));
            self.fragmented_bytes += room;
        }
    }

    /// Returns some memory to the system if more is free than will be needed soon. False if there was nothing to do.
    pub(super) fn release_surplus(&mut self) -> bool {
        self.pool.resident_bytes() > self.pacer.worth_keeping(self.pool.used_bytes()) && self.pool.release_chunk()
    }
}

/// In stress mode, makes a use of freed memory show at once.
fn poison_free_slots(arena: &Arena, block: usize) {
    if settings::stress_interval().is_none() {
        return;
    }
    let info = arena.info(block);
    let bytes = info.class().map_or(BLOCK_BYTES, SizeClass::bytes);
    for run in block::runs(arena.marks(block), 0..info.slots(), |marks: &Marks| marks.not_old() & !marks.held()) {
        // SAFETY: the slots are free, and no thread allocates from this block.
        unsafe { ((arena.address(block) + run.start * bytes) as *mut u8).write_bytes(0xDB, run.len() * bytes) };
    }
}
