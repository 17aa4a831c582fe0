//! The senses as ordinary word vectors: every word under its own name, and then keys like `bank#2`.

use std::ops::Range;

use itertools::Itertools;

use super::mixture::Mixture;
use crate::math::matrix::RowSlice;
use crate::models::embeddings::Embedding;
use crate::sync::Reader;

/// A word's own vector is the mean of its senses, weighted by their priors.
pub fn with_embedding<T>(
    mixture: &Mixture,
    model: &Reader,
    priors: &[f32],
    work: impl FnOnce(Embedding) -> T,
) -> T {
    let (inventory, vocabulary, dim) = (&mixture.inventory, mixture.corpus.vocabulary(), model.dim());
    let (split, words) = (inventory.split_rows(), vocabulary.len());
    let keys = split
        .iter()
        .map(|&(word, row)| inventory.key(vocabulary.word(word as usize), word, row))
        .collect_vec();
    let word = |row: usize| if row < words { vocabulary.word(row) } else { keys[row - words].as_str() };

    let read = |rows: Range<usize>| {
        let sources = |row: usize| match row.checked_sub(words) {
            None => inventory.rows(row as u32),
            Some(extra) => split[extra].1..split[extra].1 + 1,
        };
        let parts = rows.clone().flat_map(|row| sources(row).map(move |source| (source as usize, row)));
        let (mut parts, mut values) = (parts.sorted().peekable(), vec![0.0; rows.len() * dim]);
        for range in RowSlice::ranges(inventory.total(), dim) {
            let mut block = None;
            for (source, row) in parts.peeking_take_while(|(source, _)| range.contains(source)) {
                let sense = block.get_or_insert_with(|| model.read(0, range.clone())).row(source);
                let weight = if row < words { priors[source] } else { 1.0 };
                let sums = &mut values[(row - rows.start) * dim..][..dim];
                sums.iter_mut().zip(sense).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        RowSlice { values: values.into(), first: rows.start, stride: dim, dim }
    };
    work(Embedding { rows: words + keys.len(), dim, word: &word, read: &read })
}
