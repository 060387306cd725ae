//! `--profile`: a sampling profiler.
//!
//! A background thread takes the stack of every running Haxe thread at a fixed rate, and weighs each sample by the time
//! since the last. Frames and stacks are interned, so a sample is only an index and a weight. At exit the profile is
//! written in speedscope's format, and summed into a table of the functions that took longest.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustc_hash::FxHashMap;

use super::console::complain;
use super::speedscope::{self, Unit};
use super::stacks::{Frame, Stacks, file_for, short_position};
use crate::runtime::{Call, Sample, Thread, foreign_function_name, stdlib};

const COLLECTOR: &str = "(garbage collector)";
const LIBRARY: &str = "(native library)";
const RUNTIME: &str = "(runtime)";
const TOP_FUNCTIONS: usize = 15;

/// One thread's samples, each as its stack and the milliseconds that it stands for.
struct Track {
    thread: Weak<Thread>,
    samples: Vec<(usize, f64)>,
}

struct Profile {
    stacks: Stacks<Sample>,
    tracks: Vec<Track>,
}

/// Starts sampling, and gives what ends it and reports.
pub(super) fn start(rate: NonZeroU32, module: &Path) -> io::Result<impl FnOnce() + Send + use<>> {
    let file = file_for(module, "speedscope.json")?;
    let (stop, stopped) = mpsc::channel::<()>();
    let sampler = thread::Builder::new().name("hlift-profiler".into()).spawn(move || {
        let (mut profile, interval, mut last) = (
            Profile { stacks: Stacks::new(), tracks: Vec::new() },
            Duration::from_secs(1) / rate.get(),
            Instant::now(),
        );
        while stopped.recv_timeout(interval.saturating_sub(last.elapsed())) == Err(RecvTimeoutError::Timeout) {
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            Thread::all().iter().for_each(|thread| profile.sample(thread, elapsed));
        }
        profile
    })?;
    Ok(move || {
        drop(stop);
        let Ok(profile) = sampler.join() else { return };
        if profile.tracks.is_empty() {
            return complain("there is no profile, since the program ran too briefly to be sampled");
        }
        profile.stacks.publish(profile.by_thread(), &file, &profile.top_functions());
    })
}

impl Profile {
    fn sample(&mut self, thread: &Arc<Thread>, elapsed: Duration) {
        let Some(sample) = thread.sample() else { return };
        let stack = self.stacks.intern(sample, frames_of);
        let known = self.tracks.iter().position(|track| track.thread.as_ptr() == Arc::as_ptr(thread));
        let track = known.unwrap_or_else(|| {
            self.tracks.push(Track { thread: Arc::downgrade(thread), samples: Vec::new() });
            self.tracks.len() - 1
        });
        self.tracks[track].samples.push((stack, elapsed.as_secs_f64() * 1e3));
    }

    fn by_thread(&self) -> Vec<speedscope::Profile<'_>> {
        let profiles = (1..).zip(&self.tracks).map(|(number, track): (usize, _)| {
            let samples = track.samples.iter().map(|&(stack, time)| (&*self.stacks.stacks[stack], time));
            let (samples, weights) = samples.unzip();
            speedscope::Profile::new(format!("Thread {number}"), Unit::Milliseconds, samples, weights)
        });
        profiles.collect()
    }

    /// A table of the time in each function itself, and with its callees.
    fn top_functions(&self) -> String {
        let Stacks { frames, stacks, .. } = &self.stacks;
        let mut by_stack = vec![0.0; stacks.len()];
        self.tracks.iter().flat_map(|track| &track.samples).for_each(|&(stack, time)| by_stack[stack] += time);
        let mut times = FxHashMap::<usize, [f64; 2]>::default();
        for (stack, time) in stacks.iter().zip(&by_stack) {
            let mut functions: Vec<_> = stack.iter().copied().filter(|&frame| !frames[frame].is_line).collect();
            functions.last().into_iter().for_each(|&innermost| times.entry(innermost).or_default()[0] += time);
            functions.sort_unstable();
            functions.dedup();
            functions.into_iter().for_each(|function| times.entry(function).or_default()[1] += time);
        }
        let (mut rows, whole) = (Vec::from_iter(times), by_stack.iter().sum::<f64>());
        rows.sort_by(|(_, a), (_, b)| b[0].total_cmp(&a[0]).then(b[1].total_cmp(&a[1])));
        let row = |&(function, times): &(usize, [f64; 2])| {
            let [own, total] = times.map(|time| time / whole * 100.0);
            format!("\n{own:5.1}% {total:5.1}%  {}", frames[function].name)
        };
        format!("  self  total  of {whole:.0} ms{}", rows.iter().take(TOP_FUNCTIONS).map(row).collect::<String>())
    }
}

/// A sample's frames, from the outermost in.
fn frames_of(sample: &Sample) -> Vec<Frame> {
    let Sample::Running(calls) = sample else { return vec![Frame::named(COLLECTOR)] };
    let innermost_haxe = calls.iter().position(|call| matches!(call, Call::Haxe(_)));
    let mut frames = Vec::new();
    for (depth, &call) in calls.iter().enumerate().rev() {
        match call {
            Call::Foreign(address) => {
                frames.push(Frame::named(foreign_function_name(address).unwrap_or(LIBRARY.into())))
            }
            Call::Haxe(symbol) => {
                let Some(start) = symbol.function().locate() else { continue };
                frames.push(Frame { position: start.position, ..Frame::named(stdlib::source_name(&start.function)) });
                let line = Some(symbol).filter(|_| innermost_haxe == Some(depth)).and_then(|it| it.locate()?.position);
                frames.extend(line.map(|line| Frame {
                    name: short_position(&line),
                    position: Some(line),
                    is_line: true,
                }));
            }
        }
    }
    frames.extend(calls.is_empty().then(|| Frame::named(RUNTIME)));
    frames
}
