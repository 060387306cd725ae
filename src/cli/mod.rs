//! The command.

mod arguments;
mod bundle;
mod inspect;
mod profile;
mod reloading;
mod report;
mod run;
mod watch;

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use arguments::{Command, Run};

use crate::bytecode::Module;

/// Why the command failed, in one line.
struct Error(String);

type Result<T = ()> = std::result::Result<T, Error>;

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Error {
        Error(error.to_string())
    }
}

/// Blames a file for an error.
fn in_file<E: Display>(file: &Path) -> impl Fn(E) -> Error {
    move |error| Error(format!("{}: {error}", file.display()))
}

fn load(file: &Path) -> Result<Module> {
    Module::read(std::fs::read(file).map_err(in_file(file))?).map_err(in_file(file))
}

/// Writes a line to standard error, if there still is one.
fn complain(message: impl Display) {
    writeln!(std::io::stderr(), "hlift: {message}").ok();
}

/// Writes to standard output. A reader that has seen enough is not an error.
fn show(text: impl Display) -> Result {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Runs the command on the process's arguments.
pub fn main() -> ExitCode {
    let args = std::env::args_os().skip(1).collect();
    let command = match bundle::own() {
        Some((file, module)) => Ok(Command::Run(Run { file, bundled: Some(module), args, ..Run::default() })),
        None => arguments::parse(args),
    };
    let outcome = command.and_then(|command| match command {
        Command::Help => show(include_str!("help.txt")),
        Command::Version => show(format_args!("hlift {}\n", env!("CARGO_PKG_VERSION"))),
        Command::Run(run) => run::start(run, None),
        Command::Watch(run) => run::watch(run),
        Command::Check { file } => inspect::check(&file),
        Command::Dump { file, function, listing } => inspect::dump(&file, function.as_deref(), listing),
        Command::Precompile { file } => inspect::precompile(&file),
        Command::Bundle { file, output } => bundle::write(&file, &output),
        Command::Assemble { source, output } => inspect::assemble(&source, &output),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error(message)) => {
            complain(message);
            ExitCode::FAILURE
        }
    }
}
