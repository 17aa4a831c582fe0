//! Word vectors in memory.

use std::sync::Arc;

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::shape::Shape;
use super::subwords::Subwords;
use crate::math::huge_vec::HugeVec;

/// The error of a file whose training has diverged.
#[derive(Debug, thiserror::Error)]
#[error("row {row} ({word:?}) holds NaN or an infinity")]
pub struct NotFinite {
    row: usize,
    word: String,
}

/// Words and their vectors, in file order.
pub struct Vectors {
    pub(super) words: Vec<String>,
    dim: usize,
    /// Huge pages matter here, since page faults are most of a binary file's load time.
    matrix: HugeVec<f32>,
    /// What gives other words a vector, if the model has that.
    pub subwords: Option<Arc<Subwords>>,
}

impl Vectors {
    /// Copies `row(0)` to `row(rows - 1)`, each of `dim` numbers.
    pub fn from_rows<'a>(rows: usize, dim: usize, row: impl Fn(usize) -> (&'a str, &'a [f32])) -> Self {
        let mut matrix = HugeVec::zeroed(rows * dim).expect("memory for a copy of the vectors");
        let copy = |(index, copy): (usize, &mut [f32])| {
            let (word, values) = row(index);
            copy.copy_from_slice(values);
            word.to_owned()
        };
        let words = matrix.chunks_exact_mut(dim).enumerate().map(copy).collect();
        Self { words, dim, matrix, subwords: None }
    }

    /// Calls `fill` with each word's number and vector, which starts as zeros, in parallel.
    pub fn filled(words: Vec<String>, dim: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let mut matrix = HugeVec::zeroed(words.len() * dim).expect("memory for the vectors");
        matrix.par_chunks_exact_mut(dim).enumerate().for_each(|(row, values)| fill(row, values));
        Self { words, dim, matrix, subwords: None }
    }

    /// Fills the rows in parallel. `parse` gives a row's word; of several errors the earliest is returned.
    /// `rows_before` is the number of rows already read from the same file.
    pub(super) fn parse_rows(
        rows_before: usize,
        Shape { rows, dim }: Shape,
        parse: impl Fn(usize, &mut [f32]) -> anyhow::Result<String> + Sync,
    ) -> anyhow::Result<Self> {
        let mut matrix = HugeVec::zeroed(rows * dim).context("there is no memory for the vectors")?;
        let mut words = vec![String::new(); rows];
        let slots = matrix.par_chunks_exact_mut(dim).zip(&mut words).enumerate();
        let parse_row = |index, values: &mut [f32], word: &mut String| {
            *word = parse(index, values)?;
            ensure!(all_finite(values), NotFinite { row: rows_before + index + 1, word: word.clone() });
            Ok(())
        };
        let error = slots.find_map_first(|(index, (values, word))| parse_row(index, values, word).err());
        error.map_or(Ok(Self { words, dim, matrix, subwords: None }), Err)
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn rows(&self) -> usize {
        self.words.len()
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    /// All rows, one after another.
    pub fn matrix(&self) -> &[f32] {
        &self.matrix[..self.rows() * self.dim]
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.matrix()[index * self.dim..][..self.dim]
    }

    /// The vector that a word gets from its n-grams, if there are subwords and any of those is known.
    pub fn of_unseen(&self, word: &str) -> Option<Vec<f32>> {
        Some(self.subwords.as_ref()?.mean_of_ngrams(word))
            .filter(|mean| mean.iter().any(|&value| value != 0.0))
    }
}

/// Reads the rows of a file in one of the formats, in order.
pub(super) trait RowReader {
    /// The whole file's shape, checked against its length. It must be asked for before any row is taken.
    fn shape(&self) -> anyhow::Result<Shape>;

    fn unread_bytes(&self) -> usize;

    /// The next `count` rows, without a look at the rest. There are fewer if the file rightly ends with them.
    fn take(&mut self, count: usize) -> anyhow::Result<Vectors>;
}

/// The loop has no early exit, so that it compiles to SIMD.
pub(super) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
