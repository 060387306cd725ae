//! Starting other programs, and reading how they ended.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::time::Duration;

use super::readiness::{self, Event};

/// A command that has the system's shell run `line`.
pub(crate) fn shell(line: &OsStr) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line);
    command
}

/// A running program, with its standard streams.
pub(crate) struct Piped {
    pub(crate) child: Child,
    pub(crate) input: Option<ChildStdin>,
    pub(crate) output: Option<PipeReader>,
    pub(crate) errors: Option<PipeReader>,
}

/// Starts `program` as `sys.io.Process` does. Without `arguments`, it is a whole command line.
/// `detached` asks for a console of its own, on systems that have them.
pub(crate) fn start(program: &OsStr, arguments: Option<&[OsString]>, _detached: bool) -> io::Result<Piped> {
    let spawn =
        |command: &mut Command| command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = match arguments {
        None => spawn(&mut shell(program)),
        Some(arguments) => spawn(Command::new(program).args(arguments)).or_else(|error| {
            // HashLink forks before it looks for the program: a script needs no `#!` line,
            // and a program that cannot be run is a process that fails, not an exception.
            let script = match error.raw_os_error() {
                Some(libc::ENOEXEC) => r#"exec "$0" "$@""#,
                Some(libc::ENOENT | libc::ENOTDIR | libc::EACCES) => {
                    r#"printf 'Command not found : %s\n' "$0" >&2; exit 1"#
                }
                _ => return Err(error),
            };
            spawn(shell(script.as_ref()).arg(program).args(arguments))
        }),
    }?;
    Ok(Piped {
        input: child.stdin.take(),
        output: child.stdout.take().map(|pipe| OwnedFd::from(pipe).into()),
        errors: child.stderr.take().map(|pipe| OwnedFd::from(pipe).into()),
        child,
    })
}

/// Waits until reading `pipe` would not block. False if `timeout` passes first.
pub(crate) fn wait_for_output(pipe: &PipeReader, timeout: Duration) -> io::Result<bool> {
    Ok(readiness::wait(&[(pipe.as_fd(), Event::Read)], timeout)?[0])
}

/// Writes as much as the pipe is sure to take without blocking. `None` if it has no room within `timeout`.
///
/// A child that has gone is an error here, where it would raise `SIGPIPE` and end the process.
pub(crate) fn write_input(pipe: &mut ChildStdin, bytes: &[u8], timeout: Duration) -> io::Result<Option<usize>> {
    if !readiness::wait(&[(pipe.as_fd(), Event::Write)], timeout)?[0] {
        return Ok(None);
    }
    // SAFETY: zeroed sets are valid, every pointer is to a live local or allowed to be null, and the thread's
    // mask is put back.
    unsafe {
        let (mut broken_pipe, mut saved) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut broken_pipe);
        libc::sigaddset(&mut broken_pipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &broken_pipe, &mut saved);
        let result = pipe.write(&bytes[..bytes.len().min(libc::PIPE_BUF)]).map(Some);
        if result.is_err() {
            libc::sigtimedwait(&broken_pipe, std::ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &saved, std::ptr::null_mut());
        result
    }
}

/// The signal that ended a program, on systems that have them.
pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
