//! Keeping Haxe values alive for a host.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Error, ErrorKind, Result};
use crate::gc::Root;
use crate::runtime::Word;

/// The roots of one instance's handles. They go with the instance, also if some handles outlive it.
#[derive(Default)]
pub(super) struct Handles(Mutex<Table>);

#[derive(Default)]
struct Table {
    roots: Vec<Option<Root>>,
    unused: Vec<usize>,
}

/// Objects never move, so it can keep the address itself.
pub(super) struct Handle {
    word: Word,
    index: usize,
    owner: Arc<Handles>,
}

impl Handles {
    /// The thread must be running Haxe code, so that the value cannot be collected meanwhile.
    pub(super) fn hold(self: &Arc<Self>, word: Word) -> Handle {
        let (root, mut table) = (Some(Root::new(word)), self.0.lock());
        let index = table.unused.pop().unwrap_or(table.roots.len());
        if index == table.roots.len() {
            table.roots.push(root)
        } else {
            table.roots[index] = root
        }
        Handle { word, index, owner: self.clone() }
    }

    pub(super) fn release_all(&self) {
        self.0.lock().roots.fill_with(|| None);
    }

    #[inline]
    pub(super) fn check_is(self: &Arc<Self>, other: &Arc<Handles>) -> Result<()> {
        if Arc::ptr_eq(self, other) {
            Ok(())
        } else {
            Err(Error::of(ErrorKind::Type, "the handle belongs to another instance"))
        }
    }
}

impl Handle {
    #[inline]
    pub(super) fn word_in(&self, owner: &Arc<Handles>) -> Result<Word> {
        self.owner.check_is(owner).map(|()| self.word)
    }

    pub(super) fn identity(&self) -> (Word, usize) {
        (self.word, Arc::as_ptr(&self.owner) as usize)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut table = self.owner.0.lock();
        table.roots[self.index] = None;
        table.unused.push(self.index);
    }
}
