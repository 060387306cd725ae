//! Everything that differs by operating system or processor.

pub(crate) mod c_support;
pub(crate) mod calendar;
pub(crate) mod child;
pub(crate) mod crash;
pub(crate) mod files;
pub(crate) mod library;
pub(crate) mod network;
pub(crate) mod os_text;
pub(crate) mod readiness;
pub(crate) mod stream;
pub(crate) mod system;

mod barrier;
mod call;
mod memory;
mod registers;
mod stack;
mod suspend;
mod write_watch;

pub(crate) use barrier::*;
pub(crate) use call::*;
pub(crate) use memory::*;
pub(crate) use registers::*;
pub(crate) use stack::*;
pub(crate) use suspend::*;
pub(crate) use write_watch::*;
