//! The heap's address range, and the side tables that say what lies at each address.
//!
//! Everything here can be read without a lock. Tables sit outside the heap so that its pages can be write-protected.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{io, mem};

use super::size_class::SizeClass;
use super::{MB, WORD};
use crate::platform::{self, Reservation};

pub(super) const BLOCK_BYTES: usize = 32 << 10;
/// The heap grows by chunks, each the size of a huge page.
pub(super) const CHUNK_BYTES: usize = 64 * BLOCK_BYTES;
/// The most that a [`BlockInfo`] can record.
pub(super) const MAX_OBJECT_BYTES: usize = u32::MAX as usize * WORD;

/// What an object's words may be. Objects of different spaces never share a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Data,
    Scanned,
    /// Scanned, and never write-protected.
    Foreign,
}

impl Space {
    pub(super) const ALL: [Self; 3] = [Self::Data, Self::Scanned, Self::Foreign];
}

/// What a block holds, in one word so that it can be read while it changes.
///
/// The low half is the reciprocal of the size for small objects, the size in words in a large object's first block,
/// and the distance to that block in its others. Then come 16 bits of small size, and the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockInfo(u64);

impl BlockInfo {
    pub(super) const FREE: Self = Self(0);
    /// Handed to a thread since the last young collection, so it may hold young objects.
    pub(super) const YOUNG: u64 = 1 << 48;
    /// Flips when the block is swept; see `Heap::parity`.
    pub(super) const PARITY: u64 = 1 << 49;
    /// The system reports stores to it.
    pub(super) const WATCHED: u64 = 1 << 50;
    /// Young for a second time, since the last young collection held objects in it. Those are its only young ones.
    pub(super) const AGED: u64 = 1 << 51;
    const SCANNED: u64 = 1 << 52;
    const FOREIGN: u64 = 1 << 53;
    const LARGE_HEAD: u64 = 1 << 54;
    const LARGE_TAIL: u64 = 1 << 55;

    pub(super) fn small(space: Space, class: SizeClass) -> Self {
        let size = class.bytes() as u64;
        Self(Self::space_flags(space) | size << 32 | (1u64 << 32).div_ceil(size))
    }

    /// Describes the `nth` block of a large object.
    pub(super) fn large(space: Space, bytes: usize, nth: usize) -> Self {
        let part = match nth {
            0 => Self::LARGE_HEAD | bytes.div_ceil(WORD) as u64,
            _ => Self::LARGE_TAIL | nth as u64,
        };
        Self(Self::space_flags(space) | part)
    }

    fn space_flags(space: Space) -> u64 {
        match space {
            Space::Data => 0,
            Space::Scanned => Self::SCANNED,
            Space::Foreign => Self::SCANNED | Self::FOREIGN,
        }
    }

    #[inline(always)]
    pub(super) fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    pub(super) fn with(self, flag: u64, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 & !flag })
    }

    #[inline(always)]
    pub(super) fn is_scanned(self) -> bool {
        self.has(Self::SCANNED)
    }

    pub(super) fn space(self) -> Space {
        match (self.is_scanned(), self.has(Self::FOREIGN)) {
            (false, _) => Space::Data,
            (true, false) => Space::Scanned,
            (true, true) => Space::Foreign,
        }
    }

    /// The size of the block's objects, or 0 unless they are small.
    #[inline(always)]
    pub(super) fn small_bytes(self) -> usize {
        usize::from((self.0 >> 32) as u16)
    }

    pub(super) fn class(self) -> Option<SizeClass> {
        SizeClass::of(self.small_bytes()).filter(|_| self.small_bytes() != 0)
    }

    /// How many objects may start in the block.
    pub(super) fn slots(self) -> usize {
        self.class().map_or(usize::from(self.has(Self::LARGE_HEAD)), SizeClass::slots)
    }

    /// The size of the large object that starts in this block.
    pub(super) fn large_bytes(self) -> Option<usize> {
        self.has(Self::LARGE_HEAD).then(|| self.low_half() * WORD)
    }

    /// The slot of the small object at this offset in the block.
    #[inline(always)]
    pub(super) fn slot_at(self, offset: usize) -> usize {
        (offset * self.low_half()) >> 32
    }

    #[inline(always)]
    fn low_half(self) -> usize {
        self.0 as u32 as usize
    }
}

