//! Taking one function from bytecode to installed code, on whichever thread asks.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cache::Cache;
use super::config::{Config, is_switched_on};
use super::installed::Installed;
use super::shipped::Shipped;
use super::stats::CompileStats;
use crate::jit::{self, Compiled, Compiler, Loaded, Lowered, Processor};
use crate::link::{Body, Code};
use crate::opt::{self, Refusal, Request, Unit};

#[derive(Clone)]
pub(super) struct Job {
    pub body: Arc<Body>,
    pub unit: Unit,
}

/// A job that waits to be installed.
pub(super) struct Finished {
    job: Job,
    code: Compiled,
    /// How many reloads there had been when it began.
    epoch: u64,
}

/// The compilers for one processor that no thread is using.
pub(super) struct Compilers {
    pub processor: LazyLock<Processor>,
    idle: Mutex<Vec<Compiler>>,
}

pub(super) struct Pipeline {
    host: Compilers,
    pub baseline: Compilers,
    optimises: bool,
    /// The functions whose graphs to print, for testing hlift itself: those with this in their name.
    printed: Option<String>,
    writes_perf_map: bool,
    keeps_origins: bool,
    cache: Option<Cache>,
    pub shipped: Shipped,
    pub installed: Installed,
    pub stats: Mutex<CompileStats>,
}

impl Job {
    fn name(&self) -> String {
        let name = self.body.linked.module().function_name(self.body.function().id).replace(char::is_control, " ");
        match self.unit {
            Unit::Function => name,
            Unit::Loop(header) => format!("{name} (loop at {header})"),
            Unit::Adapter(_) => format!("{name} (adapter)"),
        }
    }
}

impl Compilers {
    fn new(processor: fn() -> Processor) -> Compilers {
        Compilers { processor: LazyLock::new(processor), idle: Mutex::default() }
    }
}

impl Pipeline {
    pub(super) fn new(config: Config) -> Pipeline {
        Pipeline {
            host: Compilers::new(Processor::host),
            baseline: Compilers::new(Processor::baseline),
            optimises: !is_switched_on("NO_OPT"),
            printed: std::env::var("HLIFT_INTERNAL_PRINT").ok(),
            writes_perf_map: config.perf_map,
            keeps_origins: config.is_sampled,
            cache: config.cache_dir.map(Cache::new),
            shipped: Shipped::default(),
            installed: Installed::default(),
            stats: Mutex::default(),
        }
    }

    fn timed<T>(&self, phase: fn(&mut CompileStats) -> &mut Duration, run: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = run();
        *phase(&mut self.stats.lock()) += start.elapsed();
        result
    }

    pub(super) fn can_run_baseline(&self) -> bool {
        self.host.processor.includes(&self.baseline.processor)
    }

    pub(super) fn is_shipped(&self, body: &Body) -> bool {
        self.shipped.of(body.linked.realm()).is_some()
    }

