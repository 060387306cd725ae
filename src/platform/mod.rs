//! Everything that differs by operating system or processor.

mod call;
mod memory;
mod stack;

pub(crate) use call::*;
pub(crate) use memory::*;
pub(crate) use stack::*;
