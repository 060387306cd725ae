//! The `std` library, apart from what reflects on values.
//!
//! Each file lists its natives in a table, with the parameters that form a range of bytes and the effects that the
//! optimiser may rely on. Every wait happens in [`gc::blocking`](crate::gc::blocking), so that other threads can
//! collect meanwhile.

mod atomic;
pub(super) mod bytes;
mod clock;
mod compact;
mod connection;
mod date;
mod file;
pub(super) mod file_system;
pub(crate) mod input;
mod map;
mod math;
mod memory;
pub(crate) mod output;
mod pipe;
mod process;
mod random;
mod read_ahead;
mod reaper;
mod regex;
mod search;
pub(super) mod socket;
mod sort;
mod sync;
mod sys;
pub(super) mod text;
pub(super) mod thread;
mod tooling;
mod url;
mod wait;

pub(crate) use self::bytes::SPARE_BYTES;
pub(crate) use self::map::IntMapLayout;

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
