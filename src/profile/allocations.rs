//! Which lines allocate, and how much.
//!
//! The collector picks allocations at random, and the thread that makes one sends its stack here. Each frame is a call
//! site, so the flame graph also tells which of a function's lines led to an allocation further in.

use std::sync::mpsc;
use std::{io, thread};

use rustc_hash::FxHashMap;

use super::speedscope::{self, Unit};
use super::stacks::{Frame, Profile, Stacks, short_position};
use crate::gc;
use crate::runtime::{MAX_TRACE_LENGTH, Symbol, Thread, stdlib};

const TOP_SITES: usize = 15;
const MB: f64 = (1 << 20) as f64;

/// Starts sampling, and gives what ends it. There is no profile if nothing was sampled.
pub(crate) fn sample_allocations() -> io::Result<impl FnOnce() -> Option<Profile> + Send> {
    // The allocating thread may hold the locks that naming a frame takes, so another does that. `None` ends it.
    let (sender, samples) = mpsc::channel::<Option<(Vec<Symbol>, f64)>>();
    let recorder = thread::Builder::new().name("hlift-profiler".into()).spawn(move || {
        let (mut stacks, mut bytes) = (Stacks::new(), Vec::new());
        for (stack, weight) in samples.into_iter().map_while(|sample| sample) {
            let stack = stacks.intern(stack, |stack| frames_of(stack));
            bytes.resize(stacks.stacks.len(), 0.0);
            bytes[stack] += weight;
        }
        (stacks, bytes)
    })?;
    let stop = sender.clone();
    gc::sample_allocations(move |weight| {
        // Sending fails only after the report, when the sample is of no more use.
        sender.send(Some((Thread::current().call_stack(MAX_TRACE_LENGTH), weight))).ok();
    });
    Ok(move || {
        stop.send(None).ok();
        let (stacks, bytes) = recorder.join().ok().filter(|(_, bytes)| !bytes.is_empty())?;
        let (samples, summary) = (stacks.stacks.iter().map(Vec::as_slice).collect(), top_sites(&stacks, &bytes));
        let weights = bytes.into_iter().map(f64::round).collect();
        Some(
            stacks
                .profile(vec![speedscope::Profile::new("Allocations".into(), Unit::Bytes, samples, weights)], summary),
        )
    })
}

/// A stack's call sites, from the outermost in.
fn frames_of(stack: &[Symbol]) -> Vec<Frame> {
    let site = |symbol: &Symbol| {
        let location = symbol.locate()?;
        let line = location.position.as_ref().map(|position| format!(" ({})", short_position(position)));
        let name = stdlib::source_name(&location.function) + &line.unwrap_or_default();
        Some(Frame { name, position: location.position, is_line: false })
    };
    stack.iter().rev().filter_map(site).chain(stack.is_empty().then(|| Frame::named("(runtime)"))).collect()
}

/// A table of the sites that allocated most. Many are in the standard library, so each is split by its caller.
fn top_sites(stacks: &Stacks<Vec<Symbol>>, bytes: &[f64]) -> String {
    let mut by_site = FxHashMap::<&[usize], f64>::default();
    for (stack, bytes) in stacks.stacks.iter().zip(bytes) {
        *by_site.entry(&stack[stack.len().saturating_sub(2)..]).or_default() += bytes;
    }
    let (mut rows, whole) = (Vec::from_iter(by_site), bytes.iter().sum::<f64>());
    rows.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let row = |&(frames, bytes): &(&[usize], f64)| {
        let names = Vec::from_iter(frames.iter().rev().map(|&frame| &*stacks.frames[frame].name));
        format!("\n{:5.1}% {:9.1} MB  {}", bytes / whole * 100.0, bytes / MB, names.join(", from "))
    };
    format!(" share    allocated  of {:.1} MB{}", whole / MB, String::from_iter(rows.iter().take(TOP_SITES).map(row)))
}
