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

use super::batch::{Batch, Batches, Visit};
use super::text_column::{self, Prose};
use crate::corpus::decode::{DAMAGED, Tally};
use crate::io::decompress::Stream;
use crate::io::table::{Column, Row};

/// Rows keep their pages in memory, and a row may be a book.
const ROWS_AT_ONCE: usize = 64;
const UNREADABLE: &str =
    "this Parquet file is damaged, cut short, or not compressed with snappy, zstd or gzip";

pub fn is_parquet(head: &[u8]) -> bool {
    // Text could begin with the signature, but would have no control bytes.
    head.starts_with(b"PAR1") && head.iter().take(64).any(|&byte| byte < b'\t')
}

/// `stream` has the same bytes as `file`, and is read for their hash.
pub fn open(
    file: File,
    mut stream: Stream<'static>,
    tally: Tally,
    chosen: Option<&Column>,
    batch_bytes: usize,
) -> Result<Batches> {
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
    let bytes_a_row = file_bytes as f64 / rows;
    let mut column = TextColumn::new(&reader, place);
    let mut hashed = 0;
    let mut next = move || -> Result<Option<Batch>> {
        let entries = column.read(&reader, batch_bytes).context(UNREADABLE)?;
        let is_end = entries.count == 0;
        // The hash keeps pace with the rows, because progress is measured by the stream.
        let due = if is_end { u64::MAX } else { (column.rows_read as f64 * bytes_a_row) as u64 };
        let mut part = io::BufReader::with_capacity(1 << 16, stream.by_ref().take(due - hashed));
        hashed += io::copy(&mut part, &mut *tally.content()).context(DAMAGED)?;
        Ok(if is_end { None } else { Some(Box::new(move |visit| entries.visit_rows(visit))) })
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// The file's columns, and the prose in the leading rows of each.
pub fn columns_in(file: File) -> Result<(Row, Vec<Prose>)> {
    let reader = SerializedFileReader::new(file).context(UNREADABLE)?;
    let mut prose = vec![Prose::default(); columns(&reader).len()];
    for place in columns(&reader).iter().positions(|column| holds_text(column)) {
        let entries = TextColumn::new(&reader, place).read(&reader, 1).context(UNREADABLE)?;
        entries.visit_rows(&mut |_, text| {
            prose[place].add(text);
            Ok(())
        })?;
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

/// A column of strings, or of lists of strings.
struct TextColumn {
    place: usize,
    row_groups: Range<usize>,
    pages: Option<ColumnReaderImpl<ByteArrayType>>,
    rows_read: u64,
}

/// Whole rows of a column. A row has an entry for each of its strings, or one if it has none.
#[derive(Default)]
struct Entries {
    count: usize,
    rows_before: u64,
    /// An entry with this definition level has a value, and any other is null.
    present: i16,
    /// A column that cannot be null has no definition levels, and one that is no list has no repetition levels.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<ByteArray>,
}

impl TextColumn {
    fn new(reader: &SerializedFileReader<File>, place: usize) -> Self {
        Self { place, row_groups: 0..reader.num_row_groups(), pages: None, rows_read: 0 }
    }

    /// The next rows, until they take about this much memory. At the end there are none.
    fn read(&mut self, reader: &SerializedFileReader<File>, wanted_bytes: usize) -> Result<Entries> {
        let present = columns(reader)[self.place].max_def_level();
        let mut entries = Entries { rows_before: self.rows_read, present, ..Entries::default() };
        let Entries { count, definitions, repetitions, values, .. } = &mut entries;
        let mut text_bytes = 0;
        while text_bytes + *count * size_of::<ByteArray>() < wanted_bytes {
            let Some(pages) = &mut self.pages else {
                let Some(group) = self.row_groups.next() else { break };
                let pages = reader.get_row_group(group)?.get_column_reader(self.place)?;
                self.pages = Some(get_typed_column_reader(pages));
                continue;
            };
            let known = values.len();
            let (rows, _, read) =
                pages.read_records(ROWS_AT_ONCE, Some(definitions), Some(repetitions), values)?;
            text_bytes += values[known..].iter().map(ByteArray::len).sum::<usize>();
            *count += read;
            self.rows_read += rows as u64;
            self.pages.take_if(|_| read == 0);
        }
        Ok(entries)
    }
}

impl Entries {
    /// A row's text has a space after each of its strings.
    fn visit_rows(&self, visit: Visit) -> Result<()> {
        let mut values = self.values.iter();
        let mut number = self.rows_before;
        let mut text = Vec::new();
        for entry in 0..self.count {
            if self.definitions.get(entry).is_none_or(|&level| level == self.present) {
                text.extend_from_slice(values.next().context(UNREADABLE)?.data());
                text.push(b' ');
            }
            let ends_row = self.repetitions.get(entry + 1).is_none_or(|&level| level == 0);
            if ends_row {
                number += 1;
                visit(Some(number), &text)?;
                text.clear();
            }
        }
        Ok(())
    }
}
