//! Finds the word and the count in the rows of a vocabulary file.

use std::borrow::Cow;

use itertools::{Itertools, iproduct};

/// Titles and a header may take up this many rows.
const HEADING_ROWS: usize = 5;
const WORD_NAMES: [&str; 5] = ["word", "words", "token", "term", "text"];
const COUNT_NAMES: [&str; 6] = ["count", "counts", "freq", "frequency", "occurrences", "n"];

#[derive(Clone, Copy, Default)]
pub struct VocabFormat {
    /// A space stands for any run of spaces and tabs.
    delimiter: char,
    /// Whether cells may be quoted. If not, quotes are part of the word, as they are in a corpus.
    quotes: bool,
    word: usize,
    count: usize,
    width: usize,
    /// Leading rows, up to and including one that names the columns.
    pub header_rows: usize,
    /// Leading rows that are passed over though no header follows them.
    pub titles: usize,
}

impl VocabFormat {
    /// Words may hold commas, quotes and digits, so the format is the one that best explains the leading rows.
    pub fn of(sample: &[&str]) -> Self {
        let all_quoted = sample.iter().filter(|row| row.starts_with('"')).count() > sample.len() * 9 / 10;
        let plain = [',', ';', '|', ' '].map(|delimiter| Self {
            delimiter,
            quotes: delimiter != ' ' || all_quoted,
            count: 1,
            width: 2,
            ..Self::default()
        });
        let heading = &sample[..sample.len().min(HEADING_ROWS)];
        let named =
            iproduct!(plain, 0..heading.len()).filter_map(|(format, row)| format.under_header(heading, row));
        // `sort | uniq -c` puts the count first.
        let swapped = plain.map(|format| Self { word: 1, count: 0, ..format });
        let unnamed = plain.into_iter().chain(swapped).map(|format| Self {
            titles: heading.iter().position(|row| !format.is_title(row)).unwrap_or(0),
            ..format
        });
        let faults = |format: &Self| {
            let data = sample[format.titles + format.header_rows..].iter();
            let unread = data.filter(|row| !format.is_empty(row) && format.read(row).is_none()).count();
            (unread + format.titles, format.titles)
        };
        named.chain(unnamed).min_by_key(faults).unwrap_or_default()
    }

    pub fn is_empty(self, row: &str) -> bool {
        row.chars().all(|c| c == self.delimiter || c == ' ')
    }

    pub fn read(self, row: &str) -> Option<(Cow<'_, str>, u64)> {
        let mut word = None;
        let mut count = None;
        for (column, cell) in self.cells(row).enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match column {
                _ if column == self.word && self.quotes => word = Some(unquoted(cell)),
                _ if column == self.word => word = Some(cell.into()),
                _ if column == self.count => count = whole_number(&unquoted(cell)),
                _ if column >= self.width => return None,
                _ => {}
            }
        }
        word.zip(count)
    }

    fn cells(self, row: &str) -> impl Iterator<Item = &str> {
        let spaced = self.delimiter == ' ';
        let mut in_quotes = false;
        let cells = row.split(move |c| {
            in_quotes ^= self.quotes && c == '"';
            !in_quotes && (c == self.delimiter || (spaced && c == '\t'))
        });
        cells.map(|cell| cell.trim_matches([' ', '\t'])).filter(move |cell| !(spaced && cell.is_empty()))
    }

    fn under_header(self, heading: &[&str], row: usize) -> Option<Self> {
        let names = self.cells(heading[row]).map(|name| unquoted(name).to_lowercase()).collect_vec();
        let column = |known: &[&str]| names.iter().position(|name| known.contains(&name.as_str()));
        let (word, count) = (column(&WORD_NAMES)?, column(&COUNT_NAMES)?);
        Some(Self { word, count, width: names.len(), header_rows: row + 1, ..self })
    }

    /// A row with a number in it is data, and must not vanish as a title when it is faulty.
    fn is_title(self, row: &str) -> bool {
        self.read(row).is_none()
            && self.cells(row).all(|cell| cell.parse::<f64>().is_err() && !cell.starts_with(char::is_numeric))
    }
}

pub fn unquoted(cell: &str) -> Cow<'_, str> {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").into(),
        None => cell.into(),
    }
}

/// Takes `1200`, `1200.0`, `1.2e3` and `1,200`, but not `1.200`, whose meaning depends on the country.
pub fn whole_number(text: &str) -> Option<u64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    if text.contains(',') {
        let grouped = text.split(',').skip(1).all(|group| group.len() == 3);
        return text.replace(',', "").parse().ok().filter(|_| grouped);
    }
    let ambiguous = text.split_once('.').is_some_and(|(_, tail)| tail == "000");
    let number = text.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && !ambiguous)?;
    (0.0..2f64.powi(53)).contains(&number).then_some(number as u64)
}
