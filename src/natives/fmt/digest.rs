//! MD5, SHA-1, CRC-32 and Adler-32.

use md5::{Digest, Md5};
use sha1::Sha1;

use crate::gc;
use crate::natives::abi::{Native, natives};
use crate::natives::std::bytes::view;
use crate::runtime::{self, Bytes, Result};

pub(super) const NATIVES: &[Native] = natives![digest / 4];

/// Added to the format when the input is a string, whose UTF-8 is what counts.
const IS_TEXT: i32 = 256;

/// The two checksums continue from the value that `out` holds.
///
/// # Safety
/// `out` must have room for the digest. `input` must be `len` bytes long, or a string.
unsafe fn digest(out: Bytes, input: Option<Bytes>, len: i32, format: i32) -> Result<()> {
    // SAFETY: the caller's promise, here and below.
    let text = input.filter(|_| format & IS_TEXT != 0).map(|input| unsafe { input.to_text() });
    let input = match &text {
        Some(text) => text.as_bytes(),
        // SAFETY: as above.
        None => unsafe { view(input, 0, len) }?,
    };
    // SAFETY: as above. The input has been read by then, so it may overlap.
    let put = |digest: &[u8]| unsafe { out.slice_mut(0, digest.len()) }.copy_from_slice(digest);
    let checksum = |update: unsafe extern "C" fn(_, _, _) -> std::ffi::c_ulong| {
        // SAFETY: as above.
        let sum = unsafe { update(out.as_ptr().cast::<u32>().read_unaligned() as _, input.as_ptr(), input.len() as _) };
        put(&(sum as u32).to_le_bytes());
    };
    match format & 0xFF {
        0 => gc::blocking(|| put(&Md5::digest(input))),
        1 => gc::blocking(|| put(&Sha1::digest(input))),
        2 => gc::blocking(|| checksum(libz_sys::crc32)),
        3 => gc::blocking(|| checksum(libz_sys::adler32)),
        other => return Err(runtime::error(format_args!("Unknown digest format {other}"))),
    }
    Ok(())
}
