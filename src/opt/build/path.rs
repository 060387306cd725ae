//! One way to reach an opcode, and what the registers hold along it.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::bytecode::Reg;
use crate::opt::ir::{Block, Value};

const CHUNK: usize = 16;

/// Paths share the chunks that neither has written, so a branch is cheap however many registers there are.
#[derive(Clone, Default)]
pub(super) struct Registers(SmallVec<[Rc<[Option<Value>; CHUNK]>; 2]>);

impl Registers {
    pub(super) fn new(count: usize) -> Registers {
        Registers(std::iter::repeat_n(Rc::default(), count.div_ceil(CHUNK)).collect())
    }

    /// `None` stands for zero.
    pub(super) fn get(&self, reg: Reg) -> Option<Value> {
        self.0[reg.index() / CHUNK][reg.index() % CHUNK]
    }

    pub(super) fn set(&mut self, reg: Reg, value: Option<Value>) {
        Rc::make_mut(&mut self.0[reg.index() / CHUNK])[reg.index() % CHUNK] = value;
    }

    pub(super) fn differences(&self, other: &Registers) -> impl Iterator<Item = Reg> {
        let chunks = self.0.iter().zip(&other.0).enumerate().filter(|(_, (a, b))| !Rc::ptr_eq(a, b));
        chunks.flat_map(|(chunk, (a, b))| {
            (0..CHUNK).filter(|&index| a[index] != b[index]).map(move |index| Reg((chunk * CHUNK + index) as u32))
        })
    }
}

pub(super) struct Path {
    /// It has no exit yet.
    pub block: Block,
    pub registers: Registers,
}

pub(super) type Paths = SmallVec<[Path; 1]>;

/// The ways in which one operation can end: each a block with no exit yet, and the result there.
pub(super) type Outcomes = SmallVec<[(Block, Value); 3]>;
