//! The senses as ordinary word vectors: every word under its own name, and then keys like `bank#2`.

use std::ops::Range;

use itertools::Itertools;

use super::inventory::Inventory;
use crate::corpus::Vocabulary;
use crate::math::matrix::RowSlice;
use crate::models::embeddings::Embedding;
use crate::sync::ModelReader;

/// The senses of a model in training, as rank 0 reads them.
pub struct TrainedSenses<'a> {
    pub vocabulary: &'a Vocabulary,
    pub inventory: &'a Inventory,
    pub model: &'a ModelReader<'a>,
    /// The prior of each row.
    pub priors: Vec<f32>,
}

impl TrainedSenses<'_> {
    /// Calls `work` with the vectors. A word's own vector is the mean of its senses, weighted by their priors.
    pub fn with_embedding<T>(&self, work: impl FnOnce(Embedding) -> T) -> T {
        let Self { vocabulary, inventory, model, priors } = self;
        let dim = model.dim();
        let words = vocabulary.len();
        let keyed = inventory.rows_of_ambiguous_words();
        let key = |&(word, row): &(u32, u32)| inventory.key(vocabulary.word(word as usize), word, row);
        let keys = keyed.iter().map(key).collect_vec();
        let word = |row: usize| if row < words { vocabulary.word(row) } else { keys[row - words].as_str() };

        let read = |rows: Range<usize>| {
            let sources = |row: usize| match row.checked_sub(words) {
                None => inventory.rows(row as u32),
                Some(extra) => keyed[extra].1..keyed[extra].1 + 1,
            };
            // Sorting by source lets each range of the model be read at most once.
            let terms = rows.clone().flat_map(|row| sources(row).map(move |source| (source as usize, row)));
            let mut terms = terms.sorted().peekable();
            let mut values = vec![0.0; rows.len() * dim];
            for range in RowSlice::ranges(inventory.total(), dim) {
                let mut slice = None;
                for (source, row) in terms.peeking_take_while(|(source, _)| range.contains(source)) {
                    let sense = slice.get_or_insert_with(|| model.read(0, range.clone())).row(source);
                    let weight = if row < words { priors[source] } else { 1.0 };
                    let sums = &mut values[(row - rows.start) * dim..][..dim];
                    sums.iter_mut().zip(sense).for_each(|(sum, value)| *sum += weight * value);
                }
            }
            RowSlice { values: values.into(), first: rows.start, stride: dim, dim }
        };
        work(Embedding { rows: words + keys.len(), dim, word: &word, read: &read, subwords: None })
    }
}