/// 64 bits that one thread at a time writes, and any may read.
pub(super) struct Bits(AtomicU64);

impl Bits {
    #[inline(always)]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, bits: u64) {
        self.0.store(bits, Relaxed);
    }
}

/// The marks of 64 slots, side by side since an old cycle reads both.
pub(super) struct Marks {
    pub(super) old: Bits,
    /// Without the old bit, this means that the object is held.
    pub(super) traced: Bits,
}

impl Marks {
    #[inline(always)]
    pub(super) fn old(&self) -> u64 {
        self.old.get()
    }

    #[inline(always)]
    pub(super) fn not_old(&self) -> u64 {
        !self.old()
    }

    pub(super) fn held(&self) -> u64 {
        self.traced.get() & self.not_old()
    }
}

pub(super) type BlockMarks = [Marks; SizeClass::MAX_SLOTS / 64];

/// A slot of the heap, which may be free.
#[derive(Clone, Copy)]
pub(super) struct Object {
    pub(super) start: usize,
    pub(super) bytes: usize,
    pub(super) info: BlockInfo,
    pub(super) marks: &'static Marks,
    pub(super) bit: u64,
}

impl Object {
    #[inline(always)]
    pub(super) fn is_old(&self) -> bool {
        self.marks.old.get() & self.bit != 0
    }

    #[inline(always)]
    pub(super) fn is_traced(&self) -> bool {
        self.marks.traced.get() & self.bit != 0
    }

    /// Whether the young collection that is under way has held it.
    pub(super) fn is_newly_held(&self) -> bool {
        self.marks.held() & self.bit != 0 && !self.info.has(BlockInfo::AGED)
    }

    /// For a slot that is not old: whether it may hold an object.
    #[inline(always)]
    pub(super) fn is_young(&self) -> bool {
        self.info.has(BlockInfo::YOUNG) && (!self.info.has(BlockInfo::AGED) || self.is_traced())
    }

    #[inline(always)]
    pub(super) fn promote(&self, is_traced: bool) {
        self.marks.old.set(self.marks.old.get() | self.bit);
        self.marks.traced.set(self.marks.traced.get() & !self.bit | if is_traced { self.bit } else { 0 });
    }

    #[inline(always)]
    pub(super) fn set_traced(&self) {
        self.marks.traced.set(self.marks.traced.get() | self.bit);
    }
}

/// The reserved address space. It is never given back.
struct Regions {
    heap: Reservation,
    infos: Reservation,
    marks: Reservation,
    blocks: AtomicUsize,
}

static REGIONS: LazyLock<Option<Regions>> = LazyLock::new(|| {
    let wanted = (platform::physical_memory() / 2 * 3).max(4096 * MB).min(platform::address_space_limit() / 8 * 5);
    let sizes = std::iter::successors(Some(wanted / CHUNK_BYTES), |chunks| Some(chunks / 2));
    sizes.take_while(|&chunks| chunks > 1).find_map(|chunks| Regions::reserve(chunks * CHUNK_BYTES).ok())
});

impl Regions {
    fn reserve(bytes: usize) -> io::Result<Self> {
        let blocks = bytes / BLOCK_BYTES;
        Ok(Self {
            heap: platform::reserve(bytes, platform::Usage::WatchableData)?,
            infos: platform::reserve(blocks * mem::size_of::<Bits>(), platform::Usage::Data)?,
            marks: platform::reserve(blocks * mem::size_of::<BlockMarks>(), platform::Usage::Data)?,
            blocks: AtomicUsize::new(0),
        })
    }

