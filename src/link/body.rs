//! A function's verified opcodes, and what has been learnt from running them.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::linker::Linker;
use super::{Code, Function, Linked, Profile};
use crate::bytecode::{self, FunctionId, Module, OpIndex, Verified, VerifyError};
use crate::runtime::{Callee, Location, Source, SourceId, Symbol};

/// Where a body's opcodes are.
#[derive(Clone)]
pub(crate) enum Origin {
    Module(FunctionId),
    /// Parts of the module's entry function.
    Derived(Arc<bytecode::Function>),
}

impl Origin {
    #[inline]
    pub(crate) fn function<'a>(&'a self, module: &'a Module) -> &'a bytecode::Function {
        match self {
            Origin::Module(id) => module.function(*id).expect("a native has no body"),
            Origin::Derived(function) => function,
        }
    }
}

/// One verified body. It outlasts the reloads that leave it as it is.
pub(crate) struct Version {
    pub verified: Verified,
    pub calls: AtomicU32,
    pub iterations: AtomicU32,
    /// Whether it has been handed to the compiler.
    pub requested: AtomicBool,
    /// Whether the compiler has turned it down.
    pub is_refused: AtomicBool,
    loops: Loops,
    profile: OnceLock<Profile>,
    id: SourceId,
    /// The newest module that has this body, for its names and lines.
    source: Mutex<(Arc<Module>, Origin)>,
    linker: Weak<Linker>,
}

impl Version {
    #[inline]
    pub(crate) fn profile(&self) -> Option<&Profile> {
        self.profile.get()
    }

    /// No other version ever has the same symbols.
    #[inline]
    pub(crate) fn symbol(&self, op: OpIndex) -> Symbol {
        self.id.at(op)
    }

    pub(crate) fn install_loop(&self, header: OpIndex, code: Arc<dyn Code>) {
        let mut loops = self.loops.by_header.lock();
        loops.retain(|(other, _)| *other != header);
        loops.push((header, code));
        self.loops.any.store(true, Release);
    }

    pub(crate) fn discard_loops(&self, is_outdated: impl Fn(&dyn Code) -> bool) {
        self.loops.by_header.lock().retain(|(_, code)| !is_outdated(&**code));
    }
}

impl Source for Version {
    fn locate(&self, op: u32) -> Location {
        self.linker.upgrade().inspect(|linker| linker.settle());
        let (module, origin) = self.source.lock().clone();
        let function = origin.function(&module);
        let position = module.position(function, op).map(|position| (position.file.to_owned(), position.line));
        Location { function: module.function_name(function.id), position }
    }

    fn handler(&self, op: u32) -> Option<u32> {
        Some(self.verified.handler(op)?.target)
    }
}

/// A version of a function, with the module that its indices refer to.
pub(crate) struct Body {
    pub version: Arc<Version>,
    pub callee: Callee,
    origin: Origin,
    pub linked: Arc<Linked>,
}

/// Code that takes over from an interpreted frame. That frame holds it meanwhile, so it needs no retiring.
#[derive(Default)]
struct Loops {
    any: AtomicBool,
    by_header: Mutex<Vec<(OpIndex, Arc<dyn Code>)>>,
}

impl Body {
    pub(super) fn new(linked: Arc<Linked>, origin: Origin, callee: Callee) -> Result<Body, VerifyError> {
        let module = linked.module();
        let verified = bytecode::verify(module, origin.function(module))?;
        let version = Arc::new_cyclic(|this: &Weak<Version>| Version {
            verified,
            calls: AtomicU32::new(0),
            iterations: AtomicU32::new(0),
            requested: AtomicBool::new(false),
            is_refused: AtomicBool::new(false),
            loops: Loops::default(),
            profile: OnceLock::new(),
            id: SourceId::new(this.clone()),
            source: Mutex::new((module.clone(), origin.clone())),
            linker: Arc::downgrade(&linked.linker),
        });
        Ok(Body { version, callee, origin, linked })
    }

    /// The same version, in a module where it has other indices and lines.
    pub(super) fn relinked(&self, linked: Arc<Linked>, origin: Origin) -> Body {
        *self.version.source.lock() = (linked.module().clone(), origin.clone());
        Body { version: self.version.clone(), callee: self.callee, origin, linked }
    }

    #[inline]
    pub(crate) fn function(&self) -> &bytecode::Function {
        self.origin.function(self.linked.module())
    }

    /// The version's profile, which is made now if it has none.
    pub(crate) fn start_profile(&self) -> &Profile {
        self.version.profile.get_or_init(|| Profile::new(self.function().ops.len()))
    }

    /// Whether calls to its function still run it.
    pub(crate) fn is_current(&self) -> bool {
        Function::of(self.callee).is_some_and(|function| function.is_current(&self.version))
    }

    pub(crate) fn has_loops(&self) -> bool {
        let mut has_loops = false;
        for (at, op) in (0..).zip(&self.function().ops) {
            op.for_each_target(|target| has_loops |= target <= at);
        }
        has_loops
    }

    /// The code that starts at this loop. The caller must hold it for as long as it runs.
    #[inline]
    pub(crate) fn compiled_loop(&self, header: OpIndex) -> Option<Arc<dyn Code>> {
        let loops = &self.version.loops;
        if !loops.any.load(Acquire) {
            return None;
        }
        loops.by_header.lock().iter().find(|(other, _)| *other == header).map(|(_, code)| code.clone())
    }
}
