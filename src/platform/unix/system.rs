//! Facts about the system and the process: names, clocks, the locale and the keyboard.

use std::cell::Cell;
use std::ffi::{CStr, OsString};
use std::time::Duration;

use super::readiness;
use crate::platform::readiness::{Event, Wait};

/// As `Sys.systemName` spells it.
pub(crate) const NAME: &str = if cfg!(target_os = "macos") { "Mac" } else { "Linux" };

/// The user's language and region.
pub(crate) fn locale() -> Option<OsString> {
    std::env::var_os("LANG")
}

/// Sets how C code on this thread names days and months. False if the system has no such locale.
pub(crate) fn set_time_locale(name: &CStr) -> bool {
    thread_local! {
        /// Any other that the thread has used is the host's to free.
        static OURS: Cell<libc::locale_t> = const { Cell::new(std::ptr::null_mut()) };
    }

    // SAFETY: the name ends in NUL, and the replaced locale is no longer in use when it is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_TIME_MASK, name.as_ptr(), std::ptr::null_mut());
        if locale.is_null() {
            return false;
        }
        let replaced = libc::uselocale(locale);
        if replaced == OURS.replace(locale) && !replaced.is_null() {
            libc::freelocale(replaced);
        }
    }
    true
}

/// Processor time used by the whole process.
pub(crate) fn process_cpu_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Processor time used by the calling thread.
pub(crate) fn thread_cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Time since some fixed moment, on a clock that nobody can set and that all processes share.
pub(crate) fn monotonic_time() -> Duration {
    read_clock(libc::CLOCK_MONOTONIC)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Bytes of the process that are in physical memory.
#[cfg(target_os = "linux")]
pub(crate) fn resident_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// Bytes of the process that are in physical memory.
#[cfg(target_os = "macos")]
pub(crate) fn resident_memory() -> Option<u64> {
    // SAFETY: the structure holds only integers, and has the size given.
    unsafe {
        let (mut task, size) = (std::mem::zeroed::<libc::proc_taskinfo>(), size_of::<libc::proc_taskinfo>() as i32);
        let filled = libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), size);
        (filled == size).then_some(task.pti_resident_size)
    }
}

/// Runs `wait` while timeouts are kept to a millisecond, as they always are here.
pub(crate) fn with_fine_timer<T>(wait: impl FnOnce() -> T) -> T {
    wait()
}

/// Waits until reading standard input would not block. False if the wait ends first.
pub(crate) fn wait_for_input(wait: &Wait) -> std::io::Result<bool> {
    Ok(readiness::wait(&[(std::io::stdin(), Event::Read)], wait)?[0])
}

/// Runs `read` while a terminal passes on each key at once, with no echo.
pub(crate) fn with_single_keys<T>(read: impl FnOnce() -> T) -> T {
    // SAFETY: the structure holds only integers.
    let mut saved: libc::termios = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live local.
    let is_terminal = unsafe { libc::tcgetattr(libc::STDIN_FILENO, &mut saved) } == 0;
    let apply = |mode: &libc::termios| {
        if is_terminal {
            // SAFETY: the pointer is to a live value.
            unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, mode) };
        }
    };
    let mut raw = saved;
    // SAFETY: the pointer is to a live local.
    unsafe { libc::cfmakeraw(&mut raw) };
    apply(&raw);
    let result = read();
    apply(&saved);
    result
}

/// Never, since here the other threads run until the process is gone.
pub(crate) fn has_killed_other_threads() -> bool {
    false
}
