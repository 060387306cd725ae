//! The `std` library, apart from what reflects on values.
//!
//! `hl.Bytes` has no length, so natives that take it are `unsafe` and rely on Haxe's standard library to call them
//! rightly. Every wait happens in [`gc::blocking`](crate::gc::blocking), so that other threads can collect meanwhile.

mod atomic;
pub(super) mod bytes;
mod clock;
mod compact;
mod date;
mod file;
mod file_system;
mod input;
mod map;
mod math;
mod memory;
pub(crate) mod output;
mod process;
mod random;
mod regex;
pub(super) mod socket;
mod sort;
mod sync;
mod sys;
pub(super) mod text;
pub(super) mod thread;
mod tooling;
mod url;
mod wait;

use super::abi::Native;

pub(super) const TABLES: &[&[Native]] = &[
    bytes::NATIVES,
    text::NATIVES,
    math::NATIVES,
    map::NATIVES,
    sys::NATIVES,
    output::NATIVES,
    clock::NATIVES,
    random::NATIVES,
    sort::NATIVES,
    date::NATIVES,
    url::NATIVES,
    regex::NATIVES,
    file::NATIVES,
    file_system::NATIVES,
    process::NATIVES,
    socket::NATIVES,
    thread::NATIVES,
    sync::NATIVES,
    atomic::NATIVES,
    input::NATIVES,
    compact::NATIVES,
    memory::NATIVES,
    tooling::NATIVES,
];
