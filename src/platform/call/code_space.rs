//! The one range of addresses that holds all generated code, so that any of it can reach any other with a near call.

use crate::platform::{Protection, Reservation, discard, page_size, protect, reserve};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

const SIZE: usize = 512 << 20;

struct CodeSpace {
    reservation: Reservation,
    /// The start and end of each unused range, as offsets. No two touch.
    unused: BTreeMap<usize, usize>,
}

static SPACE: Mutex<Option<CodeSpace>> = Mutex::new(None);

/// Pages that are writable at first, and never again once they are executable.
pub(crate) struct CodePages {
    addresses: Range<usize>,
}

impl CodePages {
    pub(crate) fn new(len: usize) -> io::Result<CodePages> {
        let len = len.max(1).next_multiple_of(page_size());
        let mut guard = SPACE.lock();
        let space = match &mut *guard {
            Some(space) => space,
            None => guard.insert(CodeSpace { reservation: reserve(SIZE)?, unused: BTreeMap::from([(0, SIZE)]) }),
        };
        let (&start, &end) =
            space.unused.iter().find(|&(start, end)| end - start >= len).ok_or(io::ErrorKind::OutOfMemory)?;
        space.reservation.commit(start..start + len)?;
        space.unused.remove(&start);
        if start + len < end {
            space.unused.insert(start + len, end);
        }
        let address = space.reservation.addresses().start + start;
        Ok(CodePages { addresses: address..address + len })
    }

    /// The pages' contents, which may be written until [`CodePages::make_executable`].
    pub(crate) fn bytes(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.addresses.start as *mut u8, self.addresses.len())
    }

    /// Turns the pages that hold the first `len` bytes into code, visible to every thread.
    pub(crate) fn make_executable(&mut self, len: usize) -> io::Result<()> {
        let start = self.addresses.start as *mut u8;
        let len = len.next_multiple_of(page_size()).min(self.addresses.len());
        // SAFETY: the pages are ours, and have been written in full.
        unsafe { protect(start, len, Protection::ReadExecute) }?;
        super::cpu::publish_code(start, len)
    }

    /// Keeps the pages for good, and returns their address.
    pub(crate) fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).addresses.start
    }
}

impl Drop for CodePages {
    fn drop(&mut self) {
        let (address, len) = (self.addresses.start, self.addresses.len());
        // SAFETY: the pages are ours, and their owner no longer runs them.
        let emptied = unsafe {
            protect(address as *mut u8, len, Protection::ReadWrite).and_then(|()| discard(address as *mut u8, len))
        };
        let (Ok(()), Some(space)) = (emptied, &mut *SPACE.lock()) else { return };
        let mut start = address - space.reservation.addresses().start;
        let end = space.unused.remove(&(start + len)).unwrap_or(start + len);
        if let Some((&before, _)) = space.unused.range(..start).next_back().filter(|&(_, &end)| end == start) {
            start = before;
        }
        space.unused.insert(start, end);
    }
}
