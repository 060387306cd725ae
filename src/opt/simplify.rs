//! Removing what is redundant: values that were computed or loaded before, and tests whose outcome is known.
//!
//! This is global value numbering, load elimination and branch elimination in one pass over the blocks in reverse
//! postorder. Pure values and decided tests hold in the blocks that they dominate. What memory is known to hold flows
//! along edges instead, and a loop's header forgets whatever the loop may write.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::cfg::{Cfg, Dominators, Writes};
use super::ir::{Block, Condition, Graph, Inst, Terminator, Test, Value, Values};
use super::memory::{Access, Effects, Region};
use crate::platform::Class as Repr;

/// How many places' contents are remembered.
const MAX_CONTENTS: usize = 64;
/// How many of them may differ where paths meet.
const MAX_MERGED_CONTENTS: usize = 4;

/// What is known to be in memory, oldest first.
type Contents = Vec<(Access, Value)>;

/// A map whose entries hold in the blocks that one block dominates.
struct Scoped<K, V>(FxHashMap<K, SmallVec<[(Block, V); 2]>>);

impl<K: Hash + Eq, V: Copy> Scoped<K, V> {
    fn with_capacity(keys: usize) -> Self {
        Scoped(FxHashMap::with_capacity_and_hasher(keys, FxBuildHasher))
    }

    fn get(&self, key: &K, block: Block, dominators: &Dominators) -> Option<V> {
        // An entry that is found is not added again, so one that holds here is among the newest.
        let mut newest = self.0.get(key)?.iter().rev().take(8);
        newest.find(|&&(from, _)| dominators.dominates(from, block)).map(|&(_, value)| value)
    }

    fn insert(&mut self, key: K, block: Block, value: V) {
        self.0.entry(key).or_default().push((block, value));
    }
}

struct Simplifier<'a> {
    graph: &'a mut Graph,
    cfg: Cfg,
    dominators: Dominators,
    loops: FxHashMap<Block, Writes>,
    computed: Scoped<(Repr, Inst), Value>,
    decided: Scoped<Condition, bool>,
    /// Values that a test has found equal to a constant.
    equals: Scoped<Value, Value>,
    /// At the end of each block that has been reached.
    contents: Vec<Option<Rc<Contents>>>,
}

pub(super) fn run(graph: &mut Graph) {
    let cfg = Cfg::of(graph);
    let mut simplifier = Simplifier {
        dominators: cfg.dominators(),
        loops: cfg.loop_writes(graph),
        contents: vec![None; graph.blocks.len()],
        computed: Scoped::with_capacity(graph.value_count() / 4),
        decided: Scoped::with_capacity(cfg.order.len() / 2),
        equals: Scoped::with_capacity(cfg.order.len() / 4),
        graph,
        cfg,
    };
    for position in 0..simplifier.cfg.order.len() {
        simplifier.block(simplifier.cfg.order[position]);
    }
}

