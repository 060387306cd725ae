//! Paths, arguments and environment variables, which Haxe passes as UTF-8.

use std::borrow::Cow;
use std::ffi::OsStr;

/// The inverse of [`OsStr::as_encoded_bytes`], for bytes from anywhere.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, OsStr> {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_ref()),
        Cow::Owned(text) => Cow::Owned(text.into()),
    }
}
