//! Which rows of the input matrix are which word's senses, and the priors of those senses.

use std::ops::Range;

use anyhow::Context;

/// A word's expected counts are scaled down to this many occurrences, so its priors follow its senses.
const MEMORY: f32 = 500.0;
/// This is added to each expected count, so that a sense which falls behind can still come back.
const PSEUDO_COUNT: f32 = 5.0;

pub struct Inventory {
    /// The first row of each word, and then the total number of rows.
    first_rows: Vec<u32>,
    /// The number of senses of a word that has several.
    senses: usize,
}

impl Inventory {
    /// `has_several` tells for each word whether it has `senses` rows or one.
    pub fn new(senses: usize, has_several: impl Iterator<Item = bool>) -> anyhow::Result<Self> {
        let mut first_rows = vec![0u32];
        for several in has_several {
            let end = first_rows[first_rows.len() - 1].checked_add(if several { senses as u32 } else { 1 });
            first_rows.push(end.context("there are too many senses: lower senses.top_words")?);
        }
        Ok(Self { first_rows, senses })
    }

    pub fn words(&self) -> usize {
        self.first_rows.len() - 1
    }

    pub fn total(&self) -> usize {
        self.first_rows[self.words()] as usize
    }

    #[inline(always)]
    pub fn rows(&self, word: u32) -> Range<u32> {
        self.first_rows[word as usize]..self.first_rows[word as usize + 1]
    }

    pub fn word_of(&self, row: u32) -> u32 {
        self.first_rows.partition_point(|&first| first <= row) as u32 - 1
    }

    /// The word's entries in the table of expected counts. A word with one sense has none.
    #[inline(always)]
    pub fn slots(&self, word: u32) -> Range<usize> {
        self.slots_before(word as usize)..self.slots_before(word as usize + 1)
    }

    #[inline(always)]
    pub fn slots_before(&self, word: usize) -> usize {
        let extra_rows = self.first_rows[word] - word as u32;
        (extra_rows + extra_rows / (self.senses as u32 - 1).max(1)) as usize
    }

    /// Adds one period's expected counts, and lets the older ones fade.
    pub fn update_counts(&self, counts: &mut [f32], added: &[f32]) {
        for (counts, added) in counts.chunks_exact_mut(self.senses).zip(added.chunks_exact(self.senses)) {
            let scale = (MEMORY / counts.iter().chain(added).sum::<f32>()).min(1.0);
            counts.iter_mut().zip(added).for_each(|(count, added)| *count = (*count + added) * scale);
        }
    }

    /// The prior of every row.
    pub fn priors(&self, counts: &[f32]) -> Vec<f32> {
        let mut all = vec![1.0; self.total()];
        for word in 0..self.words() as u32 {
            let own = &mut all[self.rows(word).start as usize..];
            priors(&counts[self.slots(word)]).zip(own).for_each(|(prior, slot)| *slot = prior);
        }
        all
    }

    /// The words that have several senses, each with each of its rows.
    pub fn rows_of_ambiguous_words(&self) -> Vec<(u32, u32)> {
        let words = (0..self.words() as u32).filter(|&word| self.rows(word).len() > 1);
        words.flat_map(|word| self.rows(word).map(move |row| (word, row))).collect()
    }

    /// The name of a row, such as `bank#2`. It is just the word if that has one sense.
    pub fn key(&self, spelling: &str, word: u32, row: u32) -> String {
        let rows = self.rows(word);
        if rows.len() > 1 { format!("{spelling}#{}", row - rows.start + 1) } else { spelling.into() }
    }
}

/// One word's priors, from its expected counts.
#[inline(always)]
pub fn priors(counts: &[f32]) -> impl Iterator<Item = f32> {
    let smoothed = counts.iter().map(|count| count + PSEUDO_COUNT);
    let total = smoothed.clone().sum::<f32>();
    smoothed.map(move |count| count / total)
}
