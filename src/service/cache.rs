//! Compiled code on disk, a file for each function. Nothing that goes wrong here is an error: it is compiled again.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use super::stored;
use crate::jit::{Artifact, Key};
use crate::platform;

const SIZE_LIMIT: u64 = 256 << 20;
/// Keys spread evenly over this many folders, so each can be held to its share without reading the others.
const SHARDS: u128 = 256;
/// What even the smallest file takes on most disks.
const BLOCK_SIZE: u64 = 4096;
/// A folder is trimmed on one write in this many.
const TRIM_INTERVAL: u128 = 16;
/// A hit marks its file as used, unless it already was this recently.
const TOUCH_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// `HLIFT_CACHE_DIR`, or else a folder in the user's cache.
pub(crate) fn default_cache_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("HLIFT_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("hlift")))
}

pub(super) struct Cache {
    root: PathBuf,
    /// The folder in it that holds the code, unless another user could put code there.
    folder: OnceLock<Option<PathBuf>>,
}

impl Cache {
    pub(super) fn new(root: PathBuf) -> Cache {
        // The program may change its directory before anything is compiled.
        let root = std::path::absolute(&root).unwrap_or(root);
        Cache { root, folder: OnceLock::new() }
    }

    fn file(&self, key: Key) -> Option<PathBuf> {
        let folder = self.folder.get_or_init(|| {
            let folder = self.root.join("code");
            platform::files::make_private_folder(&folder).ok().map(|()| folder)
        });
        Some(folder.as_ref()?.join(format!("{:02x}", key % SHARDS)).join(format!("{key:032x}")))
    }

    pub(super) fn get(&self, key: Key) -> Option<Artifact> {
        let file = self.file(key)?;
        let (stored_key, artifact): (Key, Artifact) = stored::read(&file)?;
        let age =
            fs::metadata(&file).and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(TOUCH_INTERVAL) {
            File::options().write(true).open(&file).and_then(|file| file.set_modified(SystemTime::now())).ok();
        }
        (stored_key == key).then_some(artifact)
    }

    pub(super) fn put(&self, key: Key, artifact: &Artifact) {
        let Some(file) = self.file(key) else { return };
        let shard = file.parent().expect("a file is in a folder");
        fs::create_dir(shard).ok();
        let size = stored::write(&file, &(key, artifact.clone())).unwrap_or(0) as u64;
        if (key / SHARDS).is_multiple_of(TRIM_INTERVAL) || size > 4 * BLOCK_SIZE {
            trim(shard, SIZE_LIMIT / SHARDS as u64);
        }
    }
}

/// Removes the files that were used longest ago, with any that a killed process left.
fn trim(shard: &std::path::Path, limit: u64) {
    let describe = |entry: std::io::Result<fs::DirEntry>| {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
        Some((metadata.modified().ok()?, metadata.len().max(1).next_multiple_of(BLOCK_SIZE), path))
    };
    let mut files: Vec<_> = fs::read_dir(shard).into_iter().flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > limit {
            fs::remove_file(path).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_keeps_the_newest_files_that_fit() {
        let shard = tempfile::tempdir().unwrap();
        for age in 0..5 {
            let file = File::create(shard.path().join(age.to_string())).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 100)).unwrap();
        }
        trim(shard.path(), 2 * BLOCK_SIZE);
        let mut names: Vec<_> = fs::read_dir(shard.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["0", "1"]);
    }
}
