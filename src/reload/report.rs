//! What a reload did, or why it did nothing.

use crate::bytecode::VerifyError;
use crate::link::LinkError;

/// What a reload did. Each list holds names as the source spells them, such as `game.Player.update`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    /// Functions with another body or signature.
    pub changed: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Classes with other fields or another parent, and enums with other constructors.
    pub reshaped: Vec<String>,
    /// New statics whose initialiser ran.
    pub initialised: Vec<String>,
    /// A sentence for each value that was not carried over, and for each initialiser or hook that threw.
    pub problems: Vec<String>,
}

/// Why a module was not loaded. The program is as it was.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the program was not started as reloadable")]
    NotReloadable,
    #[error("another reload was applied after this one had been prepared")]
    Outdated,
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error(transparent)]
    Link(#[from] LinkError),
    /// An edit that live values or running frames cannot follow.
    #[error("{name}: {reason}")]
    Incompatible { name: String, reason: String },
}
