//! What the profilers share: interned frames and stacks, and the [`Profile`] that they end up in.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::speedscope;

/// What a [`Profiler`](super::Profiler) has found.
#[derive(Clone, Debug)]
pub struct Profile {
    summary: String,
    speedscope: String,
}

impl Profile {
    /// A table for people, of the functions that count most.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Every sample, as JSON that speedscope shows as a flame graph.
    pub fn speedscope(&self) -> &str {
        &self.speedscope
    }
}

/// A box in the flame graph.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub name: String,
    pub position: Option<(String, u32)>,
    /// Whether it stands for one line of the function above it.
    pub is_line: bool,
}

impl Frame {
    /// A frame that is in no source file.
    pub(super) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// A position with no folders, such as `Main.hx:3`.
pub(super) fn short_position((file, line): &(String, u32)) -> String {
    format!("{}:{line}", file.rsplit(['/', '\\']).next().unwrap_or_default())
}

/// The distinct stacks of a profile, each of which was sampled as some `S`.
pub(super) struct Stacks<S> {
    pub frames: Vec<Frame>,
    /// Each lists its frames from the outermost in.
    pub stacks: Vec<Vec<usize>>,
    frame_numbers: FxHashMap<Frame, usize>,
    stack_numbers: FxHashMap<S, usize>,
}

impl<S: Eq + Hash> Stacks<S> {
    pub(super) fn new() -> Self {
        Self { frames: Vec::new(), stacks: Vec::new(), frame_numbers: <_>::default(), stack_numbers: <_>::default() }
    }

    /// The number of a sample's stack. Its names are looked up at once, since a reload may free the functions.
    pub(super) fn intern(&mut self, sample: S, frames_of: impl FnOnce(&S) -> Vec<Frame>) -> usize {
        *self.stack_numbers.entry(sample).or_insert_with_key(|sample| {
            let number = |frame| {
                *self.frame_numbers.entry(frame).or_insert_with_key(|frame| {
                    self.frames.push(frame.clone());
                    self.frames.len() - 1
                })
            };
            self.stacks.push(frames_of(sample).into_iter().map(number).collect());
            self.stacks.len() - 1
        })
    }

    pub(super) fn profile(&self, tracks: Vec<speedscope::Profile<'_>>, summary: String) -> Profile {
        let frames = self.frames.iter().map(|Frame { name, position, .. }| {
            let (file, line) = position.as_ref().map(|(file, line)| (file.as_str(), *line)).unzip();
            speedscope::Frame { name, file, line }
        });
        let json = serde_json::to_string(&speedscope::File::new(frames.collect(), tracks));
        Profile { summary, speedscope: json.expect("it has no map, and nothing else can fail") }
    }
}
