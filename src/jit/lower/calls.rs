//! Calls, and the other side of them: a function's entry.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AbiParam, BlockArg, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;

use super::{Lowering, machine_type};
use crate::jit::Reference;
use crate::opt::ir::{Block, Call, Helper, Site, Target};
use crate::opt::{Effects, helpers, layout};
use crate::platform::{Class as Repr, Place, Places};
use crate::runtime::Callee;

/// The only convention in which Cranelift lets a call have a handler on every platform.
const CONVENTION: CallConv = CallConv::Tail;

enum Destination {
    Near(Reference),
    Computed(ir::Value),
}

fn overflow_offset(index: usize) -> usize {
    layout::overflow_argument(index, Repr::I64).offset as usize
}

impl Lowering<'_> {
    /// Opens the entry block, and gives the function its signature.
    pub(super) fn prologue(&mut self) {
        let entry = self.builder.create_block();
        let mut signature = ir::Signature::new(CONVENTION);
        let (mut places, mut overflow) = (Places::default(), Vec::new());
        for &param in &self.graph[Block::ENTRY].params {
            if let Place::Overflow(index) = places.next(self.graph.repr(param)) {
                overflow.push((param, index));
            } else {
                signature.params.push(AbiParam::new(self.type_of(param)));
                self.values[param.index()] = Some(self.builder.append_block_param(entry, self.type_of(param)));
            }
        }
        signature.returns.extend(self.graph.result.map(|repr| AbiParam::new(machine_type(repr))));
        self.builder.func.signature = signature;
        self.builder.switch_to_block(entry);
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
        self.builder.switch_to_block(rare);
        self.call_rare(helpers::check_stack(), Site::OUTSIDE);
        self.builder.ins().jump(rest, &[]);
        self.builder.switch_to_block(rest);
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
                if let Some(site) = origin {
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

    fn emit_call(
        &mut self,
        convention: CallConv,
        destination: Destination,
        args: &[ir::Value],
        result: Repr,
        site: Site,
        landing: Option<Block>,
    ) -> Option<ir::Value> {
        self.youngest = None;
        let result = (result != Repr::Void).then(|| machine_type(result));
        let mut signature = ir::Signature::new(convention);
        signature.params.extend(args.iter().map(|&arg| AbiParam::new(self.builder.func.dfg.value_type(arg))));
        signature.returns.extend(result.map(AbiParam::new));
        let signature = *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| self.builder.import_signature(signature.clone()));
        let near = |this: &mut Self, address| {
            let name = this.name(address);
            this.builder.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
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
            return self.builder.inst_results(call).first().copied();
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
        self.builder.switch_to_block(normal);
        result.map(|ty| self.builder.append_block_param(normal, ty))
    }
}
