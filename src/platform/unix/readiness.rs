//! Waiting until sockets or pipes can be used without blocking.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use crate::platform::readiness::Event;

/// Waits until at least one event has happened, and tells which. A signal may end the wait early with none.
pub(crate) fn wait(events: &[(impl AsFd, Event)], timeout: Duration) -> io::Result<SmallVec<[bool; 8]>> {
    let mut polls: SmallVec<[libc::pollfd; 8]> = events
        .iter()
        .map(|(source, event)| {
            let events = match event {
                Event::Read => libc::POLLIN,
                Event::Write => libc::POLLOUT,
                Event::Exception => libc::POLLPRI,
            };
            libc::pollfd { fd: source.as_fd().as_raw_fd(), events, revents: 0 }
        })
        .collect();
    let milliseconds = i32::try_from(timeout.as_nanos().div_ceil(1_000_000)).unwrap_or(i32::MAX);
    // SAFETY: the pointer and the count describe `polls`.
    if unsafe { libc::poll(polls.as_mut_ptr(), polls.len() as libc::nfds_t, milliseconds) } < 0 {
        let error = io::Error::last_os_error();
        return if error.kind() == io::ErrorKind::Interrupted { Ok(smallvec![false; polls.len()]) } else { Err(error) };
    }
    // As with `select`, a closed or failed source is ready: the next read or write reports what happened.
    let happened = |poll: &libc::pollfd| match poll.events {
        libc::POLLPRI => poll.revents & libc::POLLPRI != 0,
        _ => poll.revents != 0,
    };
    Ok(polls.iter().map(happened).collect())
}
