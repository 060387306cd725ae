//! Where the time goes.
//!
//! A background thread takes the stack of every running Haxe thread at a fixed rate, and weighs each sample by the time
//! since the last. Frames and stacks are interned, so a sample is only an index and a weight.

use std::num::NonZeroU32;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustc_hash::FxHashMap;

use super::speedscope::{self, Unit};
use super::stacks::{Frame, Profile, Stacks, short_position};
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

struct Samples {
    stacks: Stacks<Sample>,
    tracks: Vec<Track>,
}

/// Samples the Haxe code of every instance, on all threads. Time in which a thread waits or is outside Haxe does not count.
///
/// Inlined functions and lines are told exactly only if the engine has [`Config::profiled`](crate::Config::profiled).
/// Dropping it ends the sampling.
#[derive(Debug)]
#[must_use]
pub struct Profiler {
    stop: mpsc::Sender<()>,
    sampler: thread::JoinHandle<Samples>,
}

impl Profiler {
    /// Starts a thread that takes the samples.
    ///
    /// # Errors
    /// If the system cannot start a thread.
    pub fn start(samples_per_second: NonZeroU32) -> io::Result<Profiler> {
        let ((stop, stopped), interval) = (mpsc::channel(), Duration::from_secs(1) / samples_per_second.get());
        let sampler = thread::Builder::new().name("hlift-profiler".into()).spawn(move || {
            let (mut samples, mut last) = (Samples { stacks: Stacks::new(), tracks: Vec::new() }, Instant::now());
            while stopped.recv_timeout(interval.saturating_sub(last.elapsed())) == Err(RecvTimeoutError::Timeout) {
                let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
                Thread::all().iter().for_each(|thread| samples.sample(thread, elapsed));
            }
            samples
        })?;
        Ok(Profiler { stop, sampler })
    }

    /// Ends the sampling. There is no profile if no sample found Haxe code running.
    pub fn finish(self) -> Option<Profile> {
        drop(self.stop);
        // The panic hook has printed any failure.
        let samples = self.sampler.join().ok().filter(|samples| !samples.tracks.is_empty())?;
        Some(samples.stacks.profile(samples.by_thread(), samples.top_functions()))
    }
}

impl Samples {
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
