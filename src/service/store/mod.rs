//! Stored code: the cache, precompiled files, and what instances of one module share.
//!
//! All three are logs of the same records. A function has one for its profile, and one for each piece of its code. Code
//! is found from the bytecode alone, and is checked and installed with no run of the optimiser.
//!
//! | File | Job |
//! |---|---|
//! | `log`, `folder` | Records on disk. |
//! | `identity`, `spelling` | Naming types and functions in a way that outlasts edits. |
//! | `fingerprint` | Telling whether what code relies on has changed. |
//! | `code`, `profile` | The two kinds of record. |
//!
//! A reload or a plug-in changes layouts in ways that depend on the run's history. From then on an instance neither
//! reads nor writes records.

mod code;
mod fingerprint;
mod folder;
mod identity;
mod log;
mod profile;
mod spelling;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use self::code::CodeRecord;
use self::fingerprint::{Fingerprinter, Memo};
use self::folder::Folder;
pub(crate) use self::folder::default_cache_dir;
use self::identity::{Identity, hash};
pub(super) use self::log::Source;
use self::log::{Batch, Log, Record, Slot};
use self::profile::ProfileRecord;
use self::spelling::{Identities, Speller};
use super::Mode;
use crate::bytecode::Module;
use crate::jit::{Compiled, Processor};
use crate::link::{Body, Function, Linked, Profile, Tier, Unit, Version};
use crate::natives;
use crate::opt::Assumptions;

const PROFILE_SLOT: Slot = 0;
const FUNCTION_SLOT: Slot = 1;
/// A loop's slot is this and the position of its header.
const FIRST_LOOP_SLOT: Slot = 2;
/// Pages are never written once they are executable, so code is loaded about this much at a time.
const CHUNK_SIZE: usize = 24 << 10;

/// What code depends on, besides its module and the processor.
#[derive(Clone, Copy)]
pub(super) struct Options {
    pub mode: Mode,
    pub optimises: bool,
    pub keeps_origins: bool,
}

/// A service's logs.
pub(super) struct Store {
    pub options: Options,
    folder: Option<Folder>,
    /// Absent if modules run only once.
    shared: Option<Mutex<Vec<SharedLog>>>,
}

/// The log of a module, with whether it is for reloadable instances.
type SharedLog = (Weak<Module>, bool, Arc<Log>);

/// One instance's use of them.
#[derive(Default)]
struct InRealm {
    cache: OnceLock<Option<Arc<Log>>>,
    precompiled: OnceLock<Arc<Log>>,
    is_preloading: AtomicBool,
    identities: Identities,
    memo: Memo,
    /// The functions whose code has been looked for.
    visited: Mutex<FxHashSet<Identity>>,
}

/// The stored code of one instance.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    store: &'a Store,
    state: &'a InRealm,
    printer: Fingerprinter<'a>,
}

pub(super) type Found = Vec<(Compiled, Source)>;

pub(crate) fn precompiled_path(module: &Path) -> PathBuf {
    module.with_added_extension("code")
}

fn flavour(Options { mode, optimises, keeps_origins }: Options, processor: &Processor, linked: &Linked) -> u64 {
    let of_module = (linked.is_reloadable(), linked.is_debuggable(), natives::polls_may_throw(linked.module()));
    hash((env!("HLIFT_SOURCE_HASH"), mode as u8, optimises, keeps_origins, processor.description(), of_module))
}

impl Store {
    pub(super) fn new(options: Options, folder: Option<PathBuf>, shares_code: bool) -> Store {
        Store { options, folder: folder.map(Folder::new), shared: shares_code.then(Mutex::default) }
    }

    /// `None` once the instance has had another module.
    pub(super) fn of<'a>(&'a self, linked: &'a Linked) -> Option<Stored<'a>> {
        let state = (linked.is_only_module() && self.options.mode != Mode::Interp)
            .then(|| linked.realm().state::<InRealm>())?;
        let printer = Fingerprinter { speller: Speller { linked, identities: &state.identities }, memo: &state.memo };
        Some(Stored { store: self, state, printer })
    }

    /// Precompiled code serves every mode.
    fn precompiled_flavour(&self, linked: &Linked) -> u64 {
        flavour(Options { mode: Mode::Tiered, ..self.options }, &Processor::baseline(), linked)
    }
}

