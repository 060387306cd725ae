//! How compiled code is kept in a file. Whatever is not exactly as it was written counts as absent.

use std::io::{self, Write};
use std::path::Path;

use bitcode::{DecodeOwned, Encode};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Changes whenever what is stored does.
const FORMAT: u64 = 1;

pub(super) fn read<T: DecodeOwned>(file: &Path) -> Option<T> {
    decode(&std::fs::read(file).ok()?)
}

pub(super) fn decode<T: DecodeOwned>(bytes: &[u8]) -> Option<T> {
    let (checksum, content) = bytes.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128_with_seed(content, FORMAT)).then(|| bitcode::decode(content).ok())?
}

pub(super) fn with_checksum(content: &[u8]) -> Vec<u8> {
    [&xxh3_128_with_seed(content, FORMAT).to_le_bytes()[..], content].concat()
}

/// Gives the size.
pub(super) fn write<T: Encode + ?Sized>(file: &Path, value: &T) -> io::Result<usize> {
    let bytes = with_checksum(&bitcode::encode(value));
    crate::platform::files::replace(file, |partial| partial.write_all(&bytes))?;
    Ok(bytes.len())
}
