//! Typed indices into a module's tables and a function's registers.

/// The position of an opcode in its function.
pub(crate) type OpIndex = u32;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(crate) u32);

        impl $name {
            #[inline]
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<u32> for $name {
            #[inline]
            fn from(index: u32) -> Self {
                Self(index)
            }
        }
    )*};
}

ids! {
    /// A register of a function. The first ones hold its arguments.
    Reg,
    /// An entry of `Module::types`.
    TypeId,
    /// HashLink's `findex`: functions and natives share one numbering. See `Module::definition`.
    FunctionId,
    /// An entry of `Module::globals`.
    GlobalId,
    /// An entry of `Module::strings`.
    StringId,
    /// A constant block of bytes. See `Module::bytes`.
    BytesId,
    /// An entry of `Module::ints`.
    IntId,
    /// An entry of `Module::floats`.
    FloatId,
}