impl Stored<'_> {
    fn linked(&self) -> &Linked {
        self.printer.speller.linked
    }

    /// Opens the module's log in the cache, unless that has been done.
    pub(super) fn open(self, host: impl FnOnce() -> Processor) {
        self.state.cache.get_or_init(|| {
            let (module, is_reloadable) = (self.linked().module(), self.linked().is_reloadable());
            let Some(shared) = self.store.shared.as_ref().filter(|_| !self.linked().is_debuggable()) else {
                return self.open_file(&host()).map(Arc::new);
            };
            let mut shared = shared.lock();
            shared.retain(|(other, ..)| other.strong_count() > 0);
            let known = shared.iter().find(|other| other.0.as_ptr() == Arc::as_ptr(module) && other.1 == is_reloadable);
            known.map(|(.., log)| log.clone()).or_else(|| {
                let log = Arc::new(self.open_file(&host()).unwrap_or_else(|| Log::of(Vec::new(), 0, Source::Sibling)));
                shared.push((Arc::downgrade(module), is_reloadable, log.clone()));
                Some(log)
            })
        });
    }

    /// True only the first time, for whoever is to start [`Self::preload`].
    pub(super) fn claim_preload(self) -> bool {
        !self.state.is_preloading.swap(true, Relaxed)
    }

    fn open_file(self, host: &Processor) -> Option<Log> {
        let (linked, flavour) = (self.linked(), flavour(self.store.options, host, self.linked()));
        let file =
            self.store.folder.as_ref()?.file_for(linked.module(), &linked.realm().settings().program, flavour)?;
        Some(Log::open(file, flavour, |function| self.printer.speller.function(function).is_some()))
    }

    /// Takes the content of a precompiled file, and says whether it is for this build and these options.
    pub(super) fn add_precompiled(self, bytes: Vec<u8>) -> bool {
        let log = Log::of(bytes, self.store.precompiled_flavour(self.linked()), Source::Precompiled);
        !log.is_empty() && self.state.precompiled.set(Arc::new(log)).is_ok()
    }

    pub(super) fn has_precompiled(self) -> bool {
        self.state.precompiled.get().is_some()
    }

    /// The cache comes first: its code is for this very processor, and from later runs.
    fn logs(&self) -> impl Iterator<Item = &Log> {
        let logs = [self.state.cache.get().and_then(Option::as_ref), self.state.precompiled.get()];
        logs.into_iter().flatten().map(|log| &**log).filter(|log| !log.is_empty())
    }

    pub(super) fn is_empty(self) -> bool {
        self.logs().next().is_none()
    }

    fn identity(self, body: &Body) -> Option<Identity> {
        Some(self.printer.speller.identity(body.id()?))
    }

    fn slot(self, unit: Unit) -> Option<Slot> {
        Some(match unit {
            Unit::Function => FUNCTION_SLOT,
            Unit::Loop(header) => FIRST_LOOP_SLOT + u64::from(header),
            Unit::Adapter(adapter) => {
                let mut words = Vec::new();
                self.printer.speller.write_callee(adapter, &mut |word| words.push(word))?;
                hash(words)
            }
        })
    }

    fn restore(self, record: &Record, owner: &Arc<Version>) -> Option<(Compiled, Source)> {
        Some((bitcode::decode::<CodeRecord>(record.content()).ok()?.restore(owner, self.printer)?, record.source))
    }

    /// One piece of code, if it is stored and still right.
    pub(super) fn find(self, body: &Body, unit: Unit) -> Option<(Compiled, Source)> {
        self.logs().find_map(|log| self.restore(&log.get(self.identity(body)?, self.slot(unit)?)?, &body.version))
    }

    /// All the code of a function that is called for the first time, with that of the functions which follow it.
    pub(super) fn chunk_for(self, body: &Body) -> Found {
        let start = |log: &Log| log.position(self.identity(body)?);
        let is_new = || self.identity(body).is_some_and(|function| !self.state.visited.lock().contains(&function));
        let Some((log, mut position)) = self.logs().find_map(|log| Some((log, start(log)?))).filter(|_| is_new())
        else {
            return Found::new();
        };
        self.chunk(log, &mut position, |_| true)
    }

    /// Calls `install` with the code of every function that was warm in an earlier run, until it says to stop.
    pub(super) fn preload(self, mut install: impl FnMut(Found) -> bool) {
        for log in self.logs() {
            let mut position = 0;
            let has_run = |function| log.get(function, PROFILE_SLOT).is_some();
            while log.at(position).is_some() && install(self.chunk(log, &mut position, has_run)) {}
        }
    }

    fn chunk(self, log: &Log, position: &mut usize, is_wanted: impl Fn(Identity) -> bool) -> Found {
        let (mut found, mut size) = (Found::new(), 0);
        while let Some((function, _)) = log.at(*position).filter(|_| size < CHUNK_SIZE) {
            *position += 1;
            if is_wanted(function) && self.state.visited.lock().insert(function) {
                let all = self.all_code(function).unwrap_or_default();
                size += all.iter().map(|(code, _)| code.artifact.size()).sum::<usize>();
                found.extend(all);
            }
        }
        found
    }

    fn all_code(self, function: Identity) -> Option<Found> {
        let callee = self.linked().callee(self.printer.speller.function(function)?);
        let (owner, mut found) = (Function::of(callee)?.version().ok()?, Found::new());
        for (_, records) in self.logs().filter_map(|log| log.at(log.position(function)?)) {
            for (_, record) in records.iter().filter(|&&(slot, _)| slot != PROFILE_SLOT) {
                let is_new = |(code, _): &(Compiled, Source)| found.iter().all(|(other, _)| other.unit != code.unit);
                let restored = self.restore(record, &owner).filter(is_new);
                found.extend(restored);
            }
        }
        Some(found)
    }

    pub(super) fn restore_profile(self, body: &Body, profile: &Profile) {
        let record = self.logs().find_map(|log| log.get(self.identity(body)?, PROFILE_SLOT));
        if let Some(record) = record.and_then(|record| bitcode::decode::<ProfileRecord>(record.content()).ok()) {
            record.restore(body, profile, self.printer.speller);
        }
    }

    /// Adds new code to the cache, with the profiles that it was made from.
    pub(super) fn save(self, code: &Compiled, assumptions: &Assumptions) {
        let Some(Some(log)) = self.state.cache.get() else { return };
        let mut batch = log.batch();
        self.describe(code, assumptions, self.store.options.mode == Mode::Tiered, &mut batch);
        // A reload may have begun meanwhile, and then the layouts were not those of the module alone.
        if self.linked().is_only_module() {
            log.append(batch, self.store.shared.is_some());
        }
    }

    /// The same, as part of a precompiled file.
    pub(super) fn precompiled_records(self, code: &Compiled, assumptions: &Assumptions, has_profile: bool) -> Vec<u8> {
        let mut batch = Batch::new(self.store.precompiled_flavour(self.linked()));
        self.describe(code, assumptions, has_profile, &mut batch);
        batch.into_bytes()
    }

    fn describe(
        self,
        code: &Compiled,
        assumptions: &Assumptions,
        with_profiles: bool,
        batch: &mut Batch,
    ) -> Option<()> {
        let record = CodeRecord::of(code, assumptions, self.printer)?;
        batch.add(self.identity(&code.owner.body())?, self.slot(code.unit)?, &bitcode::encode(&record));
        // Baseline code for a loop is made ahead of it, from no profile.
        let has_profile = with_profiles && (code.unit == Unit::Function || code.summary.tier == Tier::Optimised);
        for version in [&code.owner].into_iter().chain(&code.summary.inlined).filter(|_| has_profile) {
            let coverage = version.profile().coverage();
            // A long function may have many loops, and its profile is not worth writing again for each.
            let (cached, is_owner) = (version.heat.cached_coverage.load(Relaxed), Arc::ptr_eq(version, &code.owner));
            let is_due = if is_owner {
                code.unit == Unit::Function || coverage > cached + cached / 8
            } else {
                coverage > cached
            };
            if is_due {
                version.heat.cached_coverage.store(coverage, Relaxed);
                let body = version.body();
                batch.add(
                    self.identity(&body)?,
                    PROFILE_SLOT,
                    &bitcode::encode(&ProfileRecord::of(&body, self.printer.speller)),
                );
            }
        }
        Some(())
    }
}

/// Reads bytes as a log and as each kind of record.
#[cfg(any(fuzzing, test))]
pub(crate) fn read_as_stored(bytes: &[u8]) {
    Log::of(bytes.into(), 0, Source::Cache);
    bitcode::decode::<CodeRecord>(bytes).ok();
    bitcode::decode::<ProfileRecord>(bytes).ok();
}
