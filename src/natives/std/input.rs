//! The process's standard input, which all instances share.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::time::Duration;

use parking_lot::Mutex;

use super::output;
use super::wait::{self, Deadline};
use crate::natives::abi::{Native, natives};
use crate::platform::system;
use crate::runtime::Result;

pub(super) const NATIVES: &[Native] = natives![sys_get_char];

/// The buffer is ours, not the library's, because only an empty one makes a read wait.
struct Input {
    unread: VecDeque<u8>,
    has_ended: bool,
}

static INPUT: Mutex<Input> = Mutex::new(Input { unread: VecDeque::new(), has_ended: false });

impl Input {
    /// `None` if nothing arrives in time.
    fn read_within(&mut self, timeout: Duration, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.unread.is_empty() {
            if !system::wait_for_input(timeout)? {
                return Ok(None);
            }
            let mut stdin = io::stdin().lock();
            self.unread.extend(stdin.fill_buf()?);
            stdin.consume(self.unread.len());
            self.has_ended = self.unread.is_empty();
        }
        self.unread.read(buffer).map(Some)
    }
}

/// Fills `buffer`, unless the input ends or fails first. Returns how much it read.
pub(super) fn read(buffer: &mut [u8]) -> Result<usize> {
    let mut done = INPUT.try_lock().and_then(|mut input| input.unread.read(buffer).ok()).unwrap_or(0);
    while done < buffer.len() {
        match wait::for_io(Deadline::Never, |timeout| INPUT.lock().read_within(timeout, &mut buffer[done..]))? {
            Ok(0) | Err(_) => break,
            Ok(count) => done += count,
        }
    }
    Ok(done)
}

/// Whether the last read ran into the end. One that is under way has not.
pub(super) fn has_ended() -> bool {
    INPUT.try_lock().is_some_and(|input| input.has_ended)
}

/// -1 at the end of the input.
fn sys_get_char(echo: bool) -> Result<i32> {
    let mut key = [0];
    if system::with_single_keys(|| read(&mut key))? == 0 {
        return Ok(-1);
    }
    if echo {
        output::print(&key);
    }
    Ok(key[0].into())
}
