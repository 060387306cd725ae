//! Loading libraries. `libhl.dll` is a temporary file that leads back into this process.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
use windows_sys::Win32::System::Memory::{MEM_FREE, MEM_IMAGE, MEMORY_BASIC_INFORMATION, VirtualQuery};

use super::image;
use crate::platform::library::{Export, reason};

const NAME: &str = "libhl.dll";
/// The room that the library is given. It is a multiple of the alignment of every mapping.
const ROOM: usize = 1 << 20;
/// By this age, another process has loaded its file, which then cannot be removed until that process ends.
const SETTLED: Duration = Duration::from_secs(60);

/// The folders that the user has put first.
pub(crate) fn user_folders() -> Vec<PathBuf> {
    Vec::new()
}

/// The folders that libraries are installed in.
pub(crate) fn system_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// What the library needs in turn is looked for beside it.
///
/// # Safety
/// This runs the library's initialisers.
pub(crate) unsafe fn open(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the caller's promise.
    unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into)
}

pub(crate) fn this_process() -> libloading::Library {
    Library::this().expect("a process has an executable").into()
}

fn region(address: usize) -> MEMORY_BASIC_INFORMATION {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: any address may be asked about, and `region` has the size given.
    unsafe { VirtualQuery(address as *const _, &mut region, size_of_val(&region)) };
    region
}

/// Whether an address is part of an executable or a library.
pub(super) fn is_in_image(address: usize) -> bool {
    region(address).Type == MEM_IMAGE
}

/// From the start of the executable or library that hlift is part of to the end of its code.
pub(super) fn own_addresses() -> Range<usize> {
    let code = region(own_addresses as *const () as usize);
    code.AllocationBase as usize..code.BaseAddress as usize + code.RegionSize
}

/// Makes every library that is loaded from now on find these symbols in `libhl`.
///
/// The system's loader takes a library that is already loaded under the wanted name before any on disk.
pub(crate) fn provide_libhl(exports: &[Export]) -> io::Result<()> {
    let is_free = |&base: &usize| matches!(region(base), room if room.State == MEM_FREE && room.RegionSize >= ROOM);
    let base = (1..own_addresses().start / ROOM).rev().map(|index| index * ROOM).find(is_free);
    let image = base.and_then(|base| image::exports_only(NAME, exports, base));
    let image = image.ok_or_else(|| io::Error::other("there is no free address near hlift's own"))?;

    let parent = env::temp_dir().join("hlift-libhl");
    fs::create_dir_all(&parent)?;
    for entry in fs::read_dir(&parent)?.flatten() {
        if entry.metadata().and_then(|folder| folder.modified()).is_ok_and(|time| time.elapsed().ok() > Some(SETTLED)) {
            fs::remove_file(entry.path().join(NAME)).and_then(|()| fs::remove_dir(entry.path())).ok();
        }
    }
    let file = tempfile::tempdir_in(&parent)?.keep().join(NAME);
    fs::write(&file, image)?;
    // SAFETY: the image has no initialisers.
    unsafe { Library::new(&file) }.map(std::mem::forget).map_err(|error| io::Error::other(reason(error)))
}
