//! Stores by C code, which has no write barrier.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::arena::{Arena, BLOCK_BYTES};
use super::cards;

static EXPECTED: AtomicBool = AtomicBool::new(false);

/// Declares that from now on C code may store pointers into the heap with no barrier.
pub(crate) fn expect_foreign_stores() {
    EXPECTED.store(true, SeqCst);
}

/// Dirties every card that C code may have stored to since the last call. Every other thread is stopped.
pub(super) fn dirty_cards(arena: &Arena) {
    if EXPECTED.load(SeqCst) {
        for block in (0..arena.blocks()).filter(|&block| arena.info(block).is_scanned()) {
            cards::written(arena.address(block) as *const u8, BLOCK_BYTES);
        }
    }
}

/// Stops watching blocks that are about to be allocated from.
pub(super) fn unwatch(_: &Arena, _: Range<usize>) {}
