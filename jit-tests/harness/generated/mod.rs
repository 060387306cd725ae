//! Random well-typed modules, on which every way of running must agree with the interpreter.

mod body;
mod calls;
mod control;
mod corners;
mod numbers;
mod objects;
mod shrink;
mod tree;
mod types;
pub mod worker;

use std::ops::Range;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use libtest2_mimic::Trial;

use crate::mode::{EAGER, INTERP, JIT, Mode, NO_OPT, STRESS_JIT};
use crate::process::{self, Folder, Outcome, first_difference};
use crate::{Result, trial};

const QUICK_SEEDS: Range<u64> = 0..400;
const BATCH: u64 = 50;
/// Collector stress is slow, so it takes only one batch in this many.
const STRESSED: u64 = 8;
const GC_STRESS: &str = "13";
const TIMEOUT: Duration = Duration::from_secs(10);

/// The seeds of `HLIFT_TEST_SEEDS`, or else these.
pub fn seeds(quick: Range<u64>) -> Result<Range<u64>> {
    let Ok(range) = env::var("HLIFT_TEST_SEEDS") else { return Ok(quick) };
    let (start, end) = range.split_once("..").ok_or("HLIFT_TEST_SEEDS takes START..END")?;
    Ok(start.parse()?..end.parse()?)
}

pub fn trials() -> Result<Vec<Trial>> {
    let seeds = seeds(QUICK_SEEDS)?;
    let end = seeds.end;
    let batch =
        |first: u64| trial(format!("generated/from-{first}"), move || check_batch(first..end.min(first + BATCH)));
    Ok(seeds.step_by(BATCH as usize).map(batch).collect())
}

/// Those to compare with the interpreter.
fn modes(seed: u64) -> impl Iterator<Item = Mode> {
    [NO_OPT, JIT, EAGER].into_iter().chain((seed / BATCH).is_multiple_of(STRESSED).then_some(STRESS_JIT))
}

fn with_stress(mut command: Command, mode: Mode) -> Command {
    if mode.gc_stress {
        command.env("HLIFT_GC_STRESS", GC_STRESS);
    }
    command
}

fn check_batch(mut seeds: Range<u64>) -> Result {
    // A worker has only the library that Cargo built.
    if process::other_command().is_some() {
        return seeds.try_for_each(check);
    }
    Folder::with(&format!("generated/from-{}", seeds.start), |folder| {
        seeds.clone().try_for_each(|seed| folder.assemble(&seed.to_string(), &calls::program(seed).text()))?;
        let run = |mode| -> Result<Outcome> {
            let mut command = with_stress(worker::command(mode)?, mode);
            folder.run(command.args(seeds.clone().map(|seed| format!("{seed}.hl"))), "", process::TIMEOUT)
        };
        let expected = String::from_utf8(run(INTERP)?.stdout)?;
        for mode in modes(seeds.start) {
            let Outcome { stdout, stderr, .. } =
                run(mode).or_else(|hang| seeds.clone().try_for_each(check).and(Err(hang)))?;
            let actual = String::from_utf8_lossy(&stdout);
            let pairs = worker::outputs(&expected).zip(worker::outputs(&actual));
            let agreeing = pairs.take_while(|(expected, actual)| !expected.is_empty() && expected == actual).count();
            if let Some(seed) = seeds.clone().nth(agreeing) {
                check(seed)?;
                return Err(format!("seed {seed} fails in mode {}, but only in a worker\n{stderr}", mode.name).into());
            }
        }
        Ok(())
    })
}

/// Runs one module with the command, and shrinks it if it fails.
fn check(seed: u64) -> Result {
    Folder::with(&format!("generated/{seed}"), |folder| {
        let program = calls::program(seed);
        let expected = interpret(folder, &program.text())?;
        for mode in modes(seed) {
            let Some(problem) = disagreement(folder, mode, &expected) else { continue };
            // The first line says how it fails, and must not change on the way.
            let symptom = problem.lines().next();
            let fails = |text: &str| {
                let problem = interpret(folder, text).ok().and_then(|expected| disagreement(folder, mode, &expected));
                problem.is_some_and(|problem| problem.lines().next() == symptom)
            };
            fs::copy(folder.join("module.hlt"), folder.join("original.hlt"))?;
            let shrunk = shrink::shrink(program, fails);
            fs::write(folder.join("shrunk.out"), interpret(folder, &shrunk)?)?;
            fs::write(folder.join("shrunk.hlt"), &shrunk)?;
            let lines = shrunk.lines().count();
            return Err(format!("seed {seed} in mode {}, shrunk to {lines} lines: {problem:.1500}", mode.name).into());
        }
        Ok(())
    })
}

/// Leaves the module in the folder, and returns what it prints.
fn interpret(folder: &Folder, text: &str) -> Result<Vec<u8>> {
    folder.assemble("module", text)?;
    let output = folder.step(INTERP.command().arg("module.hl"))?;
    // Every exception is caught, so only one about an invalid function could pass unseen.
    folder.step(process::hlift().args(["check", "module.hl"]))?;
    Ok(output)
}

fn disagreement(folder: &Folder, mode: Mode, expected: &[u8]) -> Option<String> {
    match folder.run(with_stress(mode.command(), mode).arg("module.hl"), "", TIMEOUT) {
        Err(error) => Some(error.to_string()),
        Ok(outcome) if !outcome.status.success() || !outcome.stderr.is_empty() => {
            Some(format!("{}\n{}{}", outcome.status, outcome.stderr, String::from_utf8_lossy(&outcome.stdout)))
        }
        Ok(outcome) => {
            first_difference(expected, &outcome.stdout).map(|difference| format!("wrong output\n{difference}"))
        }
    }
}
