//! On Linux, `libhl` is a file in memory that holds nothing but a name and a table of addresses.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::elf;
use crate::platform::library::{Export, reason};

pub(super) const PATH_VARIABLE: &str = "LD_LIBRARY_PATH";

/// The folders that libraries are installed in.
pub(crate) fn system_folders() -> Vec<PathBuf> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    ["/usr/local/lib", "/usr/local/lib64", &multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from).into()
}

/// Makes every library that is loaded from now on find these symbols in `libhl`.
///
/// The system's loader takes a library that is already loaded under the wanted name before any on disk. HashLink's
/// makefile names it one way, and its CMake build another.
pub(crate) fn provide_libhl(exports: &[Export]) -> io::Result<()> {
    ["libhl.so", "libhl.so.1"].into_iter().try_for_each(|name| load_image(&elf::symbols_only(name, exports)))
}

fn load_image(image: &[u8]) -> io::Result<()> {
    // SAFETY: the name ends with a NUL.
    let descriptor = unsafe { libc::memfd_create(c"libhl".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(image)?;
    // The loader knows libraries by path, so the number must not be reused. Debuggers open the path too, so it cannot
    // say `self`.
    let path = Path::new("/proc").join(fs::read_link("/proc/self")?).join(format!("fd/{}", file.into_raw_fd()));
    // SAFETY: the image has no code. It is global for libraries that import from `libhl` without naming it.
    let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_GLOBAL) };
    library.map(std::mem::forget).map_err(|error| io::Error::other(reason(error)))
}
