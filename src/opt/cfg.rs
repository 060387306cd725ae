//! The shape of a graph: which blocks can be reached, in what order, and which dominate which.

use rustc_hash::FxHashMap;

use super::ir::{Block, Graph, Inst};
use super::memory::{Effects, Slot};

const UNREACHED: u32 = u32::MAX;

pub(crate) struct Cfg {
    /// The reachable blocks, each before its successors but for the headers of its loops.
    pub order: Vec<Block>,
    positions: Vec<u32>,
    /// Those of all blocks in turn, and where each block's start. One more start marks the end.
    predecessors: Vec<Block>,
    starts: Vec<u32>,
}

/// For each block, its range in a walk of the dominator tree.
pub(super) struct Dominators(Vec<std::ops::Range<u32>>);

/// What one loop may write.
pub(super) struct Writes {
    pub effects: Effects,
    pub stores: Vec<Slot>,
}

/// What is left to do in a depth-first search.
enum Step {
    Follow { from: Block, to: Block },
    Leave(Block),
}

impl Cfg {
    pub(crate) fn of(graph: &Graph) -> Cfg {
        let count = graph.blocks.len();
        let (mut order, mut edges) = (Vec::with_capacity(count), Vec::with_capacity(2 * count));
        let (mut stack, mut found_from) = (Vec::with_capacity(count), vec![None; count]);
        let enter = |stack: &mut Vec<Step>, from: Block| {
            stack.push(Step::Leave(from));
            graph[from].terminator.successors().for_each(|to| stack.push(Step::Follow { from, to }));
        };
        enter(&mut stack, Block::ENTRY);
        while let Some(step) = stack.pop() {
            match step {
                Step::Leave(block) => order.push(block),
                // A switch may name one block many times, and is then its only predecessor.
                Step::Follow { from, to } if found_from[to.index()] == Some(from) => {}
                Step::Follow { from, to } => {
                    edges.push((from, to));
                    if found_from[to.index()].is_none() {
                        found_from[to.index()] = Some(from);
                        enter(&mut stack, to);
                    }
                }
            }
        }
        order.reverse();
        let mut positions = vec![UNREACHED; count];
        (0..).zip(&order).for_each(|(position, block)| positions[block.index()] = position);
        let (predecessors, starts) = sources_by_target(&edges, count);
        Cfg { order, positions, predecessors, starts }
    }

    pub(crate) fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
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

/// A counting sort of edges. Gives their sources, and where those of each block start.
fn sources_by_target(edges: &[(Block, Block)], block_count: usize) -> (Vec<Block>, Vec<u32>) {
    let (mut sources, mut bounds) = (vec![Block::ENTRY; edges.len()], vec![0; block_count + 1]);
    edges.iter().for_each(|(_, to)| bounds[to.index()] += 1);
    (1..bounds.len()).for_each(|index| bounds[index] += bounds[index - 1]);
    // Each bound is now an end, and filling the places backwards makes it a start.
    for &(from, to) in edges.iter().rev() {
        bounds[to.index()] -= 1;
        sources[bounds[to.index()] as usize] = from;
    }
    (sources, bounds)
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
