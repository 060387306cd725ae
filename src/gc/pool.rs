//! The pool of free blocks: handing them out, taking them back, and returning their memory to the system.
//!
//! It is a first-fit bitmap allocator, with one word for each chunk of 64 blocks. Taking the lowest address first reuses
//! the same warm blocks for young objects, and lets the top of the heap empty.

use std::ops::Range;

use super::arena::{self, Arena, CHUNK_BYTES};
use super::block::{Space, set_runs};
use super::{BLOCK_BYTES, dirty_pages, prefault};
use crate::platform;

const CHUNK_BLOCKS: usize = CHUNK_BYTES / BLOCK_BYTES;
/// The first chunks use small pages, so that a small program stays small. In a virtual machine, the first touch of a huge
/// page can also take 10 ms. Later chunks are prefaulted, one more at a time for every this many that the heap has.
const SMALL_HEAP_CHUNKS: usize = 16;
/// The heap starts with this many, which saves a small program a few system calls.
const FIRST_CHUNKS: usize = 2;
const MAX_CHUNKS_AHEAD: usize = 3;
/// How many young collections a thread's [`Claim`] on a chunk lasts for.
const CLAIM_COLLECTIONS: u64 = 8;

/// One bit for each block.
#[derive(Clone, Copy)]
struct Chunk {
    free: u64,
    /// Blocks that have memory behind them. The others read as zero.
    resident: u64,
    /// Whether the blocks in use belong to [`Space::Scanned`]. Once stores by C are tracked, keeping those apart lets
    /// them be watched in long ranges.
    scanned: bool,
    claim: Claim,
}

/// Keeps busy threads out of each other's chunks. Taking memory that another core has in its cache can halve the speed.
#[derive(Clone, Copy, Default)]
struct Claim {
    user: usize,
    /// The young collection that ends it.
    until: u64,
}

impl Chunk {
    fn available(&self, scanned: bool) -> u64 {
        if self.scanned == scanned || self.free == u64::MAX { self.free } else { 0 }
    }
}

/// Blocks that a thread may allocate from.
pub(super) struct Grant {
    pub(super) blocks: Range<usize>,
    /// How many bytes, from the first block's start, may be stale. The rest are zero.
    pub(super) stale_bytes: usize,
}

pub(super) struct Pool {
    chunks: Vec<Chunk>,
    /// No earlier chunk has a block available, by `Chunk::scanned`.
    first_available: [usize; 2],
    used: usize,
    resident: usize,
    collections: u64,
}

impl Pool {
    pub(super) const fn new() -> Self {
        Self { chunks: Vec::new(), first_available: [0; 2], used: 0, resident: 0, collections: 0 }
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.used * BLOCK_BYTES
    }

    pub(super) fn resident_bytes(&self) -> usize {
        self.resident * BLOCK_BYTES
    }

    /// Takes `least` adjacent blocks, growing the heap if need be, and up to `most` if the rest follow in that chunk.
    ///
    /// `user` tells a busy thread from all others.
    pub(super) fn take(&mut self, least: usize, most: usize, space: Space, user: Option<usize>) -> Option<Grant> {
        let scanned = space == Space::Scanned && dirty_pages::is_needed();
        let first = self.find(least, scanned, user);
        self.grow((first + least).div_ceil(CHUNK_BLOCKS))?;
        let in_chunk = (self.chunks[first / CHUNK_BLOCKS].free >> (first % CHUNK_BLOCKS)).trailing_ones();
        let count = (in_chunk as usize).clamp(least, most);
        let last = (first + count - 1) / CHUNK_BLOCKS;
        if last >= SMALL_HEAP_CHUNKS && self.chunks[last].resident == 0 {
            self.prefault_after(last);
        }
        let mut stale = 0;
        for (index, mask) in masks(first..first + count) {
            let chunk = &mut self.chunks[index];
            if let Some(last) = (chunk.resident & mask).checked_ilog2() {
                stale = index * CHUNK_BLOCKS + last as usize + 1 - first;
            }
            self.resident += (mask & !chunk.resident).count_ones() as usize;
            let claim = user.map_or(chunk.claim, |user| Claim { user, until: self.collections + CLAIM_COLLECTIONS });
            *chunk = Chunk { free: chunk.free & !mask, resident: chunk.resident | mask, scanned, claim };
        }
        // One system call is quicker than a fault for each page. A large object may never be touched in full.
        if least < count && stale < count && last < SMALL_HEAP_CHUNKS {
            platform::populate(Arena::get().addresses(first + stale..first + count));
        }
        self.used += count;
        Some(Grant { blocks: first..first + count, stale_bytes: stale * BLOCK_BYTES })
    }

