//! The largest modules that load. Each is far above what real games need; `docs/bytecode.md` lists them.

use super::LoadError;

pub(super) struct Limit {
    pub(super) what: &'static str,
    pub(super) max: usize,
}

pub(super) const FILE_SIZE: Limit = Limit { what: "bytes in a module", max: 1 << 30 };
pub(super) const TABLE: Limit = Limit { what: "entries in a table", max: 1 << 24 };
pub(super) const REGISTERS: Limit = Limit { what: "registers in a function", max: 1 << 18 };
pub(super) const OPCODES: Limit = Limit { what: "opcodes in a function", max: 1 << 22 };
/// The file stores these counts in one byte.
pub(super) const ARGUMENTS: Limit = Limit { what: "arguments", max: 255 };
pub(super) const MEMBERS: Limit = Limit { what: "members of a type", max: 1 << 16 };
/// Bounds recursion over types.
pub(super) const NESTING: Limit = Limit { what: "levels of type nesting or inheritance", max: 256 };
/// Bounds types that stay shallow but double at each level.
pub(super) const TYPE_SIZE: Limit = Limit { what: "parts in a type written out in full", max: 1 << 18 };

impl Limit {
    #[inline]
    pub(super) fn check(&self, count: usize) -> Result<usize, LoadError> {
        if count <= self.max { Ok(count) } else { Err(LoadError::Limit { what: self.what, max: self.max }) }
    }
}
