//! Taking a job from bytecode to installed code, on whichever thread asks.
//!
//! The steps are: look for stored code, or else optimise, lower, generate and store it; then load a batch of such
//! code, and install each piece. A reload may come at any point, and then the code is dropped at the last step.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::config::{Config, Mode, is_switched_on};
use super::installed::{Epoch, Installed};
use super::policy::{self, Job, Plan, Thresholds};
use super::stats::CompileStats;
use super::store::{self, Found, Source, Store, Stored};
use super::stretches;
use crate::jit::{self, Compiled, Compiler, Loaded, Lowered, Processor};
use crate::link::{Body, Code, Linked, Tier, Unit};
use crate::opt::{self, AnalysisCache, Assumptions, Bailout, Optimised, Request};
use crate::platform;

/// Code that waits to be installed.
pub(super) struct Finished {
    job: Job,
    code: Compiled,
    /// Where it was found, unless it is new.
    source: Option<Source>,
    /// When the work on it began.
    epoch: Epoch,
}

/// The compilers for one processor that no thread is using.
pub(super) struct Compilers {
    pub processor: LazyLock<Processor>,
    idle: Mutex<Vec<(Compiler, AnalysisCache)>>,
}

pub(super) struct Pipeline {
    pub thresholds: Thresholds,
    pub host: Compilers,
    /// For precompiled code.
    pub portable: Compilers,
    /// The functions whose graphs to print, for testing hlift itself: those with this in their name.
    printed: Option<String>,
    /// Whether to print a line for each piece of code, for the same.
    traces: bool,
    writes_perf_map: bool,
    pub store: Store,
    pub stats: Mutex<CompileStats>,
}

fn name_of(body: &Body, unit: Unit) -> String {
    let name = body.linked.module().function_name(body.function().id).replace(char::is_control, " ");
    match unit {
        Unit::Function => name,
        Unit::Loop(header) => format!("{name} (loop at {header})"),
        Unit::Adapter(_) => format!("{name} (adapter)"),
    }
}

impl Compilers {
    fn new(processor: fn() -> Processor) -> Compilers {
        Compilers { processor: LazyLock::new(processor), idle: Mutex::default() }
    }
}

