//! A question in 40 bytes, which is enough to rule out nearly every other.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Meaning;

/// Vectors at a cosine of 0.92 differ in about 33 of 256 signs, give or take 5. Unrelated ones differ in over 100.
const MOST_SIGNS_APART: u32 = 60;

pub(super) struct Sketch {
    /// A hash of the set of its words of substance.
    terms: u64,
    /// The signs of the first values of its vector.
    signs: [u64; 4],
}

impl Sketch {
    pub fn of(meaning: &Meaning) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut signs = [0; 4];
        for (word, values) in signs.iter_mut().zip(meaning.vector.values().chunks(64)) {
            *word = values.iter().fold(0, |bits: u64, &value| (bits << 1) | u64::from(value < 0));
        }
        let mut hashes: Vec<_> = meaning.gist.terms.iter().map(|term| hasher.hash_one(term)).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self { terms: hasher.hash_one(hashes), signs }
    }

    /// Whether the two have the same words, or may be very near in meaning.
    pub fn may_match(&self, other: &Self) -> bool {
        let apart: u32 = self.signs.iter().zip(&other.signs).map(|(a, b)| (a ^ b).count_ones()).sum();
        self.terms == other.terms || apart <= MOST_SIGNS_APART
    }
}