    /// Calls `finish` with the job as Cranelift IR for this machine, or else as it is shipped.
    pub(super) fn lower<T>(
        &self,
        job: &Job,
        is_portable: bool,
        finish: impl FnOnce(Lowered<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let compilers = if is_portable { &self.baseline } else { &self.host };
        let request = self.request(job, &compilers.processor, !is_portable);
        let optimised = self.timed(|stats| &mut stats.optimising, || opt::optimise(&request))?;
        if self.printed.as_ref().is_some_and(|name| job.name().replace('$', "").contains(name)) {
            eprintln!("; {}\n{}", job.name(), optimised.graph);
        }
        let idle = compilers.idle.lock().pop();
        let mut compiler = idle.unwrap_or_else(|| Compiler::new(compilers.processor.clone()));
        let result = finish(self.timed(|stats| &mut stats.lowering, || compiler.lower(optimised)));
        compilers.idle.lock().push(compiler);
        result
    }

    pub(super) fn request(&self, job: &Job, processor: &Processor, uses_profiles: bool) -> Request {
        let (body, unit, has_rounding) = (job.body.clone(), job.unit, processor.has_rounding());
        Request {
            body,
            unit,
            optimises: self.optimises,
            uses_profiles,
            keeps_origins: self.keeps_origins,
            has_rounding,
        }
    }

    pub(super) fn generate(&self, lowered: &mut Lowered<'_>) -> Result<jit::Artifact, Refusal> {
        self.stats.lock().compilations += 1;
        self.timed(|stats| &mut stats.generating, || lowered.generate())
    }

    /// A function that cannot be compiled stays in the interpreter, where it is only slower.
    pub(super) fn compile(&self, job: Job) -> Option<Finished> {
        let epoch = self.installed.epoch();
        let attempt = || self.find_shipped(&job).map_or_else(|| self.compile_for_host(&job), Ok);
        // The panic hook has reported the fault. Tests must not pass in spite of one.
        let outcome = if cfg!(debug_assertions) { Ok(attempt()) } else { catch_unwind(AssertUnwindSafe(attempt)) };
        match outcome {
            Ok(Ok(mut code)) => {
                code.name = self.writes_perf_map.then(|| job.name());
                return Some(Finished { job, code, epoch });
            }
            Ok(Err(Refusal::Backend(problem))) => {
                debug_assert!(false, "Cranelift takes whatever is lowered: {problem}")
            }
            Ok(Err(_)) | Err(_) => {}
        }
        self.refuse(&job);
        None
    }

    fn refuse(&self, job: &Job) {
        if !job.body.version.is_refused.swap(true, Relaxed) {
            self.stats.lock().refusals += 1;
        }
    }

    fn find_shipped(&self, job: &Job) -> Option<Compiled> {
        let bundle = self.shipped.of(job.body.linked.realm()).filter(|_| job.unit == Unit::Function)?;
        let found = self.lower(job, true, |lowered| Ok(bundle.get(lowered.key()).map(|code| lowered.with_code(code))));
        found.ok().flatten().inspect(|_| self.stats.lock().precompiled_hits += 1)
    }

    fn compile_for_host(&self, job: &Job) -> Result<Compiled, Refusal> {
        self.lower(job, false, |mut lowered| {
            let entry = self.cache.as_ref().map(|cache| (cache, lowered.key()));
            if let Some(artifact) = entry.and_then(|(cache, key)| cache.get(key)) {
                self.stats.lock().cache_hits += 1;
                return Ok(lowered.with_code(artifact));
            }
            let artifact = self.generate(&mut lowered)?;
            entry.inspect(|&(cache, key)| cache.put(key, &artifact));
            Ok(lowered.with_code(artifact))
        })
    }

    pub(super) fn install(&self, batch: Vec<Finished>) {
        if batch.is_empty() {
            return;
        }
        let (jobs, code): (Vec<_>, _) = batch.into_iter().map(|done| ((done.job, done.epoch), done.code)).unzip();
        let Ok(loaded) = self.timed(|stats| &mut stats.loading, || jit::load(&self.host.processor, code)) else {
            return jobs.iter().for_each(|(job, _)| self.refuse(job));
        };
        for ((job, epoch), code) in jobs.into_iter().zip(loaded) {
            self.record(&job, &code);
            self.installed.add(&job, Arc::new(code), epoch);
        }
    }

    fn record(&self, job: &Job, code: &Loaded) {
        let addresses = code.addresses();
        let mut stats = self.stats.lock();
        *if matches!(job.unit, Unit::Loop(_)) { &mut stats.native_loops } else { &mut stats.native_functions } += 1;
        stats.code_bytes += addresses.len() as u64;
        if self.writes_perf_map {
            let line = format!("{:x} {:x} {}\n", addresses.start, addresses.len(), job.name());
            // This is where `perf` looks. Without the file it only shows addresses.
            let file = std::fs::File::options()
                .create(true)
                .append(true)
                .open(format!("/tmp/perf-{}.map", std::process::id()));
            file.and_then(|mut file| file.write_all(line.as_bytes())).ok();
        }
    }
}
