//! The compile service, as a host sets it up.

use std::path::PathBuf;
use std::sync::Arc;

use crate::service::{self, CompileStats, Mode, Service};

/// How an [`Engine`] compiles.
///
/// ```
/// let engine = hlift::Engine::new(hlift::Config::new().mode(hlift::Mode::Jit).compile_threads(0));
/// assert_eq!(engine.stats().compilations, 0);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Config(service::Config);

impl Config {
    /// Tiered, with no cache, and with background threads on all cores but one, up to four.
    pub fn new() -> Config {
        Config::default()
    }

    /// Which tiers run code.
    pub fn mode(self, mode: Mode) -> Config {
        Config(service::Config { mode, ..self.0 })
    }

    /// How many threads may compile in the background. With none, the thread that finds a function hot compiles it.
    pub fn compile_threads(self, threads: usize) -> Config {
        Config(service::Config { threads: Some(threads), ..self.0 })
    }

    /// Keeps compiled code in this folder between runs.
    pub fn cache_dir(self, folder: impl Into<PathBuf>) -> Config {
        Config(service::Config { cache_dir: Some(folder.into()), ..self.0 })
    }

    /// Keeps compiled code where the command does: in `HLIFT_CACHE_DIR`, or else in the user's cache folder.
    pub fn user_cache(self) -> Config {
        Config(service::Config { cache_dir: service::default_cache_dir(), ..self.0 })
    }

    /// Whether compiled code keeps the source line of every instruction, for a [`Profiler`](crate::Profiler).
    /// Such code has its own place in the cache, and precompiled code must have been made with the same choice.
    pub fn profiled(self, is_sampled: bool) -> Config {
        Config(service::Config { is_sampled, ..self.0 })
    }

    /// Whether to name compiled functions for Linux `perf`.
    pub fn perf_map(self, perf_map: bool) -> Config {
        Config(service::Config { perf_map, ..self.0 })
    }
}

/// Compiles for any number of instances. Its clones are the same engine.
#[derive(Clone)]
pub struct Engine(pub(super) Arc<Service>);

impl Engine {
    /// Starts no thread until there is something to compile.
    pub fn new(config: Config) -> Engine {
        Engine(Service::new(service::Config { shares_code: true, ..config.0 }))
    }

    /// What it has done so far, for all its instances.
    pub fn stats(&self) -> CompileStats {
        self.0.stats()
    }
}

impl Default for Engine {
    fn default() -> Engine {
        Engine::new(Config::new())
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
