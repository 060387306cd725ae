//! The parts of the file system that `std::fs` leaves to each OS.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::limits::{Resource, soft_limit};
use crate::platform::files::Status;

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

/// Lets whoever may read a file run it.
pub(crate) fn make_executable(file: &std::fs::File) -> io::Result<()> {
    let mode = file.metadata()?.mode();
    file.set_permissions(PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))
}

/// The largest file that this process may write. `ulimit -f` sets that, and the system kills a process that goes past it.
pub(crate) fn size_limit() -> u64 {
    soft_limit(Resource::FileSize).unwrap_or(u64::MAX)
}
