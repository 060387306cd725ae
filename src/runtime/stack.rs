//! Walking a thread's Haxe frames, across interpreted, compiled and native code.
//!
//! Each interpreted call, and each crossing into compiled code or C, links an [`Activation`] on the machine stack.
//! Compiled frames between two activations are found through frame pointers.

use super::{CallSite, Thread};
use crate::platform::Frame;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence};
use std::sync::{Arc, LazyLock, Weak};

/// HashLink keeps no more of an exception's stack.
pub(crate) const MAX_TRACE_LENGTH: usize = 256;

/// One version of one function, as stack traces see it.
pub(crate) trait Source: Send + Sync {
    fn locate(&self, op: u32) -> Location;
    /// The opcode that starts the handler covering `op`.
    fn handler(&self, op: u32) -> Option<u32>;
}

/// One entry of a stack trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub function: String,
    /// The file and line, if the module has debug information.
    pub position: Option<(String, u32)>,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.position {
            Some((file, line)) => write!(f, "{}({file}:{line})", self.function),
            None => f.write_str(&self.function),
        }
    }
}

static SOURCES: LazyLock<Mutex<FxHashMap<u64, Weak<dyn Source>>>> = LazyLock::new(Mutex::default);

/// Names a [`Source`] until it is dropped. Numbers are never reused, so a stored trace cannot name the wrong function.
pub(crate) struct SourceId(u64);

impl SourceId {
    pub(crate) fn new(source: Weak<dyn Source>) -> SourceId {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        SOURCES.lock().insert(id, source);
        SourceId(id)
    }

    #[inline]
    pub(crate) fn at(&self, op: u32) -> Symbol {
        Symbol(self.0 << Symbol::OP_BITS | u64::from(op))
    }
}

impl Drop for SourceId {
    fn drop(&mut self) {
        SOURCES.lock().remove(&self.0);
    }
}

/// An opcode of a function, in one word that is never zero. Names and lines are looked up only when someone asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Symbol(pub u64);

impl Symbol {
    const OP_BITS: u32 = 26;

    pub(crate) fn op(self) -> u32 {
        (self.0 & ((1 << Self::OP_BITS) - 1)) as u32
    }

    /// The start of the same function.
    pub(crate) fn function(self) -> Symbol {
        Symbol(self.0 - u64::from(self.op()))
    }

    fn source(self) -> Option<Arc<dyn Source>> {
        let weak = SOURCES.lock().get(&(self.0 >> Self::OP_BITS))?.clone();
        weak.upgrade()
    }

    /// `None` once the function has been replaced and freed.
    pub(crate) fn locate(self) -> Option<Location> {
        Some(self.source()?.locate(self.op()))
    }

    /// The handler that covers this opcode.
    pub(super) fn handler(self) -> Option<Symbol> {
        let op = self.source()?.handler(self.op())?;
        Some(Symbol(self.function().0 + u64::from(op)))
    }
}

pub(crate) struct Activation {
    pub(super) previous: *const Activation,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// `position` is zero while compiled code runs this frame's loop and stands for it.
    Interpreted {
        position: Cell<Symbol>,
    },
    /// `outer_exit` is where the compiled frames further up the stack were left.
    Compiled {
        boundary: Cell<usize>,
        outer_exit: Frame,
    },
    Foreign {
        boundary: Cell<usize>,
    },
}

/// A frame met by [`Thread::walk`].
pub(crate) enum Walked<'a> {
    Interpreted(Symbol),
    Compiled(&'a CallSite),
}

impl Walked<'_> {
    /// The Haxe calls that the frame stands for, innermost first.
    pub(crate) fn symbols(&self) -> &[Symbol] {
        match self {
            Walked::Interpreted(symbol) => std::slice::from_ref(symbol),
            Walked::Compiled(site) => &site.frames,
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
    pub(super) fn foreign<T>(thread: &Thread, run: impl FnOnce(*mut usize) -> T) -> T {
        Self::linked(thread, Kind::Foreign { boundary: Cell::new(0) }, |kind| match kind {
            Kind::Foreign { boundary } => run(boundary.as_ptr()),
            _ => unreachable!("the kind was just chosen"),
        })
    }
}

impl Thread {
    fn innermost(&self) -> Option<&Kind> {
        // SAFETY: an activation is unlinked before its frame ends.
        unsafe { self.activation.get().as_ref() }.map(|activation| &activation.kind)
    }

    /// The frame of the call into C that is the innermost thing on this stack, if that is what is.
    pub(crate) fn foreign_boundary(&self) -> Option<usize> {
        match self.innermost()? {
            Kind::Foreign { boundary } => Some(boundary.get()),
            _ => None,
        }
    }

    /// The frame that entered the compiled code that is the innermost thing on this stack, if that is what is.
    pub(crate) fn compiled_boundary(&self) -> Option<usize> {
        match self.innermost()? {
            Kind::Compiled { boundary, .. } => Some(boundary.get()),
            _ => None,
        }
    }

    /// Visits the Haxe frames from the innermost out. The thread is the current one, or stopped.
    #[inline]
    pub(crate) fn walk(&self, mut visit: impl FnMut(Walked<'_>) -> ControlFlow<()>) {
        let mut frame = self.exit.get();
        let mut next = self.activation.get();
        // SAFETY: an activation is unlinked before its frame ends.
        while let Some(activation) = unsafe { next.as_ref() } {
            match &activation.kind {
                Kind::Interpreted { position } => {
                    if position.get() != Activation::HIDDEN && visit(Walked::Interpreted(position.get())).is_break() {
                        return;
                    }
                }
                Kind::Compiled { boundary, outer_exit } => {
                    while frame.pointer != boundary.get() {
                        // SAFETY: compiled code records its frame whenever it calls out, and each frame from there up
                        // to the boundary is compiled.
                        let site = unsafe { self.sites.find(frame.return_address) };
                        if visit(Walked::Compiled(site)).is_break() {
                            return;
                        }
                        // SAFETY: as above.
                        frame = unsafe { frame.caller() };
                    }
                    frame = *outer_exit;
                }
                Kind::Foreign { .. } => {}
            }
            next = activation.previous;
        }
    }

    /// Replaces `trace` with the innermost `limit` entries of the stack.
    pub(crate) fn capture_stack(&self, trace: &mut Vec<Symbol>, limit: usize) {
        trace.clear();
        self.walk(|frame| {
            trace.extend(frame.symbols().iter().copied());
            if trace.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        trace.truncate(limit);
    }

    /// The innermost `limit` entries of the stack.
    pub(crate) fn call_stack(&self, limit: usize) -> Vec<Symbol> {
        let mut trace = Vec::new();
        self.capture_stack(&mut trace, limit);
        trace
    }
}
