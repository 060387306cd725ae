//! The text form of a module, for reading in dumps and writing in tests. `docs/bytecode.md` describes it.

mod body;
mod lex;
mod members;
mod parse;
mod print;

/// Ends the part of a label that is a name. What follows tells apart declarations that share one.
const LABEL_SUFFIX: char = '#';

/// The kinds that are written as a bare keyword.
fn basic_kind(keyword: &[u8]) -> Option<super::TypeKind> {
    use super::TypeKind::*;
    [Void, U8, U16, I32, I64, F32, F64, Bool, Bytes, Dyn, Array, Type, DynObj, Guid]
        .into_iter()
        .find(|kind| kind.name().as_bytes() == keyword)
}
