//! Compiling a whole module before it is needed.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use super::pipeline::Job;
use super::shipped::Bundle;
use super::{Mode, Service, queue, stored};
use crate::link::{Function, Linked, NoBody};
use crate::opt::Unit;
use crate::runtime::Realm;

/// How many functions a thread takes at a time.
const CHUNK: usize = 32;

/// Told how many functions are done, and how many there are.
type Progress<'a> = &'a mut dyn FnMut(usize, usize);

impl Service {
    /// Compiles each function that has no code. One that does not verify is left to fail when it is called.
    pub(crate) fn compile_all(&self, linked: &Arc<Linked>, progress: Progress<'_>) -> io::Result<()> {
        let compile = |jobs: Vec<Result<Job, NoBody>>| {
            let wanted = |job: &Job| self.mode != Mode::Interp && !job.body.version.requested.swap(true, Relaxed);
            let jobs = jobs.into_iter().flatten().filter(wanted);
            self.pipeline.install(jobs.filter_map(|job| self.pipeline.compile(job)).collect());
        };
        for_each_chunk(linked, progress, compile).map(drop)
    }

    /// Writes the code of each function to a file, for the baseline processor.
    pub(crate) fn precompile(&self, linked: &Arc<Linked>, file: &Path, progress: Progress<'_>) -> io::Result<()> {
        let compile = |job: Result<Job, NoBody>| {
            let job = job.map_err(io::Error::other)?;
            Ok(self
                .pipeline
                .lower(&job, true, |mut lowered| Ok((lowered.key(), self.pipeline.generate(&mut lowered)?)))
                .ok())
        };
        let chunks = for_each_chunk(linked, progress, |jobs| jobs.into_iter().map(compile).collect::<Vec<_>>())?;
        let entries: Vec<_> = chunks.into_iter().flatten().collect::<io::Result<_>>()?;
        stored::write(file, &Bundle::new(entries.into_iter().flatten().collect())).map(drop)
    }

    /// Has a realm's functions looked for in a file that [`Self::precompile`] wrote. Says whether the file is usable.
    pub(crate) fn use_precompiled(&self, realm: &Realm, file: &Path) -> bool {
        let bundle = (self.mode != Mode::Interp).then(|| stored::read(file)).flatten();
        let bundle = bundle.filter(|_| self.pipeline.can_run_baseline());
        bundle.map(|bundle| self.pipeline.shipped.add(realm, bundle)).is_some()
    }
}

/// Spreads a module's functions over all cores, and reports progress on the calling thread.
fn for_each_chunk<T: Send>(
    linked: &Arc<Linked>,
    progress: Progress<'_>,
    work: impl Fn(Vec<Result<Job, NoBody>>) -> T + Sync,
) -> io::Result<Vec<T>> {
    let functions = &linked.module().functions;
    let job = |function: &crate::bytecode::Function| {
        let function = Function::of(linked.callee(function.id)).expect("a module's function is no native");
        function.body().map(|body| Job { body, unit: Unit::Function })
    };
    let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::channel());
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, std::thread::available_parallelism().map_or(1, usize::from)) {
            let (next, work, job) = (&next, &work, &job);
            std::thread::Builder::new().stack_size(queue::STACK_SIZE).spawn_scoped(scope, move || {
                while let Some(chunk) = functions.chunks(CHUNK).nth(next.fetch_add(1, Relaxed)) {
                    sender.send((chunk.len(), work(chunk.iter().map(job).collect()))).ok();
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
