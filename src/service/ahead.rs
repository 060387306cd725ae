//! Compiling a whole module before it is needed.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use super::policy::{FIXED_COST, Job, Plan};
use super::{Mode, Service, queue};
use crate::link::{Body, Function, Linked, NoBody, Unit};
use crate::platform;

/// How many functions a thread takes at a time.
const CHUNK: usize = 32;

/// Told how many functions are done, and how many there are.
type Progress<'a> = &'a mut dyn FnMut(usize, usize);

impl Service {
    /// Compiles each function that has no code. One that does not verify is left to fail when it is called.
    pub(crate) fn compile_all(&self, linked: &Arc<Linked>, progress: Progress<'_>) -> io::Result<()> {
        let compile = |bodies: Vec<Result<Body, NoBody>>| {
            let is_wanted = |body: &Body| {
                self.pipeline.mode() != Mode::Interp && !body.version.heat.is_requested.swap(true, Relaxed)
            };
            let jobs = bodies
                .into_iter()
                .flatten()
                .filter(is_wanted)
                .map(|body| Job::first(body.version, Unit::Function, FIXED_COST));
            self.pipeline.install(jobs.filter_map(|job| self.pipeline.compile(job)).collect());
        };
        for_each_chunk(linked, progress, compile).map(drop)
    }

    /// Whether earlier runs of a module have left anything in the cache.
    pub(crate) fn has_profiles(&self, linked: &Linked) -> bool {
        self.pipeline.open_store(linked).is_some_and(|stored| !stored.is_empty())
    }

    /// Writes the code of each function to a file, for the oldest processor. If the service has a cache, the profiles in
    /// it are used and go into the file too. Gives the number of functions that had one.
    pub(crate) fn precompile(&self, linked: &Arc<Linked>, file: &Path, progress: Progress<'_>) -> io::Result<usize> {
        let stored = self.pipeline.open_store(linked).ok_or_else(|| io::Error::other("this mode compiles nothing"))?;
        let compile = |body: Result<Body, NoBody>| {
            let body = body.map_err(io::Error::other)?;
            let has_profile = !stored.is_empty() && body.version.profile().at(0).is_reached();
            let plan = if has_profile { Plan::TRAINED } else { Plan::BLIND };
            let code = self.pipeline.generate(&self.pipeline.portable, &body, Unit::Function, plan).ok();
            let records = code.map(|(code, assumptions)| stored.precompiled_records(&code, &assumptions, has_profile));
            Ok((!has_profile, body.function().id, records.unwrap_or_default()))
        };
        let chunks = for_each_chunk(linked, progress, |bodies| bodies.into_iter().map(compile).collect::<Vec<_>>())?;
        let mut functions: Vec<_> = chunks.into_iter().flatten().collect::<io::Result<_>>()?;
        // Neighbours in the file are loaded together.
        functions.sort_unstable_by_key(|&(is_cold, id, _)| (is_cold, id.0));
        let bytes: Vec<_> = functions.iter().flat_map(|(.., records)| records).copied().collect();
        platform::files::replace(file, |new| new.write_all(&bytes))?;
        Ok(functions.partition_point(|&(is_cold, ..)| !is_cold))
    }

    /// Has an instance's functions looked for in what [`Self::precompile`] wrote. Says whether that is usable.
    pub(crate) fn use_precompiled(&self, linked: &Linked, bytes: Vec<u8>) -> bool {
        let can_run = self.pipeline.host.processor.includes(&self.pipeline.portable.processor);
        can_run && self.pipeline.store.of(linked).is_some_and(|stored| stored.add_precompiled(bytes))
    }

    /// The same for the file beside the instance's module, if there is one.
    pub(crate) fn use_precompiled_file(&self, linked: &Linked) -> bool {
        let module = &linked.realm().settings().program;
        module.file_name().is_some()
            && std::fs::read(super::precompiled_path(module)).is_ok_and(|bytes| self.use_precompiled(linked, bytes))
    }
}

/// Spreads a module's functions over all cores, and reports progress on the calling thread.
fn for_each_chunk<T: Send>(
    linked: &Arc<Linked>,
    progress: Progress<'_>,
    work: impl Fn(Vec<Result<Body, NoBody>>) -> T + Sync,
) -> io::Result<Vec<T>> {
    let functions = &linked.module().functions;
    let body = |function: &crate::bytecode::Function| {
        Function::of(linked.callee(function.id)).expect("a module's function is no native").body()
    };
    let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::channel());
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, std::thread::available_parallelism().map_or(1, usize::from)) {
            let (next, work, body) = (&next, &work, &body);
            std::thread::Builder::new().stack_size(queue::STACK_SIZE).spawn_scoped(scope, move || {
                while let Some(chunk) = functions.chunks(CHUNK).nth(next.fetch_add(1, Relaxed)) {
                    sender.send((chunk.len(), work(chunk.iter().map(body).collect()))).ok();
                }
            })?;
        }
        let mut done = 0;
        progress(done, functions.len());
        let report = |(count, result)| {
            done += count;
            progress(done, functions.len());
            result
        };
        Ok(receiver.into_iter().map(report).collect())
    })
}
