//! Walking a thread's Haxe frames, across interpreted, compiled and native code.
//!
//! Each interpreted call, and each crossing into compiled code or C, links an [`Activation`] on the machine stack.
//! Compiled frames between two activations are found through frame pointers.

use super::{CallSite, Symbol, Thread};
use crate::platform::Frame;
use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{Ordering, compiler_fence};

/// HashLink keeps no more of an exception's stack.
pub(crate) const MAX_TRACE_LENGTH: usize = 256;
const USUAL_TRACE_LENGTH: usize = 64;

pub(crate) struct Activation {
    previous: *const Activation,
    kind: Kind,
}

pub(super) enum Kind {
    /// `position` is zero while compiled code runs this frame's loop and stands for it.
    Interpreted { position: Cell<Symbol> },
    /// `outer_exit` is where the compiled frames further up the stack were left.
    Compiled { boundary: Cell<usize>, outer_exit: Frame },
    /// `function` is the address that was called.
    Foreign { function: usize, boundary: Cell<usize> },
}

/// A frame met by [`Thread::walk`].
pub(crate) enum Walked<'a> {
    Interpreted(Symbol),
    Compiled(CallSite<'a>),
}

impl Walked<'_> {
    /// The Haxe calls that the frame stands for, innermost first.
    pub(crate) fn symbols(&self) -> &[Symbol] {
        match self {
            Walked::Interpreted(symbol) => std::slice::from_ref(symbol),
            Walked::Compiled(site) => site.frames,
        }
    }
}

impl Activation {
    /// The position of an interpreted frame that must not be listed.
    pub(crate) const HIDDEN: Symbol = Symbol(0);

    #[inline(always)]
    fn linked<T>(thread: &Thread, kind: Kind, run: impl FnOnce(&Kind) -> T) -> T {
        struct Unlink<'a>(&'a Thread, *const Activation);
        impl Drop for Unlink<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.activation.set(self.1);
                compiler_fence(Ordering::SeqCst);
            }
        }
        let previous = thread.activation.get();
        let activation = Activation { previous, kind };
        // The profiler may look at any moment, and must find only whole activations.
        compiler_fence(Ordering::SeqCst);
        thread.activation.set(&raw const activation);
        let _unlink = Unlink(thread, previous);
        run(&activation.kind)
    }

    /// Runs an interpreted frame, which keeps its position up to date in the cell.
    #[inline(always)]
    pub(crate) fn interpreted<T>(thread: &Thread, start: Symbol, run: impl FnOnce(&Cell<Symbol>) -> T) -> T {
        Self::linked(thread, Kind::Interpreted { position: Cell::new(start) }, |kind| match kind {
            Kind::Interpreted { position } => run(position),
            _ => unreachable!("the kind was just chosen"),
        })
    }

    #[inline(always)]
    pub(super) fn compiled<T>(thread: &Thread, run: impl FnOnce(*mut usize) -> T) -> T {
        let outer_exit = thread.exit.get();
        let result = Self::linked(thread, Kind::Compiled { boundary: Cell::new(0), outer_exit }, |kind| match kind {
            Kind::Compiled { boundary, .. } => run(boundary.as_ptr()),
            _ => unreachable!("the kind was just chosen"),
        });
        thread.exit.set(outer_exit);
        result
    }

    #[inline(always)]
    pub(super) fn foreign<T>(thread: &Thread, function: usize, run: impl FnOnce(*mut usize) -> T) -> T {
        Self::linked(thread, Kind::Foreign { function, boundary: Cell::new(0) }, |kind| match kind {
            Kind::Foreign { boundary, .. } => run(boundary.as_ptr()),
            _ => unreachable!("the kind was just chosen"),
        })
    }
}

impl Thread {
    /// The activations from the innermost out. The thread is the current one, or stopped.
    #[inline(always)]
    pub(super) fn activations(&self) -> impl Iterator<Item = &Kind> {
        let mut next = self.activation.get();
        std::iter::from_fn(move || {
            // SAFETY: an activation is linked only while it is whole, and is unlinked before its frame ends.
            let activation = unsafe { next.as_ref() }?;
            next = activation.previous;
            Some(&activation.kind)
        })
    }

    /// The frame of the call into C that is the innermost thing on this stack, if that is what is.
    pub(crate) fn foreign_boundary(&self) -> Option<usize> {
        match self.activations().next()? {
            Kind::Foreign { boundary, .. } => Some(boundary.get()),
            _ => None,
        }
    }

    /// The frame that entered the compiled code that is the innermost thing on this stack, if that is what is.
    pub(crate) fn compiled_boundary(&self) -> Option<usize> {
        match self.activations().next()? {
            Kind::Compiled { boundary, .. } => Some(boundary.get()),
            _ => None,
        }
    }

    /// Visits the Haxe frames from the innermost out. The thread is the current one, or stopped.
    #[inline]
    pub(crate) fn walk(&self, mut visit: impl FnMut(Walked<'_>) -> ControlFlow<()>) {
        self.walk_with_addresses(|frame, _| match frame {
            Walked::Interpreted(Activation::HIDDEN) => ControlFlow::Continue(()),
            frame => visit(frame),
        });
    }

    /// As [`Self::walk`], and with the hidden frames. Each comes with its frame pointer, or its position's address.
    #[inline]
    pub(crate) fn walk_with_addresses(&self, mut visit: impl FnMut(Walked<'_>, usize) -> ControlFlow<()>) {
        let mut frame = self.exit.get();
        for activation in self.activations() {
            match activation {
                Kind::Interpreted { position } => {
                    if visit(Walked::Interpreted(position.get()), position.as_ptr() as usize).is_break() {
                        return;
                    }
                }
                Kind::Compiled { boundary, outer_exit } => {
                    while frame.pointer != boundary.get() {
                        // SAFETY: compiled code records its frame whenever it calls out, and each frame from there up
                        // to the boundary is compiled.
                        let site = unsafe { self.sites.find(frame.return_address) };
                        if visit(Walked::Compiled(site), frame.pointer).is_break() {
                            return;
                        }
                        // SAFETY: as above.
                        frame = unsafe { frame.caller() };
                    }
                    frame = *outer_exit;
                }
                Kind::Foreign { .. } => {}
            }
        }
    }

    /// Replaces `trace` with the innermost `limit` entries of the stack.
    pub(crate) fn capture_stack(&self, trace: &mut Vec<Symbol>, limit: usize) {
        trace.clear();
        self.walk(|frame| {
            // Most frames have one or two, for which a call of `memcpy` would take longer.
            frame.symbols().iter().for_each(|&symbol| trace.push(symbol));
            if trace.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        trace.truncate(limit);
    }

    /// The innermost `limit` entries of the stack.
    pub(crate) fn call_stack(&self, limit: usize) -> Vec<Symbol> {
        let mut trace = Vec::with_capacity(limit.min(USUAL_TRACE_LENGTH));
        self.capture_stack(&mut trace, limit);
        trace
    }

    /// How many entries the stack has.
    pub(crate) fn call_stack_length(&self) -> usize {
        let mut length = 0;
        self.walk(|frame| {
            length += frame.symbols().len();
            ControlFlow::Continue(())
        });
        length
    }
}
