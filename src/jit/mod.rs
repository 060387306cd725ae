//! The back end: lowers the optimiser's graphs with Cranelift, and loads the machine code.
//!
//! `lower` makes Cranelift IR, from which Cranelift makes an `artifact`: machine code that refers to everything else by
//! numbered symbols. `load` gives it an address and resolves those. The cache keeps artifacts, so stored code joins at
//! the last step.

mod artifact;
mod load;
mod lower;
mod null_checks;
mod processor;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::{Context, ir};
use rustc_hash::FxHashMap;

pub(crate) use self::artifact::Artifact;
use self::artifact::SourceOp;
pub(crate) use self::load::{Compiled, Loaded, Reference, load};
use self::lower::Tables;
pub(crate) use self::processor::Processor;
use crate::opt::ir::Graph;
use crate::opt::{Bailout, Optimised};
use crate::runtime::Symbol;

/// Cranelift's scratch state, kept from one function to the next.
pub(crate) struct Compiler {
    processor: Processor,
    context: Context,
}

/// A function that is in a compiler as Cranelift IR.
pub(crate) struct Lowered<'a> {
    compiler: &'a mut Compiler,
    graph: &'a Graph,
    tables: Tables,
    /// The number of each inlined function, by its first symbol.
    inlined: FxHashMap<Symbol, u32>,
    is_hasty: bool,
}

impl Compiler {
    pub(crate) fn new(processor: Processor) -> Compiler {
        Compiler { processor, context: Context::new() }
    }

    pub(crate) fn lower<'a>(&'a mut self, Optimised { graph, summary, .. }: &'a Optimised) -> Lowered<'a> {
        self.context.clear();
        // Cranelift leaves these, and they would pile up.
        self.context.func.dfg.exception_tables.clear();
        let tables = lower::lower(graph, &mut self.context.func);
        let inlined = summary.inlined.iter().map(|version| version.symbol(0)).zip(1..).collect();
        Lowered { compiler: self, graph, tables, inlined, is_hasty: summary.is_hasty }
    }
}

impl Lowered<'_> {
    pub(crate) fn clif(&self) -> String {
        self.compiler.context.func.display().to_string()
    }

    pub(crate) fn assembly(mut self) -> Result<String, Bailout> {
        self.compiler.context.set_disasm(true);
        self.run_cranelift()?;
        Ok(self.compiler.context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default())
    }

    /// Gives the machine code, and what its symbols stand for.
    pub(crate) fn generate(mut self) -> Result<(Artifact, Vec<Reference>), Bailout> {
        self.run_cranelift()?;
        let source_op = |symbol: Symbol| SourceOp {
            function: self.inlined.get(&symbol.function()).copied().unwrap_or(0),
            op: symbol.op(),
        };
        let describe = |place: ir::SourceLoc, frames: &mut Vec<SourceOp>| {
            frames.extend(self.graph.frames(self.tables.sites[place.bits() as usize]).map(source_op));
        };
        let artifact = Artifact::of(
            &self.compiler.context,
            !self.graph.origins.is_empty(),
            self.tables.null_access,
            self.tables.records,
            describe,
        )?;
        Ok((artifact, self.tables.references))
    }

    fn run_cranelift(&mut self) -> Result<(), Bailout> {
        let Compiler { processor, context } = &mut *self.compiler;
        let isa = if self.is_hasty { &processor.single_pass } else { &processor.isa };
        let outcome = context.compile(&**isa, &mut ControlPlane::default());
        outcome.map(drop).map_err(|error| Bailout::Backend(format!("{:?}", error.inner)))
    }
}
