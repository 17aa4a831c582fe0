//! NumPy's `.npy` format, for two-dimensional arrays of floats.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::matrix::{RowReader, Vectors};
use super::shape::Shape;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Where the words of a matrix are listed: `vectors.words.txt` for `vectors.npy`.
pub fn words_path(matrix: &Path) -> PathBuf {
    matrix.with_extension("words.txt")
}

/// The words of a matrix that has this many `rows`.
pub fn words(matrix: &Path, rows: usize) -> anyhow::Result<Vec<String>> {
    let path = words_path(matrix);
    let list = crate::io::text::read(&path)
        .with_context(|| format!("its words, one a line, must be in {}", path.display()))?;
    let words = list.split(['\n', '\r']).filter(|word| !word.is_empty()).map(String::from).collect_vec();
    ensure!(words.len() == rows, "it has {rows} rows, but {} lists {} words", path.display(), words.len());
    Ok(words)
}

/// A version 1.0 header for an array in row order, padded so that the numbers are aligned to 64 bytes.
/// `number` is NumPy's name for their type, such as `<f4`.
pub fn header(number: &str, sizes: &[usize]) -> Vec<u8> {
    const LENGTH: u16 = 118;
    // Python's tuple of one needs its comma.
    let shape = sizes.iter().join(", ") + if sizes.len() == 1 { "," } else { "" };
    let fields = format!("{{'descr': '{number}', 'fortran_order': False, 'shape': ({shape}), }}");
    let padded = format!("{fields:width$}\n", width = usize::from(LENGTH) - 1);
    [MAGIC, &[1, 0], &LENGTH.to_le_bytes(), padded.as_bytes()].concat()
}

/// What a file says of its array.
#[derive(Debug, PartialEq)]
pub struct Header {
    pub shape: Shape,
    /// It is 4 or 8, for little-endian `f32` or `f64`.
    pub number_bytes: usize,
    /// Whole columns follow each other, in place of whole rows.
    pub by_column: bool,
    /// Where the numbers start.
    pub offset: usize,
}

impl Header {
    /// This needs only the start of the file.
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        const DAMAGED: &str = "the .npy header is damaged";
        let (start, length): (usize, usize) = match *bytes.strip_prefix(MAGIC).context(DAMAGED)? {
            [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
            [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => bail!(DAMAGED),
        };
        let fields = String::from_utf8_lossy(bytes[start..].get(..length).context(DAMAGED)?).replace(' ', "");
        let field = |opening: &str, closing: char| {
            fields.split_once(opening).and_then(|(_, rest)| rest.split(closing).next()).context(DAMAGED)
        };
        let number_bytes = match field("'descr':'", '\'')? {
            "<f4" => 4,
            "<f8" => 8,
            other => bail!("the array holds {other:?}; save it as float32 or float64"),
        };
        let sizes = field("'shape':(", ')')?;
        let Some((Ok(rows), Ok(dim))) = sizes.split_terminator(',').map(str::parse).collect_tuple() else {
            bail!("the array has shape ({sizes}); it must be (rows, dim)")
        };
        let by_column = field("'fortran_order':", ',')?.starts_with("True");
        Ok(Self { shape: Shape::new(rows, dim)?, number_bytes, by_column, offset: start + length })
    }

    /// Copies one row out of the bytes that follow the header. `round` takes a column and its 64-bit number.
    pub fn read_row(
        &self,
        body: &[u8],
        index: usize,
        values: &mut [f32],
        mut round: impl FnMut(usize, f64) -> f32,
    ) {
        let first = if self.by_column { index } else { index * self.shape.dim };
        let step = if self.by_column { self.shape.rows } else { 1 };
        let body = &body[first * self.number_bytes..];
        if self.number_bytes == 4 {
            let numbers = body.as_chunks().0.iter().step_by(step);
            values.iter_mut().set_from(numbers.map(|&bytes| f32::from_le_bytes(bytes)));
        } else {
            let numbers = body.as_chunks().0.iter().step_by(step);
            values.iter_mut().set_from(
                numbers
                    .take(self.shape.dim)
                    .enumerate()
                    .map(|(column, &bytes)| round(column, f64::from_le_bytes(bytes))),
            );
        }
    }
}

pub(super) struct NpyReader<'a> {
    header: Header,
    body: &'a [u8],
    words: Vec<String>,
    rows_read: usize,
}

impl<'a> NpyReader<'a> {
    pub fn new(bytes: &'a [u8], path: &Path) -> anyhow::Result<Self> {
        let header = Header::parse(bytes)?;
        let body = &bytes[header.offset..];
        header.shape.check_fits(body.len(), header.number_bytes)?;
        Ok(Self { words: words(path, header.shape.rows)?, header, body, rows_read: 0 })
    }
}

impl RowReader for NpyReader<'_> {
    fn shape(&self) -> anyhow::Result<Shape> {
        Ok(self.header.shape)
    }

    fn unread_bytes(&self) -> usize {
        self.body.len() - self.rows_read * self.header.shape.dim * self.header.number_bytes
    }

    fn take(&mut self, count: usize) -> anyhow::Result<Vectors> {
        let first = self.rows_read;
        let shape = Shape { rows: count.min(self.words.len() - first), ..self.header.shape };
        self.rows_read += shape.rows;
        Vectors::parse_rows(first, shape, |index, values| {
            self.header.read_row(self.body, first + index, values, |_, number| number as f32);
            Ok(self.words[first + index].clone())
        })
    }
}
