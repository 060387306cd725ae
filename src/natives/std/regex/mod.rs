//! `EReg`, on PCRE2 as in HashLink.
//!
//! An `EReg` is a compiled pattern and the bounds of its last match. Compiled patterns are immutable, so an instance
//! shares them through a cache. Only they have finalizers, which makes an `EReg` as cheap as any object.

mod pcre;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use pcre::Pattern;
use rustc_hash::FxHashMap;

use super::text::report;
use crate::natives::abi::{Abstract, Named, Native, Ref, natives};
use crate::natives::ranges::view;
use crate::natives::terminated::Utf16Text;
use crate::runtime::{self, Array, Bytes, Gc, Result, Rooted, Thread, Type, Value};

pub(super) const NATIVES: &[Native] = natives! {
    regexp_new_options,
    regexp_match / 4 [reads, writes_opaque],
    regexp_matched_pos [reads, writes_raw],
    regexp_matched_num [reads],
};

/// An instance's recent patterns, by flags and source. A literal such as `~/a/` is built again each time it is reached.
#[derive(Default)]
struct Patterns(Mutex<FxHashMap<u32, BySource>>);

type BySource = FxHashMap<Box<[u16]>, Rooted<Abstract<Pattern>>>;

impl Patterns {
    /// Beyond this many for one set of flags, the program makes patterns up as it goes, and all are forgotten.
    const LIMIT: usize = 512;

    fn get(&self, source: &[u16], flags: u32) -> Result<Abstract<Pattern>> {
        let known = self.0.lock().get(&flags).and_then(|known| known.get(source).map(Rooted::get));
        known.map_or_else(|| self.add(source, flags), Ok)
    }

    #[cold]
    fn add(&self, source: &[u16], flags: u32) -> Result<Abstract<Pattern>> {
        let pattern = Pattern::new(source, flags).map_err(|error| {
            runtime::error(format_args!("Regexp compilation error : {error} in {}", String::from_utf16_lossy(source)))
        })?;
        // This may collect, so it comes before the lock.
        let pattern = Abstract::new(pattern)?;
        let mut by_flags = self.0.lock();
        let known = by_flags.entry(flags).or_default();
        if known.len() == Self::LIMIT {
            known.clear();
        }
        known.insert(source.into(), Rooted::new(pattern));
        Ok(pattern)
    }
}

/// A pattern and its last match. Threads that share one may mix up their matches, as in HashLink.
struct Regex {
    pattern: Abstract<Pattern>,
    matched: AtomicBool,
    /// The start and end of each group, as `Int`s; -1 if it took no part.
    bounds: Array,
}

impl Named for Regex {
    const NAME: &'static str = "ereg";
}

/// Null if an option is unknown.
fn regexp_new_options(source: Utf16Text, options: Utf16Text) -> Result<Option<Gc<Regex>>> {
    let (source, options) = (source.units(), options.units());
    let mut flags = 0;
    for &option in options {
        flags |= match u8::try_from(option) {
            Ok(b'i') => pcre::PCRE2_CASELESS,
            Ok(b's') => pcre::PCRE2_DOTALL,
            Ok(b'm') => pcre::PCRE2_MULTILINE,
            // `EReg` keeps the `g` of "global" to itself.
            Ok(b'g') => pcre::PCRE2_UNGREEDY,
            Ok(b'u') => 0,
            _ => return Ok(None),
        };
    }
    let pattern = Thread::current().realm().state::<Patterns>().get(source, flags)?;
    let bounds = runtime::alloc_array(Type::I32, pattern.groups() as i32 * 2)?;
    Gc::new(Regex { pattern, matched: AtomicBool::new(false), bounds }).map(Some)
}

/// Searches `len` units from `pos`. Anchors and look-behind also see the text before them.
///
/// # Safety
/// The text must hold `pos + len` units.
unsafe fn regexp_match(regex: Gc<Regex>, text: Option<Bytes>, pos: i32, len: i32) -> Result<bool> {
    let failure = || runtime::error("An error occurred while running pcre2_match()");
    regex.matched.store(false, Relaxed);
    let end = pos.checked_add(len).filter(|_| pos >= 0 && len >= 0).ok_or_else(failure)?;
    // SAFETY: the caller's promise.
    let subject = unsafe { view(text, 0, end) }?;
    let record = |found: &[usize]| {
        for index in 0..regex.bounds.len() {
            regex.bounds.set(index, found.get(index).map_or(-1, |&offset| offset as i32).to_word());
        }
        regex.matched.store(true, Relaxed);
    };
    regex.pattern.find(subject, pos as usize, record).map_err(|_| failure())
}

fn regexp_matched_pos(regex: Gc<Regex>, group: i32, len: Option<Ref<i32>>) -> Result<i32> {
    if !regex.matched.load(Relaxed) {
        return Err(runtime::error("Calling regexp_matched_pos() on an unmatched regexp"));
    }
    if group as usize >= regex.pattern.groups() {
        return Err(runtime::error(format_args!("Matched index {group} outside bounds")));
    }
    let [start, end] = [0, 1].map(|side| regex.bounds.get(2 * group as usize + side) as i32);
    report(len, end.wrapping_sub(start));
    Ok(start)
}

fn regexp_matched_num(regex: Gc<Regex>) -> i32 {
    if regex.matched.load(Relaxed) { regex.pattern.groups() as i32 } else { -1 }
}
