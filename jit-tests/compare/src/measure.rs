//! Times whole processes.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use crate::Result;
use crate::cases::{Case, Haxe};
use crate::engine::Engine;

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub peak_bytes: u64,
}

fn run(command: &mut Command, expected: Option<&[u8]>) -> Result<Sample> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut output = Vec::new();
    child.stdout.take().expect("it is piped").read_to_end(&mut output)?;
    let usage = child.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    if !usage.status.success() || expected.is_some_and(|expected| expected != output) {
        return Err(format!("{}, output {:.200}", usage.status, String::from_utf8_lossy(&output)).into());
    }
    Ok(Sample { seconds, peak_bytes: usage.rusage.maxrss })
}

/// The median time and the highest peak.
fn summarise(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let seconds = f64::midpoint(samples[(samples.len() - 1) / 2].seconds, samples[samples.len() / 2].seconds);
    Sample { seconds, peak_bytes: samples.iter().map(|sample| sample.peak_bytes).fold(0, u64::max) }
}

/// Engines take turns in a rotating order, so that drift affects them alike. One that fails any run gets `None`.
pub fn in_turns(engines: &[&Engine], case: &Case, haxe: &Haxe, runs: usize) -> Result<Vec<Option<Sample>>> {
    let expected = case.expected_output()?;
    let mut commands = engines.iter().map(|engine| engine.command(case, haxe)).collect::<Result<Vec<_>>>()?;
    let mut samples = vec![Some(Vec::new()); engines.len()];
    for index in (0..runs).flat_map(|round| (0..engines.len()).map(move |turn| (round + turn) % engines.len())) {
        let Some(so_far) = &mut samples[index] else { continue };
        match run(&mut commands[index], expected.as_deref()) {
            Ok(sample) => so_far.push(sample),
            Err(error) => {
                eprintln!("{} failed on {}: {error}", engines[index].name, case.name);
                samples[index] = None;
            }
        }
    }
    Ok(samples.into_iter().map(|samples| samples.map(summarise)).collect())
}
