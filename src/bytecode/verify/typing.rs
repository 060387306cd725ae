//! Checks the types of an opcode's registers. Its indices have been checked.

use super::Checked;
use crate::bytecode::{Constructor, FunDef, Function, Module, Op, Reg, StringId, TypeDef, TypeId, TypeKind};

/// Kinds that share a representation can stand in for each other.
#[inline]
fn representation(kind: TypeKind) -> TypeKind {
    match kind {
        TypeKind::Bool => TypeKind::U8,
        TypeKind::Guid => TypeKind::I64,
        _ if kind.is_pointer() => TypeKind::Bytes,
        _ => kind,
    }
}

fn is_number(kind: TypeKind) -> bool {
    kind.is_integer() || kind.is_float()
}

pub(super) struct Typing<'a> {
    module: &'a Module,
    regs: &'a [TypeId],
    signature: &'a FunDef,
}

impl<'a> Typing<'a> {
    pub(super) fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, regs: &function.regs, signature: module.signature(function.id) }
    }

    pub(super) fn check_arguments(&self) -> Checked {
        if self.regs.len() < self.signature.args.len() {
            return Err("there are more arguments than registers".into());
        }
        (0..).map(Reg).zip(&self.signature.args).try_for_each(|(reg, &ty)| self.holds(reg, ty))
    }

    pub(super) fn check(&self, op: &Op) -> Checked {
        use TypeKind as K;
        let module = self.module;
        match *op {
            Op::Mov { dst, src } => self.alike(src, dst),
            Op::Int { dst, .. } | Op::Incr { dst } | Op::Decr { dst } => self.integer(dst),
            Op::Float { dst, .. } => self.float(dst),
            Op::Bool { dst, .. } => self.is(dst, K::Bool),
            Op::Bytes { dst, .. } | Op::String { dst, .. } => self.is(dst, K::Bytes),
            Op::Null { dst } => self.expect(dst, "nullable", |kind| kind.is_pointer() || kind == K::Void),

            Op::Add { dst, lhs, rhs }
            | Op::Sub { dst, lhs, rhs }
            | Op::Mul { dst, lhs, rhs }
            | Op::SDiv { dst, lhs, rhs }
            | Op::SMod { dst, lhs, rhs } => self.number(dst).and(self.alike(lhs, dst)).and(self.alike(rhs, dst)),
            Op::UDiv { dst, lhs, rhs }
            | Op::UMod { dst, lhs, rhs }
            | Op::Shl { dst, lhs, rhs }
            | Op::SShr { dst, lhs, rhs }
            | Op::UShr { dst, lhs, rhs }
            | Op::And { dst, lhs, rhs }
            | Op::Or { dst, lhs, rhs }
            | Op::Xor { dst, lhs, rhs } => self.integer(dst).and(self.alike(lhs, dst)).and(self.alike(rhs, dst)),
            Op::Neg { dst, src } => self.number(dst).and(self.alike(src, dst)),
            Op::Not { dst, src } => self.is(dst, K::Bool).and(self.is(src, K::Bool)),

            Op::Call0 { .. }
            | Op::Call1 { .. }
            | Op::Call2 { .. }
            | Op::Call3 { .. }
            | Op::Call4 { .. }
            | Op::CallN { .. } => {
                let (dst, function, args) = op.as_direct_call().expect("these are the direct calls");
                let callee = module.signature(function);
                self.call(dst, args, &callee.args, callee.ret)
            }
            Op::CallMethod { dst, method, ref args } => {
                let (&receiver, args) = args.split_first().ok_or("a method needs a receiver")?;
                self.method_call(dst, receiver, method, args)
            }
            Op::CallThis { dst, method, ref args } => {
                self.is(Reg(0), K::Obj).and_then(|()| self.method_call(dst, Reg(0), method, args))
            }
            Op::CallClosure { dst, closure, ref args } => match self.def(closure) {
                TypeDef::Fun(callee) => self.call(dst, args, &callee.args, callee.ret),
                TypeDef::Basic(K::Dyn) => args.iter().try_for_each(|&arg| self.dynamic(arg)),
                _ => Err(self.mismatch(closure, "a function")),
            },

            Op::StaticClosure { dst, .. } => self.pointer(dst),
            Op::InstanceClosure { dst, function, object } => {
                let &first = module.signature(function).args.first().ok_or("the function has no argument to bind")?;
                self.pointer(dst).and(self.pointer(object)).and(self.holds(object, first))
            }
            Op::VirtualClosure { dst, object, method } => self.pointer(dst).and(self.method(object, method).map(drop)),

            Op::GetGlobal { dst: reg, global } | Op::SetGlobal { global, src: reg } => {
                self.holds(reg, module.globals[global.index()])
            }
            Op::Field { dst: reg, object, field } | Op::SetField { object, field, src: reg } => {
                self.holds(reg, self.field(object, field)?)
            }
            Op::GetThis { dst: reg, field } | Op::SetThis { field, src: reg } => {
                self.expect(Reg(0), "a class or struct", |kind| matches!(kind, K::Obj | K::Struct))?;
                self.holds(reg, self.field(Reg(0), field)?)
            }
            Op::DynGet { object, name, .. } | Op::DynSet { object, name, .. } => {
                self.dynamic(object).and(self.field_name(name))
            }

            Op::JTrue { cond, .. } | Op::JFalse { cond, .. } => self.is(cond, K::Bool),
            Op::JNull { src, .. } | Op::JNotNull { src, .. } | Op::NullCheck { src } => self.pointer(src),
            Op::JSLt { lhs, rhs, .. }
            | Op::JSGte { lhs, rhs, .. }
            | Op::JSGt { lhs, rhs, .. }
            | Op::JSLte { lhs, rhs, .. }
            | Op::JNotLt { lhs, rhs, .. }
            | Op::JNotGte { lhs, rhs, .. }
            | Op::JEq { lhs, rhs, .. }
            | Op::JNotEq { lhs, rhs, .. } => {
                self.expect(lhs, "a value", |kind| kind != K::Void).and(self.alike(rhs, lhs))
            }
            Op::JULt { lhs, rhs, .. } | Op::JUGte { lhs, rhs, .. } => self.integer(lhs).and(self.alike(rhs, lhs)),

            Op::ToDyn { dst, .. } => self.dynamic(dst),
            Op::ToSFloat { dst, src } => self.float(dst).and(self.number(src)),
            Op::ToUFloat { dst, src } => self.float(dst).and(self.integer(src)),
            Op::ToInt { dst, src } => self.integer(dst).and(self.number(src)),
            Op::UnsafeCast { dst, src } => self.alike(src, dst),
            Op::ToVirtual { dst, src } => self.is(dst, K::Virtual).and(self.dynamic(src)),

            // A function that returns nothing ignores the register.
            Op::Ret { .. } if module.kind(self.signature.ret) == K::Void => Ok(()),
            Op::Ret { src } => self.holds(src, self.signature.ret),
            Op::Throw { src } | Op::Rethrow { src } | Op::Trap { exception: src, .. } => self.dynamic(src),
            Op::Switch { src, .. } => self.small_integer(src),

            Op::GetI8 { dst: value, bytes, offset }
            | Op::GetI16 { dst: value, bytes, offset }
            | Op::SetI8 { bytes, offset, src: value }
            | Op::SetI16 { bytes, offset, src: value } => self.small_integer(value).and(self.address(bytes, offset)),
            Op::GetMem { dst: value, bytes, offset } | Op::SetMem { bytes, offset, src: value } => {
                self.expect(value, "a value", |kind| kind != K::Void).and(self.address(bytes, offset))
            }
            Op::GetArray { array, index, .. } | Op::SetArray { array, index, .. } => {
                self.array(array).and(self.is(index, K::I32))
            }

            Op::New { dst } => {
                self.expect(dst, "an object", |kind| matches!(kind, K::Obj | K::Struct | K::DynObj | K::Virtual))
            }
            Op::ArraySize { dst, array } => self.is(dst, K::I32).and(self.array(array)),
            Op::Type { dst, .. } => self.is(dst, K::Type),
            Op::GetType { dst, src } => self.is(dst, K::Type).and(self.dynamic(src)),
            Op::GetTID { dst, src } => self.is(dst, K::I32).and(self.is(src, K::Type)),

            Op::Ref { dst: reference, src: value }
            | Op::Unref { dst: value, reference }
            | Op::Setref { reference, src: value } => self.holds(value, self.referent(reference)?),
            Op::RefData { dst, array } => self.is(dst, K::Ref).and(self.is(array, K::Array)),
            Op::RefOffset { dst, reference, offset } => {
                self.is(dst, K::Ref).and(self.is(reference, K::Ref)).and(self.is(offset, K::I32))
            }

            Op::MakeEnum { dst, constructor, ref args } => self.pass(args, &self.constructor(dst, constructor)?.params),
            Op::EnumAlloc { dst, constructor } => self.constructor(dst, constructor).map(drop),
            Op::EnumIndex { dst, src } => self.is(dst, K::I32).and(self.dynamic(src)),
            Op::EnumField { dst, object, constructor, field } => self.parameter(dst, object, constructor, field),
            Op::SetEnumField { object, field, src } => self.parameter(src, object, 0, field),

            Op::Prefetch { mode: 5.., .. } => Err("the mode is not one of 0 to 4".into()),
            Op::Prefetch { src, field: 0, .. } => self.pointer(src),
            Op::Prefetch { src, field, .. } => {
                self.expect(src, "a class or struct", |kind| matches!(kind, K::Obj | K::Struct))?;
                self.field(src, field - 1).map(drop)
            }
            Op::Asm { mode: 5.., .. } => Err("the mode is not one of 0 to 4".into()),
            Op::Asm { mode: 2 | 3, reg, .. } if !(1..=self.regs.len()).contains(&(reg as usize)) => {
                Err("the register does not exist".into())
            }
            Op::Asm { .. }
            | Op::SafeCast { .. }
            | Op::JAlways { .. }
            | Op::Label
            | Op::EndTrap { .. }
            | Op::Assert
            | Op::Nop
            | Op::Catch { .. } => Ok(()),
        }
    }

    #[inline]
    fn def(&self, reg: Reg) -> &'a TypeDef {
        self.module.ty(self.regs[reg.index()])
    }

    #[cold]
    fn mismatch(&self, reg: Reg, expected: &str) -> String {
        format!("register {} is {}, not {expected}", reg.0, self.def(reg).kind().name())
    }

    #[inline]
    fn expect(&self, reg: Reg, expected: &str, accepts: impl Fn(TypeKind) -> bool) -> Checked {
        if accepts(self.def(reg).kind()) { Ok(()) } else { Err(self.mismatch(reg, expected)) }
    }

    #[inline]
    fn is(&self, reg: Reg, expected: TypeKind) -> Checked {
        self.expect(reg, expected.name(), |kind| kind == expected)
    }

    #[inline]
    fn holds(&self, reg: Reg, ty: TypeId) -> Checked {
        if self.regs[reg.index()] == ty {
            return Ok(());
        }
        let expected = self.module.kind(ty);
        self.expect(reg, expected.name(), |kind| representation(kind) == representation(expected))
    }

    #[inline]
    fn alike(&self, reg: Reg, other: Reg) -> Checked {
        self.holds(reg, self.regs[other.index()])
    }

    fn integer(&self, reg: Reg) -> Checked {
        self.expect(reg, "an integer", TypeKind::is_integer)
    }

    fn small_integer(&self, reg: Reg) -> Checked {
        self.expect(reg, "u8, u16 or i32", |kind| matches!(kind, TypeKind::U8 | TypeKind::U16 | TypeKind::I32))
    }

    fn float(&self, reg: Reg) -> Checked {
        self.expect(reg, "a float", TypeKind::is_float)
    }

    fn number(&self, reg: Reg) -> Checked {
        self.expect(reg, "a number", is_number)
    }

    fn pointer(&self, reg: Reg) -> Checked {
        self.expect(reg, "a pointer", TypeKind::is_pointer)
    }

    fn dynamic(&self, reg: Reg) -> Checked {
        self.expect(reg, "a value that carries its type", TypeKind::is_dynamic)
    }

    fn array(&self, reg: Reg) -> Checked {
        self.expect(reg, "an array", |kind| matches!(kind, TypeKind::Array | TypeKind::Abstract))
    }

    fn address(&self, bytes: Reg, offset: Reg) -> Checked {
        self.is(bytes, TypeKind::Bytes).and(self.is(offset, TypeKind::I32))
    }

    fn referent(&self, reg: Reg) -> Checked<TypeId> {
        match self.def(reg) {
            TypeDef::Ref(inner) => Ok(*inner),
            _ => Err(self.mismatch(reg, "ref")),
        }
    }

    fn field_name(&self, name: StringId) -> Checked {
        str::from_utf8(self.module.string(name)).map(drop).map_err(|_| "the field's name is not UTF-8".into())
    }

    fn field(&self, object: Reg, index: u32) -> Checked<TypeId> {
        let field = self.module.field(self.regs[object.index()], index);
        Ok(field.ok_or_else(|| lacks(object, "field", index))?.ty)
    }

    fn method(&self, object: Reg, slot: u32) -> Checked<&'a FunDef> {
        self.is(object, TypeKind::Obj)?;
        let proto = self.module.method(self.regs[object.index()], slot);
        Ok(self.module.signature(proto.ok_or_else(|| lacks(object, "method", slot))?.function))
    }

    fn constructor(&self, reg: Reg, index: u32) -> Checked<&'a Constructor> {
        let def = self.def(reg).as_enum().ok_or_else(|| self.mismatch(reg, "enum"))?;
        def.constructors.get(index as usize).ok_or_else(|| lacks(reg, "constructor", index))
    }

    fn parameter(&self, value: Reg, object: Reg, constructor: u32, index: u32) -> Checked {
        let params = &self.constructor(object, constructor)?.params;
        self.holds(value, *params.get(index as usize).ok_or_else(|| lacks(object, "parameter", index))?)
    }

    fn pass(&self, args: &[Reg], params: &[TypeId]) -> Checked {
        if args.len() != params.len() {
            return Err(format!("passes {} arguments where {} are expected", args.len(), params.len()));
        }
        args.iter().zip(params).try_for_each(|(&arg, &param)| self.holds(arg, param))
    }

    /// A `Void` destination discards the result.
    fn call(&self, dst: Reg, args: &[Reg], params: &[TypeId], ret: TypeId) -> Checked {
        self.pass(args, params)?;
        if self.def(dst).kind() == TypeKind::Void { Ok(()) } else { self.holds(dst, ret) }
    }

    fn method_call(&self, dst: Reg, receiver: Reg, method: u32, args: &[Reg]) -> Checked {
        if self.def(receiver).kind() == TypeKind::Virtual {
            let callee = self.module.ty(self.field(receiver, method)?).as_fun().ok_or("the field is not a method")?;
            return self.call(dst, args, &callee.args, callee.ret);
        }
        let callee = self.method(receiver, method)?;
        self.holds(receiver, callee.args[0])?;
        self.call(dst, args, &callee.args[1..], callee.ret)
    }
}

#[cold]
fn lacks(reg: Reg, what: &str, index: u32) -> String {
    format!("the type of register {} has no {what} {}", reg.0, index.cast_signed())
}
