//! How compiled code is kept in a file. Whatever is not exactly as it was written counts as absent.

use std::io::{self, Write};
use std::path::Path;

use bitcode::{DecodeOwned, Encode};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Changes whenever what is stored does.
const FORMAT: u64 = 1;

pub(super) fn read<T: DecodeOwned>(file: &Path) -> Option<T> {
    let bytes = std::fs::read(file).ok()?;
    let (checksum, content) = bytes.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128_with_seed(content, FORMAT)).then(|| bitcode::decode(content).ok())?
}

/// A reader sees the old file or the new one, never a part. Gives the size.
pub(super) fn write<T: Encode + ?Sized>(file: &Path, value: &T) -> io::Result<usize> {
    let content = bitcode::encode(value);
    let bytes = [&xxh3_128_with_seed(&content, FORMAT).to_le_bytes()[..], &content].concat();
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut partial = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
    partial.write_all(&bytes)?;
    partial.persist(file)?;
    Ok(bytes.len())
}