    fn base(&self) -> usize {
        self.heap.addresses().start.next_multiple_of(CHUNK_BYTES)
    }
}

/// Makes the heap `blocks` blocks long. The caller holds the heap's lock.
pub(super) fn grow(blocks: usize) -> io::Result<()> {
    let regions = REGIONS.as_ref().ok_or(io::ErrorKind::OutOfMemory)?;
    let (reserved, current) = (regions.heap.addresses(), regions.blocks.load(Relaxed));
    let added = regions.base() + current * BLOCK_BYTES..regions.base() + blocks * BLOCK_BYTES;
    if added.end > reserved.end {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let page = platform::page_size();
    for (table, entry) in [(&regions.infos, mem::size_of::<Bits>()), (&regions.marks, mem::size_of::<BlockMarks>())] {
        let pages = (current * entry).next_multiple_of(page)..(blocks * entry).next_multiple_of(page);
        if !pages.is_empty() {
            table.commit(pages)?;
        }
    }
    regions.heap.commit(added.start - reserved.start..added.end - reserved.start)?;
    regions.blocks.store(blocks, Release);
    Ok(())
}

/// The heap as far as it had grown when this view was taken. Blocks are named by their index.
#[derive(Clone, Copy)]
pub(super) struct Arena {
    base: usize,
    infos: &'static [Bits],
    marks: *const BlockMarks,
}

impl Arena {
    pub(super) fn get() -> Self {
        let Some(regions) = REGIONS.as_ref() else { return Self { base: 0, infos: &[], marks: std::ptr::null() } };
        // SAFETY: the tables are committed for `blocks` entries and never unmapped, and zero is a valid entry.
        let infos = unsafe { std::slice::from_raw_parts(regions.infos.as_ptr().cast(), regions.blocks.load(Acquire)) };
        Self { base: regions.base(), infos, marks: regions.marks.as_ptr().cast() }
    }

    pub(super) fn blocks(&self) -> usize {
        self.infos.len()
    }

    #[inline(always)]
    pub(super) fn address(&self, block: usize) -> usize {
        self.base + block * BLOCK_BYTES
    }

    pub(super) fn addresses(&self, blocks: Range<usize>) -> Range<usize> {
        self.address(blocks.start)..self.address(blocks.end)
    }

    #[inline(always)]
    pub(super) fn info(&self, block: usize) -> BlockInfo {
        BlockInfo(self.infos[block].get())
    }

    pub(super) fn set_info(&self, block: usize, info: BlockInfo) {
        self.infos[block].set(info.0);
    }

    #[inline(always)]
    pub(super) fn marks(&self, block: usize) -> &'static BlockMarks {
        assert!(block < self.blocks(), "the block lies in the heap");
        // SAFETY: the table has an entry for each block.
        unsafe { &*self.marks.add(block) }
    }

    /// The block that any word points into.
    #[inline(always)]
    pub(super) fn block_at(&self, word: usize) -> Option<usize> {
        Some(word.wrapping_sub(self.base) / BLOCK_BYTES).filter(|&block| block < self.blocks())
    }

    /// The addresses that the heap may grow to cover.
    pub(super) fn reserved(&self) -> Range<usize> {
        self.base..REGIONS.as_ref().map_or(0, |regions| regions.heap.addresses().end)
    }

    /// Whether some word points into a young block, or else perhaps whether `usual` is one. It has no branch.
    #[inline(always)]
    pub(super) fn may_be_young(&self, words: impl Iterator<Item = usize>, usual: usize) -> bool {
        assert!(usual < self.blocks(), "the block lies in the heap");
        let flags = words.fold(0, |flags, word| {
            let block = word.wrapping_sub(self.base) / BLOCK_BYTES;
            // SAFETY: either index is in bounds.
            flags | unsafe { self.infos.get_unchecked(select_unpredictable(block < self.blocks(), block, usual)) }.get()
        });
        BlockInfo(flags).has(BlockInfo::YOUNG)
    }

    /// The slot that any word points into.
    pub(super) fn object_at(&self, word: usize) -> Option<Object> {
        let block = self.block_at(word)?;
        self.object_in(block, self.info(block), word)
    }

    /// The slot of `block` that `address` points into.
    #[inline(always)]
    pub(super) fn object_in(&self, block: usize, info: BlockInfo, address: usize) -> Option<Object> {
        let bytes = info.small_bytes();
        if bytes == 0 {
            std::hint::cold_path();
            return self.large_object(block, info);
        }
        let slot = info.slot_at(address % BLOCK_BYTES);
        let offset = slot * bytes;
        let marks = &self.marks(block)[slot % SizeClass::MAX_SLOTS / 64];
        let start = address / BLOCK_BYTES * BLOCK_BYTES + offset;
        (offset + bytes <= BLOCK_BYTES).then_some(Object { start, bytes, info, marks, bit: 1 << (slot % 64) })
    }

    /// Every old object that may hold pointers, by address.
    pub(super) fn old_scanned_objects(self) -> impl Iterator<Item = Object> {
        self.old_objects(BlockInfo::is_scanned)
    }

    /// The old objects in the blocks that are `wanted`.
    pub(super) fn old_objects(self, wanted: impl Fn(BlockInfo) -> bool) -> impl Iterator<Item = Object> {
        let blocks = (0..self.blocks()).map(move |block| (block, self.info(block)));
        blocks.filter(move |&(_, info)| wanted(info)).flat_map(move |(block, info)| {
            let old_slots = runs(self.marks(block), 0..info.slots(), Marks::old).flatten();
            old_slots
                .filter_map(move |slot| self.object_in(block, info, self.address(block) + slot * info.small_bytes()))
        })
    }

    /// The large object that `block` is part of.
    #[inline(always)]
    pub(super) fn large_object(&self, block: usize, info: BlockInfo) -> Option<Object> {
        let head = if info.has(BlockInfo::LARGE_TAIL) { block - info.low_half() } else { block };
        let info = self.info(head);
        Some(Object {
            start: self.address(head),
            bytes: info.large_bytes()?,
            info,
            marks: &self.marks(head)[0],
            bit: 1,
        })
    }
}

