//! `hl.Bytes`: raw memory, which is an address with no length. An empty buffer is null.

use memchr::memmem;

use super::search::{find, first_difference};
use crate::natives::abi::{Native, Ref, natives};
use crate::natives::ranges::raw_range;
pub(super) use crate::natives::ranges::view;
use crate::runtime::{self, Bytes, Result, Value};

pub(super) const NATIVES: &[Native] = natives! {
    alloc_bytes [allocates],
    bytes_blit / 5 [reads, writes_raw],
    bytes_fill(bytes[pos, len], value) [writes_raw],
    bytes_compare / 5 [reads],
    bytes_compare16 / 3 [reads],
    string_compare / 3 [reads],
    bytes_find / 6 [reads],
    bytes_rfind / 4 [reads],
    bytes_offset [],
    bytes_subtract [],
    bytes_address [writes_raw],
    bytes_address64 [],
    bytes_from_address [],
    bytes_from_address64 [],
};

/// What `alloc_bytes` adds, so that a pointer to the end still keeps the block alive.
pub(crate) const SPARE_BYTES: usize = 1;

/// Null for a size of 0. Libraries such as Lime tell by that whether a buffer has been allocated yet.
fn alloc_bytes(size: i32) -> Result<Option<Bytes>> {
    match usize::try_from(size) {
        Ok(0) => Ok(None),
        Ok(size) => Bytes::alloc(size + SPARE_BYTES).map(Some),
        Err(_) => Err(runtime::error("Invalid allocation size")),
    }
}

/// # Safety
/// Both ranges must lie inside their bytes.
unsafe fn bytes_blit(to: Option<Bytes>, to_pos: i32, from: Option<Bytes>, from_pos: i32, len: i32) -> Result<()> {
    let ((to, len), (from, _)) = (raw_range(to, to_pos, len)?, raw_range(from, from_pos, len)?);
    // SAFETY: the caller's promise.
    unsafe { to.copy_from(from, len) };
    Ok(())
}

fn bytes_fill(bytes: &mut [u8], value: i32) {
    bytes.fill(value as u8);
}

/// The difference between the first bytes that differ.
///
/// # Safety
/// Both ranges must lie inside their bytes.
#[inline(always)]
unsafe fn bytes_compare(
    left: Option<Bytes>,
    left_pos: i32,
    right: Option<Bytes>,
    right_pos: i32,
    len: i32,
) -> Result<i32> {
    // SAFETY: the caller's promise.
    let (left, right) = unsafe { (view(left, left_pos, len)?, view(right, right_pos, len)?) };
    Ok(first_difference(left, right).map_or(0, |offset| i32::from(left[offset]) - i32::from(right[offset])))
}

/// The difference between the first 16-bit units that differ.
///
/// # Safety
/// Both must hold `len` units.
unsafe fn bytes_compare16(left: Option<Bytes>, right: Option<Bytes>, len: i32) -> Result<i32> {
    let len = len.max(0);
    // SAFETY: the caller's promise.
    let (left, right) = unsafe { (view::<[u8; 2]>(left, 0, len)?, view::<[u8; 2]>(right, 0, len)?) };
    let unit = |units: &[[u8; 2]], offset: usize| i32::from(u16::from_le_bytes(units[offset / 2]));
    Ok(first_difference(left.as_flattened(), right.as_flattened()).map_or(0, |at| unit(left, at) - unit(right, at)))
}

/// Compares text byte by byte, which only tells whether it is equal.
///
/// # Safety
/// Both must hold `len` units.
unsafe fn string_compare(left: Option<Bytes>, right: Option<Bytes>, len: i32) -> Result<i32> {
    // SAFETY: the caller's promise.
    unsafe { bytes_compare(left, 0, right, 0, len.saturating_mul(2)) }
}

/// The offset in `bytes` of the first match inside the range, or -1. Nothing is found in null, and nor is null found.
///
/// # Safety
/// Both ranges must lie inside their bytes.
unsafe fn bytes_find(
    bytes: Option<Bytes>,
    pos: i32,
    len: i32,
    needle: Option<Bytes>,
    needle_pos: i32,
    needle_len: i32,
) -> Result<i32> {
    if bytes.is_none() || needle.is_none() || needle_len < 0 {
        return Ok(-1);
    }
    // SAFETY: the caller's promise.
    let (haystack, needle) = unsafe { (view(bytes, pos, len)?, view(needle, needle_pos, needle_len)?) };
    Ok(find(haystack, needle).map_or(-1, |found| pos + found as i32))
}

/// # Safety
/// Both must have the lengths given.
unsafe fn bytes_rfind(bytes: Option<Bytes>, len: i32, needle: Option<Bytes>, needle_len: i32) -> Result<i32> {
    if needle_len > len {
        return Ok(-1);
    }
    // SAFETY: the caller's promise.
    let (haystack, needle) = unsafe { (view(bytes, 0, len)?, view(needle, 0, needle_len)?) };
    Ok(memmem::rfind(haystack, needle).map_or(-1, |found| found as i32))
}

fn bytes_offset(bytes: Option<Bytes>, offset: i32) -> Option<Bytes> {
    bytes_from_address64(bytes_address64(bytes).wrapping_add(offset.into()))
}

fn bytes_subtract(left: Option<Bytes>, right: Option<Bytes>) -> i32 {
    bytes_address64(left).wrapping_sub(bytes_address64(right)) as i32
}

fn bytes_address(bytes: Option<Bytes>, high: Ref<i32>) -> i32 {
    high.set((bytes_address64(bytes) >> 32) as i32);
    bytes_address64(bytes) as i32
}

fn bytes_address64(bytes: Option<Bytes>) -> i64 {
    bytes.to_word() as i64
}

fn bytes_from_address(low: i32, high: i32) -> Option<Bytes> {
    bytes_from_address64(i64::from(high) << 32 | i64::from(low as u32))
}

fn bytes_from_address64(address: i64) -> Option<Bytes> {
    Bytes::from_ptr(address as *const u8)
}
