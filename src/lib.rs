//! A Cranelift JIT for HashLink bytecode.

mod bytecode;
mod capi;
mod cli;
mod gc;
mod host;
mod interp;
mod jit;
mod link;
mod natives;
mod opt;
mod platform;
mod reload;
mod runtime;
mod service;

#[doc(hidden)]
pub use cli::main as command;
