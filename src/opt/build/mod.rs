//! From bytecode to a [`Graph`], in one walk that inlines as it goes.
//!
//! The walk takes opcodes in order. Each holds the paths that have reached it, which are merged unless keeping them
//! apart lets a test be decided. An operation with a fast and a slow way leaves one path for each.

mod arithmetic;
mod calls;
mod casts;
mod compare;
mod emit;
mod inline;
mod looping;
mod loops;
mod natives;
mod objects;
mod path;
mod places;
mod shortcut;
mod step;
mod walk;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::loops::{Loop, Loops};
use self::path::{Outcomes, Paths, Registers};
use super::ir::{Allocation, Block, Exit, Graph, Inst, Site, Storage, Value};
use super::memory::{Access, Slot};
use super::{Optimised, Refusal, Request, Unit};
use crate::bytecode::{Liveness, Op, OpIndex, Reg};
use crate::link::{Body, Linked, Version};
use crate::platform::Class;
use crate::runtime::{Callee, Symbol, Type, Word};

/// Where code goes that cannot be reached. Nothing is kept of it.
const DEAD: Block = Block(u32::MAX);

/// What holds for every copy of one function's code.
struct Facts {
    loops: Loops,
    liveness: Liveness,
    address_taken: Vec<Reg>,
}

/// The function that is being walked: the one to compile, or one inlined into it.
struct Frame {
    body: Arc<Body>,
    facts: Rc<Facts>,
    at: OpIndex,
    /// The call that this stands in for.
    caller: Site,
    /// Whether it only lends its module to an adapter, which has no opcodes and is in no stack trace.
    is_shell: bool,
    /// Whether a function that it is inlined into has a handler around the call.
    is_caught_outside: bool,
    /// The registers whose address is taken, which live in memory.
    cells: FxHashMap<Reg, Access>,
    /// By opcode.
    pending: Vec<Paths>,
    /// The loops around `at`, innermost last.
    open: Vec<looping::OpenLoop>,
    /// The opcodes to inline, if not all.
    shortcut: Option<shortcut::Shortcut>,
    /// The ways that lead off those.
    declined: Outcomes,
    returns: Outcomes,
    throws: Outcomes,
}

/// The interpreted frame that the code takes a loop over from.
#[derive(Clone, Copy)]
struct Takeover {
    registers: Value,
    header: OpIndex,
    outermost: Loop,
}

struct Builder<'a> {
    request: &'a Request,
    graph: Graph,
    block: Block,
    registers: Registers,
    frame: Frame,
    /// The functions that are being walked, outermost first.
    callers: Vec<Callee>,
    takeover: Option<Takeover>,
    /// Whether cold paths stay apart from the others.
    has_lanes: bool,
    loop_depth: usize,
    facts: FxHashMap<Symbol, Rc<Facts>>,
    inlined: Vec<(Callee, Arc<Version>)>,
    inlined_ops: usize,
    refusal: Option<Refusal>,
}

pub(super) fn build(request: &Request) -> Result<Optimised, Refusal> {
    let mut facts = FxHashMap::default();
    let mut graph = Graph::default();
    let mut builder = Builder {
        request,
        block: graph.add_block(1.0),
        graph,
        registers: Registers::new(request.body.function().regs.len()),
        frame: Frame::new(request.body.clone(), &mut facts),
        callers: vec![request.body.callee],
        takeover: None,
        has_lanes: false,
        loop_depth: 0,
        facts,
        inlined: Vec::new(),
        inlined_ops: 0,
        refusal: None,
    };
    match request.unit {
        Unit::Function => builder.whole_function(request.body.callee, |this, args| {
            this.walk_function(args);
            std::mem::take(&mut this.frame.returns)
        }),
        Unit::Loop(header) => builder.take_over_loop(header),
        Unit::Adapter(adapter) => {
            (builder.frame.is_shell, builder.callers[0]) = (true, adapter);
            builder.whole_function(adapter, |this, args| {
                this.call_adapted(adapter.implementation().expect("it is one"), args)
            });
        }
    }
    builder.refusal.map_or(Ok(Optimised { graph: builder.graph, inlined: builder.inlined }), Err)
}

impl Facts {
    fn of(body: &Body, known: &mut FxHashMap<Symbol, Rc<Facts>>) -> Rc<Facts> {
        let (function, verified) = (body.function(), &body.version.verified);
        let facts = known.entry(body.version.symbol(0)).or_insert_with(|| {
            let referenced = |op: &Op| if let Op::Ref { src, .. } = *op { Some(src) } else { None };
            let mut address_taken: Vec<_> = function.ops.iter().filter_map(referenced).collect();
            address_taken.sort_by_key(|reg| reg.0);
            address_taken.dedup();
            Rc::new(Facts {
                loops: Loops::of(function, verified),
                liveness: Liveness::of(function, verified),
                address_taken,
            })
        });
        facts.clone()
    }
}

impl Frame {
    fn new(body: Arc<Body>, known: &mut FxHashMap<Symbol, Rc<Facts>>) -> Frame {
        Frame {
            facts: Facts::of(&body, known),
            at: 0,
            caller: Site::OUTSIDE,
            is_shell: false,
            is_caught_outside: false,
            cells: FxHashMap::default(),
            pending: std::iter::repeat_with(Paths::new).take(body.function().ops.len()).collect(),
            open: Vec::new(),
            shortcut: None,
            declined: Outcomes::new(),
            returns: Outcomes::new(),
            throws: Outcomes::new(),
            body,
        }
    }
}

