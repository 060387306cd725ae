//! How a service is set up.

use std::path::PathBuf;

/// Which tiers run code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Interprets each function at first, and compiles the hot ones in the background.
    #[default]
    Tiered,
    /// Compiles each function when it is first called.
    Jit,
    /// Never compiles.
    Interp,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    pub mode: Mode,
    /// How many threads may compile in the background, if not the default. With none, a hot function's caller does.
    pub threads: Option<usize>,
    /// Where compiled code is kept between runs.
    pub cache_dir: Option<PathBuf>,
    /// Whether to write the names of compiled functions where Linux `perf` looks for them.
    pub perf_map: bool,
    /// Whether compiled code can tell its source line at every instruction.
    pub is_sampled: bool,
}

/// Whether a switch for testing hlift itself is set. These may change or go at any time.
pub(super) fn is_switched_on(name: &str) -> bool {
    std::env::var_os(format!("HLIFT_INTERNAL_{name}")).is_some()
}

/// When a function moves up a tier.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub calls_to_profile: u32,
    calls_to_compile: u32,
    /// In one call.
    pub iterations_to_compile: u32,
}

impl Thresholds {
    /// Compiling an opcode costs about as much as interpreting it this often.
    pub(super) const USUAL: Thresholds =
        Thresholds { calls_to_profile: 8, calls_to_compile: 400, iterations_to_compile: 500 };
    /// Takes even a short test through every transition.
    pub(super) const EAGER: Thresholds =
        Thresholds { calls_to_profile: 1, calls_to_compile: 3, iterations_to_compile: 3 };

    pub(super) fn is_hot(self, calls: u32, iterations: u32) -> bool {
        calls.saturating_add(iterations / 4) >= self.calls_to_compile
    }
}
