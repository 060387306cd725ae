//! HashLink modules as plain data: reading, writing, printing, parsing and verifying them.

#![forbid(unsafe_code)]

mod ids;
mod module;
mod op;
mod operand;
mod pool;
mod types;

pub(crate) use ids::{BytesId, FloatId, FunctionId, GlobalId, IntId, OpIndex, Reg, StringId, TypeId};
pub(crate) use module::{Constant, Definition, Function, Module, Native};
pub(crate) use op::{Op, Opcode};
pub(crate) use operand::{Operand, OperandMut};
pub(crate) use types::{Binding, Constructor, EnumDef, Field, FunDef, ObjDef, Proto, TypeDef, TypeKind};
