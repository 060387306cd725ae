//! Why a module or one of its functions is refused. Each message is one line.

use super::{NEWEST_VERSION, OLDEST_VERSION};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("the file is empty")]
    Empty,
    #[error("not HashLink bytecode")]
    Foreign,
    #[error("bytecode version {0} is not supported, only {OLDEST_VERSION} to {NEWEST_VERSION}")]
    Version(u8),
    #[error("the bytecode is truncated")]
    Truncated,
    #[error("over the limit of {max} {what}")]
    Limit { what: &'static str, max: usize },
    #[error("damaged bytecode: {0}")]
    Damaged(String),
}

/// Returns `LoadError::Damaged` with the message unless the condition holds.
macro_rules! ensure_intact {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::bytecode::LoadError::Damaged(format!($($message)*)));
        }
    };
}
pub(super) use ensure_intact;

/// A function that cannot be run safely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid function {place}: {problem}")]
pub(crate) struct VerifyError {
    /// The function's name and, if one is at fault, the opcode and its source line.
    pub(super) place: String,
    pub(super) problem: String,
}

/// A mistake in the text form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("line {line}: {problem}")]
    Syntax { line: u32, problem: String },
    #[error(transparent)]
    Load(#[from] LoadError),
}
