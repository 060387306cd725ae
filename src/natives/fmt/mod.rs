//! The `fmt` library: compression, digests, images, sound and mesh tangents.
//!
//! The work happens in [`gc::blocking`](crate::gc::blocking), so that a loader thread does not hold up collections.
//! A stream's lock is taken only in there too, since waiting for it could otherwise stop a collection for ever.

mod digest;
mod dxt;
mod jpeg;
mod mp3;
mod ogg;
mod pixels;
mod png;
mod scale;
mod tangents;
mod zip;

use super::abi::Native;

pub(super) const TABLES: &[&[Native]] = &[
    digest::NATIVES,
    zip::NATIVES,
    png::NATIVES,
    jpeg::NATIVES,
    dxt::NATIVES,
    scale::NATIVES,
    ogg::NATIVES,
    mp3::NATIVES,
    tangents::NATIVES,
];
