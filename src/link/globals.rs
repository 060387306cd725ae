//! The words that hold an instance's globals.

use std::ptr::NonNull;

use parking_lot::Mutex;

use crate::gc;
use crate::runtime::{Handle, Realm, Word};

const WORDS_PER_CHUNK: usize = 256;

/// The address of a global. It is valid as long as its realm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Global(NonNull<Word>);

// SAFETY: a transparent wrapper of one non-null pointer.
unsafe impl Handle for Global {}
// SAFETY: it is only an address.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    /// A global that the collector does not scan.
    pub(super) fn unscanned(realm: &Realm, word: Word) -> Global {
        Global(realm.alloc(word).into())
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut Word {
        self.0.as_ptr()
    }

    /// The value of a global that holds a pointer.
    pub(crate) fn get(self) -> Word {
        // SAFETY: a global is used only while its realm lives.
        unsafe { self.0.read() }
    }

    pub(crate) fn set(self, word: Word) {
        // SAFETY: as in `get`. Roots need no barrier.
        unsafe { self.0.write(word) }
    }
}

/// The globals that every collection scans. Most globals are string literals, which are left out.
#[derive(Default)]
pub(super) struct Roots(Mutex<State>);

#[derive(Default)]
struct State {
    unused: Vec<Global>,
    ranges: Vec<gc::RootRange>,
}

impl Roots {
    /// A new global, which holds zero.
    pub(super) fn global(&self, realm: &Realm) -> Global {
        if let Some(global) = self.0.lock().unused.pop() {
            return global;
        }
        let chunk = self.block(realm, WORDS_PER_CHUNK * size_of::<Word>()).cast::<Word>();
        // SAFETY: the chunk has this many words.
        self.0.lock().unused.extend((1..WORDS_PER_CHUNK).rev().map(|index| Global(unsafe { chunk.add(index) })));
        Global(chunk)
    }

    /// Zeroed memory that is scanned until [`Self::clear`].
    pub(super) fn block(&self, realm: &Realm, size: usize) -> NonNull<u8> {
        let block = realm.alloc_zeroed(size);
        // SAFETY: the linker drops its roots before its realm.
        let range = unsafe { gc::RootRange::new(block.as_ptr(), size) };
        self.0.lock().ranges.push(range);
        block
    }

    pub(super) fn clear(&self) {
        self.0.lock().ranges.clear();
    }
}
