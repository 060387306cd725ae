//! The code map: for each call in compiled code, where it stands in the source and which handler covers it.
//!
//! These side tables are what make exceptions and stack traces free until they are needed. A walk of the stack looks
//! each return address up here, through a small cache of the thread's own, so that a throw in a loop takes no lock.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

use super::Symbol;
use crate::platform;

/// One call in compiled code, as it is kept. Every null check has one, so it is small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bitcode::Encode, bitcode::Decode)]
pub(crate) struct CallRecord {
    /// From the start of the code.
    pub return_offset: u32,
    /// The offset of the handler, and the size of the frame there.
    pub handler: Option<(NonZeroU32, u32)>,
    /// Where its symbols start and end in the code's list of them.
    pub frames: [u32; 2],
}

/// The same, as it is used.
#[derive(Clone, Copy)]
pub(crate) struct CallSite<'a> {
    pub return_address: usize,
    pub handler: Option<Handler>,
    /// The calling opcode, then the calls that it was inlined through.
    pub frames: &'a [Symbol],
}

#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub address: usize,
    /// From the stack pointer up to the frame pointer.
    pub frame_size: usize,
}

struct CallTable {
    calls: Box<[CallRecord]>,
    frames: Box<[Symbol]>,
    record_offset: u32,
}

impl CallSite<'_> {
    /// How far below the frame pointer the code records its variables, if it was compiled for a debugger.
    pub(crate) fn record_offset(&self) -> usize {
        CODE.read().range(..self.return_address).next_back().map_or(0, |(_, table)| table.record_offset as usize)
    }
}

static CODE: RwLock<BTreeMap<usize, CallTable>> = RwLock::new(BTreeMap::new());
/// Counts removals, which outdate every [`SiteCache`].
static EPOCH: AtomicUsize = AtomicUsize::new(0);

/// Keeps a piece of compiled code in the map. It must be dropped only when no frame runs that code.
pub(crate) struct MappedCode {
    range: Range<usize>,
}

impl MappedCode {
    /// `calls` are sorted by return offset.
    pub(crate) fn new(
        range: Range<usize>,
        calls: Box<[CallRecord]>,
        frames: Box<[Symbol]>,
        record_offset: u32,
    ) -> MappedCode {
        CODE.write().insert(range.start, CallTable { calls, frames, record_offset });
        MappedCode { range }
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

impl Drop for MappedCode {
    fn drop(&mut self) {
        EPOCH.fetch_add(1, Ordering::Release);
        CODE.write().remove(&self.range.start);
    }
}

/// Calls `read` with the call that returns to `address`, or failing that the next one in the same function.
pub(crate) fn with_call_site<T>(address: usize, read: impl FnOnce(CallSite<'_>) -> T) -> Option<T> {
    // Its frame lies between two compiled ones, and stands for nothing.
    if address == platform::preserving_call_return_address() {
        return Some(read(CallSite { return_address: address, handler: None, frames: &[] }));
    }
    let code = CODE.read();
    let (&start, CallTable { calls, frames, .. }) = code.range(..address).next_back()?;
    let call = calls.get(calls.partition_point(|call| start + (call.return_offset as usize) < address))?;
    let handler = |(offset, size): (NonZeroU32, u32)| Handler {
        address: start + offset.get() as usize,
        frame_size: size as usize,
    };
    Some(read(CallSite {
        return_address: start + call.return_offset as usize,
        handler: call.handler.map(handler),
        frames: &frames[call.frames[0] as usize..call.frames[1] as usize],
    }))
}

/// A [`CallSite`] that is valid only while its code is mapped.
#[derive(Clone, Copy)]
struct CachedSite {
    return_address: usize,
    handler: Option<Handler>,
    frames: *const [Symbol],
}

impl CachedSite {
    const NONE: CachedSite = CachedSite { return_address: 0, handler: None, frames: &[] };
}

/// One thread's recent look-ups, so that a throw takes no lock and does no search.
///
/// Each address has a set of two places, the newer first. With one, some two frames of any deep stack would share it.
pub(super) struct SiteCache {
    epoch: Cell<usize>,
    sets: [[Cell<CachedSite>; 2]; 128],
}

impl SiteCache {
    pub(super) fn new() -> SiteCache {
        SiteCache { epoch: Cell::new(0), sets: [const { [const { Cell::new(CachedSite::NONE) }; 2] }; _] }
    }

    /// # Safety
    /// `address` must be the return address of a compiled frame that outlives the result.
    #[inline(always)]
    pub(super) unsafe fn find<'a>(&self, address: usize) -> CallSite<'a> {
        let set = &self.sets[address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - self.sets.len().ilog2())];
        let entry = &set[usize::from(set[1].get().return_address == address)];
        let is_valid = entry.get().return_address == address && self.epoch.get() == EPOCH.load(Ordering::Acquire);
        let CachedSite { return_address, handler, frames } =
            if is_valid { entry } else { self.fill(set, address) }.get();
        // SAFETY: code stays mapped while a frame runs it, and the entry is from this epoch.
        CallSite { return_address, handler, frames: unsafe { &*frames } }
    }

    #[cold]
    fn fill<'a>(&self, [newer, older]: &'a [Cell<CachedSite>; 2], address: usize) -> &'a Cell<CachedSite> {
        let epoch = EPOCH.load(Ordering::Acquire);
        if self.epoch.replace(epoch) != epoch {
            self.sets.as_flattened().iter().for_each(|entry| entry.set(CachedSite::NONE));
        }
        let keep =
            |site: CallSite<'_>| CachedSite { return_address: address, handler: site.handler, frames: site.frames };
        older.set(newer.replace(with_call_site(address, keep).expect("every compiled call is in the code map")));
        newer
    }
}
