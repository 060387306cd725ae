//! The commands that run nothing.

use std::fs;
use std::path::Path;

use super::{Result, in_file, load, show};
use crate::bytecode::{self, FunctionId, Module};

pub(super) fn check(file: &Path) -> Result {
    let module = load(file)?;
    for function in &module.functions {
        bytecode::verify(&module, function).map_err(in_file(file))?;
    }
    Ok(())
}

pub(super) fn find_function(file: &Path, module: &Module, name: &str) -> Result<FunctionId> {
    module.find_function(name).ok_or_else(|| in_file(file)(format!("there is no function {name}")))
}

pub(super) fn dump(file: &Path, function: Option<&str>) -> Result {
    let module = load(file)?;
    let Some(name) = function else { return show(module.display()) };
    let function = module.function(find_function(file, &module, name)?).expect("only functions are found");
    show(module.display_function(function))
}

pub(super) fn assemble(source: &Path, output: &Path) -> Result {
    let module = Module::parse(&fs::read_to_string(source).map_err(in_file(source))?).map_err(in_file(source))?;
    fs::write(output, module.write()).map_err(in_file(output))
}
