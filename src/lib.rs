//! Runs Haxe programs that are compiled to HashLink bytecode, embeds them in games, and reloads them while they run.
//!
//! An [`Engine`] compiles, a [`Module`] is a loaded `.hl` file, and an [`Instance`] is a running copy of one.
//!
//! ```
//! use hlift::{Engine, Instance, Module};
//!
//! let module = Module::from_file("docs/examples/counter/counter.hl")?;
//! let game = Instance::builder(&Engine::default())
//!     .native("host", "log", |_, (line,): (String,)| Ok(println!("{line}")))
//!     .build(&module)?;
//!
//! // Checked once, here. The handle follows `Counter.add` across reloads.
//! let add = game.function::<(i32,), i32>("Counter.add")?;
//! assert_eq!(add.call(&game, (2,))?, 2);
//!
//! // The code is new, and the state is kept.
//! let report = game.reload(&Module::from_file("docs/examples/counter/counter-doubled.hl")?)?;
//! assert_eq!(report.changed, ["Counter.add"]);
//! assert_eq!(add.call(&game, (5,))?, 12);
//! # Ok::<(), hlift::Error>(())
//! ```
//!
//! A module is trusted code, like a shared library: hlift is not a sandbox.

// The lower layers have parts that only the command or one library uses.
#![cfg_attr(
    not(all(feature = "cli", feature = "fmt", feature = "sqlite", feature = "ssl", feature = "uv")),
    allow(dead_code, unused_imports)
)]

mod bytecode;
mod capi;
#[cfg(feature = "cli")]
mod cli;
mod debug;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod gc;
mod host;
mod interp;
mod jit;
mod link;
mod natives;
mod opt;
mod platform;
mod profile;
mod reload;
mod runtime;
mod service;
mod snapshot;
mod watch;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command;
pub use debug::DebugServer;
#[cfg(feature = "serde")]
pub use host::Serde;
pub use host::{
    Arguments, Buffer, Bytes, Class, ClassInfo, Closure, Config, Constructor, Context, Engine, Error, ErrorKind, Field,
    FromHaxe, Function, HaxeType, HostObject, Instance, InstanceBuilder, InterruptHandle, Library, MemberInfo, Method,
    Module, Number, Object, Parameters, PreparedReload, Reader, Result, StackFrame, ToHaxe, Value, WeakObject, Writer,
    heap,
};
pub use profile::{Profile, Profiler};
pub use reload::{ReloadReport, ReloadRules};
pub use runtime::Capability;
pub use service::{CompileStats, Mode};
pub use watch::{Build, WatchEvent, Watcher};
