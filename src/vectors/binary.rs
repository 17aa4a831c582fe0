//! word2vec's binary rows: a word, a space and the floats, with or without a line end.

use anyhow::{Context, ensure};

use super::matrix::{RowReader, Vectors};
use super::shape::Shape;

pub struct BinaryReader<'a> {
    rest: &'a [u8],
    shape: Shape,
    rows_read: usize,
}

impl<'a> BinaryReader<'a> {
    /// `body` follows the line that states the `shape`.
    pub fn new(body: &'a [u8], shape: Shape) -> Self {
        Self { rest: body, shape, rows_read: 0 }
    }
}

impl RowReader for BinaryReader<'_> {
    fn shape(&self) -> anyhow::Result<Shape> {
        self.shape.check_fits(self.rest.len(), size_of::<f32>())
    }

    fn unread_bytes(&self) -> usize {
        self.rest.len()
    }

    fn take(&mut self, count: usize) -> anyhow::Result<Vectors> {
        let Shape { rows: declared, dim } = self.shape;
        let first = self.rows_read;
        let wanted = Shape { rows: count.min(declared - first), dim };
        wanted.check_fits(self.rest.len(), size_of::<f32>())?;
        let mut rows = Vec::new();
        for number in first + 1..=first + wanted.rows {
            let (word, values, after) = split_row(self.rest, dim)
                .with_context(|| format!("the file ends in row {number} of {declared}; it is cut short"))?;
            // With a wrong `dim` the rows drift, and "words" are cut out of the floats.
            ensure!(
                !word.contains(&b'\n') && !word.contains(&0),
                "row {number} does not start with a word; the file is damaged, or its vectors are not {dim} 32-bit floats"
            );
            rows.push((word, values));
            self.rest = after;
        }
        self.rows_read += rows.len();
        ensure!(
            rows.len() == count || self.rest.trim_ascii().is_empty(),
            "{} bytes follow the {declared} rows that the first line announces; correct that line",
            self.rest.len()
        );
        Vectors::parse_rows(first, wanted, |index, values| {
            let (word, bytes) = rows[index];
            bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
            // The C tools cut long words in the middle of a character.
            Ok(String::from_utf8_lossy(word).into_owned())
        })
    }
}

/// The word, its floats and what follows them.
fn split_row(bytes: &[u8], dim: usize) -> Option<(&[u8], &[u8], &[u8])> {
    let line_ends = [&b"\n"[..], b"\r\n", b" \n"];
    let bytes = line_ends.iter().find_map(|end| bytes.strip_prefix(*end)).unwrap_or(bytes);
    let space = memchr::memchr(b' ', bytes)?;
    let (values, rest) = bytes[space + 1..].split_at_checked(dim * size_of::<f32>())?;
    Some((&bytes[..space], values, rest))
}
