//! The types that a module declares.

use super::{FunctionId, GlobalId, StringId, TypeId};

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        /// HashLink's `hl_type_kind`, with the same numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u32)]
        pub(crate) enum TypeKind {
            $($kind,)*
        }

        impl TypeKind {
            /// Every kind, indexed by its number.
            pub(crate) const ALL: [TypeKind; 24] = [$(TypeKind::$kind,)*];

            /// The kind's keyword in the text form.
            pub(crate) fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }
        }
    };
}

kinds! {
    Void = "void", U8 = "u8", U16 = "u16", I32 = "i32", I64 = "i64", F32 = "f32", F64 = "f64", Bool = "bool",
    Bytes = "bytes", Dyn = "dyn", Fun = "fun", Obj = "class", Array = "array", Type = "type", Ref = "ref",
    Virtual = "virtual", DynObj = "dynobj", Abstract = "abstract", Enum = "enum", Null = "null", Method = "method",
    Struct = "struct", Packed = "packed", Guid = "guid",
}

impl TypeKind {
    /// Whether a value of this kind is an address.
    #[inline]
    pub(crate) const fn is_pointer(self) -> bool {
        self as u32 >= Self::Bytes as u32 && !matches!(self, Self::Guid)
    }

    /// Whether a value of this kind starts with its type, and so is a `Dynamic` without boxing.
    #[inline]
    pub(crate) const fn is_dynamic(self) -> bool {
        use TypeKind::*;
        matches!(self, Dyn | Fun | Obj | Array | Virtual | DynObj | Enum | Null)
    }

    #[inline]
    pub(crate) const fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::I32 | Self::I64 | Self::Guid)
    }

    #[inline]
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// One entry of a module's type table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeDef {
    /// A kind that takes no parameters, such as `I32`, `Bytes` or `Array`.
    Basic(TypeKind),
    Fun(FunDef),
    /// A bare code address, with no closure around it.
    Method(FunDef),
    Obj(Box<ObjDef>),
    Struct(Box<ObjDef>),
    Virtual(Box<[Field]>),
    Abstract(StringId),
    Enum(Box<EnumDef>),
    Ref(TypeId),
    Null(TypeId),
    /// A struct stored inline in a field.
    Packed(TypeId),
}

impl TypeDef {
    #[inline]
    pub(crate) fn kind(&self) -> TypeKind {
        match self {
            Self::Basic(kind) => *kind,
            Self::Fun(_) => TypeKind::Fun,
            Self::Method(_) => TypeKind::Method,
            Self::Obj(_) => TypeKind::Obj,
            Self::Struct(_) => TypeKind::Struct,
            Self::Virtual(_) => TypeKind::Virtual,
            Self::Abstract(_) => TypeKind::Abstract,
            Self::Enum(_) => TypeKind::Enum,
            Self::Ref(_) => TypeKind::Ref,
            Self::Null(_) => TypeKind::Null,
            Self::Packed(_) => TypeKind::Packed,
        }
    }

    /// The signature of a `Fun` or `Method`.
    #[inline]
    pub(crate) fn as_fun(&self) -> Option<&FunDef> {
        match self {
            Self::Fun(fun) | Self::Method(fun) => Some(fun),
            _ => None,
        }
    }

    /// The declaration of an `Obj` or `Struct`.
    #[inline]
    pub(crate) fn as_obj(&self) -> Option<&ObjDef> {
        match self {
            Self::Obj(obj) | Self::Struct(obj) => Some(obj),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn as_enum(&self) -> Option<&EnumDef> {
        match self {
            Self::Enum(def) => Some(def),
            _ => None,
        }
    }

    /// The `T` of `Ref<T>`, `Null<T>` or `Packed<T>`.
    #[inline]
    pub(crate) fn parameter(&self) -> Option<TypeId> {
        match self {
            Self::Ref(inner) | Self::Null(inner) | Self::Packed(inner) => Some(*inner),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunDef {
    pub(crate) args: Box<[TypeId]>,
    pub(crate) ret: TypeId,
}

/// A class or struct. Its lists hold only what it declares itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjDef {
    pub(crate) name: StringId,
    pub(crate) parent: Option<TypeId>,
    /// The global that holds the class object.
    pub(crate) global: Option<GlobalId>,
    /// How many fields are inherited. Field indices count those first. Derived at load.
    pub(crate) first_field: u32,
    pub(crate) fields: Box<[Field]>,
    pub(crate) protos: Box<[Proto]>,
    pub(crate) bindings: Box<[Binding]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub(crate) name: StringId,
    pub(crate) ty: TypeId,
}

/// A method of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Proto {
    pub(crate) name: StringId,
    pub(crate) function: FunctionId,
    /// HashLink's `pindex`: the place in the virtual table, if the method overrides or is overridden.
    pub(crate) slot: Option<u32>,
}

/// A field that starts out as a closure: a static or `dynamic` method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    /// Counts inherited fields too.
    pub(crate) field: u32,
    pub(crate) function: FunctionId,
}

/// An enum. The ones that hold a closure's captured variables are named by string 0, which means "no name".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EnumDef {
    pub(crate) name: StringId,
    /// The global that holds the enum object.
    pub(crate) global: Option<GlobalId>,
    pub(crate) constructors: Box<[Constructor]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constructor {
    pub(crate) name: StringId,
    pub(crate) params: Box<[TypeId]>,
}
