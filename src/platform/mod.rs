//! Everything that differs by operating system or processor.

mod call;
mod memory;
mod registers;
mod stack;
mod suspend;
mod write_watch;

pub(crate) use call::*;
pub(crate) use memory::*;
pub(crate) use registers::*;
pub(crate) use stack::*;
pub(crate) use suspend::*;
pub(crate) use write_watch::*;
