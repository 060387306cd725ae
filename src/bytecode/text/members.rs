//! Lets the text name the fields, methods and constructors that opcodes refer to by number.

use crate::bytecode::{Module, Op, Reg, StringId, TypeDef, TypeId, TypeKind};

/// The members of a type that an operand counts.
#[derive(Clone, Copy)]
pub(super) enum Members {
    Fields(TypeId),
    Methods(TypeId),
    Constructors(TypeId),
}

impl Members {
    /// What the first `Index` operand of `op` counts, if that has names.
    pub(super) fn of(module: &Module, regs: &[TypeId], op: &Op) -> Option<Self> {
        let ty = |reg: Reg| regs.get(reg.index()).copied();
        let callable = |ty| if module.kind(ty) == TypeKind::Virtual { Self::Fields(ty) } else { Self::Methods(ty) };
        match *op {
            Op::Field { object, .. } | Op::SetField { object, .. } => ty(object).map(Self::Fields),
            Op::GetThis { .. } | Op::SetThis { .. } => ty(Reg(0)).map(Self::Fields),
            Op::CallMethod { ref args, .. } => ty(*args.first()?).map(callable),
            Op::CallThis { .. } => ty(Reg(0)).map(callable),
            Op::VirtualClosure { object, .. } => ty(object).map(callable),
            Op::MakeEnum { dst: value, .. }
            | Op::EnumAlloc { dst: value, .. }
            | Op::EnumField { object: value, .. } => ty(value).map(Self::Constructors),
            _ => None,
        }
    }

    pub(super) fn find(self, module: &Module, name: &[u8]) -> Option<u32> {
        let is_it = |id: StringId| module.string(id) == name;
        match self {
            Self::Fields(ty) => match module.ty(ty) {
                TypeDef::Virtual(fields) => Some(fields.iter().position(|field| is_it(field.name))? as u32),
                _ => module.lineage(ty).find_map(|obj| {
                    Some(obj.first_field + obj.fields.iter().position(|field| is_it(field.name))? as u32)
                }),
            },
            Self::Methods(ty) => module.lineage(ty).flat_map(|obj| &obj.protos).find(|proto| is_it(proto.name))?.slot,
            Self::Constructors(ty) => {
                Some(module.ty(ty).as_enum()?.constructors.iter().position(|case| is_it(case.name))? as u32)
            }
        }
    }

    /// The name from which `find` gives `index` back, if there is one.
    pub(super) fn name(self, module: &Module, index: u32) -> Option<&str> {
        let id = match self {
            Self::Fields(ty) => module.field(ty, index)?.name,
            Self::Methods(ty) => module.method(ty, index)?.name,
            Self::Constructors(ty) => module.ty(ty).as_enum()?.constructors.get(index as usize)?.name,
        };
        (id != StringId(0) && self.find(module, module.string(id)) == Some(index)).then(|| module.name(id))
    }
}
