//! `sys.FileSystem` and the working directory. Each `unsafe` native needs its paths to end with a NUL.

use std::path::Path;
use std::{env, fs, io};

use super::text::{from_os, to_path};
use crate::gc;
use crate::natives::abi::{Native, natives};
use crate::platform::files;
use crate::runtime::{Array, Bytes, Result, Type};

pub(super) const NATIVES: &[Native] = natives![
    sys_get_cwd,
    sys_set_cwd / 1,
    sys_exists / 1,
    sys_is_dir / 1,
    sys_stat / 1,
    sys_full_path / 1,
    sys_read_dir / 1,
    sys_create_dir / 2,
    sys_remove_dir / 1,
    sys_delete / 1,
    sys_rename / 2,
    file_is_locked / 1,
];

/// Runs an operation on a path. It may be slow: the disk can be asleep or far away.
///
/// # Safety
/// The path must end with a NUL.
pub(super) unsafe fn with_path<T>(path: Bytes, operation: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
    // SAFETY: the caller's promise.
    let path = unsafe { to_path(path) };
    gc::blocking(|| operation(&path)).ok()
}

/// Ends with a slash.
fn sys_get_cwd() -> Result<Option<Bytes>> {
    let Ok(directory) = env::current_dir() else { return Ok(None) };
    let is_root = directory.parent().is_none();
    let mut directory = directory.into_os_string();
    if !is_root {
        directory.push("/");
    }
    from_os(directory).map(Some)
}

unsafe fn sys_set_cwd(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, |path| env::set_current_dir(path)) }.is_some()
}

unsafe fn sys_exists(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, Path::metadata) }.is_some()
}

unsafe fn sys_is_dir(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, Path::metadata) }.is_some_and(|file| file.is_dir())
}

unsafe fn sys_stat(path: Bytes) -> Result<Option<Array>> {
    // SAFETY: the caller's promise.
    let Some(file) = (unsafe { with_path(path, Path::metadata) }) else { return Ok(None) };
    let status = files::status(&file);
    let fields = [
        status.group as i32,
        status.user as i32,
        status.accessed as i32,
        status.modified as i32,
        status.changed as i32,
        status.size as i32,
        status.device as i32,
        status.inode as i32,
        status.links as i32,
        status.special_device as i32,
        status.mode as i32,
        // HashLink's array is one longer than it needs.
        0,
    ];
    Array::collect(Type::I32, fields, Ok).map(Some)
}

unsafe fn sys_full_path(path: Bytes) -> Result<Option<Bytes>> {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, files::full_path) }.map(from_os).transpose()
}

unsafe fn sys_read_dir(path: Bytes) -> Result<Option<Array>> {
    let list = |path: &Path| path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>();
    // SAFETY: the caller's promise.
    unsafe { with_path(path, list) }.map(|names| Array::collect(Type::BYTES, names, from_os)).transpose()
}

unsafe fn sys_create_dir(path: Bytes, mode: i32) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, |path| files::create_directory(path, mode as u32)) }.is_some()
}

unsafe fn sys_remove_dir(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, |path| fs::remove_dir(path)) }.is_some()
}

unsafe fn sys_delete(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(path, |path| fs::remove_file(path)) }.is_some()
}

unsafe fn sys_rename(from: Bytes, to: Bytes) -> bool {
    // SAFETY: the caller's promise.
    unsafe { with_path(from, |from| fs::rename(from, to_path(to))) }.is_some()
}

unsafe fn file_is_locked(path: Bytes) -> bool {
    // SAFETY: the caller's promise.
    files::is_locked(&unsafe { to_path(path) })
}
