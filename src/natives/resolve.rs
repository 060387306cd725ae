//! Finding the function that an import names.

use std::sync::Arc;

use super::LIBRARIES;
use super::abi::Native;
use crate::bytecode::TypeKind;
use crate::runtime::{self, Callable, Realm, Type, Word};

/// Why an import cannot be linked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ResolveError {
    #[error("cannot load library {library}.hdll: {reason}")]
    Library { library: String, reason: String },
    #[error("{provider} has no function {library}@{name}")]
    Function { library: String, name: String, provider: String },
    #[error("the module expects {library}@{name} to be {expected}, but in {provider} it is {found}")]
    Signature { library: String, name: String, provider: String, expected: String, found: String },
}

/// A native that is written in Rust.
pub(crate) struct Builtin(&'static Native);

impl Builtin {
    pub(crate) fn name(&self) -> &'static str {
        self.0.name
    }

    /// The address of a C function with the native's own parameters, for compiled code to call.
    pub(crate) fn shim(&self) -> usize {
        self.0.shim()
    }
}

impl Callable for Builtin {
    fn call(&self, args: &[Word]) -> runtime::Result<Word> {
        // SAFETY: `resolve` checked the signature against the callee's type.
        unsafe { self.0.invoke(args) }
    }
}

/// Stands in for an optional native that is not there.
pub(super) struct Missing;

impl Callable for Missing {
    fn call(&self, _: &[Word]) -> runtime::Result<Word> {
        Err(runtime::error("Primitive or library is missing"))
    }
}

/// The implementation of the import `library@name`, whose type is `ty`. A `?` before the library makes it optional.
pub(crate) fn resolve(_realm: &Realm, library: &str, name: &str, ty: Type) -> Result<Arc<dyn Callable>, ResolveError> {
    let (library, is_optional) = library.strip_prefix('?').map_or((library, false), |library| (library, true));
    match resolve_builtin(library, name, ty) {
        Err(ResolveError::Library { .. } | ResolveError::Function { .. }) if is_optional => Ok(Arc::new(Missing)),
        outcome => outcome,
    }
}

fn resolve_builtin(library: &str, name: &str, ty: Type) -> Result<Arc<dyn Callable>, ResolveError> {
    let tables = LIBRARIES.iter().filter(|entry| entry.0 == library).flat_map(|entry| entry.1);
    let expected = signature(ty);
    let mut found = Vec::new();
    for native in tables.copied().flatten().filter(|native| native.name == name) {
        let offered = native.signature();
        if offered == expected {
            return Ok(Arc::new(Builtin(native)));
        }
        found.push(offered);
    }
    let (library, name, provider) = (library.into(), name.into(), "hlift".into());
    Err(if found.is_empty() {
        ResolveError::Function { library, name, provider }
    } else {
        ResolveError::Signature { library, name, provider, expected, found: found.join(" or ") }
    })
}

/// A type as `hl.h`'s `DEFINE_PRIM` spells it.
pub(crate) fn signature(ty: Type) -> String {
    let mut text = String::new();
    write_signature(&mut text, ty, &mut Vec::new());
    text
}

fn write_signature(out: &mut String, ty: Type, enclosing: &mut Vec<Type>) {
    const LETTERS: &[u8; TypeKind::ALL.len()] = b"vcsilfdbBDPOATR??X?N?S?g";
    // No library can spell a class that contains itself, or so many, so any text that ends will do.
    if enclosing.contains(&ty) || out.len() > 1024 {
        return out.push('.');
    }
    out.push(LETTERS[ty.kind() as usize].into());
    match ty.kind() {
        TypeKind::Fun => {
            ty.params().iter().for_each(|&param| write_signature(out, param, enclosing));
            out.push('_');
            write_signature(out, ty.result(), enclosing);
        }
        TypeKind::Ref | TypeKind::Null => write_signature(out, ty.inner(), enclosing),
        TypeKind::Obj => {
            enclosing.push(ty);
            ty.fields().iter().for_each(|field| write_signature(out, field.ty, enclosing));
            enclosing.pop();
            out.push('_');
        }
        TypeKind::Abstract => out.extend([&ty.name().unwrap_or_default(), "_"]),
        _ => {}
    }
}
