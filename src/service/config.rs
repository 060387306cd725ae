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
}
