//! The parts of the file system that `std::fs` leaves to each OS.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use super::os::files::{
    create_directory, full_path, is_locked, make_executable, make_private_folder, size_limit, status,
};

/// Whether watching a folder a second time costs little. Other systems start their watches afresh, and may lose events.
pub(crate) const REWATCHING_IS_CHEAP: bool = cfg!(target_os = "linux");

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

/// Writes a file so that a reader sees the old one or the new one, never a part. A link to it stays a link.
pub(crate) fn replace(file: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // Renaming would put a plain file in the place of a device or a pipe.
    if file.metadata().is_ok_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a plain file"));
    }
    let file = &if file.is_symlink() && file.exists() { file.canonicalize()? } else { file.into() };
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut partial = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    write(partial.as_file_mut())?;
    Ok(partial.persist(file).map(drop)?)
}

/// The folder of resources, if the executable is that of a macOS application.
pub(crate) fn application_resources(executable: &Path) -> Option<PathBuf> {
    let folder =
        executable.parent().filter(|folder| cfg!(target_os = "macos") && folder.ends_with("Contents/MacOS"))?;
    Some(folder.with_file_name("Resources"))
}
