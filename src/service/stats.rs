//! What a service has done.

use std::time::Duration;

/// Times are summed over all threads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stats {
    /// Functions that began in the interpreter.
    pub interpreted_functions: u64,
    /// Functions that were given machine code, from whatever source.
    pub native_functions: u64,
    /// Loops that were given machine code while they ran.
    pub native_loops: u64,
    /// Functions and loops that Cranelift compiled.
    pub compilations: u64,
    pub cache_hits: u64,
    pub precompiled_hits: u64,
    /// Functions that stay in the interpreter because they could not be compiled.
    pub refusals: u64,
    pub code_bytes: u64,
    pub optimising: Duration,
    pub lowering: Duration,
    pub generating: Duration,
    pub loading: Duration,
}