    pub(super) fn count_collection(&mut self) {
        self.collections += 1;
    }

    fn prefault_after(&mut self, chunk: usize) {
        let ahead = (chunk / SMALL_HEAP_CHUNKS).min(MAX_CHUNKS_AHEAD);
        self.grow(self.chunks.len().max(chunk + 1 + ahead));
        let fresh = (chunk + 1..self.chunks.len()).filter(|&index| self.chunks[index].resident == 0).take(ahead);
        prefault::request(fresh.map(|index| Arena::get().addresses(index * CHUNK_BLOCKS..(index + 1) * CHUNK_BLOCKS)));
    }

    /// The first run of `count` available blocks, which may reach past the end of the heap.
    fn find(&mut self, count: usize, scanned: bool, user: Option<usize>) -> usize {
        let first = &mut self.first_available[usize::from(scanned)];
        *first += self.chunks[*first..].iter().take_while(|chunk| chunk.available(scanned) == 0).count();
        let mut run = 0..0;
        let is_open =
            |Claim { user: holder, until }| user.is_none_or(|user| user == holder) || until <= self.collections;
        for (index, chunk) in self.chunks.iter().enumerate().skip(*first).filter(|(_, chunk)| is_open(chunk.claim)) {
            for part in set_runs(chunk.available(scanned), index * CHUNK_BLOCKS) {
                run = if run.end == part.start { run.start..part.end } else { part };
                if run.len() >= count {
                    return run.start;
                }
            }
        }
        let end = self.chunks.len() * CHUNK_BLOCKS;
        if run.end == end { run.start } else { end }
    }

    fn grow(&mut self, chunks: usize) -> Option<()> {
        if chunks <= self.chunks.len() {
            return Some(());
        }
        let chunks = chunks.max(FIRST_CHUNKS);
        arena::grow(chunks * CHUNK_BLOCKS).ok()?;
        let huge = self.chunks.len().max(SMALL_HEAP_CHUNKS) * CHUNK_BLOCKS..chunks * CHUNK_BLOCKS;
        if !huge.is_empty() {
            platform::prefer_huge_pages(Arena::get().addresses(huge));
        }
        self.chunks.resize(chunks, Chunk { free: u64::MAX, resident: 0, scanned: false, claim: Claim::default() });
        Some(())
    }

    pub(super) fn give_back(&mut self, blocks: Range<usize>) {
        self.used -= blocks.len();
        for (index, mask) in masks(blocks) {
            let chunk = &mut self.chunks[index];
            chunk.free |= mask;
            for scanned in [false, true] {
                if chunk.available(scanned) != 0 {
                    let first = &mut self.first_available[usize::from(scanned)];
                    *first = index.min(*first);
                }
            }
        }
    }

    /// Returns the free memory of one chunk to the system, preferring an empty one. False if there is none.
    pub(super) fn release_chunk(&mut self) -> bool {
        let idle = |chunk: &Chunk| chunk.free & chunk.resident;
        let empty = self.chunks.iter().rposition(|chunk| chunk.free == u64::MAX && idle(chunk) != 0);
        let Some(index) = empty.or_else(|| self.chunks.iter().rposition(|chunk| idle(chunk) != 0)) else {
            return false;
        };
        let Some(_undisturbed) = prefault::cancel() else { return false };
        let chunk = &mut self.chunks[index];
        // A huge page backs the blocks that were never handed out too, so release all that is free.
        for blocks in set_runs(chunk.free, index * CHUNK_BLOCKS) {
            let addresses = Arena::get().addresses(blocks);
            // SAFETY: the blocks are free. Where a page is larger than a block, only whole chunks are page-aligned.
            let released = (chunk.free == u64::MAX || platform::page_size() <= BLOCK_BYTES)
                && unsafe { platform::discard(addresses.start as *mut u8, addresses.len()) }.is_ok();
            if !released {
                return false;
            }
        }
        self.resident -= idle(chunk).count_ones() as usize;
        chunk.resident &= !chunk.free;
        true
    }
}

/// The chunks that `blocks` touches, each with the bits it covers.
fn masks(blocks: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (blocks.start / CHUNK_BLOCKS..blocks.end.div_ceil(CHUNK_BLOCKS)).map(move |index| {
        let low = blocks.start.saturating_sub(index * CHUNK_BLOCKS);
        let high = (blocks.end - index * CHUNK_BLOCKS).min(CHUNK_BLOCKS);
        (index, u64::MAX >> (CHUNK_BLOCKS - (high - low)) << low)
    })
}
