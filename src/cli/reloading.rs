//! Reloading a module when its file changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use super::{Result, in_file};
use crate::bytecode::Module;
use crate::link::Program;
use crate::reload::{self, Prepared, ReloadReport};
use crate::runtime;

/// File systems keep times no finer than this, so a file that is younger may change again without showing it.
const TIME_STEP: Duration = Duration::from_millis(2100);

/// Knows what a module's file held when it was last looked at.
pub(super) struct WatchedFile {
    path: PathBuf,
    /// Absent while it cannot be trusted.
    stamp: Option<(PathBuf, SystemTime, u64)>,
    content: u128,
}

pub(super) fn tell(message: impl std::fmt::Display) {
    use std::io::Write;
    writeln!(std::io::stderr(), "[HotReload] {message}").ok();
}

impl WatchedFile {
    pub(super) fn new(path: &Path, content: &[u8]) -> WatchedFile {
        // The program may change its directory.
        WatchedFile {
            path: std::path::absolute(path).unwrap_or_else(|_| path.into()),
            stamp: None,
            content: xxh3_128(content),
        }
    }

    /// The file's content, if it is not what it was.
    fn news(&mut self, path: &Path) -> Option<Vec<u8>> {
        let metadata = std::fs::metadata(path).ok()?;
        let stamp = Some((path.to_owned(), metadata.modified().ok()?, metadata.len()));
        if self.stamp == stamp {
            return None;
        }
        self.stamp = stamp.filter(|(_, time, _)| time.elapsed().is_ok_and(|age| age > TIME_STEP));
        let bytes = std::fs::read(path).ok()?;
        let content = xxh3_128(&bytes);
        (std::mem::replace(&mut self.content, content) != content).then_some(bytes)
    }

    /// A reload, if the file or `other` has changed and can be loaded. Says why if it cannot.
    pub(super) fn prepare(&mut self, program: &Arc<Program>, other: Option<&Path>) -> Option<Prepared> {
        let path = other.unwrap_or(&self.path).to_owned();
        let bytes = self.news(&path)?;
        let prepare = || -> Result<Prepared> {
            reload::prepare(program, Arc::new(Module::read(bytes).map_err(in_file(&path))?)).map_err(in_file(&path))
        };
        prepare().inspect_err(|error| tell(format_args!("Not reloaded: {}", error.0))).ok()
    }
}

/// Says what it did, and whether that changed anything. The thread must have entered the program.
pub(super) fn apply(prepared: Prepared) -> runtime::Result<bool> {
    let outcome = prepared.apply()?;
    match &outcome {
        Ok(report) => describe(report),
        Err(refusal) => tell(format_args!("Not reloaded: {refusal}")),
    }
    Ok(outcome.is_ok_and(|report| report.has_changes()))
}

fn describe(report: &ReloadReport) {
    const MAX_NAMES: usize = 8;
    let ReloadReport { changed, added, removed, reshaped, initialised, problems } = report;
    let lists = [
        ("Changed", changed),
        ("Added", added),
        ("Removed", removed),
        ("Reshaped", reshaped),
        ("Initialised", initialised),
    ];
    for (verb, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
        let rest =
            if names.len() > MAX_NAMES { format!(" and {} more", names.len() - MAX_NAMES) } else { String::new() };
        tell(format_args!("{verb} {}{rest}", names[..names.len().min(MAX_NAMES)].join(", ")));
    }
    problems.iter().for_each(tell);
    if !report.has_changes() {
        tell("No changes");
    }
}
