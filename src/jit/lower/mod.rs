//! From a [`Graph`] to Cranelift IR.
//!
//! The result holds no address and no index of the module: those are numbered symbols and sites. So the same function
//! gives the same IR wherever it is loaded and whatever is edited around it.

mod calls;
mod memory;
mod numbers;
mod placement;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::calls::CallShape;
use self::placement::Placement;
use super::{Reference, null_checks};
use crate::opt::ir::{Block, Condition, Graph, Inst, Site, Target, Terminator, Value};
use crate::opt::{Cfg, Known, helpers};
use crate::platform::Class as Repr;

/// What the numbers in a function's IR stand for.
#[derive(Default)]
pub(super) struct Tables {
    pub references: Vec<Reference>,
    pub sites: Vec<Site>,
    /// The symbol for failed null checks, if there is any such check.
    pub null_access: Option<u32>,
    /// The slot of [`Known::Records`].
    pub records: Option<ir::StackSlot>,
}

/// See [`null_checks`].
struct NullCheck {
    condition: Condition,
    fails_if: bool,
    site: Site,
    /// Where to go on.
    next: Block,
}

struct Lowering<'a> {
    graph: &'a Graph,
    placement: Placement,
    /// The graph is in SSA form already, so Cranelift's front end would only add to the time.
    builder: FuncCursor<'a>,
    values: Vec<Option<ir::Value>>,
    blocks: Vec<Option<ir::Block>>,
    tables: Tables,
    names: FxHashMap<Reference, ir::UserExternalNameRef>,
    symbols: FxHashMap<Reference, ir::GlobalValue>,
    /// The slots of the register files that must lie in one piece.
    register_files: FxHashMap<u32, ir::StackSlot>,
    signatures: FxHashMap<CallShape, ir::SigRef>,
    /// Whether the block being lowered is out of line, and whether it is not expected to run at all.
    is_cold: bool,
    never_runs: bool,
    /// See [`Placement::is_detour`].
    is_detour: bool,
    /// The object that this block has allocated last, unless anything has come since that may have collected.
    youngest: Option<ir::Value>,
    /// The last read of the thread, with its block.
    thread: Option<(Option<ir::Block>, ir::Value)>,
}

pub(super) fn lower(graph: &Graph, function: &mut ir::Function) -> Tables {
    let cfg = Cfg::of(graph);
    let mut lowering = Lowering {
        graph,
        placement: Placement::of(graph, &cfg),
        builder: FuncCursor::new(function),
        values: vec![None; graph.value_count()],
        blocks: vec![None; graph.blocks.len()],
        tables: Tables::default(),
        names: FxHashMap::default(),
        symbols: FxHashMap::default(),
        register_files: FxHashMap::default(),
        signatures: FxHashMap::default(),
        is_cold: false,
        youngest: None,
        never_runs: false,
        is_detour: false,
        thread: None,
    };
    lowering.function(cfg.order);
    lowering.tables
}

fn machine_type(repr: Repr) -> ir::Type {
    match repr {
        Repr::U8 | Repr::U16 | Repr::I32 => types::I32,
        Repr::I64 => types::I64,
        Repr::F32 => types::F32,
        Repr::F64 => types::F64,
        Repr::Void => unreachable!("nothing uses a value that is void"),
    }
}

