//! Dead code elimination and control-flow clean-up.
//!
//! It removes values that nothing uses and parameters that are always the same, joins blocks that follow each other,
//! and has `selects` replace small branches.

use super::cfg::Cfg;
use super::ir::{Block, Graph, Inst, Terminator};
use super::selects;

/// Also leaves no alias in use.
pub(super) fn run(graph: &mut Graph) {
    loop {
        let cfg = Cfg::of(graph);
        while alias_constant_params(graph, &cfg) {}
        remove_unused(graph, &cfg);
        if !straighten(graph, &cfg) {
            return;
        }
    }
}

fn alias_constant_params(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut has_changed = false;
    for &block in &cfg.order[1..] {
        for index in 0..graph[block].params.len() {
            let param = graph[block].params[index];
            let args = cfg.predecessors(block).iter().map(|&from| graph.resolve(graph.jump_arg(from, index)));
            let mut others = args.filter(|&arg| arg != param);
            if matches!(graph[param], Inst::Param)
                && let Some(first) = others.next()
                && others.all(|other| other == first)
            {
                drop(others);
                graph[param] = Inst::Alias(first);
                has_changed = true;
            }
        }
    }
    has_changed
}

fn remove_unused(graph: &mut Graph, cfg: &Cfg) {
    let mut homes = vec![None; graph.value_count()];
    let mut pending = Vec::with_capacity(graph.value_count());
    pending.extend(&graph[Block::ENTRY].params);
    for &block in &cfg.order {
        graph[block].params.iter().enumerate().for_each(|(index, param)| homes[param.index()] = Some((block, index)));
        graph.resolve_terminator(block);
        pending.extend(graph.insts_of(block).filter(|&value| graph[value].has_effect()));
        if !matches!(graph[block].terminator, Terminator::Jump(..)) {
            graph[block].terminator.for_each_operand(|&operand| pending.push(operand));
        }
    }
    let mut is_used = vec![false; graph.value_count()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_used[value.index()], true) {
            continue;
        }
        graph.resolve_operands(value);
        graph[value].for_each_operand(|&operand| pending.push(operand));
        if let Some((block, index)) = homes[value.index()] {
            pending.extend(cfg.predecessors(block).iter().map(|&from| graph.jump_arg(from, index)));
        }
    }
    for &block in &cfg.order {
        if graph[block].params.iter().any(|param| !is_used[param.index()]) {
            let params = graph[block].params.clone();
            for &from in cfg.predecessors(block) {
                let mut params = params.iter();
                graph.jump_args(from).retain(|_| params.next().is_some_and(|param| is_used[param.index()]));
            }
            graph[block].params.retain(|param| is_used[param.index()]);
        }
        let data = &mut graph[block];
        data.insts.retain(|value| is_used[value.index()]);
        if let Terminator::Try { inst, normal, .. } = data.terminator
            && !is_used[inst.index()]
        {
            data.terminator = Terminator::goto(normal);
        }
    }
}

/// Joins blocks, and says whether that may have left more to do.
fn straighten(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut has_changed = false;
    for &block in &cfg.order {
        while let Terminator::Jump(next, _) = graph[block].terminator
            && cfg.predecessors(next).len() == 1
            && graph[next].params.is_empty()
        {
            let next = std::mem::take(&mut graph[next]);
            graph[block].insts.extend(next.insts);
            graph[block].terminator = next.terminator;
        }
    }
    for &block in &cfg.order {
        has_changed |= selects::replace_branch(graph, block).is_some();
    }
    has_changed
}
