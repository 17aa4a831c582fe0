//! Divides text into rows and cells.

use std::borrow::Cow;
use std::io::{self, BufRead};

use csv_core::ReadRecordResult;
use itertools::{Either, Itertools};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    /// Whether cells may be quoted. If not, a quote is a character like any other.
    pub quotes: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The line on which it begins, from 1.
    pub line: usize,
    bytes: Vec<u8>,
    delimiter: u8,
    /// Where the cells of a row with quotes end. Any other row is divided only when its cells are wanted.
    ends: Vec<usize>,
}

impl Row {
    /// The cells, without their quotes and the spaces around them.
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        let Self { bytes, delimiter, ends, .. } = self;
        let is_spaced = *delimiter == b' ';
        let (tab, gap) = (if is_spaced { b'\t' } else { *delimiter }, usize::from(ends.is_empty()));
        let ends = match ends.is_empty() {
            true => Either::Left(memchr::memchr2_iter(*delimiter, tab, bytes).chain([bytes.len()])),
            false => Either::Right(ends.iter().copied()),
        };
        let cut = move |start: &mut usize, end| Some(&bytes[std::mem::replace(start, end + gap)..end]);
        ends.scan(0, cut).map(<[u8]>::trim_ascii).filter(move |cell| !(is_spaced && cell.is_empty()))
    }

    /// A cell beyond the row's end is empty.
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells().nth(column).unwrap_or_default()
    }

    pub fn text(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.cell(column))
    }

    pub fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.cells().map(String::from_utf8_lossy)
    }

    /// The number of cells, without the empty ones that a spreadsheet leaves at the end.
    pub fn width(&self) -> usize {
        self.cells().positions(|cell| !cell.is_empty()).last().map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(<[u8]>::is_empty)
    }
}

/// A row of these cells, such as the names of the columns in a file that is not delimited text.
impl FromIterator<String> for Row {
    fn from_iter<Cells: IntoIterator<Item = String>>(cells: Cells) -> Self {
        let mut row = Self::default();
        for cell in cells {
            row.bytes.extend(cell.bytes());
            row.ends.push(row.bytes.len());
        }
        row
    }
}

/// Reads rows in a known dialect. It passes over empty lines, but gives a row of empty cells.
pub struct Rows<R> {
    input: R,
    pub dialect: Dialect,
    /// It is built for the first row with a quote.
    parser: Option<csv_core::Reader>,
    /// The number of lines that have been read.
    pub lines: usize,
}

impl<R: BufRead> Rows<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        Self { input, dialect, parser: None, lines: 0 }
    }

    /// Fills `row`, or gives `false` at the end.
    pub fn read(&mut self, row: &mut Row) -> io::Result<bool> {
        let Dialect { delimiter, quotes } = self.dialect;
        let is_padding = |&byte: &u8| matches!(byte, b' ' | b'\x1a') || (byte == b'\t' && delimiter != b'\t');
        loop {
            row.bytes.clear();
            if !self.append_line(&mut row.bytes)? {
                return Ok(false);
            }
            if !row.bytes.iter().all(is_padding) {
                break;
            }
        }
        (row.line, row.delimiter) = (self.lines, delimiter);
        row.ends.clear();
        if quotes && memchr::memchr(b'"', &row.bytes).is_some() {
            self.unquote(row)?;
        }
        Ok(true)
    }

    /// Parses the row's line, and further ones for as long as a quote is open.
    fn unquote(&mut self, row: &mut Row) -> io::Result<()> {
        let mut line = std::mem::take(&mut row.bytes);
        let (mut length, mut cells) = (0, 0);
        loop {
            line.push(b'\n');
            row.bytes.resize(length + line.len(), 0);
            row.ends.resize(cells + memchr::memchr_iter(row.delimiter, &line).count() + 1, 0);
            let build = || csv_core::ReaderBuilder::new().delimiter(row.delimiter).build();
            let parser = self.parser.get_or_insert_with(build);
            let (result, _, written, ended) =
                parser.read_record(&line, &mut row.bytes[length..], &mut row.ends[cells..]);
            (length, cells) = (length + written, cells + ended);
            if result == ReadRecordResult::Record {
                row.ends.truncate(cells);
                return Ok(());
            }
            line.clear();
            if !self.append_line(&mut line)? {
                let message = format!("line {} opens a quote that is never closed", row.line);
                return Err(io::Error::other(message));
            }
        }
    }

    /// Appends the text up to an LF, CRLF or CR, which is left out.
    pub fn append_line(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let start = text.len();
        self.lines += 1;
        loop {
            let buffer = self.input.fill_buf()?;
            let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            let end = buffer.get(length).copied();
            text.extend_from_slice(&buffer[..length]);
            self.input.consume(length + usize::from(end.is_some()));
            if end == Some(b'\r') && self.input.fill_buf()?.starts_with(b"\n") {
                self.input.consume(1);
            }
            if end.is_some() || length == 0 {
                return Ok(end.is_some() || text.len() > start);
            }
        }
    }
}

impl<R: BufRead> Iterator for Rows<R> {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut row = Row::default();
        self.read(&mut row).map(|found| found.then_some(row)).transpose()
    }
}
