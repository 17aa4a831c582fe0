//! Learns a table's dialect from its leading rows, and streams it.

use std::cmp::Reverse;
use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use super::number::{is_number, is_text};
use super::rows::{Dialect, Row, Rows};

/// Of delimiters that fit equally well, the earlier is taken. Commas come late, since they may be decimal marks.
pub const DELIMITERS: &[u8] = b"\t;,| ";
/// The delimiters for tables whose cells hold prose.
pub const PROSE_DELIMITERS: &[u8] = b"\t;,|";

const SAMPLE_BYTES: usize = 1 << 20;
const SAMPLE_LINES: usize = 1000;
/// Titles and a header may take up this many rows.
const HEADING_ROWS: usize = 10;

pub struct Table<'a> {
    pub dialect: Dialect,
    /// The number of cells that most of the leading rows have.
    pub width: usize,
    /// The leading rows below any headings that were skipped. `rows` gives them too.
    pub sample: Vec<Row>,
    pub rows: Rows<BufReader<Box<dyn Read + Send + 'a>>>,
}

impl<'a> Table<'a> {
    /// Takes the one of `delimiters` that gives most lines the same number of cells. A byte-order mark is obeyed.
    pub fn new(input: impl Read + Send + 'a, delimiters: &[u8]) -> io::Result<Self> {
        let mut input = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let mut head = Vec::new();
        input.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut head)?;
        let trials = dialects(&head, delimiters).map(|dialect| Trial::new(&head, dialect));
        let best = trials.filter(|trial| trial.width > 1).min_by_key(|trial| Reverse(trial.fit));
        let Trial { dialect, width, sample, .. } =
            best.unwrap_or_else(|| Trial::new(&head, Dialect { delimiter: b',', quotes: true }));
        let input: Box<dyn Read + Send> = Box::new(Cursor::new(head).chain(input));
        let rows = Rows::new(BufReader::with_capacity(1 << 16, input), dialect);
        Ok(Self { dialect, width, sample, rows })
    }

    /// The sample without its rows of empty cells.
    pub fn filled(&self) -> impl Iterator<Item = &Row> {
        self.sample.iter().filter(|row| !row.is_blank())
    }

    /// The sample's cells, column by column. Empty columns at the end are left out, unless the header names them.
    pub fn columns(&self, header: &Row) -> Vec<Vec<&[u8]>> {
        let mut columns = vec![Vec::new(); self.filled_width().max(header.width().min(self.width))];
        for row in self.filled() {
            columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.push(cell));
        }
        columns
    }

    fn filled_width(&self) -> usize {
        let widths = self.filled().map(Row::width).counts();
        widths.into_iter().max_by_key(|&(width, rows)| (rows, width)).map_or(0, |(width, _)| width)
    }

    /// Passes over this many rows of the sample, and gives the last of them.
    pub fn skip(&mut self, count: usize) -> Option<Row> {
        self.rows.by_ref().take(count).for_each(drop);
        self.sample.drain(..count).next_back()
    }

    /// Passes over the titles and comments above a table of numbers, and takes its header if one is `expected`.
    pub fn skip_headings(&mut self, expected: bool) -> Option<Row> {
        let is_heading = |row: &&Row| {
            let is_sentence = row.cells().take(2).all(is_text) && row.width() != self.width;
            let is_title = is_sentence && row.cells().filter(|cell| is_number(cell)).count() < 2;
            // A full row that begins with a spreadsheet's `#DIV/0!` is data.
            let is_marked =
                row.cell(0) == b"#" || (row.cell(0).starts_with(b"#") && row.width() != self.width);
            let is_comment = is_marked && row.cells().skip(1).any(is_text);
            row.has_only_text() || is_title || is_comment || (expected && row.numbers_columns())
        };
        let headings = self.sample.iter().take_while(is_heading).collect_vec();
        let width = self.sample.get(headings.len()).map_or(0, Row::width);
        let is_header = |row: &&Row| row.width() + 1 >= width && row.width() >= width.min(2);
        if expected && let Some(place) = headings.iter().rposition(is_header) {
            // NumPy's `# x y` has a cell too many.
            let header =
                self.skip(place + 1).filter(|row| !row.cell(0).starts_with(b"#") || row.width() == width);
            return header.map(|header| header.over(self.filled_width()));
        }
        // A row like `x,,` is a title only above a header. Elsewhere it is data whose cells are empty.
        let is_padded = |row: &Row| row.cells().count() > row.width() && !row.is_blank();
        self.skip(headings.into_iter().take_while(|row| !is_padded(row)).count());
        None
    }

    /// Takes the first of the leading rows that `is_header` accepts, and passes over the titles above it.
    pub fn take_header(&mut self, is_header: impl Fn(&Row) -> bool) -> Option<Row> {
        let place = self.sample.iter().take(HEADING_ROWS).position(is_header)?;
        let header = self.skip(place + 1)?;
        // Between commas, a cell too many is more likely a comma that lacks its quotes than R's number of a row.
        let is_numbered =
            b" \t".contains(&self.dialect.delimiter) && self.filled().all(|row| is_number(row.cell(0)));
        Some(if is_numbered { header.over(self.filled_width()) } else { header })
    }
}

