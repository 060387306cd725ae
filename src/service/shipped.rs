//! Code that was compiled ahead of time, in a file beside its module.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use super::installed::identity;
use crate::jit::{Artifact, Key};
use crate::runtime::Realm;

/// Sorted by key. Each artifact stays encoded until it is needed, since most never are.
#[derive(bitcode::Encode, bitcode::Decode)]
pub(super) struct Bundle {
    pub keys: Vec<Key>,
    ends: Vec<u64>,
    artifacts: Vec<u8>,
}

pub(crate) fn path_beside(module: &Path) -> PathBuf {
    module.with_added_extension("code")
}

impl Bundle {
    pub(super) fn new(mut entries: Vec<(Key, Artifact)>) -> Bundle {
        entries.sort_unstable_by_key(|&(key, _)| key);
        entries.dedup_by_key(|&mut (key, _)| key);
        let mut bundle = Bundle { keys: Vec::new(), ends: Vec::new(), artifacts: Vec::new() };
        for (key, artifact) in entries {
            bundle.artifacts.extend(bitcode::encode(&artifact));
            bundle.keys.push(key);
            bundle.ends.push(bundle.artifacts.len() as u64);
        }
        bundle
    }

    pub(super) fn get(&self, key: Key) -> Option<Artifact> {
        let index = self.keys.binary_search(&key).ok()?;
        let start = index.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        bitcode::decode(self.artifacts.get(*start as usize..*self.ends.get(index)? as usize)?).ok()
    }
}

/// The bundle of each realm that has one.
#[derive(Default)]
pub(super) struct Shipped(RwLock<Vec<(usize, Arc<Bundle>)>>);

impl Shipped {
    pub(super) fn of(&self, realm: &Realm) -> Option<Arc<Bundle>> {
        self.0.read().iter().find(|(owner, _)| *owner == identity(realm)).map(|(_, bundle)| bundle.clone())
    }

    pub(super) fn add(&self, realm: &Realm, bundle: Bundle) {
        self.0.write().insert(0, (identity(realm), Arc::new(bundle)));
    }

    pub(super) fn forget(&self, realm: &Realm) {
        self.0.write().retain(|(owner, _)| *owner != identity(realm));
    }
}
