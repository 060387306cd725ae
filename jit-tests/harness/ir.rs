//! The `ir` directive: what a function's optimised graph has and lacks.

use crate::Result;

/// `check` is `FUNCTION [loop] has|lacks TEXT` or `FUNCTION [loop] has N TEXT`. Cold blocks do not count, and with
/// `loop` only the blocks of the innermost loop that is built last do.
pub fn check(printed: &str, check: &str) -> Result {
    let malformed = || format!("{check:?} is not FUNCTION [loop] has|lacks [N] TEXT");
    let (function, rest) = check.split_once(' ').ok_or_else(malformed)?;
    let (is_loop, rest) = rest.strip_prefix("loop ").map_or((false, rest), |rest| (true, rest));
    let (verb, text) = rest.split_once(' ').ok_or_else(malformed)?;
    let counted = text.split_once(' ').and_then(|(count, text)| Some((count.parse::<usize>().ok()?, text)));

    let is_named = |graph: &&str| graph.lines().next().is_some_and(|name| name.ends_with(&format!(".{function}")));
    let graph = printed.split("; ").find(is_named).ok_or_else(|| format!("{function} was not compiled"))?;
    let mut blocks: Vec<_> = graph.split("\nb").skip(1).filter(|block| !block.contains(") cold:")).collect();
    if is_loop {
        blocks = innermost_loop(&blocks).ok_or_else(|| format!("{function} has no loop:\n{graph}"))?;
    }
    let found: usize = blocks.iter().map(|block| block.matches(counted.map_or(text, |(_, text)| text)).count()).sum();
    let holds = match (verb, counted) {
        ("has", Some((count, _))) => found == count,
        ("has", None) => found > 0,
        ("lacks", None) => found == 0,
        _ => return Err(malformed().into()),
    };
    if holds { Ok(()) } else { Err(format!("not so: {check}, with {found} found in\n{graph}").into()) }
}

/// Blocks are numbered in order, so a loop is from the target of a backward jump to the block that makes it.
fn innermost_loop<'a>(blocks: &[&'a str]) -> Option<Vec<&'a str>> {
    let target = |block: &str| block.rsplit_once("jump b")?.1.split_once('(')?.0.parse::<usize>().ok();
    let loops = blocks
        .iter()
        .enumerate()
        .filter_map(|(last, block)| target(block).filter(|&first| first <= last).zip(Some(last)));
    loops.max().map(|(first, last)| blocks[first..=last].to_vec())
}
