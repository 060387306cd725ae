//! The parts of the file system that `std::fs` leaves to each OS.

pub(crate) use super::os::files::{
    create_directory, full_path, is_locked, make_executable, make_private_folder, status,
};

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
