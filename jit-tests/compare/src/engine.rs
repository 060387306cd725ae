//! The ways of running a case.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cases::{Case, Haxe};
use crate::{Result, output_of};

pub struct Engine {
    pub name: String,
    path: PathBuf,
    flags: Vec<String>,
    /// The Haxe target that it runs. Without one, `path` is a folder of executables.
    target: Option<&'static str>,
}

fn version(program: &Path) -> Result<String> {
    Ok(output_of(Command::new(program).arg("--version"))?.trim_start_matches('v').into())
}

impl Engine {
    pub fn hashlink(path: PathBuf) -> Result<Self> {
        Ok(Self { name: format!("HashLink {}", version(&path)?), path, flags: Vec::new(), target: Some("hl") })
    }

    pub fn hlc(path: PathBuf) -> Self {
        Self { name: "HL/C".into(), path, flags: Vec::new(), target: None }
    }

    pub fn node(path: PathBuf) -> Result<Self> {
        Ok(Self { name: format!("Node {}", version(&path)?), path, flags: Vec::new(), target: Some("js") })
    }

    pub fn hlift(path: &Path, flags: &str) -> Self {
        let name = format!("{} {flags}", path.file_stem().unwrap_or_default().display()).trim().into();
        let flags = flags.split_whitespace().chain(["--no-cache"]).map(String::from).collect();
        Self { name, path: path.into(), flags, target: Some("hl") }
    }

    pub fn runs_modules(&self) -> bool {
        self.target == Some("hl")
    }

    pub fn command(&self, case: &Case, haxe: &Haxe) -> Result<Command> {
        let Some(target) = self.target else { return Ok(Command::new(self.path.join(&case.name))) };
        let input = case.compile(haxe, target)?;
        let mut command = Command::new(&self.path);
        command.args(&self.flags).arg(&input).args(case.args).current_dir(input.with_file_name(""));
        Ok(command)
    }
}