/// The first of `slots` that is `wanted`.
#[inline(always)]
pub(super) fn find_slot(marks: &BlockMarks, slots: Range<usize>, wanted: impl Fn(&Marks) -> u64) -> Option<usize> {
    let mut slot = slots.start;
    while slot < slots.end {
        let bits = wanted(&marks[slot / 64]) >> (slot % 64);
        if bits != 0 {
            return Some(slot + bits.trailing_zeros() as usize).filter(|&found| found < slots.end);
        }
        slot = (slot | 63) + 1;
    }
    None
}

/// Every run of `slots` that are `wanted`.
#[inline(always)]
pub(super) fn runs(
    marks: &BlockMarks,
    mut slots: Range<usize>,
    wanted: impl Fn(&Marks) -> u64,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = find_slot(marks, slots.clone(), &wanted)?;
        slots.start = find_slot(marks, start..slots.end, |marks| !wanted(marks)).unwrap_or(slots.end);
        Some(start..slots.start)
    })
}

/// Whether `pointer` is the start of a heap object.
pub(crate) fn is_heap_pointer(pointer: *const u8) -> bool {
    size_of(pointer).is_some()
}

/// The usable size of the heap object that starts at `pointer`: at least what was asked for.
pub(crate) fn size_of(pointer: *const u8) -> Option<usize> {
    let object = Arena::get().object_at(pointer as usize)?;
    (object.start == pointer as usize && (object.is_old() || object.is_young())).then_some(object.bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reciprocals_divide_exactly() {
        for class in SizeClass::all() {
            let info = BlockInfo::small(Space::Scanned, class);
            assert_eq!(info.class(), Some(class));
            assert!((0..BLOCK_BYTES).all(|offset| info.slot_at(offset) == offset / class.bytes()));
        }
    }
}
