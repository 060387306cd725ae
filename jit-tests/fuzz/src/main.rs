//! Hands libFuzzer's inputs to the target that `HLIFT_FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("HLIFT_FUZZ_TARGET").unwrap_or_default();
    hlift::fuzzing::TARGETS.iter().find(|target| target.0 == name).expect("HLIFT_FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
