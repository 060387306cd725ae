//! Random chains of edits to a running program, which must behave as a simple model of the reload rules says.

mod heap;
mod program;
mod source;

use std::fs;
use std::ops::Range;

use fastrand::Rng;
use libtest2_mimic::Trial;

use self::heap::Heap;
use self::program::Program;
use crate::case::{HAXE, OLD_HAXE};
use crate::mode::{EAGER, INTERP, JIT, STRESS_JIT};
use crate::process::{Folder, TIMEOUT, first_difference};
use crate::{Result, generated, trial};

const QUICK_SEEDS: Range<u64> = 0..12;
const VERSIONS: usize = 6;
const GC_STRESS: &str = "101";

pub fn trials() -> Result<Vec<Trial>> {
    Ok(generated::seeds(QUICK_SEEDS)?.map(|seed| trial(format!("edits/{seed}"), move || check(seed))).collect())
}

fn check(seed: u64) -> Result {
    let haxe = if seed % 4 == 3 { &OLD_HAXE } else { &HAXE }.as_ref().map_err(ToString::to_string)?;
    Folder::with(&format!("edits/{seed}"), |folder| {
        let random = &mut Rng::with_seed(seed);
        let (mut program, mut heap, mut expected) = (Program::new(random), Heap::default(), String::new());
        for version in 1..=VERSIONS {
            heap.follow(&program);
            let (step, output) = heap.step(&program, random);
            expected += &output;
            let sources = folder.join(format!("v{version}"));
            fs::create_dir(&sources)?;
            fs::write(sources.join("Main.hx"), source::of(&program, &step, VERSIONS))?;
            let module = haxe.compile(&sources, "Main", &[], &[sources.join("Main.hx")])?;
            fs::copy(module, folder.join(format!("v{version}.hl")))?;
            (0..random.usize(1..=5)).for_each(|_| program.edit(random));
        }
        fs::write(folder.join("logs/expected"), &expected)?;
        for mode in [INTERP, JIT, EAGER, STRESS_JIT] {
            let mut command = mode.command();
            command.env("HLIFT_GC_STRESS", if mode.gc_stress { GC_STRESS } else { "0" });
            let outcome = folder.run(command.args(["--hot-reload", "v1.hl"]), "", TIMEOUT)?;
            if let Some(difference) = first_difference(expected.as_bytes(), &outcome.stdout) {
                return Err(format!("in mode {}, {difference}\n{}", mode.name, outcome.stderr).into());
            }
        }
        Ok(())
    })
}
