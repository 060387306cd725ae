//! The Haxe stack of a thread that a signal stopped, at any instruction.

use super::{Thread, with_call_site};
use crate::platform::{Frame, Position};

impl Thread {
    /// Makes the current thread's stack fit to [walk](Thread::walk). It must never run Haxe code again.
    ///
    /// Compiled code records its frame only when it calls out, so the record may be stale. Each guess at the innermost
    /// compiled frame is therefore checked by following it all the way out.
    pub(crate) fn recover_stack(&self, Position { frame: stopped, stack_pointer }: Position) {
        let Some(boundary) = self.compiled_boundary() else { return };
        // SAFETY: the boundary is a live frame of the stack that the signal stopped.
        let caller = |frame: &Frame| unsafe { frame.caller_within(stack_pointer..boundary) };
        let leads_out = |&first: &Frame| {
            let mut frames = std::iter::successors(Some(first), |frame| {
                with_call_site(frame.return_address, |_| ())?;
                caller(frame)
            });
            frames.any(|frame| frame.pointer == boundary)
        };
        // A leaf function that was called directly leaves the frame pointer alone, and its return address on top.
        // SAFETY: the thread's stack is readable at its pointer unless it overflowed, which C does and this is not C.
        let in_leaf = Frame { return_address: unsafe { (stack_pointer as *const usize).read() }, ..stopped };
        let guesses = [Some(stopped), Some(in_leaf), Some(self.exit.get()), caller(&stopped)];
        let innermost = guesses.into_iter().flatten().find(leads_out);
        self.exit.set(innermost.unwrap_or(Frame { pointer: boundary, return_address: 0 }));
    }
}
