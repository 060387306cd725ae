//! What a service has done.

use std::time::Duration;

/// What an engine has compiled. Times are summed over all threads.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CompileStats {
    /// Functions that began in the interpreter.
    pub interpreted_functions: u64,
    /// Functions that were given machine code, from whatever source.
    pub native_functions: u64,
    /// Loops that were given machine code while they ran.
    pub native_loops: u64,
    /// Functions and loops that Cranelift compiled.
    pub compilations: u64,
    /// Functions and loops whose code came from the cache.
    pub cache_hits: u64,
    /// Functions whose code came from a file that `hlift precompile` wrote.
    pub precompiled_hits: u64,
    /// Functions that stay in the interpreter because they could not be compiled.
    pub refusals: u64,
    /// The size of all machine code that was ever installed.
    pub code_bytes: u64,
    /// Time spent on inlining and hlift's other optimisations.
    pub optimising: Duration,
    /// Time spent making Cranelift IR.
    pub lowering: Duration,
    /// Time spent in Cranelift.
    pub generating: Duration,
    /// Time spent making code executable.
    pub loading: Duration,
}
