//! Builds the variadic functions of `libhl`, and PCRE2 for UTF-16, the encoding of Haxe's strings.
//!
//! `pcre2-sys` ships PCRE2's sources but builds them only for UTF-8, and with a JIT whose memory is writable and
//! executable at once. This builds the same sources a second time, the way hlift needs them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tinyjson::JsonValue;

/// Must equal the requirement in `Cargo.toml`, which is what makes Cargo download the sources.
const PCRE2_SYS_VERSION: &str = "0.2.10";

/// The parts of PCRE2 that compiling and matching need.
const PARTS: &str = "auto_possess chartables chkdint compile compile_class context error extuni find_bracket \
    jit_compile match match_data newline ord2utf pattern_info script_run string_utils study tables ucd valid_utf xclass";

const FORMATTER: &str = "src/natives/libhl/format.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let upstream = find_pcre2_sys()?.join("upstream");
    let mut build = cc::Build::new();
    for flag in ["HAVE_CONFIG_H", "HAVE_MEMMOVE", "PCRE2_STATIC", "SUPPORT_PCRE2_16", "SUPPORT_UNICODE", "SUPPORT_JIT"]
    {
        build.define(flag, "1");
    }
    build
        .define("PCRE2_CODE_UNIT_WIDTH", "16")
        .define("SLJIT_WX_EXECUTABLE_ALLOCATOR", "1")
        .include(upstream.join("include"))
        .files(PARTS.split_whitespace().map(|part| upstream.join(format!("src/pcre2_{part}.c"))))
        .warnings(false)
        .try_compile("hlift_pcre2_16")?;
    println!("cargo::rerun-if-changed={FORMATTER}");
    cc::Build::new().file(FORMATTER).try_compile("hlift_format")?;
    Ok(())
}

/// Asks Cargo where it keeps `pcre2-sys`. The question is about a scratch package with that one dependency,
/// since hlift's own manifest names others, for tests, that an installation does not download.
fn find_pcre2_sys() -> Result<PathBuf, Box<dyn Error>> {
    let manifest = Path::new(&env::var("OUT_DIR")?).join("Cargo.toml");
    fs::write(
        &manifest,
        format!(
            "workspace = {{}}\npackage = {{ name = 'scratch', edition = '2024' }}\nlib = {{ path = 'lib.rs' }}\n\
             dependencies = {{ pcre2-sys = '={PCRE2_SYS_VERSION}' }}\n"
        ),
    )?;
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--offline", "--filter-platform", &env::var("HOST")?])
        .arg("--manifest-path")
        .arg(&manifest)
        .output()?;
    if !output.status.success() {
        return Err(format!("cannot find PCRE2's sources: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let metadata: JsonValue = String::from_utf8(output.stdout)?.parse()?;
    let text = |package: &JsonValue, key: &str| package[key].get::<String>().cloned().unwrap_or_default();
    let package = metadata["packages"]
        .get::<Vec<_>>()
        .and_then(|packages| packages.iter().find(|package| text(package, "name") == "pcre2-sys"))
        .ok_or("Cargo does not list pcre2-sys")?;
    Ok(Path::new(&text(package, "manifest_path")).with_file_name(""))
}
