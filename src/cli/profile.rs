//! `--profile` and `--profile-allocations`. Each starts sampling, and gives what ends that and reports.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::console::complain;
use crate::profile::{Profile, Profiler, sample_allocations};

pub(super) fn of_time(rate: NonZeroU32, module: &Path) -> io::Result<impl FnOnce() + Send + use<>> {
    let (file, profiler) = (file_for(module, "speedscope.json")?, Profiler::start(rate)?);
    Ok(move || {
        publish(profiler.finish(), &file, "there is no profile, since the program ran too briefly to be sampled")
    })
}

pub(super) fn of_allocations(module: &Path) -> io::Result<impl FnOnce() + Send + use<>> {
    let (file, finish) = (file_for(module, "allocations.speedscope.json")?, sample_allocations()?);
    Ok(move || {
        publish(finish(), &file, "there is no profile of allocations, since the program made too few to be sampled")
    })
}

fn publish(profile: Option<Profile>, file: &Path, if_none: &str) {
    let Some(profile) = profile else { return complain(if_none) };
    match fs::write(file, profile.speedscope()) {
        Ok(()) => complain(format_args!("the profile is in {}\n{}", file.display(), profile.summary())),
        Err(error) => complain(format_args!("{}: {error}\n{}", file.display(), profile.summary())),
    }
}

/// A file in the current folder that is named after the module. The path is absolute, since the program may leave.
pub(super) fn file_for(module: &Path, extension: &str) -> io::Result<PathBuf> {
    std::path::absolute(Path::new(module.file_name().unwrap_or_default()).with_extension(extension))
}
