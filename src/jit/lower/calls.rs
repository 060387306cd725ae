//! Calls, and the other side of them: a function's entry.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AbiParam, BlockArg, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;

use super::{Lowering, machine_type};
use crate::jit::Reference;
use crate::opt::ir::{Block, Call, Helper, Site, Target};
use crate::opt::{Effects, helpers, layout};
use crate::platform::{Class as Repr, HANDOFF_OFFSET, Place, Places};
use crate::runtime::{Callee, Word};

/// The only convention in which Cranelift lets a call have a handler on every platform.
const CONVENTION: CallConv = CallConv::Tail;
const SECOND_HANDOFF_OFFSET: usize = HANDOFF_OFFSET + size_of::<Word>();

enum Destination {
    Near(Reference),
    Computed(ir::Value),
}

/// What tells one signature from another. It is quicker to make and to hash than Cranelift's.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CallShape {
    convention: CallConv,
    params: SmallVec<[ir::Type; 16]>,
    result: Option<ir::Type>,
}

impl CallShape {
    fn signature(&self) -> ir::Signature {
        let mut signature = ir::Signature::new(self.convention);
        signature.params.extend(self.params.iter().copied().map(AbiParam::new));
        signature.returns.extend(self.result.map(AbiParam::new));
        signature
    }
}

fn overflow_offset(index: usize) -> usize {
    layout::overflow_argument(index, Repr::I64).offset as usize
}

