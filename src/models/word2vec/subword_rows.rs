//! The input rows of a model with subwords, and which of them each word is the mean of.
//!
//! In fastText a word is the mean of a row of its own and of its n-grams' buckets, and a step adds the same change to
//! all of them. So buckets that belong to just the same words always move together, and here one row stands for them
//! all, with a greater weight. Most buckets belong to one word, and so share that word's own row.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;

use crate::math::padded::{prefetch_for_reading, prefetch_row};
use crate::math::random::CounterRng;
use crate::vectors::NGrams;

/// One of a word's rows, and its weight in the word's vector.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub row: u32,
    pub weight: f32,
}

pub struct SubwordRows {
    pub ngrams: NGrams,
    /// For each row, how often an average token touches it. The rows are in falling order of that.
    pub rates: Vec<f32>,
    /// Each bucket that the vocabulary uses with its row, in the order of the buckets.
    pub row_of_bucket: Vec<[u32; 2]>,
    /// The row that stands for each word's own.
    pub own_rows: Vec<u32>,
    parts: Vec<Part>,
    starts: Vec<usize>,
}

/// A bucket or a word's own row, which are numbered on from the buckets, and a word that has it.
type Use = [u32; 2];

/// The uses of one bucket or own row.
struct Slot<'a> {
    /// Its rate, so that frequent slots come first, and a hash of its words.
    key: (Reverse<u32>, u64),
    uses: &'a [Use],
}

impl SubwordRows {
    /// `word_rates` tells how often a token is each word.
    pub fn new<'a>(ngrams: NGrams, word: &(dyn Fn(usize) -> &'a str + Sync), word_rates: &[f32]) -> Self {
        let words = word_rates.len();
        let uses_of = |id: usize| {
            let mut uses = vec![[ngrams.buckets + id as u32, id as u32]];
            ngrams.for_each_bucket(word(id), |bucket| uses.push([bucket, id as u32]));
            uses
        };
        let mut uses: Vec<Use> = (0..words).into_par_iter().flat_map_iter(uses_of).collect();
        let mut slots_of_word = vec![0u32; words];
        uses.iter().for_each(|&[_, word]| slots_of_word[word as usize] += 1);
        uses.par_sort_unstable_by_key(|&[slot, word]| u64::from(slot) << 32 | u64::from(word));

        let slot = |uses| Slot::new(uses, word_rates);
        let mut slots: Vec<_> = uses.par_chunk_by(|a, b| a[0] == b[0]).map(slot).collect();
        slots.par_sort_unstable_by_key(|slot| slot.key);
        let rows = slots.chunk_by(|a, b| a.key == b.key).collect_vec();

        let mut starts = vec![0; words + 1];
        rows.iter().flat_map(|row| row[0].words()).for_each(|word| starts[word + 1] += 1);
        (0..words).for_each(|word| starts[word + 1] += starts[word]);
        let mut parts = vec![Part::default(); starts[words]];
        let mut next_part = starts.clone();
        let mut row_of_bucket = Vec::with_capacity(slots.len() - words);
        let mut own_rows = vec![0; words];
        for (row, slots) in (0..).zip(&rows) {
            for word in slots[0].words() {
                parts[next_part[word]] =
                    Part { row, weight: slots.len() as f32 / slots_of_word[word] as f32 };
                next_part[word] += 1;
            }
            for &[slot, word] in slots.iter().map(|slot| &slot.uses[0]) {
                match slot < ngrams.buckets {
                    true => row_of_bucket.push([slot, row]),
                    false => own_rows[word as usize] = row,
                }
            }
        }
        row_of_bucket.par_sort_unstable_by_key(|&[bucket, _]| bucket);
        let rates = rows.iter().map(|row| f32::from_bits(row[0].key.0.0)).collect();
        Self { ngrams, rates, row_of_bucket, own_rows, parts, starts }
    }

    /// A row is listed twice if the word has its n-grams twice. The weights add up to 1.
    #[inline(always)]
    pub fn parts(&self, word: u32) -> &[Part] {
        &self.parts[self.starts[word as usize]..self.starts[word as usize + 1]]
    }

    /// Training pushes these tables out of the cache, so a kernel asks for all that it needs at once.
    #[inline(always)]
    pub fn prefetch(&self, words: &[u32]) {
        words.iter().for_each(|&word| prefetch_for_reading(&self.starts[word as usize]));
        for &word in words {
            // Three lines hold the parts of nearly every word.
            prefetch_row(self.parts(word).as_ptr().cast(), 3);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.parts[..]) + size_of_val(&self.row_of_bucket[..])
    }
}

impl<'a> Slot<'a> {
    fn new(uses: &'a [Use], word_rates: &[f32]) -> Self {
        let rate: f32 = uses.iter().map(|&[_, word]| word_rates[word as usize]).sum();
        let hash = uses.iter().fold(CounterRng::new(0), |hash, &[_, word]| hash.split(word.into())).at(0);
        // Positive floats are in the order of their bits.
        Self { key: (Reverse(rate.to_bits()), hash), uses }
    }

    fn words(&self) -> impl Iterator<Item = usize> {
        self.uses.iter().map(|&[_, word]| word as usize)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Each row is given a number, which its buckets share. A word's mean must be that of its own row and its buckets.
    #[test]
    fn words_are_the_means_that_fasttext_takes_and_no_two_rows_have_the_same_words() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut spell = || (0..rng.usize(1..9)).map(|_| ['a', 'b', 'é', '語'][rng.usize(..4)]).collect();
            let words: Vec<String> = (0..60).map(|_| spell()).unique().collect();
            let rates = (1..=words.len()).map(|rank| 1.0 / rank as f32).collect_vec();
            let ngrams = NGrams {
                shortest: 1 + seed as u32 % 3,
                longest: 5,
                buckets: [7, 500, 1 << 30][seed as usize / 3 % 3],
            };
            let rows = SubwordRows::new(ngrams, &|word| &words[word], &rates);
            assert!(rows.rates.is_sorted_by(|a, b| a >= b));

            let value = |row: u32| f64::from(row).sqrt();
            let row_of: HashMap<_, _> =
                rows.row_of_bucket.iter().map(|&[bucket, row]| (bucket, row)).collect();
            let mut words_of_row = vec![Vec::new(); rows.rates.len()];
            for (id, word) in (0..).zip(&words) {
                let mut values = vec![value(rows.own_rows[id as usize])];
                ngrams.for_each_bucket(word, |bucket| values.push(value(row_of[&bucket])));
                let expected = values.iter().sum::<f64>() / values.len() as f64;
                let found: f64 =
                    rows.parts(id).iter().map(|part| f64::from(part.weight) * value(part.row)).sum();
                assert!((found - expected).abs() < 1e-5, "{word}");
                rows.parts(id).iter().for_each(|part| words_of_row[part.row as usize].push(id));
            }
            assert!(words_of_row.iter().all_unique());
        }
    }
}
