//! A function's machine code, before it has an address.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::{Context, FinalizedMachExceptionHandler, FinalizedRelocTarget, ir};

use crate::opt::Refusal;

/// The kinds of relocation that lowering can give rise to.
pub(super) const RELOCATION_KINDS: [Reloc; 6] = [
    Reloc::Abs8,
    Reloc::X86PCRel4,
    Reloc::X86CallPCRel4,
    Reloc::Arm64Call,
    Reloc::Aarch64AdrPrelPgHi21,
    Reloc::Aarch64AddAbsLo12Nc,
];

/// It depends on nothing but the Cranelift IR and the processor.
#[derive(Clone, Debug, PartialEq, Eq, bitcode::Encode, bitcode::Decode)]
pub(crate) struct Artifact {
    pub(super) code: Vec<u8>,
    pub(super) relocations: Vec<Relocation>,
    /// In order of address. For the profiler, the end of each other run of instructions is listed as a call too.
    pub(super) calls: Vec<CallRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, bitcode::Encode, bitcode::Decode)]
pub(super) struct Relocation {
    pub offset: u32,
    /// An index into [`RELOCATION_KINDS`].
    pub kind: u8,
    pub symbol: u32,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, bitcode::Encode, bitcode::Decode)]
pub(super) struct CallRecord {
    pub return_offset: u32,
    pub site: u32,
    /// The offset of the handler, and the size of the frame there.
    pub handler: Option<(u32, u32)>,
}

impl Artifact {
    /// What a context has just compiled.
    pub(super) fn of(context: &Context, lists_every_place: bool) -> Result<Artifact, Refusal> {
        let buffer = &context.compiled_code().expect("the context has compiled").buffer;
        let relocations = buffer.relocs().iter().map(|reloc| {
            let kind = RELOCATION_KINDS.iter().position(|&kind| kind == reloc.kind);
            let (Some(kind), &FinalizedRelocTarget::ExternalName(ir::ExternalName::User(name))) = (kind, &reloc.target)
            else {
                return Err(Refusal::Backend(format!("it needs the relocation {reloc:?}")));
            };
            let symbol = context.func.params.user_named_funcs()[name].index;
            Ok(Relocation { offset: reloc.offset, kind: kind as u8, symbol, addend: reloc.addend })
        });
        let places = buffer.get_srclocs_sorted();
        let calls = buffer.call_sites().map(|call| {
            let handler = call.exception_handlers.iter().find_map(|handler| match *handler {
                FinalizedMachExceptionHandler::Default(offset) => Some((offset, call.frame_offset?)),
                _ => None,
            });
            let site = places[places.partition_point(|place| place.end < call.ret_addr)].loc.bits();
            CallRecord { return_offset: call.ret_addr, site, handler }
        });
        let others = places.iter().filter(|place| lists_every_place && !place.loc.is_default());
        let others = others.map(|place| CallRecord { return_offset: place.end, site: place.loc.bits(), handler: None });
        let mut calls: Vec<_> = calls.chain(others).collect();
        calls.sort_by_key(|call| call.return_offset);
        calls.dedup_by_key(|call| call.return_offset);
        Ok(Artifact { code: buffer.data().to_vec(), relocations: relocations.collect::<Result<_, _>>()?, calls })
    }
}
