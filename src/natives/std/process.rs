//! `Sys.command` and `sys.io.Process`.

use std::io::{BufReader, ErrorKind, PipeReader, PipeWriter, Read};
use std::process::{Child, ExitStatus};
use std::time::Instant;

use parking_lot::Mutex;

use super::bytes::{view, view_mut};
use super::output;
use super::text::to_os;
use super::wait::{self, Deadline};
use crate::gc;
use crate::natives::abi::{Abstract, Named, Native, Ref, natives};
use crate::platform::child;
use crate::runtime::{self, Array, Bytes, Result, Thread, Type};

pub(super) const NATIVES: &[Native] = natives![
    sys_command / 1,
    process_run / 3,
    process_stdout_read / 4,
    process_stderr_read / 4,
    process_stdin_write / 4,
    process_stdin_close,
    process_exit,
    process_pid,
    process_close,
    process_kill,
];

/// Each part has its own lock, so that threads can serve the pipes side by side. A closed pipe is `None`.
struct Process {
    child: Mutex<Child>,
    input: Mutex<Option<PipeWriter>>,
    output: Source,
    errors: Source,
}

type Source = Mutex<Option<BufReader<PipeReader>>>;

impl Named for Process {
    const NAME: &'static str = "hl_process";
}

impl Drop for Process {
    fn drop(&mut self) {
        // Lets the system forget a child that has ended.
        self.child.get_mut().try_wait().ok();
    }
}

/// Waits for a child to end. `None` if the system cannot tell how it did.
fn wait_for_exit(child: &Mutex<Child>) -> Result<Option<ExitStatus>> {
    // No system has one wait for both a child and an interrupt. Short commands are noticed soon, long ones cheaply.
    let start = Instant::now();
    loop {
        let status = child.lock().try_wait();
        match status {
            Ok(None) => wait::pause(Deadline::after((start.elapsed().as_secs_f64() / 32.0).clamp(50e-6, 10e-3)))?,
            _ => return Ok(status.ok().flatten()),
        }
    }
}

/// The exit code, or the fatal signal times 256.
///
/// # Safety
/// The line must end with a NUL.
unsafe fn sys_command(line: Bytes) -> Result<i32> {
    // SAFETY: the caller's promise.
    let line = unsafe { to_os(line) };
    let realm = Thread::current().realm();
    let spawned = gc::blocking(|| {
        output::flush(realm);
        child::shell(&line).spawn()
    });
    let Ok(child) = spawned else { return Ok(-1) };
    let status = wait_for_exit(&Mutex::new(child))?;
    Ok(status.and_then(|status| status.code().or(child::fatal_signal(status).map(|signal| signal << 8))).unwrap_or(-1))
}

/// Without `arguments`, `program` is a whole command line. Null if no process can be made.
///
/// # Safety
/// Each text must end with a NUL.
unsafe fn process_run(program: Bytes, arguments: Option<Array>, detached: bool) -> Result<Option<Abstract<Process>>> {
    if arguments.is_some_and(|arguments| arguments.element_type() != Type::BYTES) {
        return Ok(None);
    }
    // SAFETY: the caller's promise, and the elements are bytes.
    let (program, arguments) = unsafe {
        let copy = |text: &Option<Bytes>| text.map(|text| to_os(text).into_owned()).ok_or_else(runtime::null_access);
        (to_os(program), arguments.map(|all| all.as_slice().iter().map(copy).collect::<Result<Vec<_>>>()).transpose()?)
    };
    let Ok(piped) = gc::blocking(|| child::start(&program, arguments.as_deref(), detached)) else { return Ok(None) };
    let process = Process {
        child: Mutex::new(piped.child),
        input: Mutex::new(Some(piped.input)),
        output: Mutex::new(Some(BufReader::new(piped.output))),
        errors: Mutex::new(Some(BufReader::new(piped.errors))),
    };
    Abstract::new(process).map(Some)
}

/// Waits for at least one byte. -1 at the end.
fn read(source: &Source, buffer: &mut [u8]) -> Result<i32> {
    let count = wait::for_io(Deadline::Never, |timeout| {
        let mut source = source.lock();
        let Some(pipe) = source.as_mut() else { return Ok(Some(0)) };
        let is_ready = !pipe.buffer().is_empty() || child::wait_for_output(pipe.get_ref(), timeout)?;
        is_ready.then(|| pipe.read(buffer)).transpose()
    })?;
    Ok(count.ok().filter(|&count| count > 0).map_or(-1, |count| count as i32))
}

/// # Safety
/// The range must lie inside `buffer`.
unsafe fn process_stdout_read(process: Abstract<Process>, buffer: Option<Bytes>, pos: i32, len: i32) -> Result<i32> {
    // SAFETY: the caller's promise.
    read(&process.output, unsafe { view_mut(buffer, pos, len) }?)
}

/// # Safety
/// The range must lie inside `buffer`.
unsafe fn process_stderr_read(process: Abstract<Process>, buffer: Option<Bytes>, pos: i32, len: i32) -> Result<i32> {
    // SAFETY: the caller's promise.
    read(&process.errors, unsafe { view_mut(buffer, pos, len) }?)
}

/// # Safety
/// The range must lie inside `bytes`.
unsafe fn process_stdin_write(process: Abstract<Process>, bytes: Option<Bytes>, pos: i32, len: i32) -> Result<i32> {
    // SAFETY: the caller's promise.
    let mut rest = unsafe { view(bytes, pos, len) }?;
    while !rest.is_empty() {
        let written = wait::for_io(Deadline::Never, |timeout| {
            child::write_input(process.input.lock().as_mut().ok_or(ErrorKind::BrokenPipe)?, rest, timeout)
        })?;
        let Ok(count) = written else { return Ok(-1) };
        rest = &rest[count..];
    }
    Ok(len)
}

fn process_stdin_close(process: Abstract<Process>) -> bool {
    gc::blocking(|| process.input.lock().take().is_some())
}

/// Waits for the exit code, unless the caller gives a place to learn that the process is still `running`.
fn process_exit(process: Abstract<Process>, running: Option<Ref<bool>>) -> Result<i32> {
    /// Marks the number of a fatal signal.
    const SIGNALLED: i32 = 0x4000_0000;

    if let Some(running) = running {
        running.set(matches!(process.child.lock().try_wait(), Ok(None)));
        if running.get() {
            return Ok(0);
        }
    }
    let code = |status: ExitStatus| status.code().or(child::fatal_signal(status).map(|signal| SIGNALLED | signal));
    Ok(wait_for_exit(&process.child)?.and_then(code).unwrap_or(-1))
}

fn process_pid(process: Abstract<Process>) -> i32 {
    process.child.lock().id() as i32
}

/// Closes the pipes, and leaves the process running.
fn process_close(process: Abstract<Process>) {
    gc::blocking(|| {
        // The readers first: a write that is under way may be waiting for them to go.
        *process.output.lock() = None;
        *process.errors.lock() = None;
        *process.input.lock() = None;
    });
}

fn process_kill(process: Abstract<Process>) {
    process.child.lock().kill().ok();
}
