//! The order in which HashLink's maps give their entries. Programs seed worlds from it, so it must not differ.
//!
//! HashLink puts each entry at the head of the chain `hash % cells`, and lists the chains one after another. At certain
//! sizes it takes a new number of cells and inserts all entries again, as it would list them. So the order follows
//! from the entries' ages, and nothing but iteration and growth has to pay for it.

use smallvec::{SmallVec, smallvec};

/// A stretch of a map's life between two of HashLink's reinsertions.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub(super) cells: u32,
    /// The most entries that the map holds before the next stage.
    pub(super) limit: u32,
}

/// The numbers of cells that HashLink chooses from.
const PRIMES: [u32; 26] = [
    7, 17, 37, 79, 163, 331, 673, 1361, 2729, 5471, 10949, 21911, 43853, 87613, 175229, 350459, 700919, 1401857,
    2803727, 5607457, 11214943, 22429903, 44859823, 89719661, 179424673, 373587883,
];

/// Reaching this capacity also starts a stage, as HashLink then widens its indices.
const WIDE_CAPACITY: u32 = 128;

/// HashLink's capacity starts at 3 and grows by half, with at least one cell for four entries.
pub(super) const STAGES: [Stage; PRIMES.len()] = {
    let mut stages = [Stage { cells: 0, limit: 0 }; PRIMES.len()];
    let (mut stage, mut prime, mut capacity) = (0, 0, 3u32);
    while stage < stages.len() {
        stages[stage] = Stage { cells: PRIMES[prime], limit: capacity };
        let grown = (capacity * 3).div_ceil(2);
        while PRIMES[prime] < grown / 4 {
            prime += 1;
        }
        if PRIMES[prime] != stages[stage].cells || (capacity < WIDE_CAPACITY && grown >= WIDE_CAPACITY) {
            stage += 1;
        }
        capacity = grown;
    }
    stages
};

/// Takes the remainder by a fixed divisor with two multiplications (Lemire, Kaser and Kurz, 2019).
#[derive(Clone, Copy)]
struct Modulus {
    divisor: u32,
    inverse: u64,
}

impl Modulus {
    const fn new(divisor: u32) -> Modulus {
        Modulus { divisor, inverse: u64::MAX / divisor as u64 + 1 }
    }

    #[inline]
    fn reduce(self, value: u32) -> usize {
        ((u128::from(self.inverse.wrapping_mul(value.into())) * u128::from(self.divisor)) >> 64) as usize
    }
}

const MODULI: [Modulus; STAGES.len()] = {
    let mut moduli = [Modulus::new(2); STAGES.len()];
    let mut stage = 0;
    while stage < STAGES.len() {
        moduli[stage] = Modulus::new(STAGES[stage].cells);
        stage += 1;
    }
    moduli
};

/// Tells `place` the position of each item in HashLink's order. `items` come oldest first, each with HashLink's hash.
#[inline]
pub(super) fn arrange<T>(stage: usize, items: impl Iterator<Item = (u32, T)> + Clone, mut place: impl FnMut(usize, T)) {
    let modulus = MODULI[stage];
    let mut ends: SmallVec<[u32; 96]> = smallvec![0; modulus.divisor as usize];
    let ends = ends.as_mut_slice();
    for (hash, _) in items.clone() {
        ends[modulus.reduce(hash)] += 1;
    }
    let mut total = 0;
    for end in ends.iter_mut() {
        total += *end;
        *end = total;
    }
    for (hash, item) in items {
        let end = &mut ends[modulus.reduce(hash)];
        *end -= 1;
        place(*end as usize, item);
    }
}
