//! Linux and macOS.

pub(crate) mod c_support;
pub(crate) mod desktop;
pub(crate) mod network;
pub(crate) mod os_text;
pub(crate) mod system;

pub(super) mod barrier;
pub(super) mod calendar;
pub(super) mod child;
pub(super) mod code;
pub(super) mod crash;
pub(super) mod files;
pub(super) mod library;
pub(super) mod memory;
pub(super) mod readiness;
pub(super) mod signals;
pub(super) mod stack;
pub(super) mod stream;
pub(super) mod suspend;
pub(super) mod thread_name;
pub(super) mod write_watch;

#[cfg(target_os = "linux")]
mod interrupted_call;
mod limits;
mod signal_chain;
