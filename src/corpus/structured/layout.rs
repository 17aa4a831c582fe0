//! Recognises a file that is plainly not lines of text. Nothing overrides it, so whatever is in doubt passes as text.

use std::fmt;
use std::fs::File;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use itertools::Itertools;
use serde::de::IgnoredAny;

use super::text_column::{self, Prose};
use super::{delimited, json_lines, matrix_market, parquet};
use crate::corpus::decode::DAMAGED;
use crate::io::decompress::{Stream, peek_up_to};
use crate::io::table::{Column, PROSE_DELIMITERS, Row, Table};
use crate::spec::CorpusFormat;

const SAMPLE_BYTES: usize = 1 << 20;

/// The settings that a file needs. As an error, it tells the user to add them.
#[derive(Debug)]
pub struct Layout {
    kind: &'static str,
    pub format: CorpusFormat,
    text_column: Option<Column>,
}

impl Layout {
    /// The lines for a spec's `[corpus]` table.
    pub fn spec_lines(&self) -> Vec<String> {
        let format = format!("format = \"{}\"", self.format.name());
        let column = self.text_column.iter().map(|column| match column {
            Column::Name(name) => format!("text_column = {}", toml::Value::from(name.as_str())),
            Column::Number(number) => format!("text_column = {number}"),
        });
        [format].into_iter().chain(column).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let model = if self.format.has_counts() { ", which only [topics] reads" } else { "" };
        let lines = self.spec_lines().join("\n    ");
        let format = self.format.name();
        write!(
            f,
            "this is {}{model}; add this to [corpus] in the spec, or give it as in `--set corpus.format={format}`:\n    {lines}",
            self.kind
        )
    }
}

pub fn parquet_layout(file: File) -> Result<Layout> {
    let (names, prose) = parquet::columns_in(file)?;
    Ok(Layout {
        kind: "Parquet",
        format: CorpusFormat::Table,
        text_column: text_column::suggest(&names, &prose),
    })
}

/// Gives the whole stream back. Its `head` settles most files, so that a corpus of many small ones stays quick.
pub fn text_layout(
    name: &str,
    head: &[u8],
    stream: Stream<'static>,
    encoding: &'static Encoding,
) -> Result<(Option<Layout>, Stream<'static>)> {
    let (head, ..) = encoding.decode(head);
    let first = lines(&head).next().unwrap_or_default();
    let file_name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let is_named_table = file_name.split('.').skip(1).any(|part| ["csv", "tsv"].contains(&part));
    let may_be_table = is_named_table || is_bare_header(first);
    if !(may_be_table || first.starts_with(['{', '[', '%']) || ldac_pairs(first, true).is_some()) {
        return Ok((None, stream));
    }

    let (bytes, stream) = peek_up_to(stream, SAMPLE_BYTES).context(DAMAGED)?;
    let (text, ..) = encoding.decode(&bytes);
    let is_cut = bytes.len() == SAMPLE_BYTES;
    let whole_lines = text.rfind(['\n', '\r']).filter(|_| is_cut).map_or(&*text, |end| &text[..end]);
    let counts = |kind, format| Some(Layout { kind, format, text_column: None });
    let layout = if first.starts_with(matrix_market::BANNER) {
        counts("a Matrix Market file", CorpusFormat::Mm)
    } else if is_ldac(whole_lines) {
        counts("a file of counts in LDA-C's format", CorpusFormat::Ldac)
    } else if let Some(layout) = json_layout(whole_lines, is_cut)? {
        Some(layout)
    } else if may_be_table {
        table_layout(whole_lines, is_named_table)?
    } else {
        None
    };
    Ok((layout, stream))
}

fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(['\n', '\r'])
        .map(|line| line.trim_matches([' ', '\u{feff}', '\u{1a}']))
        .filter(|line| !line.is_empty())
}

/// Names with delimiters and no spaces between them, which prose never begins with.
fn is_bare_header(line: &str) -> bool {
    let is_name = |cell: &str| {
        let name = cell.trim_matches('"');
        name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
            && !name.starts_with(|c: char| c.is_numeric())
    };
    let cells = line.split(|c| u8::try_from(c).is_ok_and(|byte| PROSE_DELIMITERS.contains(&byte)));
    cells.clone().all(is_name) && cells.count() > 1
}

