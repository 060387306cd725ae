//! The sampling profilers, of `time` and of `allocations`.
//!
//! Both intern their samples as `stacks`, and give a [`Profile`] in the format of `speedscope`.

mod allocations;
mod speedscope;
mod stacks;
mod time;

pub(crate) use self::allocations::sample_allocations;
pub use self::stacks::Profile;
pub use self::time::Profiler;
