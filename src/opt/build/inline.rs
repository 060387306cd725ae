//! Which calls to inline, and doing it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::loops::Loop;
use super::path::{Outcomes, Registers};
use super::shortcut::{self, Shortcut};
use super::{Builder, DEAD, Facts, Frame};
use crate::bytecode::{Op, OpIndex};
use crate::link::{Body, Function};
use crate::natives::Builtin;
use crate::opt::ir::{Inst, Value};
use crate::opt::known::Known;
use crate::opt::memory::{Region, Slot};
use crate::platform::Class;
use crate::runtime::{Adapter, Callee};

// Sizes are in opcodes.
/// No larger than the call would be.
const TINY: usize = 12;
/// For a call that most calls of its caller make.
const SMALL: usize = 60;
/// For a call in a loop.
const MEDIUM: usize = 130;
/// For a call that is given a new object or a known function, which inlining may then do away with.
const LARGE: usize = 260;
/// How much one function may take in, but for what is tiny.
const BUDGET: usize = 1500;
const MAX_DEPTH: usize = 12;

const USUAL_WEIGHT: f32 = 0.05;
const LOOP_WEIGHT: f32 = 2.0;

impl Builder<'_> {
    /// The body to inline here, if it is worth it.
    fn worth_inlining(&mut self, callee: Callee, function: &Function, args: &[Value]) -> Option<Arc<Body>> {
        let weight = self.weight();
        let is_revealing =
            |&arg: &Value| matches!(self.graph[arg], Inst::Allocate(_) | Inst::Address(Known::Closure(..)));
        let reveals = args.iter().any(is_revealing);
        let limit = match self.callers.iter().filter(|&&caller| caller == callee).count() {
            _ if self.block == DEAD || self.callers.len() > MAX_DEPTH || self.inlined_ops > 4 * BUDGET => 0,
            0 if weight < USUAL_WEIGHT || self.inlined_ops > BUDGET => TINY,
            0 if reveals => LARGE,
            0 if weight >= LOOP_WEIGHT => MEDIUM,
            0 => SMALL,
            1 | 2 if weight >= USUAL_WEIGHT && self.inlined_ops < MEDIUM => SMALL,
            _ => 0,
        };
        let size = function.size();
        if size > limit {
            return None;
        }
        let body = function.body().ok()?;
        // A loop costs much more than the call around it, and is compiled well on its own.
        let has_loops = !Facts::of(&body, &mut self.facts).loops.is_empty();
        let loop_pays = !self.has_lanes && (reveals || size <= SMALL && weight >= LOOP_WEIGHT);
        (!has_loops || loop_pays).then_some(body)
    }

    /// For a function that is not worth inlining whole.
    fn worth_shortcut(&mut self, callee: Callee, function: &Function) -> Option<(Arc<Body>, Shortcut)> {
        let is_recursion = self.callers.contains(&callee);
        let has_room =
            self.weight() > 0.0 && self.inlined_ops < BUDGET && (is_recursion || self.weight() >= LOOP_WEIGHT);
        let body = has_room.then(|| function.body().ok())??;
        shortcut::find(&body, is_recursion, self.request.uses_profiles).map(|way| (body, way))
    }

    /// Whether a direct call of this function would be better than one through its address.
    pub(super) fn gains_from_knowing(&mut self, callee: Callee, args: &[Value]) -> bool {
        match Function::of(callee) {
            Some(function) => self.worth_inlining(callee, function, args).is_some(),
            None => callee.implementation::<Adapter>().is_some() || callee.implementation::<Builtin>().is_some(),
        }
    }

    pub(super) fn call_inline(&mut self, callee: Callee, function: &Function, args: &[Value]) -> Option<Outcomes> {
        if let Some(outcomes) = self.call_library(callee, function, args) {
            return Some(outcomes);
        }
        let (body, shortcut) = match self.worth_inlining(callee, function, args) {
            Some(body) => (body, None),
            None => self.worth_shortcut(callee, function).map(|(body, way)| (body, Some(way)))?,
        };
        let mut outcomes = Outcomes::new();
        if self.linked().is_reloadable() {
            let place = self.other_address(function.current_version_address() as usize);
            let current = self.load(place, Slot::plain(Class::I64, 0, Region::Runtime));
            let inlined = self.other_address(body.version.symbol(0).0 as usize);
            self.when(!self.equal(current, inlined), 0.0, |this| outcomes = this.call_out_of_line(callee, args));
        }
        self.inlined_ops += shortcut.as_ref().map_or(body.function().ops.len(), Shortcut::len);
        if self.inlined.iter().all(|(_, version)| !Arc::ptr_eq(version, &body.version)) {
            self.inlined.push((callee, body.version.clone()));
        }

        let registers = std::mem::replace(&mut self.registers, Registers::new(body.function().regs.len()));
        let frame = Frame {
            caller: self.site(),
            is_caught_outside: self.is_caught(),
            shortcut,
            ..Frame::new(body, &mut self.facts)
        };
        let outer = std::mem::replace(&mut self.frame, frame);
        self.callers.push(callee);
        self.walk_function(args);
        self.callers.pop();
        let Frame { returns, throws, declined, .. } = std::mem::replace(&mut self.frame, outer);
        self.registers = registers;

        for (block, exception) in throws {
            self.block = block;
            self.raise(exception);
        }
        outcomes.extend(returns);
        if !declined.is_empty() {
            self.join_as(declined, Class::Void);
            outcomes.extend(self.call_out_of_line(callee, args));
        }
        Some(outcomes)
    }

    /// The size that a loop will have with its calls inlined, unless it is over the limit or keeps a call or a loop.
    pub(super) fn expected_size(&mut self, extent: Loop, limit: usize) -> Option<usize> {
        self.size_of(&self.frame.body.clone(), extent.range(), limit)
    }

    fn size_of(&mut self, body: &Body, range: RangeInclusive<OpIndex>, limit: usize) -> Option<usize> {
        let (function, profile) = (body.function(), body.version.profile().filter(|_| self.request.uses_profiles));
        let mut size = range.clone().count();
        for at in range.map(|at| at as usize) {
            let op = &function.ops[at];
            let callees = match *op {
                _ if size > limit => return None,
                _ if let Some((_, id, _)) = op.as_direct_call() => vec![body.linked.callee(id)],
                Op::CallMethod { .. } | Op::CallThis { .. } | Op::CallClosure { .. } => {
                    let targets = profile?.targets(at);
                    (targets.others == 0).then(|| targets.seen.iter().map(|&(callee, _)| callee).collect())?
                }
                _ => continue,
            };
            let is_cold = match profile {
                Some(profile) => profile.counts(at)[0] == 0,
                None => at > 0 && matches!(function.ops[at - 1], Op::JULt { .. }),
            };
            for callee in callees.into_iter().filter(|_| !is_cold) {
                size += self.size_of_call(callee, limit.checked_sub(size)?)?;
            }
        }
        (size <= limit).then_some(size)
    }

    fn size_of_call(&mut self, callee: Callee, limit: usize) -> Option<usize> {
        let callee = callee.implementation::<Adapter>().and_then(|adapter| adapter.adapted.target()).unwrap_or(callee);
        let Some(function) = Function::of(callee) else {
            return callee.implementation().filter(|native| super::natives::is_contained(native)).map(|_| 1);
        };
        let body = (function.size() <= limit.min(MEDIUM)).then(|| function.body().ok())??;
        let is_straight = Facts::of(&body, &mut self.facts).loops.is_empty();
        is_straight.then(|| self.size_of(&body, 0..=body.function().ops.len() as OpIndex - 1, limit))?
    }
}