impl Lowering<'_> {
    /// Opens the entry block, and gives the function its signature.
    pub(super) fn prologue(&mut self) {
        let entry = self.new_block(false);
        let mut params = SmallVec::new();
        let (mut places, mut overflow) = (Places::default(), Vec::new());
        for &param in &self.graph[Block::ENTRY].params {
            if let Place::Overflow(index) = places.next(self.graph.repr(param)) {
                overflow.push((param, index));
            } else {
                params.push(self.type_of(param));
                self.values[param.index()] = Some(self.add_param(entry, self.type_of(param)));
            }
        }
        let result = self.graph.result.map(machine_type);
        self.builder.func.signature = CallShape { convention: CONVENTION, params, result }.signature();
        self.enter_block(entry);
        for (param, index) in overflow {
            self.values[param.index()] = Some(self.load_from_thread(overflow_offset(index), self.graph.repr(param)));
        }
    }

    pub(super) fn check_stack(&mut self) {
        let limit = self.load_from_thread(layout::STACK_LIMIT.offset as usize, Repr::I64);
        let pointer = self.builder.ins().get_stack_pointer(types::I64);
        let has_room = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, pointer, limit);
        let (rest, rare) = (self.new_block(false), self.new_block(true));
        self.builder.ins().brif(has_room, rest, &[], rare, &[]);
        self.enter_block(rare);
        self.call_rare(helpers::check_stack(), Site::OUTSIDE);
        self.builder.ins().jump(rest, &[]);
        self.enter_block(rest);
    }

    pub(super) fn call(
        &mut self,
        call: &Call,
        result: Repr,
        origin: Option<Site>,
        landing: Option<Block>,
    ) -> Option<ir::Value> {
        let (mut places, mut args) = (Places::default(), SmallVec::<[ir::Value; 8]>::new());
        for &arg in &call.args {
            let (repr, value) = (self.graph.repr(arg), self.value(arg));
            if let Place::Overflow(index) = places.next(repr) {
                let thread = self.thread();
                self.store_at(thread, overflow_offset(index) as i32, repr, value);
            } else {
                args.push(value);
            }
        }
        let destination = match call.target {
            Target::Rare(helper) => {
                self.call_rare(helper, call.site);
                return None;
            }
            // It neither throws nor looks at the stack, so only the profiler needs a record of the frame.
            Target::Helper(helper) if call.effects == Effects::Pure => {
                if let Some(site) = origin.or(self.is_detour.then_some(call.site)) {
                    return self.call_helper(helper, &args, result, site, None);
                }
                let function = Destination::Computed(self.address(Reference::Helper(helper), false));
                return self.emit_call(CallConv::SystemV, function, &args, result, call.site, None);
            }
            Target::Helper(helper) => return self.call_helper(helper, &args, result, call.site, landing),
            Target::Itself => Destination::Near(Reference::Itself),
            Target::Callee(callee) => {
                let callee = self.value(callee);
                Destination::Computed(self.load_at(callee, Callee::ENTRY_OFFSET as i32, Repr::I64))
            }
        };
        self.emit_call(CONVENTION, destination, &args, result, call.site, landing)
    }

    pub(super) fn call_helper(
        &mut self,
        helper: Helper,
        args: &[ir::Value],
        result: Repr,
        site: Site,
        landing: Option<Block>,
    ) -> Option<ir::Value> {
        self.emit_call(CONVENTION, Destination::Near(Reference::Exit(helper)), args, result, site, landing)
    }

    /// Calls a helper that saves every register, so that the code around it keeps its own.
    pub(super) fn call_rare(&mut self, helper: Helper, site: Site) {
        let stub = Destination::Computed(self.address(Reference::Helper(helper), false));
        self.emit_call(CallConv::PreserveAll, stub, &[], Repr::Void, site, None);
    }

    /// Calls any function through a stub that saves every register. Cranelift does not weigh how seldom a call is made, and
    /// for an ordinary one would keep values on the stack along the usual path too.
    fn call_preserving(
        &mut self,
        destination: Destination,
        args: &[ir::Value],
        result: Repr,
        site: Site,
    ) -> Option<ir::Value> {
        let address = match destination {
            Destination::Near(reference) => self.address(reference, true),
            Destination::Computed(address) => address,
        };
        let thread = self.thread();
        self.store_at(thread, SECOND_HANDOFF_OFFSET as i32, Repr::I64, address);
        let stub = Destination::Computed(self.address(Reference::Helper(helpers::preserving_call()), false));
        self.emit_call(CallConv::PreserveAll, stub, args, Repr::Void, site, None);
        let offset = if result.is_float() { SECOND_HANDOFF_OFFSET } else { HANDOFF_OFFSET };
        (result != Repr::Void).then(|| self.load_from_thread(offset, result))
    }

    fn emit_call(
        &mut self,
        convention: CallConv,
        destination: Destination,
        args: &[ir::Value],
        result: Repr,
        site: Site,
        landing: Option<Block>,
    ) -> Option<ir::Value> {
        if self.is_detour && convention == CONVENTION && landing.is_none() {
            return self.call_preserving(destination, args, result, site);
        }
        self.youngest = None;
        let result = (result != Repr::Void).then(|| machine_type(result));
        let params = args.iter().map(|&arg| self.builder.func.dfg.value_type(arg)).collect();
        let known = self.signatures.entry(CallShape { convention, params, result });
        let signature = *known.or_insert_with_key(|shape| self.builder.func.import_signature(shape.signature()));
        let near = |this: &mut Self, address| {
            let name = this.name(address);
            this.builder.func.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
        };

        self.enter_site(site);
        let Some(landing) = landing else {
            let call = match destination {
                Destination::Near(address) => {
                    let function = near(self, address);
                    self.builder.ins().call(function, args)
                }
                Destination::Computed(address) => self.builder.ins().call_indirect(signature, address, args),
            };
            return self.builder.func.dfg.inst_results(call).first().copied();
        };

        let (normal, landing) = (self.new_block(false), self.block(landing));
        let dfg = &mut self.builder.func.dfg;
        let on_return = dfg.block_call(normal, result.map(|_| BlockArg::TryCallRet(0)).as_slice());
        let on_throw = ir::ExceptionTableItem::Default(dfg.block_call(landing, &[BlockArg::TryCallExn(0)]));
        let table = dfg.exception_tables.push(ir::ExceptionTableData::new(signature, on_return, [on_throw]));
        match destination {
            Destination::Near(address) => {
                let function = near(self, address);
                self.builder.ins().try_call(function, args, table)
            }
            Destination::Computed(address) => self.builder.ins().try_call_indirect(address, args, table),
        };
        self.enter_block(normal);
        result.map(|ty| self.add_param(normal, ty))
    }
}
