//! The JSON that speedscope opens, as its schema describes it. Only sampled profiles are written.

use serde::Serialize;

#[derive(Serialize)]
pub(super) struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: Shared<'a>,
    profiles: Vec<Profile<'a>>,
}

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
pub(super) struct Frame<'a> {
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// What a sample's weight is in.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    Milliseconds,
    Bytes,
}

/// Samples that are shown together, such as one thread's.
#[derive(Serialize)]
#[serde(tag = "type", rename = "sampled", rename_all = "camelCase")]
pub(super) struct Profile<'a> {
    name: String,
    unit: Unit,
    start_value: f64,
    end_value: f64,
    samples: Vec<&'a [usize]>,
    weights: Vec<f64>,
}

impl<'a> File<'a> {
    pub(super) fn new(frames: Vec<Frame<'a>>, profiles: Vec<Profile<'a>>) -> Self {
        let schema = "https://www.speedscope.app/file-format-schema.json";
        Self { schema, exporter: concat!("hlift ", env!("CARGO_PKG_VERSION")), shared: Shared { frames }, profiles }
    }
}

impl<'a> Profile<'a> {
    /// Each sample lists indices of frames from the outermost in, and has a weight.
    pub(super) fn new(name: String, unit: Unit, samples: Vec<&'a [usize]>, weights: Vec<f64>) -> Self {
        Self { name, unit, start_value: 0.0, end_value: weights.iter().sum(), samples, weights }
    }
}
