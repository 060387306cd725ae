//! The runtime's layouts, as slots.

use super::memory::{Region, Slot};
use crate::gc::Mutator;
use crate::link::Feedback;
use crate::platform::{Class as Repr, HANDOFF_OFFSET};
use crate::runtime::{Array, Closure, Dyn, DynObj, Enum, MAX_ARGUMENTS, Thread, Type, Virtual, Word};

const fn fixed(repr: Repr, offset: usize) -> Slot {
    Slot::plain(repr, offset, Region::Immutable)
}

/// The type that every dynamic value starts with.
pub(super) const HEADER: Slot = fixed(Repr::I64, Dyn::TYPE_OFFSET);
pub(super) const TYPE_KIND: Slot = fixed(Repr::I32, Type::KIND_OFFSET);
pub(super) const ENUM_TAG: Slot = fixed(Repr::I32, Enum::TAG_OFFSET);
pub(super) const CLOSURE_CALLEE: Slot = fixed(Repr::I64, Closure::CALLEE_OFFSET);
pub(super) const CLOSURE_KIND: Slot = fixed(Repr::I32, Closure::KIND_OFFSET);
pub(super) const CLOSURE_VALUE: Slot = fixed(Repr::I64, Closure::VALUE_OFFSET);
pub(super) const WRAPPED_CLOSURE: Slot = fixed(Repr::I64, Closure::WRAPPED_OFFSET);
pub(super) const ARRAY_ELEMENT_TYPE: Slot = fixed(Repr::I64, Array::ELEMENT_TYPE_OFFSET);
pub(super) const ARRAY_LENGTH: Slot = fixed(Repr::I32, Array::LEN_OFFSET);
/// A structure gets one when reflection changes it.
pub(super) const VIRTUAL_VALUE: Slot = Slot::plain(Repr::I64, Virtual::VALUE_OFFSET, Region::Runtime);
pub(crate) const STACK_LIMIT: Slot =
    Slot::plain(Repr::I64, Thread::MUTATOR_OFFSET + Mutator::STACK_LIMIT_OFFSET, Region::Volatile);
pub(super) const SHAPE: Slot = Slot::plain(Repr::I64, DynObj::SHAPE_OFFSET, Region::Runtime);
pub(super) const SLOTS: Slot = Slot::plain(Repr::I64, DynObj::SLOTS_OFFSET, Region::Runtime);
pub(super) const FIELD_CACHE: Slot = Slot::plain(Repr::I64, 0, Region::Volatile);
pub(super) const HANDOFF: Slot = Slot::plain(Repr::I64, HANDOFF_OFFSET, Region::Volatile);
pub(super) const STEP_DEPTH: Slot = Slot::plain(Repr::I64, std::mem::offset_of!(Thread, step_depth), Region::Volatile);
pub(super) const BUDGET: Slot = Slot::plain(Repr::I32, Feedback::BUDGET_OFFSET, Region::Volatile);
pub(super) const IS_OUTDATED: Slot = Slot::plain(Repr::U8, Feedback::IS_OUTDATED_OFFSET, Region::Runtime);

/// Where a thread has an argument that no register is left for, or a value that a side exit passes.
pub(crate) fn overflow_argument(index: usize, repr: Repr) -> Slot {
    Slot::plain(repr, Thread::OVERFLOW_ARGUMENTS_OFFSET + index * size_of::<Word>(), Region::Volatile)
}

pub(super) fn is_overflow_argument(slot: Slot) -> bool {
    (overflow_argument(0, Repr::I64).offset..overflow_argument(MAX_ARGUMENTS, Repr::I64).offset).contains(&slot.offset)
}

pub(super) fn payload(ty: Type) -> Slot {
    fixed(ty.class(), Dyn::PAYLOAD_OFFSET)
}

pub(super) fn virtual_pointer(field: usize) -> Slot {
    Slot::plain(Repr::I64, Virtual::FIELDS_OFFSET + field * size_of::<Word>(), Region::Runtime)
}

/// The ancestor of a class at this depth.
pub(super) fn display(depth: usize, region: Region) -> Slot {
    Slot::plain(Repr::I64, Type::DISPLAY_OFFSET + depth * size_of::<Word>(), region)
}

pub(super) fn vtable(region: Region) -> Slot {
    Slot::plain(Repr::I64, Type::VTABLE_OFFSET, region)
}

/// A vtable never changes: a reload makes a new one.
pub(super) fn vtable_entry(index: usize) -> Slot {
    fixed(Repr::I64, index * size_of::<Word>())
}
