//! Shared libraries: where they are looked for, loading them, and standing in for the `libhl` that they import.

use std::error::Error;
use std::path::Path;

use super::os::library as os;
pub(crate) use super::os::library::{provide_libhl, system_folders, user_folders};

/// Appends numbers, each in its own width.
macro_rules! put {
    ($out:expr; $($number:expr),*) => {{ $($out.extend($number.to_le_bytes());)* }};
}

pub(super) use put;

/// One symbol of `libhl`.
pub(crate) struct Export {
    pub name: String,
    /// Data must be in a static.
    pub address: usize,
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "Mach-O exports have no kind"))]
    pub is_function: bool,
}

/// A library that stays loaded for good: finalizers, threads and exit handlers may run its code at any time.
#[derive(Clone, Copy)]
pub(crate) struct Library(&'static libloading::Library);

impl Library {
    /// Loads a library, or gives the system's reason why not.
    ///
    /// # Safety
    /// This runs the library's initialisers.
    pub(crate) unsafe fn open(path: &Path) -> Result<Library, String> {
        // SAFETY: the caller's promise.
        unsafe { os::open(path) }.map(Self::keep).map_err(reason)
    }

    /// The executable, with the libraries that it was linked to.
    pub(crate) fn this_process() -> Library {
        Self::keep(os::this_process())
    }

    fn keep(library: libloading::Library) -> Library {
        Library(Box::leak(Box::new(library)))
    }

    pub(crate) fn symbol(self, name: &str) -> Option<usize> {
        // SAFETY: only the symbol's address is read.
        unsafe { self.0.get::<*const ()>(name) }.ok().map(|symbol| *symbol as usize).filter(|&address| address != 0)
    }
}

pub(super) fn reason(error: libloading::Error) -> String {
    error.source().unwrap_or(&error).to_string()
}