impl Builder<'_> {
    fn whole_function(&mut self, callee: Callee, body: impl FnOnce(&mut Self, &[Value]) -> Outcomes) {
        let ty = callee.ty();
        let param = |param: &Type| match param.class() {
            Class::Void => self.graph.constant(Class::Void, 0),
            class => self.graph.add_param(Block::ENTRY, class),
        };
        let args: Vec<_> = ty.params().iter().map(param).collect();
        self.emit(Class::Void, Inst::CheckStack);
        self.graph.result = Some(ty.result().class()).filter(|&class| class != Class::Void);
        for (block, value) in body(self, &args) {
            self.graph[block].exit = Exit::Return(self.graph.result.map(|_| value));
        }
    }

    /// Walks the current frame from its start, and leaves its ends in it.
    fn walk_function(&mut self, args: &[Value]) {
        for &reg in &self.frame.facts.clone().address_taken {
            let (slot, zero) = (Slot { is_traced: false, ..Slot::raw(self.ty(reg), 0) }, self.zero(reg));
            let (fields, self_pointers) = (vec![(slot, zero)], Vec::new());
            let size = size_of::<Word>() as u32;
            let cell = Allocation { storage: Storage::Frame, size, fields, self_pointers, site: Site::OUTSIDE };
            let base = self.emit(Class::I64, Inst::Allocate(cell.into()));
            self.frame.cells.insert(reg, Access { base, slot });
        }
        (0..).zip(args).for_each(|(reg, &arg)| self.set(Reg(reg), arg));
        let path = self.take_path();
        self.frame.pending[0].extend(path);
        self.walk(0, self.frame.pending.len() as OpIndex - 1, None);
    }

    /// Builds code that takes the address of an interpreted frame's registers, and runs the loops around `header`. It
    /// gives back the opcode at which the interpreter goes on.
    fn take_over_loop(&mut self, header: OpIndex) {
        let facts = self.frame.facts.clone();
        let outermost = facts.loops.outermost_around(header).expect("a backward jump makes a loop");
        let registers = self.graph.add_param(Block::ENTRY, Class::I64);
        self.takeover = Some(Takeover { registers, header, outermost });
        self.graph.result = Some(Class::I32);
        for reg in self.all_registers() {
            let access = self.interpreter_register(registers, reg);
            if facts.address_taken.contains(&reg) {
                self.frame.cells.insert(reg, access);
            } else if facts.liveness.is_live(reg, header) {
                let value = self.load(access.base, access.slot);
                self.set(reg, value);
            }
        }
        let path = self.take_path();
        self.frame.pending[header as usize].extend(path);
        self.build_loop(outermost);
        for at in 0..self.frame.pending.len() as OpIndex {
            let paths = std::mem::take(&mut self.frame.pending[at as usize]);
            self.hand_back(paths, at);
        }
    }

    fn all_registers(&self) -> impl Iterator<Item = Reg> + use<> {
        (0..self.frame.body.function().regs.len() as u32).map(Reg)
    }

    fn interpreter_register(&self, base: Value, reg: Reg) -> Access {
        Access { base, slot: Slot { is_traced: false, ..Slot::raw(self.ty(reg), reg.index() * size_of::<Word>()) } }
    }

    /// The takeover, unless the current frame is an inlined one.
    fn own_takeover(&self) -> Option<Takeover> {
        self.takeover.filter(|_| self.callers.len() == 1)
    }

    /// Has the interpreter go on at an opcode.
    fn hand_back(&mut self, paths: Paths, at: OpIndex) {
        let (Some(takeover), Some(path)) = (self.takeover, self.merge(paths, at)) else { return };
        self.resume(path);
        for reg in takeover.outermost.written(self.frame.body.function(), &self.frame.body.version.verified) {
            if self.frame.facts.liveness.is_live(reg, at) && !self.frame.cells.contains_key(&reg) {
                let (access, value) = (self.interpreter_register(takeover.registers, reg), self.get(reg));
                self.store(access.base, access.slot, value);
            }
        }
        let position = self.int(at as i32);
        self.finish(Exit::Return(Some(position)));
    }

    fn linked(&self) -> &Linked {
        &self.frame.body.linked
    }

    fn ty(&self, reg: Reg) -> Type {
        self.linked().ty(self.frame.body.function().reg_type(reg))
    }

    fn class(&self, reg: Reg) -> Class {
        self.ty(reg).class()
    }

    fn zero(&mut self, reg: Reg) -> Value {
        self.graph.constant(self.class(reg), 0)
    }

    fn get(&mut self, reg: Reg) -> Value {
        match self.frame.cells.get(&reg) {
            Some(&Access { base, slot }) => self.load(base, slot),
            None => self.registers.get(reg).unwrap_or_else(|| self.zero(reg)),
        }
    }

    fn set(&mut self, reg: Reg, value: Value) {
        match self.frame.cells.get(&reg) {
            _ if self.class(reg) == Class::Void => {}
            Some(&Access { base, slot }) => self.store(base, slot, value),
            None => self.registers.set(reg, Some(value)),
        }
    }
}
