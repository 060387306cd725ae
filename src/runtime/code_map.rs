//! What is known about each call in compiled code: where it stands in the source, and which handler covers it.

use super::Symbol;
use parking_lot::RwLock;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One call in compiled code.
pub(crate) struct CallSite {
    pub return_address: usize,
    pub handler: Option<Handler>,
    /// The calling opcode, then the calls that it was inlined through.
    pub frames: Arc<[Symbol]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub address: usize,
    /// From the stack pointer up to the frame pointer.
    pub frame_size: usize,
}

static CODE: RwLock<BTreeMap<usize, Arc<[CallSite]>>> = RwLock::new(BTreeMap::new());
/// Counts removals, which outdate every [`SiteCache`].
static EPOCH: AtomicUsize = AtomicUsize::new(0);

/// Keeps a piece of compiled code in the map. It must be dropped only when no frame runs that code.
pub(crate) struct MappedCode {
    range: Range<usize>,
}

impl MappedCode {
    /// `sites` are sorted by return address.
    pub(crate) fn new(range: Range<usize>, sites: Arc<[CallSite]>) -> MappedCode {
        CODE.write().insert(range.start, sites);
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
pub(crate) fn with_call_site<T>(address: usize, read: impl FnOnce(&CallSite) -> T) -> Option<T> {
    let code = CODE.read();
    let (_, sites) = code.range(..address).next_back()?;
    sites.get(sites.partition_point(|site| site.return_address < address)).map(read)
}

/// One thread's recent look-ups, so that a throw takes no lock and does no search.
pub(super) struct SiteCache {
    epoch: Cell<usize>,
    entries: [Cell<(usize, *const CallSite)>; 128],
}

impl SiteCache {
    pub(super) fn new() -> SiteCache {
        SiteCache { epoch: Cell::new(0), entries: [const { Cell::new((0, std::ptr::null())) }; 128] }
    }

    /// # Safety
    /// `address` must be the return address of a compiled frame that outlives the result.
    #[inline]
    pub(super) unsafe fn find<'a>(&self, address: usize) -> &'a CallSite {
        let epoch = EPOCH.load(Ordering::Acquire);
        if self.epoch.replace(epoch) != epoch {
            self.entries.iter().for_each(|entry| entry.set((0, std::ptr::null())));
        }
        let entry = &self.entries[(address ^ address >> 7) % self.entries.len()];
        if entry.get().0 != address {
            let site = with_call_site(address, std::ptr::from_ref).expect("every compiled call is in the code map");
            entry.set((address, site));
        }
        // SAFETY: code stays mapped while a frame runs it, and the entry is from this epoch.
        unsafe { &*entry.get().1 }
    }
}
