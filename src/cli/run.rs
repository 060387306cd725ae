//! Running a module as the process's one program.
//!
//! The module is read, linked and run on a thread with a large stack. As in HashLink, the process ends when `main`
//! returns, when any thread calls `Sys.exit`, or when the main thread's exception goes uncaught. Nothing is freed, and
//! no other thread is waited for.

use std::path::Path;
use std::process;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::arguments::Run;
use super::at_exit;
use super::bundle::{self, Contents};
use super::console::{complain, complain_of_failure};
use super::error::{Result, in_file};
use super::reloading::{self, WatchedFile};
use super::report::{StartUp, print_stats};
use super::watch::{Feed, Session};
use super::{heap, profile};
use crate::bytecode::Module;
use crate::link::{Options, Program, STACK_SIZE, Supervisor};
use crate::natives::std::output;
use crate::runtime::{self, Abort, Failure, Settings, Thread};
use crate::service::{self, Service};
use crate::{gc, natives, platform, reload};

/// What Rust itself exits with after a panic.
const PANIC_STATUS: i32 = 101;

/// Returns only if the module cannot be started. With a `feed`, the program is reloaded from that.
pub(super) fn start(run: Run, feed: Option<Feed>) -> Result {
    natives::install_crash_handler();
    gc::check_environment()?;
    let Run {
        file, bundled, args, mut service, no_cache, hot_reload, debugging, shows_stats, samples_per_second, ..
    } = run;
    let start = Instant::now();
    let Contents { module: bytes, code } = bundled.map_or_else(|| bundle::read(&file), Ok).map_err(in_file(&file))?;
    let session = feed.map(Session::new);
    let watched = hot_reload.map(|_| Mutex::new(WatchedFile::new(&file, &bytes)));
    let module = match &session {
        Some(session) => session.read_module(bytes),
        None => Module::read(bytes),
    };
    let module = Arc::new(module.map_err(in_file(&file))?);
    let reading = start.elapsed();
    if !no_cache {
        service.cache_dir = service::default_cache_dir();
    }
    service.is_sampled = samples_per_second.is_some();
    let service = Service::new(service);
    let reloadable = hot_reload.is_some() || session.is_some();
    let options = Options {
        settings: Settings { args, program: file.clone(), reloadable, ..Settings::default() },
        executor: service.clone(),
        host_natives: session.as_ref().and_then(Session::natives),
        supervisor: Box::new(Process { watched, session: session.clone() }),
    };
    platform::with_large_stack(STACK_SIZE, || {
        let program = Program::new(module, options).map_err(in_file(&file))?;
        debugging.map_or(Ok(()), |debugging| debugging.attach(&program))?;
        if !code.is_some_and(|code| service.use_precompiled(&program.linked(), code)) {
            service.use_precompiled_file(&program.linked());
        }
        if shows_stats {
            let (start_up, begun) = (StartUp { reading, linking: start.elapsed() - reading }, Instant::now());
            at_exit::add(move || print_stats(start_up, begun.elapsed(), service.stats()))?;
        }
        if let Some(rate) = samples_per_second {
            at_exit::add(profile::of_time(rate, &file)?)?;
        }
        if run.samples_allocations {
            at_exit::add(profile::of_allocations(&file)?)?;
        }
        if let Some(path) = &run.heap_snapshot {
            at_exit::add(heap::start(path.as_deref(), &file)?)?;
        }
        hot_reload.inspect(|rules| rules.set_for(program.realm()));
        session.as_ref().map_or(Ok(()), |session| session.begin(&program))?;
        Thread::enter(program.realm(), || {
            let run = || session.as_ref().map_or_else(|| program.run(), |session| session.run(&program));
            if let Err(thrown) = runtime::contain_panic(run) {
                report(&program, Thread::current().take_failure(thrown));
                exit(1);
            }
            exit(0)
        })
    })?
}

/// Ends the process from any thread, without waiting for the others or freeing anything.
pub(super) fn exit(status: i32) -> ! {
    at_exit::write_reports();
    gc::blocking(|| {
        super::dap::report_exit(status);
        process::exit(status)
    })
}

/// Prints an uncaught exception, or ends the process for any other failure.
fn report(program: &Program, failure: Failure) {
    match failure {
        Failure::Exception(exception) => {
            let text = runtime::describe_uncaught(exception);
            output::print(text.as_bytes());
            gc::blocking(|| platform::desktop::report_failure(&text));
        }
        Failure::Abort(Abort::Exit(status)) => exit(status),
        Failure::Abort(Abort::Invalid(reason)) => {
            complain_of_failure(format_args!("{}: {reason}", program.realm().settings().program.display()));
            exit(1)
        }
        // The panic hook has printed it.
        Failure::Abort(Abort::Panic(_)) => exit(PANIC_STATUS),
        Failure::Abort(Abort::Interrupted | Abort::DeadlinePassed) => unreachable!("only a host interrupts"),
    }
}

/// The command's answers to what a program asks of its host.
struct Process {
    watched: Option<Mutex<WatchedFile>>,
    session: Option<Arc<Session>>,
}

impl Supervisor for Process {
    fn thread_failed(&self, program: &Arc<Program>, failure: Failure) {
        report(program, failure);
    }

    fn check_reload(&self, program: &Arc<Program>, other_file: Option<&Path>) -> runtime::Result<bool> {
        if let Some(session) = &self.session {
            return session.check_reload();
        }
        let prepared = self.watched.as_ref().and_then(|file| gc::blocking(|| file.lock().prepare(program, other_file)));
        prepared.map_or(Ok(false), reloading::apply)
    }

    fn load_plugin(&self, program: &Arc<Program>, file: &Path) -> runtime::Result<bool> {
        let outcome = reload::load_plugin(program, file)?;
        Ok(outcome.map_err(|reason| complain(format_args!("{}: {reason}", file.display()))).is_ok())
    }

    fn frame_boundary(&self, _: &Arc<Program>) -> runtime::Result<()> {
        self.session.as_ref().map_or(Ok(()), |session| session.frame_boundary())
    }
}
