//! Reads, writes and searches embeddings.

mod binary;
mod line;
pub mod npy;
mod raw;
mod read;
mod search;
mod text;
mod writer;

use rayon::prelude::*;

pub use npy::words_path;
pub use search::{Neighbour, Query, TILE, cosine, normalize};
pub use writer::{Format, Writer};

// Binary rows and `.npy` matrices are little-endian, and are copied as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// The most numbers that a file may claim for one vector.
pub const MAX_DIM: usize = 65_536;

/// Words and their vectors, in file order.
#[derive(Debug)]
pub struct Vectors {
    words: Vec<String>,
    dim: usize,
    matrix: raw::Floats,
}

impl Vectors {
    /// Copies `row(0)` to `row(rows - 1)`, each of `dim` numbers.
    pub fn from_rows<'a>(rows: usize, dim: usize, row: impl Fn(usize) -> (&'a str, &'a [f32])) -> Self {
        let mut matrix = raw::Floats::zeroed(rows * dim).expect("memory for a copy of the vectors");
        let copy = |(index, copy): (usize, &mut [f32])| {
            let (word, values) = row(index);
            copy.copy_from_slice(values);
            word.to_owned()
        };
        let words = matrix.chunks_exact_mut(dim).enumerate().map(copy).collect();
        Self { words, dim, matrix }
    }

    /// Fills the rows in parallel. `parse` gives a row's word; of several errors the earliest is returned.
    /// `rows_before` these have been read from the same file.
    fn parse_rows(
        rows_before: usize,
        Shape { rows, dim }: Shape,
        parse: impl Fn(usize, &mut [f32]) -> anyhow::Result<String> + Sync,
    ) -> anyhow::Result<Self> {
        let mut matrix = raw::Floats::zeroed(rows * dim)?;
        let mut words = vec![String::new(); rows];
        let slots = matrix.par_chunks_exact_mut(dim).zip(&mut words).enumerate();
        let error = slots.find_map_first(|(index, (values, word))| {
            parse(index, values).map(|parsed| *word = parsed).err().or_else(|| {
                let place = || format!("row {} ({word:?})", rows_before + index + 1);
                (!all_finite(values)).then(|| anyhow::anyhow!("{} holds NaN or an infinity", place()))
            })
        });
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

/// The rows of a file in one of the formats, from the next unread one on.
trait Rows {
    /// Of the whole file, which is long enough to have it. To be asked before any row is taken.
    fn shape(&self) -> anyhow::Result<Shape>;

    fn unread_bytes(&self) -> usize;

    /// The next `count` rows, without a look at the rest; or fewer, if the file rightly ends with them.
    fn take(&mut self, count: usize) -> anyhow::Result<Vectors>;
}

/// The size of a matrix, as a file states it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub rows: usize,
    pub dim: usize,
}

impl Shape {
    fn new(rows: usize, dim: usize) -> anyhow::Result<Self> {
        anyhow::ensure!((1..=MAX_DIM).contains(&dim), "a vector must have 1 to {MAX_DIM} numbers, not {dim}");
        Ok(Self { rows, dim })
    }

    /// Refuses a claim that the file is too short for, before anything is allocated on its word.
    fn check_fits(self, bytes: usize, least_bytes_per_number: usize) -> anyhow::Result<()> {
        let Self { rows, dim } = self;
        anyhow::ensure!(
            rows <= bytes / (dim * least_bytes_per_number),
            "{rows} rows of {dim} numbers cannot fit in {bytes} bytes; the file is cut short or its header is wrong"
        );
        Ok(())
    }
}

/// Has no early exit, so that it compiles to SIMD.
fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
