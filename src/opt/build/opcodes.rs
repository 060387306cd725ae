//! What each opcode does.

use super::Builder;
use crate::bytecode::{Op, Reg};
use crate::link::{self, Body};
use crate::opt::ir::{Binary, Test, Unary};
use crate::opt::known::{Data, Known};
use crate::opt::memory::{Region, Slot};
use crate::opt::{helpers, layout};
use crate::platform::Class as Repr;
use crate::runtime::{Array, Bytes, Type, Value as _};

impl Builder<'_> {
    /// Builds one opcode of the current frame's `body`. If the current block is still open afterwards, it goes on to the next.
    pub(super) fn step(&mut self, body: &Body, op: &Op) {
        let (linked, at) = (&*body.linked, self.frame.at);
        // Each gives what its opcode writes.
        macro_rules! assign {
            ($dst:expr, $value:expr) => {{
                let value = $value;
                self.set($dst, value)
            }};
        }
        macro_rules! assign_each {
            ($dst:expr, $outcomes:expr) => {{
                let outcomes = $outcomes;
                self.set_each($dst, outcomes)
            }};
        }
        macro_rules! assign_result {
            ($dst:expr, $outcomes:expr) => {{
                let outcomes = $outcomes;
                self.set_result($dst, outcomes)
            }};
        }
        let data = |bytes: Bytes, what| Known::Data(bytes.to_word() as usize, what);
        match *op {
            Op::UnsafeCast { dst, src } if self.checks_cast(self.ty(src), self.ty(dst)) => {
                let value = self.get(src);
                assign_each!(dst, self.checked_unsafe_cast(value, self.ty(dst)));
            }
            Op::Mov { dst, src } | Op::UnsafeCast { dst, src } => assign!(dst, self.get(src)),
            Op::Int { dst, value } => {
                assign!(dst, self.ins.graph.constant(self.repr(dst), linked.module().ints[value.index()] as u64));
            }
            Op::Float { dst, value } => assign!(dst, self.ins.graph.float(self.repr(dst), body.float(value))),
            Op::Bool { dst, value } => assign!(dst, self.ins.int(value.into())),
            Op::Bytes { dst, value } => assign!(dst, self.ins.address(data(linked.bytes(value), Data::Bytes(value)))),
            Op::String { dst, value } => assign!(dst, self.ins.address(data(linked.string(value), Data::Text(value)))),
            Op::Null { dst } => assign!(dst, self.zero(dst)),

            Op::Add { dst, lhs, rhs } => self.arithmetic(Binary::Add, dst, lhs, rhs),
            Op::Sub { dst, lhs, rhs } => self.arithmetic(Binary::Sub, dst, lhs, rhs),
            Op::Mul { dst, lhs, rhs } => self.arithmetic(Binary::Mul, dst, lhs, rhs),
            Op::SDiv { dst, lhs, rhs } => self.arithmetic(Binary::Div, dst, lhs, rhs),
            Op::UDiv { dst, lhs, rhs } => self.arithmetic(Binary::UDiv, dst, lhs, rhs),
            Op::SMod { dst, lhs, rhs } => self.arithmetic(Binary::Rem, dst, lhs, rhs),
            Op::UMod { dst, lhs, rhs } => self.arithmetic(Binary::URem, dst, lhs, rhs),
            Op::Shl { dst, lhs, rhs } => self.arithmetic(Binary::Shl, dst, lhs, rhs),
            Op::SShr { dst, lhs, rhs } => self.arithmetic(Binary::Shr, dst, lhs, rhs),
            Op::UShr { dst, lhs, rhs } => self.arithmetic(Binary::UShr, dst, lhs, rhs),
            Op::And { dst, lhs, rhs } => self.arithmetic(Binary::And, dst, lhs, rhs),
            Op::Or { dst, lhs, rhs } => self.arithmetic(Binary::Or, dst, lhs, rhs),
            Op::Xor { dst, lhs, rhs } => self.arithmetic(Binary::Xor, dst, lhs, rhs),
            Op::Neg { dst, src } => self.negate(dst, src),
            Op::Not { dst, src } => self.arithmetic_with(Binary::Xor, dst, src, 1),
            Op::Incr { dst } => self.arithmetic_with(Binary::Add, dst, dst, 1),
            Op::Decr { dst } => self.arithmetic_with(Binary::Sub, dst, dst, 1),

            Op::Call0 { .. }
            | Op::Call1 { .. }
            | Op::Call2 { .. }
            | Op::Call3 { .. }
            | Op::Call4 { .. }
            | Op::CallN { .. } => {
                let (dst, function, args) = op.as_direct_call().expect("these are the direct calls");
                let args = self.arguments(None, args);
                assign_result!(dst, self.call_known(linked.callee(function), &args));
            }
            Op::CallMethod { dst, method, ref args } => {
                assign_result!(dst, self.call_method(dst, args[0], method, &args[1..]));
            }
            Op::CallThis { dst, method, ref args } => assign_result!(dst, self.call_method(dst, Reg(0), method, args)),
            Op::CallClosure { dst, closure, ref args } => assign_result!(dst, self.call_closure(dst, closure, args)),

            Op::StaticClosure { dst, function } => {
                let closure = linked.static_closure(function);
                assign!(dst, self.ins.graph.address(Known::Closure(closure.to_word() as usize, closure.callee())));
            }
            Op::InstanceClosure { dst, function, object } => {
                let object = self.get(object);
                assign!(dst, self.bind(linked.callee(function), object));
            }
            Op::VirtualClosure { dst, object, method } => assign!(dst, self.bind_virtual(object, method)),

            Op::GetGlobal { dst, global } => assign!(dst, self.get_global(global, self.ty(dst))),
            Op::SetGlobal { global, src } => self.set_global(global, src),
            Op::Field { dst, object, field } => assign_each!(dst, self.get_field(dst, object, field)),
            Op::SetField { object, field, src } => self.set_field(object, field, src),
            Op::GetThis { dst, field } => assign_each!(dst, self.get_field(dst, Reg(0), field)),
            Op::SetThis { field, src } => self.set_field(Reg(0), field, src),
            Op::DynGet { dst, object, name } => {
                let object = self.get(object);
                assign_each!(
                    dst,
                    self.get_by_name(object, linked.field_name(name), self.ty(dst), &self.observations())
                );
            }
            Op::DynSet { object, name, src } => {
                let object = self.get(object);
                self.set_by_name(object, linked.field_name(name), src, &self.observations());
            }

            Op::JTrue { cond: src, target } | Op::JNotNull { src, target } => self.jump_on_zero(src, false, target),
            Op::JFalse { cond: src, target } | Op::JNull { src, target } => self.jump_on_zero(src, true, target),
            Op::JSLt { lhs, rhs, target } => self.jump_on_order(Test::Less, [lhs, rhs], false, true, target),
            Op::JSGt { lhs, rhs, target } => self.jump_on_order(Test::Less, [lhs, rhs], true, true, target),
            Op::JSLte { lhs, rhs, target } => self.jump_on_order(Test::LessOrEqual, [lhs, rhs], false, true, target),
            Op::JSGte { lhs, rhs, target } => self.jump_on_order(Test::LessOrEqual, [lhs, rhs], true, true, target),
            Op::JNotLt { lhs, rhs, target } => self.jump_on_order(Test::Less, [lhs, rhs], false, false, target),
            Op::JNotGte { lhs, rhs, target } => self.jump_on_order(Test::LessOrEqual, [lhs, rhs], true, false, target),
            Op::JULt { lhs, rhs, target } => self.jump_on_bounds(lhs, rhs, true, target),
            Op::JUGte { lhs, rhs, target } => self.jump_on_bounds(lhs, rhs, false, target),
            Op::JEq { lhs, rhs, target } => self.jump_on_equality(lhs, rhs, [target, at + 1]),
            Op::JNotEq { lhs, rhs, target } => self.jump_on_equality(lhs, rhs, [at + 1, target]),
            Op::JAlways { target } => self.go_to(target),
            Op::Switch { src, ref cases, .. } => self.switch(src, cases),
            Op::Ret { src } => self.leave(src),

            Op::ToDyn { dst, src } => {
                let value = self.get(src);
                assign_each!(dst, self.make_dynamic(value, self.ty(src)));
            }
            Op::ToSFloat { dst, src } | Op::ToInt { dst, src } => {
                let value = self.get(src);
                assign!(dst, self.ins.convert(value, self.repr(dst)));
            }
            Op::ToUFloat { dst, src } => assign!(dst, self.unsigned_to_float(src, self.repr(dst))),
            Op::SafeCast { dst, src } => {
                let value = self.get(src);
                assign_each!(dst, self.cast_expecting(value, self.ty(src), self.ty(dst), &self.observations()));
            }
            Op::ToVirtual { dst, src } => {
                let value = self.get(src);
                assign_each!(dst, self.make_virtual(value, self.ty(src), self.ty(dst)));
            }

            Op::Throw { src } | Op::Rethrow { src } => {
                let helper = if matches!(op, Op::Throw { .. }) { helpers::throw() } else { helpers::rethrow() };
                let exception = self.get(src);
                self.fail(helper, &[exception]);
            }
            Op::NullCheck { src } => {
                let value = self.get(src);
                self.check_not_null(value);
            }
            Op::Assert => self.fail(helpers::assert(), &[]),
            Op::Asm { mode, value, .. } if link::is_portable_asm(mode, value) => {}
            Op::Asm { mode, value, .. } => {
                let args = [self.ins.int(mode as i32), self.ins.int(value as i32)];
                self.fail(helpers::asm(), &args);
            }

            Op::GetI8 { dst, bytes, offset } => assign!(dst, self.get_bytes(dst, bytes, offset, Type::U8)),
            Op::GetI16 { dst, bytes, offset } => assign!(dst, self.get_bytes(dst, bytes, offset, Type::U16)),
            Op::GetMem { dst, bytes, offset } => assign!(dst, self.get_bytes(dst, bytes, offset, self.ty(dst))),
            Op::GetArray { dst, array, index } => assign!(dst, self.get_element(self.ty(dst), array, index)),
            Op::SetI8 { bytes, offset, src } => self.set_bytes(bytes, offset, src, Type::U8),
            Op::SetI16 { bytes, offset, src } => self.set_bytes(bytes, offset, src, Type::U16),
            Op::SetMem { bytes, offset, src } => self.set_bytes(bytes, offset, src, self.ty(src)),
            Op::SetArray { array, index, src } => self.set_element(array, index, src),

            Op::New { dst } => assign!(dst, self.new_object(self.ty(dst))),
            Op::ArraySize { dst, array } => {
                let slot = Slot::plain(Repr::I32, link::length_offset(self.ty(array)), Region::Immutable);
                assign!(dst, self.load_from(array, slot));
            }
            Op::Type { dst, ty } => assign!(dst, self.ins.type_value(linked.ty(ty))),
            Op::GetType { dst, src } => assign_each!(dst, self.type_of(src)),
            Op::GetTID { dst, src } => assign!(dst, self.load_from(src, layout::TYPE_KIND)),

            Op::Ref { dst, src } => {
                let cell = self.frame.ssa.cell(src).expect("a register whose address is taken is a cell");
                assign!(dst, self.ins.binary_with(Binary::Add, cell.base, cell.slot.offset.into()));
            }
            Op::Unref { dst, reference } => assign!(dst, self.load_from(reference, Slot::raw(self.ty(dst), 0))),
            Op::Setref { reference, src } => {
                let (reference, value) = (self.get(reference), self.get(src));
                self.ins.store(reference, Slot::raw(self.ty(src), 0), value);
            }
            Op::RefData { dst, array } => self.arithmetic_with(Binary::Add, dst, array, Array::DATA_OFFSET as i64),
            Op::RefOffset { dst, reference, offset } => {
                let (reference, offset) = (self.get(reference), self.get(offset));
                let count = self.ins.unary(Unary::SignExtend, Repr::I64, offset);
                let distance = self.ins.binary_with(Binary::Mul, count, self.ty(dst).inner().size() as i64);
                assign!(dst, self.ins.binary(Binary::Add, reference, distance));
            }

            Op::MakeEnum { dst, constructor, ref args } => assign!(dst, self.make_enum(dst, constructor, args)),
            Op::EnumAlloc { dst, constructor } => assign!(dst, self.make_enum(dst, constructor, &[])),
            Op::EnumIndex { dst, src } => assign!(dst, self.enum_index(src)),
            Op::EnumField { dst, object, constructor, field } => {
                let access = self.parameter(object, constructor, field);
                assign!(dst, self.ins.load(access.base, access.slot));
            }
            Op::SetEnumField { object, field, src } => {
                let (access, value) = (self.parameter(object, 0, field), self.get(src));
                self.ins.store(access.base, access.slot, value);
            }

            // Try regions are static: the verifier has found each opcode's handler.
            Op::Trap { .. } | Op::EndTrap { .. } | Op::Catch { .. } => {}
            Op::Label | Op::Nop | Op::Prefetch { .. } => {}
        }
    }

    fn leave(&mut self, src: Reg) {
        if self.is_in_osr_frame() {
            return self.end_loop(self.frame.at);
        }
        let is_void = self.frame.body.version.callee.ty().result().class() == Repr::Void;
        let value = if is_void { self.ins.graph.constant(Repr::Void, 0) } else { self.get(src) };
        let outcome = self.ins.only(value);
        self.frame.returns.extend(outcome);
    }
}
