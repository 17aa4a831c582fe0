//! NumPy's `.npy` format, for two-dimensional arrays of floats.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::{Shape, Vectors};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Where the words of a matrix are listed: `vectors.words.txt` for `vectors.npy`.
pub fn words_path(matrix: &Path) -> PathBuf {
    matrix.with_extension("words.txt")
}

/// A version 1.0 header for `f32` in row order, padded so that the numbers are aligned to 64 bytes.
pub(super) fn header(rows: usize, dim: usize) -> Vec<u8> {
    const LENGTH: u16 = 118;
    let fields = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {dim}), }}");
    let padded = format!("{fields:width$}\n", width = usize::from(LENGTH) - 1);
    [MAGIC, &[1, 0], &LENGTH.to_le_bytes(), padded.as_bytes()].concat()
}

/// What a file says of its array.
#[derive(Debug, PartialEq)]
pub struct Header {
    pub shape: Shape,
    /// 4 or 8: little-endian `f32` or `f64`.
    pub number_bytes: usize,
    /// Whole columns follow each other, in place of whole rows.
    pub by_column: bool,
    /// Where the numbers start.
    pub offset: usize,
}

impl Header {
    /// Needs only the start of the file.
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

    /// Copies one row out of the bytes that follow the header.
    pub fn read_row(&self, body: &[u8], index: usize, values: &mut [f32]) {
        let (first, step) =
            if self.by_column { (index, self.shape.rows) } else { (index * self.shape.dim, 1) };
        let body = &body[first * self.number_bytes..];
        if self.number_bytes == 4 {
            let numbers = body.as_chunks().0.iter().step_by(step);
            values.iter_mut().zip(numbers).for_each(|(value, &bytes)| *value = f32::from_le_bytes(bytes));
        } else {
            let numbers = body.as_chunks().0.iter().step_by(step);
            values
                .iter_mut()
                .zip(numbers)
                .for_each(|(value, &bytes)| *value = f64::from_le_bytes(bytes) as f32);
        }
    }
}

pub(super) fn parse(bytes: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    let header = Header::parse(bytes)?;
    let (body, Shape { rows, dim }) = (&bytes[header.offset..], header.shape);
    header.shape.check_fits(body.len(), header.number_bytes)?;
    let list_path = words_path(path);
    let list = crate::text::read(&list_path)
        .with_context(|| format!("its words, one a line, must be in {}", list_path.display()))?;
    let words = list.split(['\n', '\r']).filter(|word| !word.is_empty()).collect_vec();
    ensure!(
        words.len() == rows,
        "it has {rows} rows, but {} lists {} words",
        list_path.display(),
        words.len()
    );
    Vectors::parse_rows(rows.min(limit), dim, |index, values| {
        header.read_row(body, index, values);
        Ok(words[index].to_owned())
    })
}
