//! On macOS, `libhl` is a temporary file that holds nothing but a name and a table of addresses.

use std::io::{self, Write};
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::mach_o;
use crate::platform::library::{Export, reason};

pub(super) const PATH_VARIABLE: &str = "DYLD_LIBRARY_PATH";

/// What HashLink's makefile, its CMake build and Homebrew have had libraries ask for.
const INSTALL_NAMES: [&str; 5] = [
    "libhl.dylib",
    "@rpath/libhl.dylib",
    "@rpath/libhl.1.dylib",
    "/usr/local/lib/libhl.dylib",
    "/opt/homebrew/opt/hashlink/lib/libhl.dylib",
];

/// The folders that libraries are installed in.
pub(crate) fn system_folders() -> Vec<PathBuf> {
    ["/usr/local/lib", "/opt/homebrew/lib"].map(PathBuf::from).into()
}

/// Makes every library that is loaded from now on find these symbols in `libhl`.
///
/// The system's loader takes a library that is already loaded under the wanted install name before any on disk.
pub(crate) fn provide_libhl(exports: &[Export]) -> io::Result<()> {
    INSTALL_NAMES.into_iter().try_for_each(|name| {
        let mut file = tempfile::Builder::new().suffix(".dylib").tempfile()?;
        file.write_all(&mach_o::symbols_only(name, exports))?;
        // SAFETY: the image has no code. It is global for libraries that import from `libhl` without naming it.
        let library = unsafe { Library::open(Some(file.path()), RTLD_LAZY | RTLD_GLOBAL) };
        library.map(std::mem::forget).map_err(|error| io::Error::other(reason(error)))
    })
}
