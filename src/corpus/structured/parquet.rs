//! Reads one column of a Parquet file, a few pages at a time.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use parquet::basic::Type;
use parquet::column::reader::{ColumnReaderImpl, get_typed_column_reader};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::Texts;
use super::text_column::{self, Prose};
use crate::corpus::decode::{DAMAGED, SharedTally};
use crate::io::decompress::Stream;
use crate::io::table::{Column, Row};

/// A batch keeps its pages in memory, and a row may be a book.
const BATCH_ROWS: usize = 64;
const HASHED_AT_ONCE: u64 = 1 << 20;
const UNREADABLE: &str =
    "this Parquet file is damaged, cut short, or not compressed with snappy, zstd or gzip";

pub fn is_parquet(head: &[u8]) -> bool {
    // Text could begin with the signature, but would have no control bytes.
    head.starts_with(b"PAR1") && head.iter().take(64).any(|&byte| byte < b'\t')
}

/// `stream` has the same bytes as `file`, and is read for their hash.
pub fn open(
    file: File,
    stream: Stream<'static>,
    tally: SharedTally,
    chosen: Option<&Column>,
) -> Result<Box<dyn Texts>> {
    let file_bytes = file.metadata()?.len();
    let reader = SerializedFileReader::new(file).context(UNREADABLE)?;
    let names = names(&reader);
    let place = text_column::find(chosen, &names)?;
    let name = names.text(place);
    ensure!(
        holds_text(&columns(&reader)[place]),
        "its column `{name}` holds no text; set corpus.text_column to another"
    );
    let rows = reader.metadata().file_metadata().num_rows().max(1) as f64;
    let column = TextColumn::new(&reader, place);
    let bytes_a_row = file_bytes as f64 / rows;
    Ok(Box::new(ParquetTexts { reader, column, number: 0, stream, tally, bytes_a_row, hashed: 0 }))
}

/// The file's columns, and the prose in the leading rows of each.
pub fn columns_in(file: File) -> Result<(Row, Vec<Prose>)> {
    let reader = SerializedFileReader::new(file).context(UNREADABLE)?;
    let mut prose = vec![Prose::default(); columns(&reader).len()];
    for place in columns(&reader).iter().positions(|column| holds_text(column)) {
        let mut column = TextColumn::new(&reader, place);
        for _ in 0..BATCH_ROWS {
            prose[place].add(column.next(&reader).context(UNREADABLE)?.unwrap_or_default());
        }
    }
    Ok((names(&reader), prose))
}

fn columns(reader: &SerializedFileReader<File>) -> &[ColumnDescPtr] {
    reader.metadata().file_metadata().schema_descr().columns()
}

/// A list's path goes on with parts that only its writer knows, such as `list.element`.
fn names(reader: &SerializedFileReader<File>) -> Row {
    let name = |column: &ColumnDescPtr| match column.max_rep_level() {
        0 => column.path().string(),
        _ => column.path().parts()[0].clone(),
    };
    columns(reader).iter().map(name).collect()
}

fn holds_text(column: &ColumnDescriptor) -> bool {
    column.physical_type() == Type::BYTE_ARRAY
}

struct ParquetTexts {
    reader: SerializedFileReader<File>,
    column: TextColumn,
    number: u64,
    stream: Stream<'static>,
    tally: SharedTally,
    bytes_a_row: f64,
    hashed: u64,
}

impl Texts for ParquetTexts {
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        let text = self.column.next(&self.reader).context(UNREADABLE)?;
        self.number += 1;
        // The hash keeps pace with the rows, because progress is measured by the stream.
        let due = if text.is_some() { (self.number as f64 * self.bytes_a_row) as u64 } else { u64::MAX };
        if due - self.hashed >= HASHED_AT_ONCE {
            let part = self.stream.by_ref().take(due - self.hashed);
            let mut part = io::BufReader::with_capacity(1 << 16, part);
            io::copy(&mut part, &mut self.tally.lock().content).context(DAMAGED)?;
            self.hashed = due;
        }
        Ok(text.map(|text| (self.number, text)))
    }
}

/// A column of strings, or of lists of strings.
struct TextColumn {
    place: usize,
    /// An entry with this definition level has a value, and any other is null.
    present: i16,
    row_groups: Range<usize>,
    pages: Option<ColumnReaderImpl<ByteArrayType>>,
    batch: Batch,
    text: Vec<u8>,
}

/// A column that cannot be null has no definition levels, and one that is no list has no repetition levels.
#[derive(Default)]
struct Batch {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<ByteArray>,
    unread_entries: Range<usize>,
    next_value: usize,
}

impl TextColumn {
    fn new(reader: &SerializedFileReader<File>, place: usize) -> Self {
        Self {
            place,
            present: columns(reader)[place].max_def_level(),
            row_groups: 0..reader.num_row_groups(),
            pages: None,
            batch: Batch::default(),
            text: Vec::new(),
        }
    }

    /// The next row's strings, with a space after each.
    fn next(&mut self, reader: &SerializedFileReader<File>) -> Result<Option<&[u8]>> {
        if self.batch.unread_entries.is_empty() && !self.read_batch(reader)? {
            return Ok(None);
        }
        self.text.clear();
        let Batch { definitions, repetitions, values, unread_entries, next_value } = &mut self.batch;
        for entry in unread_entries {
            if definitions.get(entry).is_none_or(|&level| level == self.present) {
                self.text.extend_from_slice(values.get(*next_value).context("a value is missing")?.data());
                self.text.push(b' ');
                *next_value += 1;
            }
            let ends_row = repetitions.get(entry + 1).is_none_or(|&level| level == 0);
            if ends_row {
                break;
            }
        }
        Ok(Some(&self.text))
    }

    fn read_batch(&mut self, reader: &SerializedFileReader<File>) -> Result<bool> {
        let Batch { definitions, repetitions, values, unread_entries, next_value } = &mut self.batch;
        definitions.clear();
        repetitions.clear();
        values.clear();
        *next_value = 0;
        loop {
            if let Some(pages) = &mut self.pages {
                let (.., entries) =
                    pages.read_records(BATCH_ROWS, Some(definitions), Some(repetitions), values)?;
                *unread_entries = 0..entries;
                if entries > 0 {
                    return Ok(true);
                }
            }
            let Some(group) = self.row_groups.next() else { return Ok(false) };
            self.pages =
                Some(get_typed_column_reader(reader.get_row_group(group)?.get_column_reader(self.place)?));
        }
    }
}
