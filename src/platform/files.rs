//! The parts of the file system that `std::fs` leaves to each OS.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// What C's `stat` tells. Times are in seconds since 1970.
pub(crate) struct Status {
    pub(crate) group: u32,
    pub(crate) user: u32,
    pub(crate) accessed: i64,
    pub(crate) modified: i64,
    pub(crate) changed: i64,
    pub(crate) size: u64,
    pub(crate) device: u64,
    pub(crate) inode: u64,
    pub(crate) links: u64,
    pub(crate) special_device: u64,
    pub(crate) mode: u32,
}

pub(crate) fn status(file: &Metadata) -> Status {
    Status {
        group: file.gid(),
        user: file.uid(),
        accessed: file.atime(),
        modified: file.mtime(),
        changed: file.ctime(),
        size: file.size(),
        device: file.dev(),
        inode: file.ino(),
        links: file.nlink(),
        special_device: file.rdev(),
        mode: file.mode(),
    }
}

/// Creates one directory, with Unix permission bits where the system has them.
pub(crate) fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

/// Whether another program holds the file against readers. Unix locks are advisory, so it never does there.
pub(crate) fn is_locked(_path: &Path) -> bool {
    false
}

/// The absolute path with links resolved, in the form that users of the system expect.
pub(crate) fn full_path(path: &Path) -> io::Result<std::path::PathBuf> {
    path.canonicalize()
}

/// Makes a folder that only this user can read or write. Fails if it exists and another user could write in it.
pub(crate) fn make_private_folder(folder: &Path) -> io::Result<()> {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = std::fs::metadata(folder)?;
    // SAFETY: it has no preconditions.
    let is_private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & WRITABLE_BY_OTHERS == 0;
    if is_private { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
