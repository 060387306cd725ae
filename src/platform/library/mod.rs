//! Shared libraries: where they are looked for, loading them, and standing in for the `libhl` that they import.
//!
//! Each system fills in four things: `user_folders`, `system_folders`, `this_process` and [`provide_libhl`].

#[cfg(target_os = "linux")]
mod elf;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as os;

use std::error::Error;
use std::path::Path;

pub(crate) use os::{provide_libhl, system_folders, user_folders};

/// One symbol of `libhl`.
pub(crate) struct Export {
    pub name: String,
    pub address: usize,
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
        unsafe { libloading::Library::new(path) }.map(Self::keep).map_err(reason)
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

fn reason(error: libloading::Error) -> String {
    error.source().unwrap_or(&error).to_string()
}
