//! The programs to time, and compiling them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::{Result, output_of, project};

pub const START_UP: &str = "start-up";
/// A benchmark is in the first unless it has a `group` directive.
pub const GROUPS: [&str; 3] = ["core", "applications", START_UP];

pub struct Haxe {
    program: PathBuf,
    pub version: String,
}

impl Haxe {
    pub fn new(program: PathBuf) -> Result<Self> {
        Ok(Self { version: output_of(Command::new(&program).arg("--version"))?, program })
    }
}

enum Source {
    /// A folder and a main class.
    Haxe(PathBuf, String),
    /// What `gen-large` writes for this many functions.
    Generated(u32),
    Module(PathBuf),
}

pub struct Case {
    pub name: String,
    pub group: String,
    source: Source,
    pub args: &'static [&'static str],
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn workspace() -> PathBuf {
    project().join("target/compare")
}

fn last_change(path: &Path) -> Result<SystemTime> {
    let own = fs::metadata(path)?.modified()?;
    if !path.is_dir() {
        return Ok(own);
    }
    fs::read_dir(path)?.try_fold(own, |latest, entry| Ok(latest.max(last_change(&entry?.path())?)))
}

/// Runs `command` unless `output` is newer than `input`.
fn make(output: &Path, input: &Path, command: &mut Command) -> Result {
    if output.exists() && last_change(output)? >= last_change(input)? {
        return Ok(());
    }
    output_of(command).map(drop)
}

/// Returns the folder of the sources.
fn generate(functions: u32) -> Result<PathBuf> {
    let (folder, generator) =
        (workspace().join(format!("large-{functions}")), project().join("jit-tests/tools/gen-large"));
    let mut command = Command::new("python3");
    make(&folder.join("Large.all.out"), &generator, command.arg(&generator).arg(functions.to_string()).arg(&folder))?;
    Ok(folder)
}

impl Case {
    pub fn all(modules: &[PathBuf]) -> Result<Vec<Case>> {
        let folder = project().join("jit-tests/bench");
        let mut cases = Vec::new();
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "hx") {
                let text = fs::read_to_string(&path)?;
                let group = text.lines().find_map(|line| line.strip_prefix("//! group: ")).unwrap_or(GROUPS[0]).into();
                cases.push(Case {
                    name: stem(&path),
                    group,
                    source: Source::Haxe(folder.clone(), stem(&path)),
                    args: &[],
                });
            }
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        let start_up = |name: &str, source, args| Case { name: name.into(), group: START_UP.into(), source, args };
        cases.extend([
            start_up("Hello", Source::Haxe(project().join("docs/examples/hello"), "Hello".into()), &[]),
            start_up("Large4000", Source::Generated(4000), &[]),
            start_up("Large40000", Source::Generated(40000), &[]),
            start_up("Large40000All", Source::Generated(40000), &["all"]),
        ]);
        cases.extend(modules.iter().map(|path| start_up(&stem(path), Source::Module(path.clone()), &[])));
        Ok(cases)
    }

    /// The case as the Haxe target `hl` or `js`.
    pub fn compile(&self, haxe: &Haxe, target: &str) -> Result<PathBuf> {
        let (folder, main) = match &self.source {
            Source::Module(path) => return Ok(path.clone()),
            Source::Haxe(folder, main) => (folder.clone(), main.as_str()),
            Source::Generated(functions) => (generate(*functions)?, "Large"),
        };
        let output = workspace().join(&haxe.version).join(stem(&folder)).join(format!("{main}.{target}"));
        let mut command = Command::new(&haxe.program);
        command.current_dir(&folder).args(["-main", main, "-D", "hl-ver=1.13.0", "-cp", env!("CARGO_MANIFEST_DIR")]);
        make(&output, &folder, command.arg(format!("-{target}")).arg(&output))?;
        Ok(output)
    }

    pub fn expected_output(&self) -> Result<Option<Vec<u8>>> {
        let path = match &self.source {
            Source::Module(_) => return Ok(None),
            Source::Haxe(folder, main) => folder.join(format!("{main}.out")),
            Source::Generated(functions) => {
                generate(*functions)?.join([&["Large"], self.args, &["out"]].concat().join("."))
            }
        };
        Ok(Some(fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?))
    }
}
