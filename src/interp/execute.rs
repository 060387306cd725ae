//! The dispatch loop.

use super::Frame;
use super::arithmetic::{binary, float_word, to_float, to_integer};
use crate::bytecode::{Op, OpIndex, Opcode, Reg};
use crate::link;
use crate::platform::Class;
use crate::runtime::{self, Array, Dyn, Result, Symbol, Type, Value, Word};
use std::cmp::Ordering::{Equal, Greater, Less};

impl Frame<'_> {
    #[inline(always)]
    fn class(&self, reg: Reg) -> Class {
        self.ty(reg).class()
    }

    #[inline(always)]
    fn binary(&self, opcode: Opcode, dst: Reg, lhs: Word, rhs: Word) {
        self.set(dst, binary(opcode, lhs, rhs, self.class(dst)));
    }

    /// Runs from an opcode until the function returns or something throws.
    pub(super) fn execute(&mut self, start: usize) -> Result<Word> {
        let function = self.function;
        let (ops, first_symbol) = (&function.ops[..], self.body.version.symbol(0));
        let mut next = start;
        loop {
            let at = next;
            next += 1;
            self.position.set(Symbol(first_symbol.0 + at as u64));
            let target = match ops[at] {
                Op::JAlways { target } => Some(target),
                Op::JTrue { cond: src, target } | Op::JNotNull { src, target } => {
                    self.branch(at, self.get(src) != 0, target)
                }
                Op::JFalse { cond: src, target } | Op::JNull { src, target } => {
                    self.branch(at, self.get(src) == 0, target)
                }
                Op::JSLt { lhs, rhs, target } => self.branch(at, self.order(lhs, rhs)? == Some(Less), target),
                Op::JSGt { lhs, rhs, target } => self.branch(at, self.order(lhs, rhs)? == Some(Greater), target),
                Op::JSLte { lhs, rhs, target } => {
                    self.branch(at, matches!(self.order(lhs, rhs)?, Some(Less | Equal)), target)
                }
                Op::JSGte { lhs, rhs, target } => {
                    self.branch(at, matches!(self.order(lhs, rhs)?, Some(Greater | Equal)), target)
                }
                Op::JNotLt { lhs, rhs, target } => self.branch(at, self.order(lhs, rhs)? != Some(Less), target),
                Op::JNotGte { lhs, rhs, target } => {
                    self.branch(at, !matches!(self.order(lhs, rhs)?, Some(Greater | Equal)), target)
                }
                Op::JULt { lhs, rhs, target } => self.branch(at, self.get(lhs) < self.get(rhs), target),
                Op::JUGte { lhs, rhs, target } => self.branch(at, self.get(lhs) >= self.get(rhs), target),
                Op::JEq { lhs, rhs, target } => self.branch(at, self.equal(lhs, rhs)?, target),
                Op::JNotEq { lhs, rhs, target } => self.branch(at, !self.equal(lhs, rhs)?, target),
                Op::Switch { src, ref cases, .. } => cases.get(self.get(src) as usize).copied(),
                Op::Ret { src } => {
                    let class = self.body.callee.ty().result().class();
                    return Ok(class.truncate(self.get(src)));
                }
                ref op => {
                    self.step(at, op)?;
                    continue;
                }
            };
            let Some(target) = target else { continue };
            next = if target as usize <= at { self.loop_back(target)? } else { target } as usize;
        }
    }

    #[inline(always)]
    fn branch(&self, at: usize, taken: bool, target: OpIndex) -> Option<OpIndex> {
        if let Some(profile) = self.profile {
            profile.count(at, taken);
        }
        taken.then_some(target)
    }

    /// Runs an opcode that goes on to the next one, or throws.
    #[inline(always)]
    fn step(&self, at: usize, op: &Op) -> Result<()> {
        let (linked, module) = (self.linked, self.linked.module());
        match *op {
            Op::Mov { dst, src } | Op::UnsafeCast { dst, src } => self.set(dst, self.get(src)),
            Op::Int { dst, value } => self.set(dst, self.class(dst).truncate(module.ints[value.index()] as Word)),
            Op::Float { dst, value } => self.set(dst, float_word(self.body.float(value), self.class(dst))),
            Op::Bool { dst, value } => self.set(dst, value.into()),
            Op::Bytes { dst, value } => self.set(dst, linked.bytes(value).to_word()),
            Op::String { dst, value } => self.set(dst, linked.string(value).to_word()),
            Op::Null { dst } => self.set(dst, 0),

            Op::Add { dst, lhs, rhs } => self.binary(Opcode::Add, dst, self.get(lhs), self.get(rhs)),
            Op::Sub { dst, lhs, rhs } => self.binary(Opcode::Sub, dst, self.get(lhs), self.get(rhs)),
            Op::Mul { dst, lhs, rhs } => self.binary(Opcode::Mul, dst, self.get(lhs), self.get(rhs)),
            Op::SDiv { dst, lhs, rhs } => self.binary(Opcode::SDiv, dst, self.get(lhs), self.get(rhs)),
            Op::UDiv { dst, lhs, rhs } => self.binary(Opcode::UDiv, dst, self.get(lhs), self.get(rhs)),
            Op::SMod { dst, lhs, rhs } => self.binary(Opcode::SMod, dst, self.get(lhs), self.get(rhs)),
            Op::UMod { dst, lhs, rhs } => self.binary(Opcode::UMod, dst, self.get(lhs), self.get(rhs)),
            Op::Shl { dst, lhs, rhs } => self.binary(Opcode::Shl, dst, self.get(lhs), self.get(rhs)),
            Op::SShr { dst, lhs, rhs } => self.binary(Opcode::SShr, dst, self.get(lhs), self.get(rhs)),
            Op::UShr { dst, lhs, rhs } => self.binary(Opcode::UShr, dst, self.get(lhs), self.get(rhs)),
            Op::And { dst, lhs, rhs } => self.set(dst, self.get(lhs) & self.get(rhs)),
            Op::Or { dst, lhs, rhs } => self.set(dst, self.get(lhs) | self.get(rhs)),
            Op::Xor { dst, lhs, rhs } => self.set(dst, self.get(lhs) ^ self.get(rhs)),
            // As in HashLink, this is a subtraction, so the negative of 0.0 is 0.0.
            Op::Neg { dst, src } => self.binary(Opcode::Sub, dst, 0, self.get(src)),
            Op::Not { dst, src } => self.set(dst, self.get(src) ^ 1),
            Op::Incr { dst } => self.set(dst, self.class(dst).truncate(self.get(dst).wrapping_add(1))),
            Op::Decr { dst } => self.set(dst, self.class(dst).truncate(self.get(dst).wrapping_sub(1))),

            Op::Call0 { .. }
            | Op::Call1 { .. }
            | Op::Call2 { .. }
            | Op::Call3 { .. }
            | Op::Call4 { .. }
            | Op::CallN { .. } => {
                let (dst, function, args) = op.as_direct_call().expect("these are the direct calls");
                self.call_direct(at, dst, linked.callee(function), args)?;
            }
            Op::CallMethod { dst, method, ref args } => self.call_method(at, dst, args[0], method, &args[1..])?,
            Op::CallThis { dst, method, ref args } => self.call_method(at, dst, Reg(0), method, args)?,
            Op::CallClosure { dst, closure, ref args } => self.call_closure(at, dst, closure, args)?,

            Op::StaticClosure { dst, function } => self.set(dst, linked.static_closure(function).to_word()),
            Op::InstanceClosure { dst, function, object } => {
                self.set(dst, runtime::alloc_closure(linked.callee(function), self.get(object))?.to_word());
            }
            Op::VirtualClosure { dst, object, method } => {
                let callee = self.virtual_method(object, method)?;
                self.set(dst, runtime::alloc_closure(callee, self.get(object))?.to_word());
            }

            Op::GetGlobal { dst, global } => self.set(dst, self.read(linked.global(global).cast(), self.ty(dst))),
            Op::SetGlobal { global, src } => self.write(linked.global(global).cast(), self.ty(src), self.get(src)),
            Op::Field { dst, object, field } => self.set(dst, self.get_field(dst, object, field)?),
            Op::SetField { object, field, src } => self.set_field(object, field, src)?,
            Op::GetThis { dst, field } => self.set(dst, self.get_field(dst, Reg(0), field)?),
            Op::SetThis { field, src } => self.set_field(Reg(0), field, src)?,
            Op::DynGet { dst, object, name } => {
                self.set(dst, runtime::get_field(self.object(object)?, linked.field_name(name), self.ty(dst))?);
            }
            Op::DynSet { object, name, src } => {
                runtime::set_field(self.object(object)?, linked.field_name(name), self.ty(src), self.get(src))?;
            }

            Op::ToDyn { dst, src } => self.set(dst, runtime::to_dyn(self.get(src), self.ty(src))?.to_word()),
            Op::ToSFloat { dst, src } => self.set(dst, to_float(self.get(src), self.class(src), self.class(dst))),
            Op::ToUFloat { dst, src } => self.set(dst, float_word((self.get(src) as u32).into(), self.class(dst))),
            Op::ToInt { dst, src } => self.set(dst, to_integer(self.get(src), self.class(src), self.class(dst))),
            Op::SafeCast { dst, src } => self.set(dst, runtime::cast(self.get(src), self.ty(src), self.ty(dst))?),
            Op::ToVirtual { dst, src } => self.set(dst, runtime::to_virtual(self.get(src), self.ty(dst))?),

            Op::Throw { src } => return Err(runtime::throw(self.get(src))),
            Op::Rethrow { src } => return Err(runtime::rethrow(self.get(src))),
            Op::NullCheck { src } if self.get(src) == 0 => {
                return Err(link::null_access(self.body.name_after_null_check(at)));
            }
            Op::Assert => return Err(runtime::error("assert")),
            Op::Asm { mode, value, .. } => link::run_asm(mode, value)?,

            Op::GetI8 { dst, bytes, offset } => self.set(dst, self.read(self.indexed(bytes, offset, 1), Type::U8)),
            Op::GetI16 { dst, bytes, offset } => {
                self.set(dst, self.class(dst).truncate(self.read(self.indexed(bytes, offset, 1), Type::U16)));
            }
            Op::GetMem { dst, bytes, offset } => self.set(dst, self.read(self.indexed(bytes, offset, 1), self.ty(dst))),
            Op::GetArray { dst, array, index } => self.set(dst, self.get_element(self.ty(dst), array, index)),
            Op::SetI8 { bytes, offset, src } => self.write(self.indexed(bytes, offset, 1), Type::U8, self.get(src)),
            Op::SetI16 { bytes, offset, src } => self.write(self.indexed(bytes, offset, 1), Type::U16, self.get(src)),
            Op::SetMem { bytes, offset, src } => {
                self.write(self.indexed(bytes, offset, 1), self.ty(src), self.get(src))
            }
            Op::SetArray { array, index, src } => self.set_element(array, index, src)?,

            Op::New { dst } => self.set(dst, runtime::alloc_object(self.ty(dst))?),
            Op::ArraySize { dst, array } => {
                let offset = link::length_offset(self.ty(array));
                self.set(dst, self.read((self.get(array) as *const u8).wrapping_add(offset), Type::I32));
            }
            Op::Type { dst, ty } => self.set(dst, linked.ty(ty).to_word()),
            Op::GetType { dst, src } => {
                // SAFETY: the verifier allows only dynamic values here.
                let value = unsafe { Option::<Dyn>::from_word(self.get(src)) };
                self.set(dst, value.map_or(Type::VOID, Dyn::ty).to_word());
            }
            Op::GetTID { dst, src } => {
                self.set(dst, self.read((self.get(src) as *const u8).wrapping_add(Type::KIND_OFFSET), Type::I32));
            }

            Op::Ref { dst, src } => self.set(dst, self.register(src).as_ptr() as Word),
            Op::Unref { dst, reference } => self.set(dst, self.read(self.get(reference) as *const u8, self.ty(dst))),
            Op::Setref { reference, src } => self.write(self.get(reference) as *mut u8, self.ty(src), self.get(src)),
            Op::RefData { dst, array } => self.set(dst, self.get(array).wrapping_add(Array::DATA_OFFSET as Word)),
            Op::RefOffset { dst, reference, offset } => {
                let distance = i64::from(self.get(offset) as i32) * self.ty(dst).inner().size() as i64;
                self.set(dst, self.get(reference).wrapping_add_signed(distance));
            }

            Op::MakeEnum { dst, constructor, ref args } => self.set(dst, self.make_enum(dst, constructor, args)?),
            Op::EnumAlloc { dst, constructor } => self.set(dst, self.make_enum(dst, constructor, &[])?),
            Op::EnumIndex { dst, src } => self.set(dst, self.enum_index(src)?),
            Op::EnumField { dst, object, constructor, field } => {
                let (address, ty) = self.parameter(object, constructor, field)?;
                self.set(dst, self.read(address, ty));
            }
            Op::SetEnumField { object, field, src } => {
                let (address, ty) = self.parameter(object, 0, field)?;
                self.write(address, ty, self.get(src));
            }

            // Try regions are static: the verifier has found each opcode's handler.
            Op::Trap { .. } | Op::EndTrap { .. } | Op::Catch { .. } => {}
            Op::NullCheck { .. } | Op::Label | Op::Nop | Op::Prefetch { .. } => {}

            Op::JTrue { .. }
            | Op::JFalse { .. }
            | Op::JNull { .. }
            | Op::JNotNull { .. }
            | Op::JSLt { .. }
            | Op::JSGte { .. }
            | Op::JSGt { .. }
            | Op::JSLte { .. }
            | Op::JULt { .. }
            | Op::JUGte { .. }
            | Op::JNotLt { .. }
            | Op::JNotGte { .. }
            | Op::JEq { .. }
            | Op::JNotEq { .. }
            | Op::JAlways { .. }
            | Op::Switch { .. }
            | Op::Ret { .. } => unreachable!("`execute` runs the opcodes that choose the next one"),
        }
        Ok(())
    }
}
