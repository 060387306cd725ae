//! The crash handler: a report before a fatal signal ends the process.
//!
//! A report cannot be made safely: the thread may have stopped inside `malloc` or holding any lock. So it gets a fresh
//! stack and a deadline, and whatever goes wrong in it, the process still dies of the first signal.
//!
//! SIGTERM is no fault, and can stop compiled code between two calls, where nothing says which line it is at. So that
//! thread first goes on to its next poll.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use crate::platform::crash::{Crash, Postpone};
use crate::platform::stream::{Standard, Stream};
use crate::platform::{Frame, Position, with_large_stack};

const SIGNALS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTERM];
const REPORT_STACK_BYTES: usize = 1 << 20;
const REPORT_SECONDS: u32 = 3;
/// How long SIGTERM waits for a poll, which a long native does not reach.
const POSTPONE_SECONDS: u32 = 1;

static REPORT: OnceLock<fn(&Crash<'_>)> = OnceLock::new();
static POSTPONE: OnceLock<Postpone> = OnceLock::new();
/// A second SIGTERM must not cut the report of the first short. An alarm ends the process if that report hangs.
static IS_TERMINATING: AtomicBool = AtomicBool::new(false);
static FIRST_THREAD: AtomicUsize = AtomicUsize::new(0);
static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Has `report` run on the thread that crashes, after buffered output has been written.
///
/// Call it before the collector starts, which passes the faults that are not its own on to the handler that it finds.
pub(crate) fn report_crashes(report: fn(&Crash<'_>), postpone: Postpone) {
    if REPORT.set(report).is_ok() && POSTPONE.set(postpone).is_ok() {
        SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)).for_each(handle);
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: an all-zero `sigaction` is valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn handle(signal: c_int) {
    // SAFETY: an all-zero `sigaction` is valid, and the handler has the type that the flags say.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn unblock(signal: c_int) {
    // SAFETY: the set is initialised before it is read.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// # Safety
/// Only the system calls it, as a signal handler.
unsafe extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if signal == libc::SIGTERM && (IS_TERMINATING.swap(true, SeqCst) || postpone_termination()) {
        return;
    }
    // SAFETY: the system passes the thread's context.
    let position = position(unsafe { &*context.cast() });
    report_and_die(signal, Some(position));
}

fn postpone_termination() -> bool {
    let is_postponed = POSTPONE.get().is_some_and(|postpone| postpone(|| report_and_die(libc::SIGTERM, None)));
    if is_postponed {
        handle(libc::SIGALRM);
        // SAFETY: it has no preconditions.
        unsafe { libc::alarm(POSTPONE_SECONDS) };
    }
    is_postponed
}

fn report_and_die(signal: c_int, position: Option<Position>) {
    // SAFETY: none of these calls has preconditions.
    unsafe {
        let this_thread = libc::pthread_self() as usize;
        match FIRST_THREAD.compare_exchange(0, this_thread, SeqCst, SeqCst) {
            Ok(_) => {
                // An alarm comes first only if a postponed SIGTERM has waited in vain.
                let signal = if signal == libc::SIGALRM { libc::SIGTERM } else { signal };
                FIRST_SIGNAL.store(signal, SeqCst);
                handle(libc::SIGALRM);
                SIGNALS.into_iter().chain([libc::SIGALRM]).for_each(unblock);
                libc::alarm(REPORT_SECONDS);
                with_large_stack(REPORT_STACK_BYTES, || report(signal, position)).ok();
            }
            Err(first) if first != this_thread && signal != libc::SIGALRM => _ = libc::sleep(REPORT_SECONDS),
            Err(_) => {}
        }
        let signal = FIRST_SIGNAL.load(SeqCst);
        libc::signal(signal, libc::SIG_DFL);
        unblock(signal);
        libc::raise(signal);
    }
}

fn report(signal: c_int, position: Option<Position>) {
    // Not every stream: a thread that waits for input holds that stream's lock.
    Stream::standard(Standard::Output).flush();
    // SAFETY: the text of a known signal is static.
    let description = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_str().unwrap_or_default();
    if let Some(report) = REPORT.get() {
        report(&Crash { signal, description, position });
    }
}

pub(super) fn position(context: &libc::ucontext_t) -> Position {
    let [return_address, pointer, stack_pointer] = registers(context);
    Position { frame: Frame { pointer, return_address }, stack_pointer }
}

/// The program counter, the frame pointer and the stack pointer.
#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::ucontext_t) -> [usize; 3] {
    [libc::REG_RIP, libc::REG_RBP, libc::REG_RSP].map(|register| context.uc_mcontext.gregs[register as usize] as usize)
}

/// The program counter, the frame pointer and the stack pointer.
#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
fn registers(context: &libc::ucontext_t) -> [usize; 3] {
    [context.uc_mcontext.pc, context.uc_mcontext.regs[29], context.uc_mcontext.sp].map(|register| register as usize)
}

/// The program counter, the frame pointer and the stack pointer.
#[cfg(target_os = "macos")]
fn registers(context: &libc::ucontext_t) -> [usize; 3] {
    // SAFETY: the system passes a whole context.
    let state = unsafe { &(*context.uc_mcontext).__ss };
    [state.__pc, state.__fp, state.__sp].map(|register| register as usize)
}
