//! Block placement: making the usual way through a function one that takes few jumps.
//!
//! Cranelift lays blocks out in reverse postorder, and then moves the cold ones to the end. All that can be chosen is
//! which those are, and which side of each branch comes first. Its register allocator judges how deep in loops a block
//! is from the same order, so a loop must lie in one piece.
//!
//! This also finds the *detours*: the blocks whose calls should not disturb the registers of the code around them.

use crate::opt::Cfg;
use crate::opt::ir::{Block, BlockData, Graph, Terminator};

/// A way that is taken less often than this is moved out of line.
const MAX_OUTLINED_ODDS: f32 = 0.08;
/// On a way that is taken less often than this, saving every register around each call is the cheaper choice.
const MAX_DETOUR_ODDS: f32 = 0.04;

pub(super) struct Placement {
    is_outlined: Vec<bool>,
    is_detour: Vec<bool>,
    loop_depths: Vec<u8>,
}

impl Placement {
    pub(super) fn of(graph: &Graph, cfg: &Cfg) -> Placement {
        let mut loop_depths = vec![0u8; graph.blocks.len()];
        cfg.for_each_in_loop(|_, block| loop_depths[block.index()] = loop_depths[block.index()].saturating_add(1));
        let (mut is_outlined, mut is_seldom) = (vec![false; graph.blocks.len()], vec![false; graph.blocks.len()]);
        for &block in &cfg.order[1..] {
            let is_seldom_way = |&from: &Block| {
                let odds = match graph[from].terminator {
                    Terminator::Branch { then, odds, .. } if then == block => odds,
                    Terminator::Branch { odds, .. } => 1.0 - odds,
                    _ => 1.0,
                };
                // A loop is left as often as it is entered, and a way into or through a loop runs many times.
                let is_rare = odds < MAX_OUTLINED_ODDS || is_seldom[from.index()];
                let keeps_depth = loop_depths[from.index()] == loop_depths[block.index()];
                graph[from].weight == 0.0 || is_rare && keeps_depth && !cfg.is_back_edge(from, block)
            };
            is_seldom[block.index()] = cfg.predecessors(block).iter().all(is_seldom_way);
            is_outlined[block.index()] = is_seldom[block.index()] || graph[block].weight == 0.0;
        }
        Placement { is_detour: find_detours(graph, cfg, &is_outlined), is_outlined, loop_depths }
    }

    /// Whether a block is out of line, and leads back to code that runs far more often.
    pub(super) fn is_detour(&self, block: Block) -> bool {
        self.is_detour[block.index()]
    }

    pub(super) fn is_outlined(&self, block: Block) -> bool {
        self.is_outlined[block.index()]
    }

    /// Whether `then`, which is taken with these odds, should come before `otherwise` in reverse postorder.
    pub(super) fn comes_first(&self, then: Block, otherwise: Block, odds: f32) -> bool {
        let [(is_outlined, depth), (is_other_outlined, other_depth)] =
            [then, otherwise].map(|block| (self.is_outlined(block), self.loop_depths[block.index()]));
        match () {
            // It goes to the end anyway, and until then the values that it needs are live for a shorter way.
            _ if is_outlined != is_other_outlined => is_outlined,
            _ if depth != other_depth => depth > other_depth,
            _ => odds >= 0.5,
        }
    }
}

fn find_detours(graph: &Graph, cfg: &Cfg, is_outlined: &[bool]) -> Vec<bool> {
    // For a block in line its own weight, and for any other the highest of the blocks in line that it leads back to.
    let in_line = |(block, &is_outlined): (&BlockData, &bool)| if is_outlined { 0.0 } else { block.weight };
    let mut weights: Vec<f32> = graph.blocks.iter().zip(is_outlined).map(in_line).collect();
    for &block in cfg.order.iter().rev().filter(|block| is_outlined[block.index()]) {
        weights[block.index()] =
            graph[block].terminator.successors().map(|next| weights[next.index()]).fold(0.0, f32::max);
    }
    graph.blocks.iter().zip(weights).map(|(block, weight)| block.weight < weight * MAX_DETOUR_ODDS).collect()
}
