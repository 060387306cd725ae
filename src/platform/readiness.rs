//! Waiting until sockets can be used without blocking.

pub(crate) use super::os::readiness::wait;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Read,
    Write,
    /// Urgent data has arrived.
    Exception,
}
