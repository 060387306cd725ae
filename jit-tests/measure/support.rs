//! What the benchmarks share.

use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jit-tests");
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

pub fn run(command: &mut Command) -> Result {
    if command.status()?.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

/// Builds `MAIN-FLAG.hl`, with that flag defined. The folder may be relative to [`ROOT`].
pub fn compile(folder: impl AsRef<Path>, main: &str, flag: &str) -> Result<PathBuf> {
    let module = Path::new(SCRATCH).join(format!("{main}-{flag}.hl"));
    let mut haxe = Command::new(std::env::var_os("HAXE").unwrap_or("haxe".into()));
    haxe.current_dir(ROOT).arg("-cp").arg(folder.as_ref());
    run(haxe.args(["-cp", "libraries", "-main", main, "-D", flag, "-hl"]).arg(&module)).map(|()| module)
}
