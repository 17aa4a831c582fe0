//! Word vectors in memory.

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::shape::Shape;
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
        Self { words, dim, matrix }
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
        error.map_or(Ok(Self { words, dim, matrix }), Err)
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