impl Lowering<'_> {
    fn function(&mut self, mut order: Vec<Block>) {
        let graph = self.graph;
        self.prologue();
        // The blocks on either side of a null check need none of their own.
        let mut is_folded = vec![false; graph.blocks.len()];
        for &block in order.iter().filter(|&&block| self.null_check_of(block).is_some()) {
            graph[block].terminator.successors().for_each(|side| is_folded[side.index()] = true);
        }
        order.retain(|block| !is_folded[block.index()]);
        for &block in &order[1..] {
            let lowered = self.new_block(self.placement.is_outlined(block));
            for &param in &graph[block].params {
                self.values[param.index()] = Some(self.add_param(lowered, self.type_of(param)));
            }
            self.blocks[block.index()] = Some(lowered);
        }
        for mut block in order {
            if block != Block::ENTRY {
                self.enter_block(self.block(block));
            }
            (self.is_cold, self.never_runs) = (self.placement.is_outlined(block), graph[block].weight == 0.0);
            (self.is_detour, self.youngest) = (self.placement.is_detour(block), None);
            graph[block].insts.iter().for_each(|&value| self.inst(value, None));
            while let Some(check) = self.null_check_of(block) {
                self.null_check(&check);
                block = check.next;
                graph[block].insts.iter().for_each(|&value| self.inst(value, None));
            }
            self.terminator(&graph[block].terminator);
        }
    }

    /// The block's branch, if one of its ways does nothing but throw a null access that this code does not catch.
    fn null_check_of(&self, block: Block) -> Option<NullCheck> {
        let Terminator::Branch { condition, then, otherwise, .. } = self.graph[block].terminator else { return None };
        // Jump threading can send any test straight to a failure. A test of floats may take two jumps, but only one is patched.
        if self.graph.repr(condition.lhs).is_float() {
            return None;
        }
        let check =
            |failure: Block, fails_if, next| match (&self.graph[failure].insts[..], &self.graph[failure].terminator) {
                (&[only], Terminator::Unreachable) if let Inst::Call(call) = &self.graph[only] => (call.target
                    == Target::Helper(helpers::null_access()))
                .then_some(NullCheck { condition, fails_if, site: call.site, next }),
                _ => None,
            };
        check(then, true, otherwise).or_else(|| check(otherwise, false, then))
    }

    fn null_check(&mut self, check: &NullCheck) {
        self.tables.null_access.get_or_insert_with(|| {
            self.tables.references.push(Reference::Exit(helpers::null_access()));
            self.tables.references.len() as u32 - 1
        });
        let fails = self.condition(check.condition, check.fails_if);
        self.enter_site(check.site);
        self.builder.ins().trapnz(fails, null_checks::TRAP);
        self.builder.set_srcloc(ir::SourceLoc::default());
    }

    fn block(&self, block: Block) -> ir::Block {
        self.blocks[block.index()].expect("a reachable block has been made")
    }

    /// It is cold if it is rare, or if the block that is being lowered is.
    fn new_block(&mut self, is_rare: bool) -> ir::Block {
        let block = self.builder.func.dfg.make_block();
        if is_rare || self.is_cold {
            self.builder.func.layout.set_cold(block);
        }
        block
    }

    /// Goes on in a block that is still empty.
    fn enter_block(&mut self, block: ir::Block) {
        self.builder.func.layout.append_block(block);
        self.builder.goto_bottom(block);
    }

    fn add_param(&mut self, block: ir::Block, ty: ir::Type) -> ir::Value {
        self.builder.func.dfg.append_block_param(block, ty)
    }

    /// The result of `then` if `condition` holds, and else of `otherwise`. That is laid out first, unless it is rare.
    fn either(
        &mut self,
        condition: ir::Value,
        is_otherwise_rare: bool,
        then: impl FnOnce(&mut Self) -> ir::Value,
        otherwise: impl FnOnce(&mut Self) -> ir::Value,
    ) -> ir::Value {
        let [then_block, otherwise_block, end] =
            [false, is_otherwise_rare, false].map(|is_rare| self.new_block(is_rare));
        self.builder.ins().brif(condition, then_block, &[], otherwise_block, &[]);
        self.enter_block(then_block);
        let result = then(self);
        self.builder.ins().jump(end, &[result.into()]);
        self.enter_block(otherwise_block);
        let result = otherwise(self);
        self.builder.ins().jump(end, &[result.into()]);
        self.enter_block(end);
        self.add_param(end, self.builder.func.dfg.value_type(result))
    }

    fn type_of(&self, value: Value) -> ir::Type {
        machine_type(self.graph.repr(value))
    }

    /// Constants are made afresh at each use, which is cheaper than keeping them in registers.
    fn value(&mut self, value: Value) -> ir::Value {
        match self.graph[value] {
            Inst::Const(bits) => match self.graph.repr(value) {
                Repr::F32 => self.builder.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32)),
                Repr::F64 => self.builder.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
                repr => self.builder.ins().iconst(machine_type(repr), bits as i64),
            },
            Inst::Address(known) => self.known(known),
            Inst::Thread => self.thread(),
            _ => self.values[value.index()].expect("a definition comes before its uses"),
        }
    }

    fn thread(&mut self) -> ir::Value {
        // Each read is a copy to Cranelift. A side exit has many, and no call between them.
        let block = self.builder.current_block();
        let known = self.thread.filter(|&(other, _)| self.is_cold && other == block);
        self.thread.insert(known.unwrap_or_else(|| (block, self.builder.ins().get_pinned_reg(types::I64)))).1
    }

    fn name(&mut self, reference: Reference) -> ir::ExternalName {
        ir::ExternalName::User(*self.names.entry(reference).or_insert_with(|| {
            self.tables.references.push(reference);
            let index = self.tables.references.len() as u32 - 1;
            self.builder.func.declare_imported_user_function(ir::UserExternalName { namespace: 0, index })
        }))
    }

    fn known(&mut self, known: Known) -> ir::Value {
        if known == Known::Records {
            let data = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, self.graph.record_words * 8, 3);
            let slot = *self.tables.records.get_or_insert_with(|| self.builder.func.create_sized_stack_slot(data));
            return self.builder.ins().stack_addr(types::I64, slot, 0);
        }
        self.address(Reference::Known(known), known.is_near_code())
    }

    fn address(&mut self, reference: Reference, is_near_code: bool) -> ir::Value {
        let name = self.name(reference);
        let symbol = *self.symbols.entry(reference).or_insert_with(|| {
            let data = ir::GlobalValueData::Symbol { name, offset: 0.into(), colocated: is_near_code, tls: false };
            self.builder.func.create_global_value(data)
        });
        self.builder.ins().symbol_value(types::I64, symbol)
    }

    /// The instructions that follow stand for this place in the source.
    fn enter_site(&mut self, site: Site) {
        self.builder.set_srcloc(ir::SourceLoc::new(self.tables.sites.len() as u32));
        self.tables.sites.push(site);
    }

    /// `landing` is where to go if it throws.
    fn inst(&mut self, value: Value, landing: Option<Block>) {
        let (repr, origin) = (self.graph.repr(value), self.graph.origins.get(&value).copied());
        origin.into_iter().for_each(|site| self.enter_site(site));
        self.values[value.index()] = match self.graph[value] {
            Inst::Unary(op, operand) => Some(self.unary(op, repr, operand)),
            Inst::Binary(op, lhs, rhs) => Some(self.binary(op, lhs, rhs)),
            Inst::Select(condition, a, b) => Some(self.select(condition, a, b)),
            Inst::Load(access) => Some(self.load(access)),
            Inst::Allocate(ref allocation) => Some(self.allocate(allocation, landing)),
            Inst::Call(ref call) => self.call(call, repr, origin, landing),
            Inst::Caught => {
                let block = self.builder.current_block().expect("a block is being lowered");
                Some(self.builder.func.dfg.block_params(block)[0])
            }
            Inst::Store(access, stored) => return self.store(access, stored),
            Inst::CheckStack => return self.check_stack(),
            // Loads have stayed on their side of it, and Cranelift moves none.
            Inst::Fence => return,
            Inst::Const(_) | Inst::Address(_) | Inst::Thread | Inst::Alias(_) | Inst::Param => {
                unreachable!("these are in no block")
            }
        };
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Unreachable => _ = self.builder.ins().trap(ir::TrapCode::unwrap_user(1)),
            Terminator::Return(value) => {
                let value = value.map(|value| self.value(value));
                self.builder.ins().return_(value.as_slice());
            }
            Terminator::Jump(target, ref args) => {
                let args: SmallVec<[BlockArg; 8]> = args.iter().map(|&arg| self.value(arg).into()).collect();
                let target = self.block(target);
                self.builder.ins().jump(target, &args);
            }
            Terminator::Branch { condition, then, otherwise, odds } => self.branch(condition, [then, otherwise], odds),
            Terminator::Switch(index, ref targets) => {
                let index = self.value(index);
                let blocks: Vec<_> = targets.iter().map(|&target| self.block(target)).collect();
                let calls: Vec<_> =
                    blocks.into_iter().map(|block| self.builder.func.dfg.block_call(block, &[])).collect();
                let (&default, cases) = calls.split_last().expect("a switch has a default");
                let table = self.builder.func.create_jump_table(ir::JumpTableData::new(default, cases));
                self.builder.ins().br_table(index, table);
            }
            Terminator::Try { inst, normal, landing } => {
                self.add_param(self.block(landing), types::I64);
                self.inst(inst, Some(landing));
                let normal = self.block(normal);
                self.builder.ins().jump(normal, &[]);
            }
        }
    }

    /// Cranelift's depth-first search takes a branch's first target first, so the other comes earlier in its order.
    fn branch(&mut self, condition: Condition, [then, otherwise]: [Block; 2], odds: f32) {
        let is_inverted = self.placement.comes_first(then, otherwise, odds);
        let (later, earlier) = if is_inverted { (otherwise, then) } else { (then, otherwise) };
        let (condition, later, earlier) =
            (self.condition(condition, !is_inverted), self.block(later), self.block(earlier));
        self.builder.ins().brif(condition, later, &[], earlier, &[]);
    }
}
