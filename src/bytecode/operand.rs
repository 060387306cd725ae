//! The roles that an opcode's operands play, for code that treats all opcodes alike.

use super::{BytesId, FloatId, FunctionId, GlobalId, IntId, OpIndex, Reg, StringId, TypeId};

macro_rules! roles {
    ($($(#[$doc:meta])* $role:ident($ty:ty),)*) => {
        /// One operand of an opcode.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Operand<'a> {
            $($(#[$doc])* $role(&'a $ty),)*
        }

        /// One operand of an opcode, to be changed in place.
        #[derive(Debug)]
        pub(crate) enum OperandMut<'a> {
            $($role(&'a mut $ty),)*
        }
    };
}

roles! {
    /// A register that is written.
    Out(Reg),
    /// A register that is read.
    In(Reg),
    /// A register that is read, then written.
    InOut(Reg),
    /// The register that receives the exception, written on the way to the handler.
    Caught(Reg),
    /// As many registers to read as the opcode implies.
    Args([Reg]),
    /// Any number of registers to read.
    List(Box<[Reg]>),
    /// Where control may go.
    Target(OpIndex),
    /// The targets of a switch.
    Cases(Box<[OpIndex]>),
    /// A position that control does not go to. It may be one past the last opcode.
    Mark(OpIndex),
    Int(IntId),
    Float(FloatId),
    String(StringId),
    Bytes(BytesId),
    Function(FunctionId),
    Global(GlobalId),
    Type(TypeId),
    /// A field, method, constructor or parameter of a register's type, or another plain number.
    Index(u32),
    Flag(bool),
}

/// The Rust type that stores an operand of the given role.
macro_rules! operand_type {
    (Out) => { Reg };
    (In) => { Reg };
    (InOut) => { Reg };
    (Caught) => { Reg };
    (Args $count:literal) => { [Reg; $count] };
    (List) => { Box<[Reg]> };
    (Target) => { OpIndex };
    (Cases) => { Box<[OpIndex]> };
    (Mark) => { OpIndex };
    (Int) => { IntId };
    (Float) => { FloatId };
    (String) => { StringId };
    (Bytes) => { BytesId };
    (Function) => { FunctionId };
    (Global) => { GlobalId };
    (Type) => { TypeId };
    (Index) => { u32 };
    (Flag) => { bool };
}
pub(super) use operand_type;

/// Something that operands are decoded from: a file or a line of text.
pub(super) trait OperandSource {
    type Error;

    /// Overwrites `operand` with the next one in the source.
    fn fill(&mut self, operand: OperandMut<'_>) -> Result<(), Self::Error>;
}