impl Pipeline {
    pub(super) fn new(config: Config, thresholds: Thresholds) -> Pipeline {
        let options = store::Options {
            mode: config.mode,
            optimises: !is_switched_on("NO_OPT"),
            keeps_origins: config.is_sampled,
        };
        Pipeline {
            thresholds,
            host: Compilers::new(Processor::host),
            portable: Compilers::new(Processor::baseline),
            printed: std::env::var("HLIFT_INTERNAL_PRINT").ok(),
            traces: is_switched_on("TRACE"),
            writes_perf_map: config.perf_map,
            store: Store::new(options, config.cache_dir, config.shares_code),
            stats: Mutex::default(),
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.store.options.mode
    }

    fn timed<T>(&self, phase: fn(&mut CompileStats) -> &mut Duration, run: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = run();
        *phase(&mut self.stats.lock()) += start.elapsed();
        result
    }

    /// Optimises and lowers, and calls `finish` with the Cranelift IR.
    pub(super) fn lower<T>(
        &self,
        compilers: &Compilers,
        body: &Body,
        unit: Unit,
        Plan { stretch_end, tier, profile_use, trusts_observations, is_hasty }: Plan,
        finish: impl FnOnce(Lowered<'_>) -> Result<T, Bailout>,
    ) -> Result<(Optimised, T), Bailout> {
        let store::Options { optimises, keeps_origins, .. } = self.store.options;
        let has_rounding = compilers.processor.has_rounding();
        let request = Request {
            body: body.clone(),
            unit,
            stretch_end,
            tier,
            is_hasty,
            optimises,
            profile_use,
            trusts_observations,
            keeps_origins,
            has_rounding,
        };
        let idle = compilers.idle.lock().pop();
        let (mut compiler, mut analyses) =
            idle.unwrap_or_else(|| (Compiler::new(compilers.processor.clone()), AnalysisCache::default()));
        let optimised = self.timed(|stats| &mut stats.optimising, || opt::optimise(&request, &mut analyses))?;
        if self.printed.as_ref().is_some_and(|name| name_of(body, unit).replace('$', "").contains(name)) {
            eprintln!("; {}\n{}", name_of(body, unit), optimised.graph);
        }
        let result = finish(self.timed(|stats| &mut stats.lowering, || compiler.lower(&optimised)));
        compilers.idle.lock().push((compiler, analyses));
        Ok((optimised, result?))
    }

    pub(super) fn generate(
        &self,
        compilers: &Compilers,
        body: &Body,
        unit: Unit,
        plan: Plan,
    ) -> Result<(Compiled, Assumptions), Bailout> {
        let generate = |lowered: Lowered<'_>| self.timed(|stats| &mut stats.generating, || lowered.generate());
        let (Optimised { summary, assumptions, .. }, (artifact, references)) =
            self.lower(compilers, body, unit, plan, generate)?;
        self.stats.lock().compilations += 1;
        Ok((Compiled { owner: body.version.clone(), unit, artifact, references, summary, name: None }, assumptions))
    }

    /// A function that cannot be compiled stays as it is, which is only slower.
    pub(super) fn compile(&self, job: Job) -> Option<Finished> {
        let body = job.version.body();
        let epoch = Installed::of(body.linked.realm()).epoch();
        let attempt = || self.find_or_generate(&job, &body);
        // The panic hook has reported the fault. Tests must not pass in spite of one.
        let outcome = if cfg!(debug_assertions) { Ok(attempt()) } else { catch_unwind(AssertUnwindSafe(attempt)) };
        match outcome {
            Ok(Ok((code, source))) => return Some(Finished { job, code, source, epoch }),
            Ok(Err(Bailout::Backend(problem))) => {
                debug_assert!(false, "Cranelift takes whatever is lowered: {problem}")
            }
            Ok(Err(_)) | Err(_) => {}
        }
        self.give_up(&job);
        None
    }

    fn give_up(&self, job: &Job) {
        if job.replaces.is_none() && !job.version.heat.has_bailed_out.swap(true, Relaxed) {
            self.stats.lock().refusals += 1;
        }
    }

    pub(super) fn open_store<'a>(&'a self, linked: &'a Linked) -> Option<Stored<'a>> {
        self.store.of(linked).inspect(|stored| stored.open(|| self.host.processor.clone()))
    }

    fn find_or_generate(&self, job: &Job, body: &Body) -> Result<(Compiled, Option<Source>), Bailout> {
        let stored = self.open_store(&body.linked);
        if let Some((code, source)) =
            stored.filter(|_| job.replaces.is_none()).and_then(|stored| stored.find(body, job.unit))
            && !code.summary.has_pinned()
        {
            return Ok((code, Some(source)));
        }
        let has_run = self.mode() == Mode::Tiered && job.version.profile().at(0).is_reached();
        let trace = self.traces.then(|| (Instant::now(), job.payoff()));
        let plan = if has_run { job.plan(body, self.thresholds) } else { Plan::BLIND };
        let (code, assumptions) = self.generate(&self.host, body, job.unit, plan)?;
        if let Some((start, payoff)) = trace {
            let (name, tier, size, bytes) =
                (name_of(body, job.unit), code.summary.tier, code.summary.size, code.artifact.size());
            let (old, time) = (job.replaces.as_ref().map(|old| old.summary.tier), start.elapsed().as_micros());
            eprintln!("{old:?} -> {tier:?}\t{time} us\t{size} opcodes\t{bytes} bytes\tpayoff {payoff:.2}\t{name}");
        }
        // Code that was made with no profile would keep later runs from gathering one.
        if let Some(stored) = stored.filter(|_| has_run || self.mode() == Mode::Jit) {
            stored.save(&code, &assumptions);
        }
        Ok((code, None))
    }

    /// Installs the stored code of a function that is called for the first time, if it has any.
    pub(super) fn load_stored(&self, body: &Body) {
        let epoch = Installed::of(body.linked.realm()).epoch();
        if let Some(stored) = self.store.of(&body.linked) {
            self.install_found(stored.chunk_for(body), epoch);
        }
    }

    /// Installs the stored code of all that was warm in an earlier run.
    pub(super) fn preload(&self, linked: Arc<Linked>) {
        let epoch = Installed::of(linked.realm()).epoch();
        let Some(stored) = self.store.of(&linked) else { return };
        stored.preload(|found| {
            self.install_found(found, epoch);
            linked.is_only_module()
        });
    }

    fn install_found(&self, found: Found, epoch: Epoch) {
        let claim = |(code, source): (Compiled, Source)| {
            let is_wanted = match code.unit {
                Unit::Function => !code.owner.heat.is_requested.swap(true, Relaxed),
                Unit::Loop(header) => code.owner.request_loop(header),
                Unit::Adapter(adapter) => adapter.compiled().is_none(),
            };
            let job = Job::first(code.owner.clone(), code.unit, policy::FIXED_COST);
            is_wanted.then_some(Finished { job, code, source: Some(source), epoch })
        };
        self.install(found.into_iter().filter_map(claim).collect());
    }

    pub(super) fn install(&self, batch: Vec<Finished>) {
        if batch.is_empty() {
            return;
        }
        // Under `perf record`, Cranelift's loader writes to the same file, a piece of a line at a time.
        static PERF_MAP: Mutex<()> = Mutex::new(());
        let _one_writer = self.writes_perf_map.then(|| PERF_MAP.lock());
        let split = |Finished { job, mut code, source, epoch }| {
            code.name = self.writes_perf_map.then(|| name_of(&code.owner.body(), code.unit));
            ((job, source, epoch), code)
        };
        let (jobs, code): (Vec<_>, _) = batch.into_iter().map(split).unzip();
        let Ok(loaded) = self.timed(|stats| &mut stats.loading, || jit::load(&self.host.processor, code)) else {
            return jobs.iter().for_each(|(job, ..)| self.give_up(job));
        };
        for ((job, source, epoch), code) in jobs.into_iter().zip(loaded) {
            let (body, feedback) = (job.version.body(), code.feedback());
            self.record(&body, &code, source);
            if feedback.summary.tier == Tier::Baseline {
                let spent_before = job.replaces.as_ref().map_or(0, |old| old.budget.renew(u64::MAX));
                let work = job.version.heat.settled_work.fetch_add(spent_before, Relaxed);
                let (cost, is_stretch) = (policy::cost_of(feedback), feedback.unit != Unit::Function);
                feedback.budget.renew(if is_stretch {
                    stretches::budget(cost)
                } else {
                    self.thresholds.baseline_budget(cost, work)
                });
                is_stretch.then(|| job.version.heat.raise_loop_threshold(stretches::PATIENCE));
            }
            if !Installed::of(body.linked.realm()).add(
                &job.version,
                Arc::new(code),
                epoch,
                body.linked.may_change_at_polls(),
            ) {
                job.withdraw();
            }
        }
    }

    fn record(&self, body: &Body, code: &Loaded, source: Option<Source>) {
        let (addresses, unit, mut stats) = (code.addresses(), code.feedback().unit, self.stats.lock());
        *if matches!(unit, Unit::Loop(_)) { &mut stats.native_loops } else { &mut stats.native_functions } += 1;
        stats.code_bytes += addresses.len() as u64;
        stats.cache_hits += u64::from(source == Some(Source::Cache));
        stats.precompiled_hits += u64::from(source == Some(Source::Precompiled));
        if self.writes_perf_map {
            let mark = if code.feedback().summary.tier == Tier::Baseline { " (baseline)" } else { "" };
            let line = format!("{:x} {:x} {}{mark}\n", addresses.start, addresses.len(), name_of(body, unit));
            // This is where `perf` looks. Without the file it only shows addresses.
            let file = std::fs::File::options()
                .create(true)
                .append(true)
                .open(format!("/tmp/perf-{}.map", std::process::id()));
            file.and_then(|mut file| file.write_all(line.as_bytes())).ok();
        }
    }

    /// Gives back what the compilers hold, which is as much as the largest function took.
    pub(super) fn release_memory(&self) {
        self.host.idle.lock().clear();
        platform::release_free_memory();
    }
}
