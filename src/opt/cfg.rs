//! The shape of a graph: which blocks can be reached, in what order, and which dominate which.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ir::{Block, Graph, Inst};
use super::memory::{Effects, Slot};

const UNREACHED: u32 = u32::MAX;

pub(crate) struct Cfg {
    /// The reachable blocks, each before its successors but for the headers of its loops.
    pub order: Vec<Block>,
    positions: Vec<u32>,
    predecessors: Vec<SmallVec<[Block; 2]>>,
}

/// For each block, its range in a walk of the dominator tree.
pub(super) struct Dominators(Vec<std::ops::Range<u32>>);

/// What one loop may write.
pub(super) struct Writes {
    pub effects: Effects,
    pub stores: Vec<Slot>,
}

impl Cfg {
    pub(crate) fn of(graph: &Graph) -> Cfg {
        let mut predecessors = vec![SmallVec::<[Block; 2]>::new(); graph.blocks.len()];
        let mut order = Vec::new();
        let mut stack = vec![(Block::ENTRY, graph[Block::ENTRY].terminator.successors())];
        while let Some((block, successors)) = stack.last_mut() {
            let (block, Some(next)) = (*block, successors.pop()) else {
                order.extend(stack.pop().map(|(block, _)| block));
                continue;
            };
            let known = &mut predecessors[next.index()];
            let is_new = known.is_empty();
            // A switch may name one block many times, and is then its only predecessor.
            if known.first() != Some(&block) {
                known.push(block);
            }
            if is_new {
                stack.push((next, graph[next].terminator.successors()));
            }
        }
        order.reverse();
        let mut positions = vec![UNREACHED; graph.blocks.len()];
        (0..).zip(&order).for_each(|(position, block)| positions[block.index()] = position);
        Cfg { order, positions, predecessors }
    }

    pub(crate) fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    pub(crate) fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.positions[to.index()] <= self.positions[from.index()]
    }

    pub(super) fn has_loops(&self) -> bool {
        self.order.iter().any(|&block| self.predecessors(block).iter().any(|&from| self.is_back_edge(from, block)))
    }

    fn forward_predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block).iter().copied().filter(move |&from| !self.is_back_edge(from, block))
    }

    /// The builder gives every loop one way in, so back edges have no say and one pass is enough.
    pub(super) fn dominators(&self) -> Dominators {
        let position = |block: Block| self.positions[block.index()] as usize;
        let mut parents = vec![0; self.order.len()];
        for (at, &block) in self.order.iter().enumerate().skip(1) {
            let common = self.forward_predecessors(block).map(position).reduce(|mut a, mut b| {
                while a != b {
                    if a > b { a = parents[a] } else { b = parents[b] }
                }
                a
            });
            parents[at] = common.expect("a reachable block has a way in");
        }
        let mut sizes = vec![1; self.order.len()];
        (1..self.order.len()).rev().for_each(|at| sizes[parents[at]] += sizes[at]);
        let mut next_child = vec![1; self.order.len()];
        let mut ranges = vec![0..0; self.positions.len()];
        ranges[Block::ENTRY.index()] = 0..sizes[0];
        for (at, block) in self.order.iter().enumerate().skip(1) {
            let start = next_child[parents[at]];
            next_child[parents[at]] += sizes[at];
            next_child[at] = start + 1;
            ranges[block.index()] = start..start + sizes[at];
        }
        Dominators(ranges)
    }

    /// Calls `visit` with the header of each loop and each of that loop's blocks.
    pub(crate) fn for_each_in_loop(&self, mut visit: impl FnMut(Block, Block)) {
        let (mut seen_for, mut pending) = (vec![None; self.positions.len()], Vec::new());
        for &header in &self.order {
            pending.extend(self.predecessors(header).iter().filter(|&&from| self.is_back_edge(from, header)));
            while let Some(block) = pending.pop() {
                if seen_for[Block::index(block)].replace(header) != Some(header) {
                    visit(header, block);
                    pending.extend(if block == header { &[][..] } else { self.predecessors(block) });
                }
            }
        }
    }

    /// By header.
    pub(super) fn loop_writes(&self, graph: &Graph) -> FxHashMap<Block, Writes> {
        let mut loops = FxHashMap::default();
        self.for_each_in_loop(|header, block| {
            let writes = loops.entry(header).or_insert(Writes { effects: Effects::Pure, stores: Vec::new() });
            graph.insts_of(block).for_each(|value| writes.add(&graph[value]));
        });
        loops
    }
}

impl Dominators {
    pub(super) fn dominates(&self, a: Block, b: Block) -> bool {
        self.0[a.index()].contains(&self.0[b.index()].start)
    }
}

impl Writes {
    /// With more kinds of store than this, a loop is taken to write anything.
    const MAX_STORES: usize = 64;

    fn add(&mut self, inst: &Inst) {
        match inst {
            Inst::Store(access, _) if self.stores.contains(&access.slot) => {}
            Inst::Store(access, _) if self.stores.len() < Self::MAX_STORES => self.stores.push(access.slot),
            Inst::Store(..) | Inst::Fence => self.effects = Effects::Anything,
            Inst::Call(call) => self.effects = self.effects.max(call.effects),
            _ => {}
        }
    }

    pub(super) fn may_store_to(&self, slot: Slot) -> bool {
        self.stores.iter().any(|stored| stored.may_change(slot))
    }
}
