//! Sorting arrays of numbers.
//!
//! A comparator may have side effects or contradict itself, and programs shuffle that way. So this is the classic stable
//! merge sort without a buffer, with HashLink's thresholds: it makes the same comparisons in the same order.

use std::cell::Cell;

use super::bytes::view;
use crate::natives::abi::{Fun, Native, Param, natives};
use crate::runtime::{Bytes, Result};

pub(super) const NATIVES: &[Native] =
    natives!["bsort_i32" => bsort::<i32> / 4, "bsort_i64" => bsort::<i64> / 4, "bsort_f64" => bsort::<f64> / 4];

/// Shorter runs are sorted by insertion.
const SHORTEST_MERGED: usize = 12;

type Comparator<T> = Fun<fn(T, T) -> i32>;

/// # Safety
/// `bytes` must hold `len` numbers after the byte offset `pos`.
unsafe fn bsort<T: Param>(bytes: Option<Bytes>, pos: i32, len: i32, compare: Option<Comparator<T>>) -> Result<()> {
    if len < 2 {
        return Ok(());
    }
    let compare = compare.ok_or_else(crate::runtime::null_access)?;
    // SAFETY: the caller's promise. The items are cells because the comparator may write to them.
    let items = unsafe { view::<Cell<T>>(bytes, pos, len) }?;
    sort(items, &mut |left, right| Ok(compare.call(left, right)? < 0))
}

fn sort<T: Copy>(items: &[Cell<T>], less: &mut impl FnMut(T, T) -> Result<bool>) -> Result<()> {
    if items.len() >= SHORTEST_MERGED {
        let middle = items.len() / 2;
        sort(&items[..middle], less)?;
        sort(&items[middle..], less)?;
        return merge(items, middle, less);
    }
    for end in 1..items.len() {
        let mut index = end;
        while index > 0 && less(items[index].get(), items[index - 1].get())? {
            items[index].swap(&items[index - 1]);
            index -= 1;
        }
    }
    Ok(())
}

/// Merges the sorted runs on either side of `middle`.
fn merge<T: Copy>(mut items: &[Cell<T>], mut middle: usize, less: &mut impl FnMut(T, T) -> Result<bool>) -> Result<()> {
    loop {
        let (left, right) = items.split_at(middle);
        // Halve the longer run, and cut the other where that element belongs.
        let (left_cut, right_cut) = match (left, right) {
            ([], _) | (_, []) => return Ok(()),
            ([first], [second]) => {
                if less(second.get(), first.get())? {
                    first.swap(second);
                }
                return Ok(());
            }
            _ if left.len() > right.len() => {
                let cut = left.len() / 2;
                (cut, partition_point(right, |item| less(item, left[cut].get()))?)
            }
            _ => {
                let cut = right.len() / 2;
                (partition_point(left, |item| Ok(!less(right[cut].get(), item)?))?, cut)
            }
        };
        rotate_left(&items[left_cut..middle + right_cut], middle - left_cut);
        let (lower, upper) = items.split_at(left_cut + right_cut);
        if left_cut != 0 && right_cut != 0 {
            merge(lower, left_cut, less)?;
        }
        (items, middle) = (upper, middle - left_cut);
    }
}

/// The number of leading items that are `before`. The standard library does not promise which ones it looks at.
#[inline(always)]
fn partition_point<T: Copy>(items: &[Cell<T>], mut before: impl FnMut(T) -> Result<bool>) -> Result<usize> {
    let (mut start, mut end) = (0, items.len());
    while start < end {
        let probe = start + (end - start) / 2;
        (start, end) = std::hint::select_unpredictable(before(items[probe].get())?, (probe + 1, end), (start, probe));
    }
    Ok(start)
}

#[inline(always)]
fn rotate_left<T>(items: &[Cell<T>], by: usize) {
    // SAFETY: a cell has its value's layout and may be written, and no other code runs meanwhile.
    unsafe { std::slice::from_raw_parts_mut(items.as_ptr().cast::<T>().cast_mut(), items.len()) }.rotate_left(by);
}
