//! The profiler.

use std::ffi::{CString, c_char};
use std::num::NonZeroU32;

use super::errors::{Status, c_text, deliver};
use super::macros::frees;
use super::pointers::Out;
use crate::host::Error;
use crate::profile::Profiler;

struct CProfile {
    summary: CString,
    speedscope: CString,
}

frees!(hlift_profile_free(CProfile));

#[unsafe(no_mangle)]
extern "C" fn hlift_profiler_start(samples_per_second: u32, out: Out<'_, Box<Profiler>>) -> Status {
    let rate =
        NonZeroU32::new(samples_per_second).ok_or_else(|| Error::new("a profiler needs at least one sample a second"));
    deliver(out, Box::new, || Ok(Profiler::start(rate?)?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_profiler_finish(profiler: Box<Profiler>) -> Option<Box<CProfile>> {
    let profile = profiler.finish()?;
    Some(Box::new(CProfile { summary: c_text(profile.summary()), speedscope: c_text(profile.speedscope()) }))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_profile_summary(profile: &CProfile) -> *const c_char {
    profile.summary.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hlift_profile_speedscope(profile: &CProfile) -> *const c_char {
    profile.speedscope.as_ptr()
}
