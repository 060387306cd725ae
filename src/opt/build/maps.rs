//! Look-ups in maps with `Int` keys, whose first probes are built inline.

use super::Builder;
use super::emitter::{Outcomes, SELDOM};
use crate::natives::std::IntMapLayout as Layout;
use crate::opt::ir::{Binary, Value};
use crate::opt::memory::{Region, Slot};
use crate::platform::Class as Repr;

/// Few chains are longer than this.
const PROBES: usize = 2;
/// The odds that an entry is the one that is wanted.
const HIT: f32 = 0.75;

impl Builder<'_> {
    /// Gives the key's value if `result` is that of a pointer, and else whether there is one. It goes on for whatever is
    /// left to the native.
    pub(super) fn find_in_int_map(&mut self, map: Value, key: Value, result: Repr) -> Outcomes {
        // Natives change a map without saying so, since no other code reads one.
        let load =
            |this: &mut Self, base, repr, offset| this.ins.load(base, Slot::plain(repr, offset, Region::Volatile));
        let (mut outcomes, mut unfinished, absent) =
            (Outcomes::new(), Outcomes::new(), self.ins.graph.constant(result, 0));
        let is_null = self.ins.is_zero(map);
        self.outcome_when(&mut unfinished, is_null, 0.0, |_| map);
        let buckets = load(self, map, Repr::I64, Layout::BUCKETS);
        let is_empty = self.ins.is_zero(buckets);
        self.outcome_when(&mut outcomes, is_empty, SELDOM, |_| absent);

        // A table has at least two buckets, so this shift is by less than a word.
        let (hash, bits) = (self.ins.word_of(key), load(self, map, Repr::U8, Layout::BUCKET_BITS));
        let (word_bits, bits) = (self.ins.graph.constant(Repr::I64, u64::BITS.into()), self.ins.word_of(bits));
        let spread = self.ins.binary_with(Binary::Mul, hash, Layout::SPREAD as i64);
        let shift = self.ins.binary(Binary::Sub, word_bits, bits);
        let index = self.ins.binary(Binary::UShr, spread, shift);
        let bucket = self.element_at(buckets, index, size_of::<u32>());
        let (mut link, entries) = (load(self, bucket, Repr::I32, 0), load(self, map, Repr::I64, Layout::ENTRIES));
        for probe in 1..=PROBES {
            let is_end = self.ins.is_zero(link);
            self.outcome_when(&mut outcomes, is_end, 1.0 - HIT, |_| absent);
            let index = self.ins.binary_with(Binary::Xor, link, -1);
            let entry = self.element_at(entries, index, Layout::ENTRY_SIZE);
            let held = load(self, entry, Repr::I32, Layout::KEY);
            let odds = if probe < PROBES { HIT } else { 1.0 - SELDOM };
            self.outcome_when(&mut outcomes, self.ins.equal(held, key), odds, |this| match result {
                Repr::I64 => load(this, entry, result, Layout::VALUE),
                _ => this.ins.int(1),
            });
            link = load(self, entry, Repr::I32, Layout::NEXT);
        }
        unfinished.extend(self.ins.only(map));
        self.ins.join_as(unfinished, Repr::Void);
        outcomes
    }
}
