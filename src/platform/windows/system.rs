//! Facts about the system and the process: names, clocks, the locale and the keyboard.

use std::ffi::{CStr, OsString};
use std::io::{self, IsTerminal};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FILETIME, HANDLE, WAIT_TIMEOUT};
use windows_sys::Win32::Globalization::GetUserDefaultLocaleName;
use windows_sys::Win32::Media::{timeBeginPeriod, timeEndPeriod};
use windows_sys::Win32::System::Console::{ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, GetConsoleMode, SetConsoleMode};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetProcessTimes, GetThreadTimes, WaitForSingleObject,
};

use super::{check, pipe};
use crate::platform::readiness::Wait;

/// As `Sys.systemName` spells it.
pub(crate) const NAME: &str = "Windows";

/// The user's language and region.
pub(crate) fn locale() -> Option<OsString> {
    /// `LOCALE_NAME_MAX_LENGTH`.
    const CAPACITY: usize = 85;
    let mut name = [0; CAPACITY];
    // SAFETY: the buffer has the length given.
    let len_with_nul = unsafe { GetUserDefaultLocaleName(name.as_mut_ptr(), CAPACITY as i32) };
    Some(OsString::from_wide(&name[..(len_with_nul as usize).checked_sub(1)?]))
}

/// Sets how C code names days and months. False if the system has no such locale.
pub(crate) fn set_time_locale(name: &CStr) -> bool {
    // SAFETY: the name ends in NUL.
    !unsafe { libc::setlocale(libc::LC_TIME, name.as_ptr()) }.is_null()
}

/// Processor time used by the whole process.
pub(crate) fn process_cpu_time() -> Duration {
    // SAFETY: the call has no preconditions.
    cpu_time(unsafe { GetCurrentProcess() }, GetProcessTimes)
}

/// Processor time used by the calling thread.
pub(crate) fn thread_cpu_time() -> Duration {
    // SAFETY: the call has no preconditions.
    cpu_time(unsafe { GetCurrentThread() }, GetThreadTimes)
}

type ReadTimes = unsafe extern "system" fn(HANDLE, *mut FILETIME, *mut FILETIME, *mut FILETIME, *mut FILETIME) -> i32;

fn cpu_time(owner: HANDLE, read: ReadTimes) -> Duration {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the pointers are to live locals.
    unsafe { read(owner, &mut created, &mut ended, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

/// Time since some fixed moment, on a clock that nobody can set and that all processes share.
pub(crate) fn monotonic_time() -> Duration {
    let (mut count, mut frequency) = (0, 1);
    // SAFETY: the pointers are to live locals.
    unsafe {
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut frequency);
    }
    Duration::from_secs_f64(count as f64 / frequency as f64)
}

/// Bytes of the process that are in physical memory.
pub(crate) fn resident_memory() -> Option<u64> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the structure has the size given.
    check(unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size_of_val(&counters) as u32) })
        .ok()?;
    Some(counters.WorkingSetSize as u64)
}

/// Runs `wait` while timeouts are kept to a millisecond. Otherwise they end in steps of 15.6 ms, a whole frame.
pub(crate) fn with_fine_timer<T>(wait: impl FnOnce() -> T) -> T {
    const MILLISECONDS: u32 = 1;
    // SAFETY: the call has no preconditions.
    unsafe { timeBeginPeriod(MILLISECONDS) };
    let result = wait();
    // SAFETY: as above.
    unsafe { timeEndPeriod(MILLISECONDS) };
    result
}

/// Waits until standard input has something to read. False if the wait ends first.
pub(crate) fn wait_for_input(wait: &Wait) -> io::Result<bool> {
    let (input, timeout) = (io::stdin(), wait.timeout);
    if !input.is_terminal() {
        // A file is no pipe, and so is reported as ready.
        return Ok(pipe::wait_for_data(&input, timeout));
    }
    let milliseconds = timeout.as_millis().try_into().unwrap_or(u32::MAX);
    // SAFETY: the handle is open.
    Ok(unsafe { WaitForSingleObject(input.as_raw_handle(), milliseconds) } != WAIT_TIMEOUT)
}

/// Runs `read` while a console passes on each key at once, with no echo.
pub(crate) fn with_single_keys<T>(read: impl FnOnce() -> T) -> T {
    let (input, mut saved) = (io::stdin().as_raw_handle(), 0);
    // SAFETY: the pointer is to a live local, and a handle that is no console is refused.
    unsafe {
        GetConsoleMode(input, &mut saved);
        SetConsoleMode(input, saved & !(ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT));
    }
    let result = read();
    // SAFETY: as above.
    unsafe { SetConsoleMode(input, saved) };
    result
}

/// Whether the process is ending and its other threads have been killed, perhaps holding locks. The system runs the
/// destructors of the last thread's locals only then, so those must take no lock.
pub(crate) fn has_killed_other_threads() -> bool {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}
