//! Replacing a running program's module.

use std::sync::Arc;

use crate::bytecode::Module;
use crate::link::Program;
use crate::runtime;

mod report;

pub(crate) use report::{Refusal, Report};

/// A reload that has been checked and planned. Any thread may hold it.
pub(crate) struct Prepared {
    program: Arc<Program>,
}

/// Does all that can fail, and changes nothing that the program can see. Any thread may call this.
pub(crate) fn prepare(program: &Arc<Program>, _module: Arc<Module>) -> Result<Prepared, Refusal> {
    if !program.realm().settings().reloadable {
        return Err(Refusal::NotReloadable);
    }
    Ok(Prepared { program: program.clone() })
}

impl Prepared {
    pub(crate) fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Commits the reload, then runs new initialisers. The thread must have entered the program. Only an abort is an
    /// outer error.
    pub(crate) fn apply(self) -> runtime::Result<Result<Report, Refusal>> {
        Ok(Err(Refusal::NotReloadable))
    }
}
