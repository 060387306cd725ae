//! Giving compiled functions addresses, a batch at a time.
//!
//! A batch shares pages, which are written once and then made executable for good.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::CallConv;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, ModuleRelocTarget, ModuleResult};

use super::artifact::{Artifact, RELOCATION_KINDS};
use super::lower::Address;
use super::{Compiled, Processor};
use crate::link::{Code, Version};
use crate::platform::CodePages;
use crate::runtime::{CallSite, Callee, Handler, MappedCode};

/// A cache line, so that where a function lands does not change how its loops are fetched.
const ALIGNMENT: usize = 64;
/// What `cranelift-jit` may add for each call, in case its target is out of reach.
const VENEER_SIZE: usize = 24;

/// One function's code, ready to run.
pub(crate) struct Loaded {
    mapped: MappedCode,
    inlined: Vec<(Callee, Arc<Version>)>,
    _pages: Arc<CodePages>,
}

impl Code for Loaded {
    fn addresses(&self) -> Range<usize> {
        self.mapped.range()
    }

    fn inlined(&self) -> &[(Callee, Arc<Version>)] {
        &self.inlined
    }
}

/// Hands out a batch's pages, which stay the batch's own to protect and to free.
struct Lender(Range<usize>);

impl JITMemoryProvider for Lender {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        let start = self.0.start.next_multiple_of(align as usize);
        self.0.start = Some(start + size).filter(|&end| end <= self.0.end).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(start as *mut u8)
    }

    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}

/// Gives the code of each function, in order.
pub(crate) fn load(processor: &Processor, batch: Vec<Compiled>) -> io::Result<Vec<Loaded>> {
    let room = |artifact: &Artifact| {
        let is_call = |kind: u8| RELOCATION_KINDS[kind as usize] == cranelift_codegen::binemit::Reloc::Arm64Call;
        let veneers = artifact.relocations.iter().filter(|relocation| is_call(relocation.kind)).count();
        (artifact.code.len() + veneers * VENEER_SIZE).next_multiple_of(ALIGNMENT)
    };
    let size = batch.iter().map(|function| room(&function.artifact)).sum();
    let mut pages = CodePages::new(size)?;
    let start = pages.bytes().cast::<u8>() as usize;

    let mut builder = JITBuilder::with_isa(processor.isa.clone(), cranelift_module::default_libcall_names());
    builder.memory_provider(Box::new(Lender(start..start + size)));
    // A symbol's name is its address.
    builder.symbol_lookup_fn(Box::new(|name| name.parse::<usize>().ok().map(|address| address as *const u8)));
    let mut module = JITModule::new(builder);
    let ids = batch.iter().map(|function| define(&mut module, function)).collect::<Result<Vec<_>, _>>();
    let ids = ids.and_then(|ids| Ok(module.finalize_definitions().map(|()| ids)?)).map_err(io::Error::other)?;
    pages.make_executable()?;

    let pages = Arc::new(pages);
    let loaded = batch.into_iter().zip(ids).map(|(function, id)| {
        let start = module.get_finalized_function(id) as usize;
        let sites = function.artifact.calls.iter().map(|call| CallSite {
            return_address: start + call.return_offset as usize,
            handler: call
                .handler
                .map(|(offset, size)| Handler { address: start + offset as usize, frame_size: size as usize }),
            frames: function.frames[call.site as usize].clone(),
        });
        let mapped = MappedCode::new(start..start + function.artifact.code.len(), sites.collect());
        Loaded { mapped, inlined: function.inlined, _pages: pages.clone() }
    });
    Ok(loaded.collect())
}

fn define(module: &mut JITModule, function: &Compiled) -> Result<FuncId, Box<cranelift_module::ModuleError>> {
    // The code is compiled already, so the module has no use for signatures.
    let signature = Signature::new(CallConv::Tail);
    // Under `perf record` the module lists what it defines by itself, so it must know the name.
    let id = match function.name.as_ref().filter(|name| module.get_name(name).is_none()) {
        Some(name) => module.declare_function(name, Linkage::Local, &signature)?,
        None => module.declare_anonymous_function(&signature)?,
    };
    let mut targets = Vec::new();
    for &symbol in &function.symbols {
        targets.push(ModuleRelocTarget::from(match symbol {
            Address::Itself => id,
            Address::At(address) => module.declare_function(&address.to_string(), Linkage::Import, &signature)?,
        }));
    }
    let relocations = function.artifact.relocations.iter().map(|relocation| ModuleReloc {
        offset: relocation.offset,
        kind: RELOCATION_KINDS[relocation.kind as usize],
        name: targets[relocation.symbol as usize].clone(),
        addend: relocation.addend,
    });
    module.define_function_bytes(id, ALIGNMENT as u64, &function.artifact.code, &relocations.collect::<Vec<_>>())?;
    Ok(id)
}
