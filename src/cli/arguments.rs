//! The command line.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use lexopt::{Arg, Parser, ValueExt};

use super::{Error, Result};
use crate::service::{Config, Listing, Mode};

/// What runs when no file is named.
const BOOT_FILE: &str = "hlboot.dat";

pub(super) enum Command {
    Help,
    Version,
    Run(Run),
    /// Its file is an `.hxml`.
    Watch(Run),
    Check {
        file: PathBuf,
    },
    Dump {
        file: PathBuf,
        function: Option<String>,
        listing: Option<Listing>,
    },
    Precompile {
        file: PathBuf,
    },
    Bundle {
        file: PathBuf,
        output: PathBuf,
    },
    Assemble {
        source: PathBuf,
        output: PathBuf,
    },
}

#[derive(Default)]
pub(super) struct Run {
    pub file: PathBuf,
    /// The module, if the file is an executable that holds it.
    pub bundled: Option<Vec<u8>>,
    pub args: Vec<OsString>,
    pub service: Config,
    pub no_cache: bool,
    pub hot_reload: bool,
    pub shows_stats: bool,
    pub samples_per_second: Option<NonZeroU32>,
}

fn usage(problem: impl std::fmt::Display) -> Error {
    Error(format!("{problem}; see `hlift --help`"))
}

pub(super) fn parse(words: Vec<OsString>) -> Result<Command> {
    let name = words.first().and_then(|word| word.to_str()).unwrap_or_default();
    match name {
        "check" | "dump" | "assemble" | "precompile" | "bundle" => parse_tool(name, Parser::from_args(&words[1..])),
        "watch" if words.len() == 1 => Err("`watch` needs an .hxml file".into()),
        "watch" => parse_run(Parser::from_args(&words[1..])).map(|command| match command {
            Command::Run(run) => Command::Watch(run),
            other => other,
        }),
        _ => parse_run(Parser::from_args(&words)),
    }
    .map_err(usage)
}

type Parsed<T = Command> = std::result::Result<T, lexopt::Error>;

fn parse_tool(name: &str, mut parser: Parser) -> Parsed {
    let (mut file, mut function, mut output, mut listing) = (None, None, None, None);
    while let Some(arg) = parser.next()? {
        match (name, arg) {
            (_, Arg::Short('h') | Arg::Long("help")) => return Ok(Command::Help),
            ("dump", Arg::Long("function")) => function = Some(parser.value()?.string()?),
            ("dump", Arg::Long("ir")) if listing.is_none() => listing = Some(Listing::Ir),
            ("dump", Arg::Long("clif")) if listing.is_none() => listing = Some(Listing::Clif),
            ("dump", Arg::Long("asm")) if listing.is_none() => listing = Some(Listing::Assembly),
            ("assemble" | "bundle", Arg::Short('o')) => output = Some(parser.value()?.into()),
            (_, Arg::Value(value)) if file.is_none() => file = Some(PathBuf::from(value)),
            (_, arg) => return Err(arg.unexpected()),
        }
    }
    let file = file.ok_or_else(|| format!("`{name}` needs a file"))?;
    let output = output.ok_or_else(|| format!("`{name}` needs `-o FILE`"));
    Ok(match name {
        "check" => Command::Check { file },
        "dump" => Command::Dump { file, function, listing },
        "precompile" => Command::Precompile { file },
        "bundle" => Command::Bundle { file, output: output? },
        _ => Command::Assemble { source: file, output: output? },
    })
}

fn parse_run(mut parser: Parser) -> Parsed {
    let mut run = Run::default();
    let mut file = None;
    while file.is_none() {
        // As in HashLink, a shipped game gets the options that are not ours, such as `-windowed` or `+connect`.
        if let Some(mut rest) = parser.try_raw_args()
            && rest.peek().is_some_and(is_foreign_option)
            && Path::new(BOOT_FILE).is_file()
        {
            run.args.extend(rest.by_ref());
            break;
        }
        match parser.next()? {
            None => break,
            Some(Arg::Value(value)) => file = Some(value),
            Some(Arg::Short('h') | Arg::Long("help")) => return Ok(Command::Help),
            Some(Arg::Long("version")) => return Ok(Command::Version),
            Some(Arg::Long("mode")) => run.service.mode = parser.value()?.parse_with(parse_mode)?,
            Some(Arg::Long("no-cache")) => run.no_cache = true,
            Some(Arg::Long("compile-threads")) => run.service.threads = Some(parser.value()?.parse()?),
            Some(Arg::Long("stats")) => run.shows_stats = true,
            Some(Arg::Long("perf-map")) => run.service.perf_map = true,
            Some(Arg::Long("hot-reload")) => run.hot_reload = true,
            Some(Arg::Long(flag @ ("debug" | "debug-wait"))) => {
                return Err(format!("--{flag} is not supported: HashLink's debugger cannot attach to hlift").into());
            }
            Some(Arg::Long("profile")) => run.samples_per_second = Some(parser.value()?.parse()?),
            Some(arg) => return Err(arg.unexpected()),
        }
    }
    run.args.extend(parser.raw_args()?);
    run.file = match file {
        Some(file) => file.into(),
        None if Path::new(BOOT_FILE).is_file() => BOOT_FILE.into(),
        None => return Err(format!("no module is named, and there is no {BOOT_FILE} here").into()),
    };
    Ok(Command::Run(run))
}

/// Whether a word looks like an option, but is none that the help lists or that `hl` has.
fn is_foreign_option(word: &std::ffi::OsStr) -> bool {
    let word = word.to_string_lossy();
    let name = word.split('=').next().unwrap_or_default();
    let options = include_str!("help.txt").split_once("Options:").map_or("", |(_, options)| options);
    let mut known = options.split([' ', ',', '\n']).chain(["--debug", "--debug-wait"]);
    word.starts_with(['-', '+']) && !known.any(|option| option == name)
}

fn parse_mode(name: &str) -> std::result::Result<Mode, &'static str> {
    match name {
        "tiered" => Ok(Mode::Tiered),
        "jit" => Ok(Mode::Jit),
        "interp" => Ok(Mode::Interp),
        _ => Err("the mode is one of tiered, jit and interp"),
    }
}
