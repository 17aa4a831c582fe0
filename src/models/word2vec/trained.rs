//! Turns the rows of a model in training into words and their vectors.

use std::sync::Arc;

use super::subword_rows::SubwordRows;
use super::warm_start::WarmStart;
use crate::corpus::Vocabulary;
use crate::math::matrix::RowSlice;
use crate::models::embeddings::Embedding;
use crate::sync::ModelReader;
use crate::vectors::{Subwords, Vectors};

/// What the model's rows stand for.
pub struct Layout<'a> {
    /// The words that are trained.
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) subwords: Option<SubwordRows>,
    pub(super) warm_start: Option<WarmStart>,
}

impl Layout<'_> {
    /// The most memory that it takes beside the model, which is on rank 0 while that has the vectors.
    pub(super) fn bytes(&self, row_bytes: u64) -> u64 {
        let words = self.vocabulary.len();
        let for_subwords =
            |rows: &SubwordRows| rows.bytes() as u64 + (rows.rates.len() + words) as u64 * row_bytes;
        let for_warm_start = |start: &WarmStart| (start.rows_held() + words) as u64 * row_bytes;
        self.subwords.as_ref().map_or(0, for_subwords) + self.warm_start.as_ref().map_or(0, for_warm_start)
    }

    /// Calls `work` with every word's vector. Those of a plain model are read from it as they are needed.
    pub fn with_vectors<T>(&self, model: &ModelReader, work: impl FnOnce(Embedding) -> T) -> T {
        let trained = match (&self.subwords, &self.warm_start) {
            (None, None) => return self.with_rows(model, 0, work),
            (None, Some(_)) => self.with_rows(model, 0, |rows| rows.leading(usize::MAX)),
            (Some(subwords), _) => self.compose(subwords, model),
        };
        match &self.warm_start {
            Some(start) => Embedding::of(&start.join_vectors(&trained), work),
            None => Embedding::of(&trained, work),
        }
    }

    /// Calls `work` with every word's output row, which only negative sampling has.
    pub(super) fn with_contexts<T>(&self, model: &ModelReader, work: impl FnOnce(Embedding) -> T) -> T {
        self.with_rows(model, 1, |trained| match &self.warm_start {
            Some(start) => Embedding::of(&start.join_contexts(&trained.leading(usize::MAX)), work),
            None => work(trained),
        })
    }

    fn with_rows<T>(&self, model: &ModelReader, matrix: usize, work: impl FnOnce(Embedding) -> T) -> T {
        let word = |row| self.vocabulary.word(row);
        let read = |rows| model.read(matrix, rows);
        work(Embedding {
            rows: model.rows(matrix),
            dim: model.dim(),
            word: &word,
            read: &read,
            subwords: None,
        })
    }

    fn compose(&self, rows: &SubwordRows, model: &ModelReader) -> Vectors {
        let dim = model.dim();
        let subwords = Subwords::new(rows.ngrams, dim, &rows.row_of_bucket, model.rows(0), |push| {
            for range in RowSlice::ranges(model.rows(0), dim) {
                let slice = model.read(0, range.clone());
                range.for_each(|row| push(slice.row(row)));
            }
        });
        let words = self.vocabulary.words().map(String::from).collect();
        let mut vectors = Vectors::filled(words, dim, |word, vector| {
            for part in rows.parts(word as u32) {
                subwords.add_row(part.row as usize, part.weight, vector);
            }
        });
        vectors.subwords = Some(Arc::new(subwords));
        vectors
    }
}