impl Simplifier<'_> {
    fn block(&mut self, block: Block) {
        let leads_here =
            |from: &Block| self.contents[from.index()].is_some() && self.graph[*from].terminator.leads_to(block);
        let sources: SmallVec<[Block; 2]> = self.cfg.predecessors(block).iter().copied().filter(leads_here).collect();
        let mut contents = match sources[..] {
            [] if block != Block::ENTRY => return,
            _ => self.common_contents(block, &sources),
        };
        match self.loops.get(&block) {
            Some(writes) => {
                forget(&mut contents, |read| writes.effects.may_change(read.slot) || writes.may_store_to(read.slot))
            }
            None => (0..self.graph[block].params.len()).for_each(|index| self.param(block, index, &sources)),
        }
        let mut insts = std::mem::take(&mut self.graph[block].insts);
        insts.retain(|&mut value| self.inst(value, block, &mut contents));
        self.graph[block].insts = insts;
        self.terminator(block, &mut contents);
        self.contents[block.index()] = Some(contents);
    }

    /// What is known at the end of every source. Where they have stored different values in one place, the block gets a
    /// parameter for it, which is pruned if no load comes to use it.
    fn common_contents(&mut self, block: Block, sources: &[Block]) -> Rc<Contents> {
        let all: SmallVec<[_; 2]> = sources.iter().filter_map(|from| self.contents[from.index()].clone()).collect();
        let Some((first, others)) = all.split_first() else { return Rc::default() };
        if others.iter().all(|other| Rc::ptr_eq(first, other)) {
            return first.clone();
        }
        // A block that has lost a way in still has that jump, which could not be given an argument.
        let mut room = if sources.len() == self.cfg.predecessors(block).len() { MAX_MERGED_CONTENTS } else { 0 };
        let mut common = Contents::new();
        for &(access, value) in first.iter().rev() {
            let held =
                |contents: &Rc<Contents>| contents.iter().rev().find(|entry| entry.0 == access).map(|entry| entry.1);
            let Some(values) = all.iter().map(held).collect::<Option<Values>>() else { continue };
            if values.iter().all(|&other| other == value) {
                common.push((access, value));
            } else if room > 0 {
                room -= 1;
                sources.iter().zip(values).for_each(|(&from, value)| self.graph.jump_args(from).push(value));
                common.push((access, self.graph.add_param(block, self.graph.repr(value))));
            }
        }
        common.reverse();
        Rc::new(common)
    }

    /// Learns what holds for a parameter whichever way its block is entered.
    fn param(&mut self, block: Block, index: usize, sources: &[Block]) {
        let param = self.graph[block].params[index];
        let args = || sources.iter().map(|&from| (from, self.graph.resolve(self.graph.jump_arg(from, index))));
        let Some((_, candidate)) = args().min_by_key(|&(_, arg)| self.graph.is_constant(arg)) else { return };
        // Where a value was found equal to a constant, it is defined.
        let is_candidate =
            |(from, arg)| arg == candidate || self.equals.get(&candidate, from, &self.dominators) == Some(arg);
        if args().all(is_candidate) {
            self.graph[param] = Inst::Alias(candidate);
        } else if self.graph.repr(param) == Repr::I64 {
            let args: SmallVec<[_; 4]> = args().collect();
            let null = self.graph.constant(Repr::I64, 0);
            let is_null = |lhs| Condition { test: Test::Equal, lhs, rhs: null };
            if args.into_iter().all(|(from, arg)| self.decide(&mut is_null(arg), from) == Some(false)) {
                self.decided.insert(is_null(param), block, false);
            }
        }
    }

    fn refine(&self, operand: &mut Value, block: Block) {
        *operand = self.equals.get(operand, block, &self.dominators).unwrap_or(*operand);
    }

    /// Says whether the instruction is still needed.
    fn inst(&mut self, value: Value, block: Block, contents: &mut Rc<Contents>) -> bool {
        let (repr, mut inst) = (self.graph.repr(value), self.graph.take_resolved(value));
        inst.for_each_operand_mut(|operand| self.refine(operand, block));
        let same = match &mut inst {
            Inst::Alias(other) => Some(*other),
            &mut Inst::Select(condition, a, b) if let Some(holds) = self.decide(&mut { condition }, block) => {
                Some(if holds { a } else { b })
            }
            _ => self.graph.fold(repr, &mut inst).or_else(|| self.reuse(value, &inst, block, contents)),
        };
        self.graph[value] = same.map_or(inst, Inst::Alias);
        same.is_none()
    }

    /// An earlier value that equals the instruction's. Failing that, notes what the instruction does.
    fn reuse(&mut self, value: Value, inst: &Inst, block: Block, contents: &mut Rc<Contents>) -> Option<Value> {
        let effects = match *inst {
            Inst::Load(access) if access.slot.region == Region::Volatile => return None,
            Inst::Load(access) if access.slot.region != Region::Immutable => {
                let is_same = |other: &Access| other.base == access.base && other.slot.is_same_place(access.slot);
                let known = contents.iter().find(|(other, _)| is_same(other)).map(|&(_, known)| known);
                known.is_none().then(|| remember(contents, access, value));
                return known;
            }
            Inst::Store(access, _) if access.slot.region == Region::Volatile => return None,
            Inst::Store(access, stored) => {
                forget(contents, |read| match read.base == access.base {
                    true => read.slot.overlaps(access.slot),
                    false => {
                        access.slot.may_change(read.slot) && !self.graph.are_distinct_objects(read.base, access.base)
                    }
                });
                remember(contents, access, stored);
                return None;
            }
            Inst::Call(ref call) if call.effects != Effects::Pure => call.effects,
            Inst::Fence => Effects::Anything,
            Inst::Load(_) | Inst::Unary(..) | Inst::Binary(..) | Inst::Select(..) | Inst::Call(_) => {
                let key = (self.graph.repr(value), inst.clone());
                let known = self.computed.get(&key, block, &self.dominators);
                known.is_none().then(|| self.computed.insert(key, block, value));
                return known;
            }
            _ => return None,
        };
        forget(contents, |read| effects.may_change(read.slot));
        None
    }

    fn decide(&mut self, condition: &mut Condition, block: Block) -> Option<bool> {
        if let Some(holds) = self.graph.decide(condition) {
            return Some(holds);
        }
        let Condition { test, lhs, rhs } = *condition;
        let known = |test, lhs, rhs| self.decided.get(&Condition { test, lhs, rhs }, block, &self.dominators);
        known(test, lhs, rhs).or_else(|| match test {
            Test::Below if self.graph.is_non_negative(lhs) => known(Test::Less, lhs, rhs).filter(|&holds| holds),
            Test::Less => known(Test::Less, rhs, lhs).filter(|&holds| holds).map(|_| false),
            _ => None,
        })
    }

    fn terminator(&mut self, block: Block, contents: &mut Rc<Contents>) {
        let mut terminator = self.graph.take_resolved_terminator(block);
        if !matches!(terminator, Terminator::Jump(..)) {
            terminator.for_each_operand_mut(|operand| self.refine(operand, block));
        }
        match &mut terminator {
            Terminator::Branch { condition, then, otherwise, odds } => {
                if self.graph.unwrap_truth(condition) {
                    std::mem::swap(then, otherwise);
                    *odds = 1.0 - *odds;
                }
                match self.decide(condition, block) {
                    Some(holds) => terminator = Terminator::goto(if holds { *then } else { *otherwise }),
                    None => self.assume(*condition, *then, *otherwise),
                }
            }
            Terminator::Switch(index, targets) => {
                if let Some(index) = self.graph.as_constant(*index) {
                    terminator = Terminator::goto(targets[(index as usize).min(targets.len() - 1)]);
                }
            }
            Terminator::Try { inst, .. } => {
                let is_kept = self.inst(*inst, block, contents);
                debug_assert!(is_kept, "what can throw is never redundant");
            }
            _ => {}
        }
        self.graph[block].terminator = terminator;
    }

    fn assume(&mut self, condition: Condition, then: Block, otherwise: Block) {
        self.decided.insert(condition, then, true);
        self.decided.insert(condition, otherwise, false);
        let Condition { test, lhs, rhs } = condition;
        // Two zeroes are equal floats, but not the same.
        if test == Test::Equal && self.graph.is_constant(rhs) && !self.graph.repr(rhs).is_float() {
            self.equals.insert(lhs, then, rhs);
        }
    }
}

fn remember(contents: &mut Rc<Contents>, access: Access, value: Value) {
    let contents = Rc::make_mut(contents);
    if contents.len() == MAX_CONTENTS {
        contents.remove(0);
    }
    contents.push((access, value));
}

fn forget(contents: &mut Rc<Contents>, is_stale: impl Fn(&Access) -> bool) {
    if contents.iter().any(|(access, _)| is_stale(access)) {
        Rc::make_mut(contents).retain(|(access, _)| !is_stale(access));
    }
}
