//! What the builder knows beyond the graph: what it has learnt of values, and what it has assumed of the module.

use rustc_hash::FxHashSet;

use crate::opt::ir::Value;
use crate::runtime::{Callee, FieldHash, Type};

/// What code relies on, besides the bytecode that went into it. Stored code is used only where all of this holds.
#[derive(Default)]
pub(crate) struct Assumptions {
    /// The types whose layout, methods or subclasses it depends on, if they are not those of its registers.
    pub types: FxHashSet<Type>,
    /// The types that it makes instances of, which must be defined before it runs.
    pub instantiated: FxHashSet<Type>,
    /// The names that it has as numbers. Two names with one hash are told apart by the order in which they came.
    pub names: FxHashSet<FieldHash>,
    /// The natives that it takes to be hlift's own, where a host or a `.hdll` could provide others.
    pub builtins: FxHashSet<Callee>,
    /// Whether it keeps values in registers for as long as a loop turns, which only one thread may do.
    pub is_single_threaded: bool,
    /// Whether it has an `UnsafeCast` that a host's instance would check.
    pub trusts_casts: bool,
}

#[derive(Default)]
pub(super) struct Facts {
    /// The objects whose exact class a guard around the current block has shown.
    guarded: Vec<(Value, Type)>,
    /// The addresses of the elements of strings, and of arrays of numbers.
    pub element_buffers: FxHashSet<Value>,
    /// New structures that have only had their fields set. Nothing else can have changed where those fields are.
    pub unshared_structures: Vec<Value>,
    pub assumptions: Assumptions,
}

impl Facts {
    /// Holds until the matching [`Self::leave_guard`].
    pub(super) fn enter_guard(&mut self, object: Value, class: Type) {
        self.guarded.push((object, class));
    }

    pub(super) fn leave_guard(&mut self) {
        self.guarded.pop();
    }

    /// Notes that other code may now reach a value.
    pub(super) fn share(&mut self, value: Value) {
        self.unshared_structures.retain(|&structure| structure != value);
    }

    pub(super) fn class_of(&self, object: Value) -> Option<Type> {
        self.guarded.iter().find(|guarded| guarded.0 == object).map(|guarded| guarded.1)
    }
}
