//! The back end: lowers the optimiser's graphs with Cranelift, and loads the machine code.

mod artifact;
mod load;
mod lower;
mod processor;

use std::hash::Hash;
use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_frontend::FunctionBuilderContext;
use xxhash_rust::xxh3::Xxh3;

pub(crate) use self::artifact::Artifact;
pub(crate) use self::load::{Loaded, load};
use self::lower::Address;
pub(crate) use self::processor::Processor;
use crate::link::Version;
use crate::opt::{Optimised, Refusal};
use crate::runtime::{Callee, Symbol};

/// Tells one [`Artifact`] from every other that any build could make.
pub(crate) type Key = u128;

/// Cranelift's scratch state, kept from one function to the next.
pub(crate) struct Compiler {
    processor: Processor,
    context: Context,
    builder: FunctionBuilderContext,
}

/// A function that is in a compiler as Cranelift IR.
pub(crate) struct Lowered<'a> {
    compiler: &'a mut Compiler,
    has_origins: bool,
    symbols: Vec<Address>,
    frames: Vec<Arc<[Symbol]>>,
    inlined: Vec<(Callee, Arc<Version>)>,
}

/// Machine code, with what its symbols and sites stand for in this process.
pub(crate) struct Compiled {
    artifact: Artifact,
    /// For profilers, if any is expected.
    pub name: Option<String>,
    symbols: Vec<Address>,
    frames: Vec<Arc<[Symbol]>>,
    inlined: Vec<(Callee, Arc<Version>)>,
}

impl Compiler {
    pub(crate) fn new(processor: Processor) -> Compiler {
        Compiler { processor, context: Context::new(), builder: FunctionBuilderContext::new() }
    }

    pub(crate) fn lower(&mut self, Optimised { graph, inlined }: Optimised) -> Lowered<'_> {
        self.context.clear();
        // Cranelift leaves these, and they would make the key depend on what was compiled before.
        self.context.func.dfg.exception_tables.clear();
        let tables = lower::lower(&graph, &mut self.context.func, &mut self.builder, &*self.processor.isa);
        let frames = tables.sites.into_iter().map(|site| graph.frames(site).collect()).collect();
        Lowered { compiler: self, has_origins: !graph.origins.is_empty(), symbols: tables.symbols, frames, inlined }
    }
}

impl Lowered<'_> {
    pub(crate) fn key(&self) -> Key {
        let mut hasher = Xxh3::new();
        (self.compiler.processor.description(), self.has_origins, &self.compiler.context.func.stencil)
            .hash(&mut hasher);
        hasher.digest128()
    }

    pub(crate) fn clif(&self) -> String {
        self.compiler.context.func.display().to_string()
    }

    pub(crate) fn assembly(&mut self) -> Result<String, Refusal> {
        self.compiler.context.set_disasm(true);
        self.generate()?;
        Ok(self.compiler.context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default())
    }

    /// Runs Cranelift. The key must be taken first, since this changes the IR.
    pub(crate) fn generate(&mut self) -> Result<Artifact, Refusal> {
        let Compiler { processor, context, .. } = &mut *self.compiler;
        context
            .compile(&*processor.isa, &mut ControlPlane::default())
            .map_err(|error| Refusal::Backend(format!("{:?}", error.inner)))?;
        Artifact::of(context, self.has_origins)
    }

    /// The artifact must have this function's key.
    pub(crate) fn with_code(self, artifact: Artifact) -> Compiled {
        Compiled { artifact, name: None, symbols: self.symbols, frames: self.frames, inlined: self.inlined }
    }
}
