//! Paths, arguments and environment variables, which Haxe passes as UTF-8.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The inverse of [`OsStr::as_encoded_bytes`], for bytes from anywhere.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, OsStr> {
    Cow::Borrowed(OsStr::from_bytes(bytes))
}
