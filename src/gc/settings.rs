//! What the environment and the host may change.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const STRESS_VARIABLE: &str = "HLIFT_GC_STRESS";
const CHECK_VARIABLE: &str = "HLIFT_GC_CHECK";

static ENABLED: AtomicBool = AtomicBool::new(true);
static HEAP_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static STRESS: LazyLock<usize> = LazyLock::new(|| number(STRESS_VARIABLE).unwrap_or(0));
static CHECK: LazyLock<bool> = LazyLock::new(|| number(CHECK_VARIABLE).is_ok_and(|value| value != 0));

/// An environment variable of the collector's that does not hold a number.
#[derive(Debug, thiserror::Error)]
#[error("{name} must be a whole number, not {value:?}")]
pub(crate) struct BadVariable {
    name: &'static str,
    value: std::ffi::OsString,
}

/// Unset and empty mean 0.
fn number(name: &'static str) -> Result<usize, BadVariable> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(0) };
    value.to_str().and_then(|text| text.parse().ok()).ok_or(BadVariable { name, value })
}

/// Reports a variable that the collector would ignore because it cannot read it.
pub(crate) fn check_environment() -> Result<(), BadVariable> {
    number(STRESS_VARIABLE).and(number(CHECK_VARIABLE)).map(drop)
}

/// In stress mode, the number of allocations from one collection to the next.
#[inline]
pub(super) fn stress_interval() -> Option<NonZeroUsize> {
    NonZeroUsize::new(*STRESS)
}

pub(super) fn is_checking() -> bool {
    *CHECK
}

/// Turns on or off the collections that allocation sets off. Explicit ones still run.
pub(crate) fn set_enabled(enabled: bool) {
    ENABLED.store(enabled, Relaxed);
}

pub(super) fn is_enabled() -> bool {
    ENABLED.load(Relaxed)
}

/// Makes allocation fail when, even after a full collection, the blocks in use would exceed `bytes`.
pub(crate) fn set_heap_limit(bytes: Option<usize>) {
    HEAP_LIMIT.store(bytes.unwrap_or(usize::MAX), Relaxed);
}

pub(super) fn heap_limit() -> usize {
    HEAP_LIMIT.load(Relaxed)
}
