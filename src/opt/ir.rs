//! The optimiser's form of a function: SSA over machine values, with memory accesses that say what they touch.
//!
//! Only [`Terminator::Jump`] passes arguments, and every other kind of edge is the only way into its block. So there is always
//! a place to put code on an edge. Values narrower than 32 bits are held zero-extended as `I32`.

use std::ops::{Index, IndexMut};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::known::Known;
use super::memory::{Access, Effects, Slot};
use crate::gc;
use crate::natives::Builtin;
use crate::platform::Class as Repr;
use crate::runtime::{Callee, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Block(pub u32);

/// An opcode, and the calls that it was inlined through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site(pub u32);

pub(crate) type Values = SmallVec<[Value; 4]>;

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    pub(crate) const ENTRY: Block = Block(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Site {
    /// Before the function's own frame counts in a stack trace.
    pub(crate) const OUTSIDE: Site = Site(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    SignExtend,
    ZeroExtend,
    Truncate,
    /// The same bits, as an integer or a float of the same size.
    Bits,
    IntToFloat,
    /// NaN and whatever does not fit give the lowest integer.
    FloatToInt,
    FloatToFloat,
    Sqrt,
    Abs,
    Floor,
    Ceil,
}

/// Integer division is total: by zero it gives zero, and it wraps. A shift counts modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    UDiv,
    URem,
    Shl,
    Shr,
    UShr,
    And,
    Or,
    Xor,
}

impl Binary {
    pub(crate) fn divides(self) -> bool {
        matches!(self, Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem)
    }
}

/// None of these holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Equal,
    Less,
    /// For floats only: between integers it is `Less`, turned round.
    LessOrEqual,
    /// Unsigned `Less`.
    Below,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition {
    pub test: Test,
    pub lhs: Value,
    pub rhs: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Storage {
    Heap(gc::Kind),
    /// In the machine's frame.
    Frame,
    /// The same, for a register whose address is taken. See [`Graph::register_files`].
    Register {
        file: u32,
        index: u32,
    },
    /// Boxes that the runtime has ready, for small integers and for both booleans. The payload is the last field.
    IntBox,
    BoolBox,
}

/// A new object, all zero but for its fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Allocation {
    pub storage: Storage,
    pub size: u32,
    pub fields: Vec<(Slot, Value)>,
    /// Slots that point into the object itself, each with the offset that it points at.
    pub self_pointers: Vec<(Slot, i32)>,
    pub site: Site,
}

/// A function of the runtime, with its own C signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Helper {
    pub name: &'static str,
    pub address: usize,
    /// The native that it is the entry of, if it is not one of [`helpers`](super::helpers).
    pub native: Option<Callee>,
}

impl Helper {
    pub(crate) fn of_native(callee: Callee, native: &Builtin) -> Helper {
        Helper { name: native.name(), address: native.shim(), native: Some(callee) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    /// The function with this [`Callee`] address.
    Callee(Value),
    /// The very code that is being compiled.
    Itself,
    Helper(Helper),
    /// A helper with no arguments that is seldom reached, and so saves every register itself.
    Rare(Helper),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub target: Target,
    pub args: Values,
    pub effects: Effects,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Inst {
    // These three are in no block, and each exists once.
    Const(u64),
    Address(Known),
    Thread,

    /// What a value becomes when a pass replaces it.
    Alias(Value),
    Param,
    /// The exception, at the start of a landing block.
    Caught,

    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Select(Condition, Value, Value),
    Load(Access),
    Store(Access, Value),
    Allocate(Box<Allocation>),
    Call(Box<Call>),
    /// Polls, and throws if the stack is nearly used up.
    CheckStack,
    /// Another thread may have written anything.
    Fence,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Terminator {
    #[default]
    Unreachable,
    Return(Option<Value>),
    Jump(Block, Values),
    /// `odds` is the chance of going to `then`.
    Branch {
        condition: Condition,
        then: Block,
        otherwise: Block,
        odds: f32,
    },
    /// The last block is for every index that has no other.
    Switch(Value, Vec<Block>),
    /// Runs a call or an allocation that is in no block, and goes to `landing` if it throws.
    Try {
        inst: Value,
        normal: Block,
        landing: Block,
    },
}

#[derive(Clone, Default)]
pub(crate) struct BlockData {
    pub params: Values,
    pub insts: Values,
    pub terminator: Terminator,
    /// How often it is expected to run for each call. Zero marks a cold block.
    pub weight: f32,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    insts: Vec<Inst>,
    reprs: Vec<Repr>,
    pub blocks: Vec<BlockData>,
    sites: Vec<(Symbol, Site)>,
    /// Where instructions come from, if that was asked for.
    pub origins: FxHashMap<Value, Site>,
    floating: FxHashMap<(Repr, Inst), Value>,
    /// Integers that are never negative, beyond those whose instruction shows it.
    pub(super) non_negative: FxHashSet<Value>,
    pub result: Option<Repr>,
    /// For each frame that has registers in memory: how many registers it has, if the interpreter may take them over
    /// and so needs them in one array.
    pub register_files: Vec<Option<u32>>,
    /// The size of what is at [`Known::Records`].
    pub record_words: u32,
}

/// How a register holds a value of this representation.
pub(crate) fn widened(repr: Repr) -> Repr {
    if matches!(repr, Repr::U8 | Repr::U16) { Repr::I32 } else { repr }
}

impl Graph {
    /// An empty graph, with room for what this many opcodes usually make.
    pub(super) fn with_room_for(opcodes: usize) -> Graph {
        Graph {
            insts: Vec::with_capacity(2 * opcodes),
            reprs: Vec::with_capacity(2 * opcodes),
            blocks: Vec::with_capacity(opcodes),
            sites: Vec::with_capacity(opcodes / 2),
            floating: FxHashMap::with_capacity_and_hasher(opcodes / 4, FxBuildHasher),
            ..Graph::default()
        }
    }

    pub(crate) fn value_count(&self) -> usize {
        self.insts.len()
    }

    pub(crate) fn repr(&self, value: Value) -> Repr {
        self.reprs[value.index()]
    }

    /// A new value, in no block yet.
    pub(super) fn add(&mut self, repr: Repr, inst: Inst) -> Value {
        self.insts.push(inst);
        self.reprs.push(widened(repr));
        Value(self.insts.len() as u32 - 1)
    }

    pub(super) fn append(&mut self, block: Block, repr: Repr, inst: Inst) -> Value {
        let value = self.add(repr, inst);
        self[block].insts.push(value);
        value
    }

    pub(super) fn add_block(&mut self, weight: f32) -> Block {
        self.blocks.push(BlockData { weight, ..BlockData::default() });
        Block(self.blocks.len() as u32 - 1)
    }

    pub(super) fn add_param(&mut self, block: Block, repr: Repr) -> Value {
        let value = self.add(repr, Inst::Param);
        self[block].params.push(value);
        value
    }

    pub(super) fn add_site(&mut self, symbol: Symbol, caller: Site) -> Site {
        self.sites.push((symbol, caller));
        Site(self.sites.len() as u32 - 1)
    }

    pub(super) fn add_register_file(&mut self) -> u32 {
        self.register_files.push(None);
        self.register_files.len() as u32 - 1
    }

    /// Every address that was ever a value, whether or not it still is.
    pub(super) fn known_addresses(&self) -> impl Iterator<Item = Known> {
        self.floating.keys().filter_map(|(_, inst)| if let Inst::Address(known) = *inst { Some(known) } else { None })
    }

    /// The site's own opcode, then each call around it.
    pub(crate) fn frames(&self, site: Site) -> impl Iterator<Item = Symbol> {
        let entry = |site: Site| self.sites.get(site.0 as usize);
        std::iter::successors(entry(site), move |&&(_, caller)| entry(caller)).map(|&(symbol, _)| symbol)
    }

    fn intern(&mut self, repr: Repr, inst: Inst) -> Value {
        let key = (widened(repr), inst);
        self.floating.get(&key).copied().unwrap_or_else(|| {
            let value = self.add(repr, key.1.clone());
            self.floating.insert(key, value);
            value
        })
    }

    pub(super) fn constant(&mut self, repr: Repr, bits: u64) -> Value {
        self.intern(repr, Inst::Const(repr.truncate(bits)))
    }

    pub(super) fn address(&mut self, known: Known) -> Value {
        self.intern(Repr::I64, Inst::Address(known))
    }

    pub(super) fn thread(&mut self) -> Value {
        self.intern(Repr::I64, Inst::Thread)
    }

    pub(super) fn is_constant(&self, value: Value) -> bool {
        matches!(self[value], Inst::Const(_) | Inst::Address(_))
    }

    pub(crate) fn as_constant(&self, value: Value) -> Option<u64> {
        if let Inst::Const(bits) = self[value] { Some(bits) } else { None }
    }

    /// An integer constant, with its sign.
    pub(crate) fn as_integer(&self, value: Value) -> Option<i64> {
        match self.repr(value) {
            Repr::I32 => self.as_constant(value).map(|bits| i64::from(bits as i32)),
            Repr::I64 => self.as_constant(value).map(|bits| bits as i64),
            _ => None,
        }
    }

    pub(crate) fn as_callee(&self, value: Value) -> Option<Callee> {
        if let Inst::Address(Known::Callee(callee)) = self[value] { Some(callee) } else { None }
    }

    pub(super) fn resolve(&self, mut value: Value) -> Value {
        while let Inst::Alias(other) = self[value] {
            value = other;
        }
        value
    }

    /// Takes an instruction out, with its operands resolved. The caller puts something back.
    pub(super) fn take_resolved(&mut self, value: Value) -> Inst {
        let mut inst = std::mem::replace(&mut self[value], Inst::Fence);
        inst.for_each_operand_mut(|operand| *operand = self.resolve(*operand));
        inst
    }

    /// Takes a block's terminator out, with its operands resolved. The caller puts one back.
    pub(super) fn take_resolved_terminator(&mut self, block: Block) -> Terminator {
        let mut terminator = std::mem::take(&mut self[block].terminator);
        terminator.for_each_operand_mut(|operand| *operand = self.resolve(*operand));
        terminator
    }

    /// Has an instruction use no alias. Most use none, so looking first is quicker than moving it out and back.
    pub(super) fn resolve_operands(&mut self, value: Value) {
        let mut has_alias = false;
        self[value].for_each_operand(|&operand| has_alias |= matches!(self[operand], Inst::Alias(_)));
        if has_alias {
            self[value] = self.take_resolved(value);
        }
    }

    /// The same for a block's terminator.
    pub(super) fn resolve_terminator(&mut self, block: Block) {
        let mut has_alias = false;
        self[block].terminator.for_each_operand(|&operand| has_alias |= matches!(self[operand], Inst::Alias(_)));
        if has_alias {
            self[block].terminator = self.take_resolved_terminator(block);
        }
    }

    /// The arguments of the jump that ends a block.
    pub(super) fn jump_args(&mut self, block: Block) -> &mut Values {
        match &mut self[block].terminator {
            Terminator::Jump(_, args) => args,
            _ => unreachable!("only jumps lead to a block with parameters"),
        }
    }

    pub(super) fn jump_arg(&self, block: Block, index: usize) -> Value {
        match &self[block].terminator {
            Terminator::Jump(_, args) => args[index],
            _ => unreachable!("only jumps lead to a block with parameters"),
        }
    }

    /// A block's instructions, with the one that its terminator runs.
    pub(crate) fn insts_of(&self, block: Block) -> impl Iterator<Item = Value> {
        let tried = if let Terminator::Try { inst, .. } = self[block].terminator { Some(inst) } else { None };
        self[block].insts.iter().copied().chain(tried)
    }
}

impl Index<Value> for Graph {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Graph {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

impl Index<Block> for Graph {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Graph {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }
}

/// Defines a visitor of operands twice, to read them and to change them.
macro_rules! operand_visitors {
    (|$this:ident, $visit:ident| $body:expr) => {
        pub(crate) fn for_each_operand(&self, mut $visit: impl FnMut(&Value)) {
            let $this = self;
            $body
        }

        pub(crate) fn for_each_operand_mut(&mut self, mut $visit: impl FnMut(&mut Value)) {
            let $this = self;
            $body
        }
    };
}

impl Allocation {
    operand_visitors!(|allocation, visit| {
        let Allocation { fields, .. } = allocation;
        for (_, value) in fields {
            visit(value);
        }
    });
}

impl Call {
    operand_visitors!(|call, visit| {
        let Call { target, args, .. } = call;
        if let Target::Callee(callee) = target {
            visit(callee);
        }
        args.into_iter().for_each(visit);
    });
}

macro_rules! visit_operands {
    ($inst:expr, $visit:expr, $inside:ident) => {
        match $inst {
            Inst::Const(_) | Inst::Address(_) | Inst::Thread | Inst::Param | Inst::Caught => {}
            Inst::CheckStack | Inst::Fence => {}
            Inst::Alias(a) | Inst::Unary(_, a) | Inst::Load(Access { base: a, .. }) => [a].into_iter().for_each($visit),
            Inst::Binary(_, a, b) | Inst::Store(Access { base: a, .. }, b) => [a, b].into_iter().for_each($visit),
            Inst::Select(Condition { lhs, rhs, .. }, a, b) => [lhs, rhs, a, b].into_iter().for_each($visit),
            Inst::Allocate(allocation) => allocation.$inside($visit),
            Inst::Call(call) => call.$inside($visit),
        }
    };
}

impl Inst {
    pub(crate) fn for_each_operand(&self, visit: impl FnMut(&Value)) {
        visit_operands!(self, visit, for_each_operand)
    }

    pub(crate) fn for_each_operand_mut(&mut self, visit: impl FnMut(&mut Value)) {
        visit_operands!(self, visit, for_each_operand_mut)
    }

    /// Whether it must run even if nothing uses its value.
    pub(crate) fn has_effect(&self) -> bool {
        match self {
            Inst::Store(..) | Inst::CheckStack | Inst::Fence => true,
            Inst::Call(call) => call.effects != Effects::Pure,
            _ => false,
        }
    }
}

impl Terminator {
    operand_visitors!(|terminator, visit| match terminator {
        Terminator::Unreachable | Terminator::Return(None) | Terminator::Try { .. } => {}
        Terminator::Return(Some(value)) | Terminator::Switch(value, _) => visit(value),
        Terminator::Jump(_, args) => args.into_iter().for_each(visit),
        Terminator::Branch { condition: Condition { lhs, rhs, .. }, .. } => [lhs, rhs].into_iter().for_each(visit),
    });

    #[inline]
    pub(crate) fn successors(&self) -> impl Iterator<Item = Block> {
        let (first, second, rest) = match *self {
            Terminator::Unreachable | Terminator::Return(_) => (None, None, &[][..]),
            Terminator::Jump(target, _) => (Some(target), None, &[][..]),
            Terminator::Branch { then: a, otherwise: b, .. } | Terminator::Try { normal: a, landing: b, .. } => {
                (Some(a), Some(b), &[][..])
            }
            Terminator::Switch(_, ref targets) => (None, None, &targets[..]),
        };
        first.into_iter().chain(second).chain(rest.iter().copied())
    }

    /// Whether a terminator that once led to a block still does. Passes only ever replace a terminator with a jump.
    pub(super) fn leads_to(&self, block: Block) -> bool {
        !matches!(*self, Terminator::Jump(target, _) if target != block)
    }

    pub(super) fn goto(target: Block) -> Terminator {
        Terminator::Jump(target, Values::new())
    }
}