/// Many programs write tabs without ever quoting. Between spaces, quotes count only if nearly every line has them.
fn dialects(head: &[u8], delimiters: &[u8]) -> impl Iterator<Item = Dialect> {
    let lines = head.split(|byte| b"\n\r".contains(byte)).filter(|line| !line.is_empty()).take(100);
    let quoted = lines.counts_by(|line| line.starts_with(b"\""));
    let all_quoted = quoted.get(&true).unwrap_or(&0) > &(9 * quoted.get(&false).unwrap_or(&0));
    let present = delimiters.iter().filter(|&&delimiter| delimiter == b' ' || head.contains(&delimiter));
    present.flat_map(move |&delimiter| {
        let usual = Dialect { delimiter, quotes: delimiter != b' ' || all_quoted };
        [usual].into_iter().chain((delimiter == b'\t').then_some(Dialect { delimiter, quotes: false }))
    })
}

/// The leading rows, as one dialect reads them.
struct Trial {
    dialect: Dialect,
    width: usize,
    sample: Vec<Row>,
    /// The lines and the rows that have that width.
    fit: (usize, usize),
}

impl Trial {
    fn new(head: &[u8], dialect: Dialect) -> Self {
        let mut rows = Rows::new(head, dialect);
        let mut spans = Vec::new();
        while rows.lines < SAMPLE_LINES
            && let Some(Ok(row)) = rows.next()
        {
            spans.push((rows.lines.min(SAMPLE_LINES).saturating_sub(row.line) + 1, row));
        }
        if head.len() == SAMPLE_BYTES && spans.len() > 1 {
            // The last row may be cut short.
            spans.pop();
        }
        let filled = spans.iter().filter(|(_, row)| !row.is_blank() && row.cell(0) != b"#");
        let by_width = filled.map(|(lines, row)| (row.cells().count(), *lines)).into_group_map();
        let usual = by_width.into_iter().max_by_key(|(width, lines)| (lines.len(), *width));
        let (width, lines) = usual.unwrap_or_default();
        let sample = spans.into_iter().map(|(_, row)| row).collect();
        Self { dialect, width, sample, fit: (lines.iter().sum(), lines.len()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cells(text: &[u8], delimiters: &[u8]) -> Vec<Vec<String>> {
        let rows = Table::new(text, delimiters).unwrap().rows;
        rows.map(|row| row.unwrap().texts().map_into().collect()).collect()
    }

    #[test]
    fn a_stray_quote_between_tabs_swallows_no_rows() {
        let rows = cells(b"id\ttext\n1\t\"Stop, he\n2\tsaid\" twice\n", PROSE_DELIMITERS);
        assert_eq!(rows, [["id", "text"], ["1", "\"Stop, he"], ["2", "said\" twice"]]);
    }

    #[test]
    fn rows_know_their_lines_and_an_open_quote_is_an_error() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "a,b\n\n\"c\nd\",e\n,\nf,\"g\n".replace('\n', end);
            let rows = Table::new(text.as_bytes(), DELIMITERS).unwrap().rows;
            let lines = rows.map(|row| row.map(|row| row.line).map_err(|error| error.to_string()));
            let unclosed = Err("line 6 opens a quote that is never closed".to_owned());
            assert_eq!(lines.collect_vec(), [Ok(1), Ok(3), Ok(5), unclosed]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_the_csv_crate_writes_reads_back(
            rows in prop::collection::vec(prop::collection::vec("([a\",;][é \",;\n]{0,5}z)?", 3), 1..8),
            delimiter in prop::sample::select(&b",;\t"[..]),
        ) {
            let rows = [vec![["id", "text", "note"].map(String::from).to_vec()], rows].concat();
            let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            prop_assert_eq!(cells(&writer.into_inner().unwrap(), PROSE_DELIMITERS), rows);
        }
    }
}
