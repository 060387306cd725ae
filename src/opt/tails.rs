//! Tail merging for side exits.
//!
//! Each side exit stores its frame's live values and then goes to one shared call. Those stores can be a third of all that
//! Cranelift is given, and most are alike: a value that lives long is passed by every exit on its way. So exits that
//! begin with the same stores go through a block that does them once.

use super::cfg::Cfg;
use super::ir::{Block, Graph, Inst, Target, Terminator, Value, Values};
use super::memory::Access;
use super::{helpers, layout};

/// One more block takes as long to compile as this many stores.
const MIN_SAVED_STORES: usize = 5;

struct Exit {
    block: Block,
    stores: Vec<Store>,
}

#[derive(Clone, Copy)]
struct Store {
    inst: Value,
    /// The offset and the value.
    key: (i32, Value),
}

impl Exit {
    fn keys(&self) -> impl Iterator<Item = (i32, Value)> {
        self.stores.iter().map(|store| store.key)
    }

    fn common_length(&self, other: &Exit) -> usize {
        self.keys().zip(other.keys()).take_while(|(a, b)| a == b).count()
    }
}

pub(super) fn run(graph: &mut Graph, cfg: &Cfg) {
    let side_exit = Target::Helper(helpers::side_exit());
    for &block in cfg.order.iter().filter(|&&block| cfg.predecessors(block).len() > 1) {
        let is_exit = |value| matches!(&graph[value], Inst::Call(call) if call.target == side_exit);
        if graph[block].weight == 0.0 && graph.insts_of(block).any(is_exit) {
            let mut exits: Vec<_> = cfg.predecessors(block).iter().map(|&from| take_stores(graph, from)).collect();
            exits.sort_by(|a, b| a.keys().cmp(b.keys()));
            let common = exits[0].common_length(&exits[exits.len() - 1]);
            graph[block].insts.insert_many(0, exits[0].stores[..common].iter().map(|store| store.inst));
            share(graph, &exits, block, common);
        }
    }
}

/// Takes the stores to the thread out of a block, as far back as its last call.
fn take_stores(graph: &mut Graph, block: Block) -> Exit {
    let mut insts = std::mem::take(&mut graph[block].insts);
    let first = insts.iter().rposition(|&value| matches!(graph[value], Inst::Call(_))).map_or(0, |call| call + 1);
    let as_store = |inst: Value| match graph[inst] {
        Inst::Store(Access { base, slot }, value)
            if graph[base] == Inst::Thread && layout::is_overflow_argument(slot) =>
        {
            Some(Store { inst, key: (slot.offset, value) })
        }
        _ => None,
    };
    let (mut stores, last): (_, Values) = (Vec::with_capacity(insts.len() - first), insts.drain(first..).collect());
    for inst in last {
        match as_store(inst) {
            Some(store) => stores.push(store),
            None => insts.push(inst),
        }
    }
    graph[block].insts = insts;
    Exit { block, stores }
}

/// Sends sorted exits to `target`, which sees to the first `done` stores of each.
fn share(graph: &mut Graph, exits: &[Exit], mut target: Block, mut done: usize) {
    let (first, last) = (&exits[0], &exits[exits.len() - 1]);
    let common = first.common_length(last);
    let insts = first.stores[done..common].iter().map(|store| store.inst);
    if let [only] = exits {
        graph[only.block].insts.extend(insts);
        let args = std::mem::take(graph.jump_args(only.block));
        return graph[only.block].terminator = Terminator::Jump(target, args);
    }
    if (exits.len() - 1) * (common - done) >= MIN_SAVED_STORES {
        let shared = graph.add_block(0.0);
        let args = graph[target].params.clone().into_iter().map(|param| graph.add_param(shared, graph.repr(param)));
        graph[shared].terminator = Terminator::Jump(target, args.collect());
        graph[shared].insts.extend(insts);
        (target, done) = (shared, common);
    }
    exits.chunk_by(|a, b| a.common_length(b) > common).for_each(|part| share(graph, part, target, done));
}
