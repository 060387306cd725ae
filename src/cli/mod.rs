//! The `hlift` command, which stands in for `hl` and adds a few tools.
//!
//! `arguments` turns the command line into a [`Command`], and this file hands that to the module that carries it out:
//!
//! | File | Does |
//! |---|---|
//! | `run` | Runs a module as the process's one program. |
//! | `report`, `profile`, `heap` | Measure it, and `at_exit` writes their reports however it ends. |
//! | `reloading`, `watch` | Reload it when its file changes, and rebuild that file when a source changes. |
//! | `dap` | Serves an editor's debugger, and lets one attach. |
//! | `inspect` | `check`, `dump`, `precompile` and `assemble`, which run nothing. |
//! | `bundle` | Writes an executable that holds a module, and finds that module again. |

mod arguments;
mod at_exit;
mod bundle;
mod console;
mod dap;
mod error;
mod heap;
mod inspect;
mod profile;
mod reloading;
mod report;
mod run;
mod watch;

use std::process::ExitCode;

use arguments::{Command, Run};
use error::{Error, Result};

/// What runs when no file is named.
const BOOT_FILE: &str = "hlboot.dat";

/// Runs the command on the process's arguments.
pub fn main() -> ExitCode {
    match carry_out() {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error(message)) => {
            console::complain_of_failure(message);
            ExitCode::FAILURE
        }
    }
}

fn carry_out() -> Result {
    let args = std::env::args_os().skip(1).collect();
    if let Some((file, contents)) = bundle::own_module()? {
        return run::start(Run { file, bundled: Some(contents), args, ..Run::default() }, None);
    }
    match arguments::parse(args)? {
        Command::Show(text) => console::show(text),
        Command::Run(run) => run::start(run, None),
        Command::Watch(run, staying) => watch::watch(run, staying),
        Command::Dap => dap::serve(),
        Command::Check { file } => inspect::check(&file),
        Command::Dump { file, function, listing } => inspect::dump(&file, function.as_deref(), listing),
        Command::Heap { first, second } => heap::report(&first, second.as_deref()),
        Command::Precompile { file, uses_profile } => inspect::precompile(&file, uses_profile),
        Command::Bundle(options) => bundle::write(options),
        Command::Assemble { source, output } => inspect::assemble(&source, &output),
    }
}
