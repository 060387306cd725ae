//! Conversion between instants and calendar dates, by the system's time zone rules.

pub(crate) use super::os::calendar::{civil, local_seconds};

/// A date and a time of day. As an input, fields out of range carry over into the next larger one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Civil {
    pub(crate) year: i32,
    /// January is 0.
    pub(crate) month: i32,
    pub(crate) day: i32,
    pub(crate) hour: i32,
    pub(crate) minute: i32,
    pub(crate) second: i32,
    /// Sunday is 0. Ignored as an input.
    pub(crate) weekday: i32,
}

#[derive(Clone, Copy)]
pub(crate) enum Zone {
    Local,
    Utc,
}
