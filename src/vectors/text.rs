//! Text rows: word2vec's and fastText's with a header, GloVe's without, and tables saved as CSV.

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::line::LineFormat;
use super::matrix::{RowReader, Vectors};
use super::shape::Shape;
use crate::io::table::{Table, is_total_name};

/// A number takes at least a separator and a digit.
const LEAST_BYTES_PER_NUMBER: usize = 2;

const NOT_VECTORS: &str = "no row of a word and its numbers was found. Give word2vec text or binary, GloVe text \
    or .npy; from fastText the .vec or .bin file, and from gensim what save_word2vec_format writes";

pub struct TextReader<'a> {
    file: &'a [u8],
    rest: &'a [u8],
    format: LineFormat,
    declared_rows: Option<usize>,
    rows_read: usize,
}

impl<'a> TextReader<'a> {
    /// Reads the headings, and learns the format from the first row.
    pub fn new(file: &'a [u8]) -> anyhow::Result<Self> {
        let first = lines(file).next().context(NOT_VECTORS)?;
        let declared = header(first)?;
        let body = if declared.is_some() { after(file, first) } else { file };
        let (format, rest) = match declared {
            Some(Shape { dim, .. }) if !first.iter().any(|byte| b",;".contains(byte)) => {
                (LineFormat::spaced(dim), body)
            }
            _ => table_format(body)?,
        };
        let is_vocabulary = format.numbers.dim == 1 && file.starts_with(b"</s> ");
        ensure!(!is_vocabulary, "it is a vocabulary, with counts and no vectors");
        let dim = declared.map_or(format.numbers.dim, |shape| shape.dim);
        ensure!(dim == format.numbers.dim, "the header announces {dim} numbers, which the rows do not have");
        Ok(Self { file, rest, format, declared_rows: declared.map(|shape| shape.rows), rows_read: 0 })
    }
}

/// The format of the rows, and the text from the first of them on.
fn table_format(text: &[u8]) -> anyhow::Result<(LineFormat, &[u8])> {
    // Spaces go before tabs, since some programs put a tab after the word and spaces between the numbers.
    let mut table = Table::new(text, b";, \t")?;
    let header = table.skip_headings(true);
    ensure!(table.filled().any(|row| row.width() > 1), NOT_VECTORS);
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&end| !text[end..].starts_with(b"\r\n"));
    let start = ends.take(table.rows.lines).last().unwrap_or(0);
    let format = LineFormat::of(&table, &header.unwrap_or_default())?;
    ensure!(format.numbers.dim > 0, NOT_VECTORS);

    let mut lines = text.rsplit(|byte| b"\n\r".contains(byte));
    let last = lines.find(|line| !line.iter().all(is_separator)).unwrap_or_default();
    let word = format.parse(last, &mut vec![0.0; format.numbers.dim]).unwrap_or_default();
    ensure!(
        table.dialect.delimiter == b' ' || !is_total_name(&word),
        "its last row, `{word}`, seems to sum up the others; remove it, or move it up if it is a word"
    );
    Ok((format, &text[start..]))
}

impl RowReader for TextReader<'_> {
    fn shape(&self) -> anyhow::Result<Shape> {
        let rows = self.declared_rows.unwrap_or_else(|| lines(self.rest).count());
        Shape::new(rows, self.format.numbers.dim)?.check_fits(self.rest.len(), LEAST_BYTES_PER_NUMBER)
    }

    fn unread_bytes(&self) -> usize {
        self.rest.len()
    }

    fn take(&mut self, count: usize) -> anyhow::Result<Vectors> {
        let lines = lines(self.rest).take(count).collect_vec();
        let first = self.rows_read;
        self.rest = lines.last().map_or(self.rest, |last| after(self.rest, last));
        self.rows_read += lines.len();
        if let Some(rows) = self.declared_rows {
            ensure!(
                lines.len() == count.min(rows - first),
                "the header announces {rows} rows but {}{} follow; the file is cut short or the header is wrong",
                if lines.len() == count { "at least " } else { "" },
                self.rows_read
            );
        }
        let shape = Shape::new(lines.len(), self.format.numbers.dim)?;
        let parse_line = |line: &[u8], values: &mut [f32]| {
            self.format.parse(line, values).with_context(|| format!("line {}", line_number(self.file, line)))
        };
        // A row too short for its numbers is refused before the matrix is allocated.
        if let Some(short) = lines.iter().find(|line| line.len() < LEAST_BYTES_PER_NUMBER * shape.dim) {
            parse_line(short, &mut vec![0.0; shape.dim])?;
        }
        Vectors::parse_rows(first, shape, |index, values| parse_line(lines[index], values))
    }
}

/// The shape, if the line is two whole numbers.
pub fn header(line: &[u8]) -> anyhow::Result<Option<Shape>> {
    let fields = line.split(is_separator).filter(|field| !field.is_empty());
    let Some((rows, dim)) = fields.collect_tuple() else { return Ok(None) };
    if !line.trim_ascii_start().starts_with(rows) || !rows.iter().chain(dim).all(u8::is_ascii_digit) {
        return Ok(None);
    }
    let count = |digits| String::from_utf8_lossy(digits).parse().context("the header's sizes are too large");
    Shape::new(count(rows)?, count(dim)?).map(Some)
}

pub fn opens_with_rows(body: &[u8], dim: usize) -> bool {
    lines(body).take(3).all(|line| LineFormat::spaced(dim).parse(line, &mut vec![0.0; dim]).is_ok())
}

fn is_separator(byte: &u8) -> bool {
    b" \t\r,;".contains(byte)
}

/// The lines that hold anything, whichever way they end.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]);
    let starts = [0].into_iter().chain(ends.map(|end| end + 1)).tuple_windows();
    starts.map(|(start, next)| &bytes[start..next - 1]).filter(|line| !line.iter().all(is_separator))
}

/// Where `line`, which is part of `file`, starts in it.
fn offset(file: &[u8], line: &[u8]) -> usize {
    line.as_ptr().addr() - file.as_ptr().addr()
}

fn after<'a>(file: &'a [u8], line: &[u8]) -> &'a [u8] {
    &file[offset(file, line) + line.len()..]
}

fn line_number(file: &[u8], line: &[u8]) -> usize {
    let count = |end| memchr::memchr_iter(end, &file[..offset(file, line)]).count();
    count(b'\n').max(count(b'\r')) + 1
}