/// The number of pairs in a line such as `2 17:1 40:3`, which begins with that number.
fn ldac_pairs(line: &str, may_be_cut: bool) -> Option<usize> {
    let mut fields = line.split_ascii_whitespace();
    let announced: usize = fields.next()?.parse().ok()?;
    let is_pair = |field: &str| {
        field
            .split_once(':')
            .is_some_and(|(id, count)| id.parse::<u64>().is_ok() && count.parse::<f64>().is_ok())
    };
    let fits = match may_be_cut {
        true => fields.next().is_none_or(is_pair),
        false => fields.clone().all(is_pair) && fields.count() == announced,
    };
    fits.then_some(announced)
}

fn is_ldac(text: &str) -> bool {
    let pairs: Option<usize> = lines(text).map(|line| ldac_pairs(line, false)).sum();
    pairs.is_some_and(|pairs| pairs > 0)
}

/// A single JSON document is an error, since no format reads it.
fn json_layout(text: &str, is_cut: bool) -> Result<Option<Layout>> {
    let is_json = |text: &str, may_be_cut: bool| {
        serde_json::from_str::<IgnoredAny>(text).err().is_none_or(|error| may_be_cut && error.is_eof())
    };
    let is_one_line = lines(text).nth(1).is_none();
    let objects = lines(text).filter(|line| line.starts_with('{') && is_json(line, is_cut && is_one_line));
    // A few faulty lines do not make it prose.
    if 2 * objects.clone().count() > lines(text).count() {
        let (keys, prose) = json_lines::keys_in(objects.map(str::as_bytes));
        let text_column = text_column::suggest(&keys, &prose);
        return Ok(Some(Layout { kind: "JSON Lines", format: CorpusFormat::Jsonl, text_column }));
    }
    ensure!(
        !(text.trim_start().starts_with(['{', '[']) && text.contains("\":") && is_json(text, is_cut)),
        "this is one JSON document; put each of its objects on a line, as `jq -c '.[]'` does, \
         and set corpus.format = \"jsonl\""
    );
    Ok(None)
}

/// A table has the same number of cells in nearly all rows, and several words in a cell.
fn table_layout(text: &str, is_named_table: bool) -> Result<Option<Layout>> {
    let table = Table::new(text.as_bytes(), PROSE_DELIMITERS)?;
    let filled = table.sample.iter().filter(|row| !row.is_blank()).collect_vec();
    let full = filled.iter().filter(|row| row.cells().count() == table.width).collect_vec();
    let mut prose = vec![Prose::default(); table.width];
    for row in &full {
        prose.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.add(cell));
    }
    let Some(text_place) = prose.iter().position_max().filter(|&place| prose[place].spaces > 0) else {
        return Ok(None);
    };
    let header: Option<&Row> = delimited::header_over(&table, text_place).map(|place| &table.sample[place]);
    let names_text = header.is_some_and(|header| text_column::find(None, header).is_ok());
    let is_even = 10 * full.len() >= 9 * filled.len();
    // Commas of prose have spaces after them, and a few lines may have as many by chance.
    let delimiter = char::from(table.dialect.delimiter);
    let mut after_delimiters = lines(text).skip(1).flat_map(|line| line.split(delimiter).skip(1));
    let is_punctuation =
        delimiter != '\t' && after_delimiters.all(|rest| rest.is_empty() || rest.starts_with(' '));
    let has_columns = table.width > 1 && is_even && !is_punctuation;
    let is_table = match (is_named_table, names_text) {
        (true, true) => true,
        (true, false) | (false, true) => has_columns && full.len() >= 2,
        (false, false) => has_columns && header.is_some() && full.len() >= 5,
    };
    let text_column = match header {
        Some(header) => text_column::suggest(header, &prose),
        None => Some(text_column::numbered(text_place)),
    };
    Ok(is_table.then_some(Layout { kind: "a table", format: CorpusFormat::Table, text_column }))
}
