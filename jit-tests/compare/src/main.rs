//! The benchmark recorder. `help.txt` says how to use it.

mod cases;
mod chart;
mod engine;
mod measure;
mod report;

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitCode};
use std::{env, fs, thread};

use lexopt::prelude::*;

use cases::{Case, GROUPS, Haxe, START_UP};
use engine::Engine;
use report::Table;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const START_UP_RUNS_FACTOR: usize = 5;

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this package is two levels down")
}

/// Runs a command that has to succeed, and returns what it printed.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Commands run in other folders, so a relative path is made absolute. A bare name is left for `PATH`.
fn program(name: OsString) -> Result<PathBuf> {
    let path = PathBuf::from(name);
    Ok(if path.components().count() > 1 { absolute(path)? } else { path })
}

#[derive(Default)]
struct Options {
    engines: Vec<Engine>,
    groups: Vec<String>,
    only: Vec<String>,
    modules: Vec<PathBuf>,
    haxe: OsString,
    runs: usize,
    chart: Option<PathBuf>,
}

fn parse_options() -> Result<Option<Options>> {
    let mut options = Options { haxe: env::var_os("HAXE").unwrap_or("haxe".into()), runs: 5, ..Options::default() };
    let (mut parser, mut hlift) = (lexopt::Parser::from_env(), None);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("hashlink") => options.engines.push(Engine::hashlink(program(parser.value()?)?)?),
            Long("hlc") => options.engines.push(Engine::hlc(absolute(parser.value()?)?)),
            Long("node") => options.engines.push(Engine::node(program(parser.value()?)?)?),
            Long("hlift") => options.engines.push(Engine::hlift(hlift.insert(program(parser.value()?)?), "")),
            Long("flags") => {
                let flags = parser.value()?.string()?;
                let hlift = default_hlift(&mut hlift, &mut options.engines)?;
                options.engines.push(Engine::hlift(&hlift, &flags));
            }
            Long("group") => options.groups.push(parser.value()?.string()?),
            Long("only") => options.only.extend(parser.value()?.string()?.split(',').map(String::from)),
            Long("module") => options.modules.push(absolute(parser.value()?)?),
            Long("haxe") => options.haxe = parser.value()?,
            Long("runs") => options.runs = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
            Long("chart") => options.chart = Some(parser.value()?.into()),
            Short('h') | Long("help") => return Ok(None),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if let Some(unknown) = options.groups.iter().find(|group| !GROUPS.contains(&group.as_str())) {
        return Err(format!("there is no group {unknown}").into());
    }
    default_hlift(&mut hlift, &mut options.engines)?;
    Ok(Some(options))
}

/// The last hlift named. If there is none, builds one and gives it a column.
fn default_hlift(named: &mut Option<PathBuf>, engines: &mut Vec<Engine>) -> Result<PathBuf> {
    if let Some(path) = named {
        return Ok(path.clone());
    }
    eprintln!("building hlift");
    let target = project().join("target");
    let build = ["build", "--release", "--bin", "hlift", "--target-dir"];
    output_of(Command::new(env!("CARGO")).current_dir(project()).args(build).arg(&target))?;
    let path = named.insert(target.join("release/hlift"));
    engines.push(Engine::hlift(path, ""));
    Ok(path.clone())
}

fn processor() -> String {
    let description = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = description.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!("{cores} cores of {}, {}", model.unwrap_or(env::consts::ARCH), env::consts::OS)
}

/// Returns whether every run passed.
fn compare(options: Options) -> Result<bool> {
    let haxe = Haxe::new(program(options.haxe)?)?;
    let mut cases = Case::all(&options.modules)?;
    if let Some(unknown) = options.only.iter().find(|name| cases.iter().all(|case| case.name != **name)) {
        return Err(format!("there is no case {unknown}").into());
    }
    let chosen = |list: &[String], name: &str| list.is_empty() || list.iter().any(|listed| listed == name);
    cases.retain(|case| chosen(&options.groups, &case.group) && chosen(&options.only, &case.name));

    println!("Haxe {}; {}. Each cell has the speed relative to the first column,", haxe.version, processor());
    println!("the median wall time of the whole process, and its peak memory. hlift runs without its code cache.");
    let mut tables = Vec::new();
    for group in GROUPS.into_iter().filter(|group| cases.iter().any(|case| case.group == *group)) {
        let is_start_up = group == START_UP;
        let engines: Vec<_> = options.engines.iter().filter(|engine| !is_start_up || engine.runs_modules()).collect();
        let runs = options.runs * if is_start_up { START_UP_RUNS_FACTOR } else { 1 };
        let columns = engines.iter().map(|engine| engine.name.clone()).collect();
        let mut table = Table { group, runs, columns, rows: Vec::new() };
        for case in cases.iter().filter(|case| case.group == group) {
            eprintln!("timing {}", case.name);
            table.rows.push((case.name.clone(), measure::in_turns(&engines, case, &haxe, runs)?));
        }
        println!("\n{table}");
        tables.push(table);
    }
    if let Some(path) = options.chart {
        fs::write(&path, chart::draw(&tables)?).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(tables.iter().flat_map(|table| &table.rows).all(|(_, cells)| cells.iter().all(Option::is_some)))
}

fn main() -> ExitCode {
    let help = || {
        print!("{}", include_str!("help.txt"));
        Ok(true)
    };
    match parse_options().and_then(|options| options.map_or_else(help, compare)) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!("compare: some runs failed"),
        Err(error) => eprintln!("compare: {error}"),
    }
    ExitCode::FAILURE
}
