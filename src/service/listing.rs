//! A function at each stage of compilation, as text.

use std::sync::Arc;

use super::pipeline::{Job, Pipeline};
use super::{Config, Processor};
use crate::link::Body;
use crate::opt::{self, Refusal, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    /// The optimiser's graph.
    Ir,
    Clif,
    Assembly,
}

/// What a function compiles to on this machine before it has ever run.
pub(crate) fn list(body: Arc<Body>, listing: Listing) -> Result<String, Refusal> {
    let (pipeline, job) = (Pipeline::new(Config::default()), Job { body, unit: Unit::Function });
    match listing {
        Listing::Ir => Ok(opt::optimise(&pipeline.request(&job, &Processor::host(), false))?.graph.to_string()),
        Listing::Clif => pipeline.lower(&job, false, |lowered| Ok(lowered.clif())),
        Listing::Assembly => pipeline.lower(&job, false, |mut lowered| lowered.assembly()),
    }
}
