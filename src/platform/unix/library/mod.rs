//! Loading shared libraries.

#[cfg(target_os = "linux")]
mod elf;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as flavour;
#[cfg(target_os = "macos")]
mod mach_o;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
use macos as flavour;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use flavour::{provide_libhl, system_folders};

/// The folders that the user has put first.
pub(crate) fn user_folders() -> Vec<PathBuf> {
    let path = env::var_os(flavour::PATH_VARIABLE).unwrap_or_default();
    env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// # Safety
/// This runs the library's initialisers.
pub(crate) unsafe fn open(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the caller's promise.
    unsafe { libloading::Library::new(path) }
}

pub(crate) fn this_process() -> libloading::Library {
    libloading::os::unix::Library::this().into()
}
