//! Finds the word and the count in the rows of a vocabulary file.

use std::borrow::Cow;

use crate::io::table::{DecimalMark, Row, Table, WORD_NAMES};

const COUNT_NAMES: &[&str] = &["count", "counts", "freq", "frequency", "occurrences", "n"];

pub struct VocabFormat {
    word: usize,
    count: usize,
    width: usize,
}

impl VocabFormat {
    /// Takes the table's header, if it has one.
    pub fn of(table: &mut Table) -> Self {
        let named = |row: &Row| {
            Some(Self { word: row.column(WORD_NAMES)?, count: row.column(COUNT_NAMES)?, width: row.width() })
        };
        table.take_header(|row| named(row).is_some()).and_then(|header| named(&header)).unwrap_or_else(|| {
            let counts =
                |column| table.sample.iter().filter_map(|row| whole_number(&row.text(column))).count();
            // `sort | uniq -c` puts the count first.
            let word = usize::from(counts(0) > counts(1));
            Self { word, count: 1 - word, width: 2 }
        })
    }

    pub fn read<'a>(&self, row: &'a Row) -> Option<(Cow<'a, str>, u64)> {
        let count = whole_number(&row.text(self.count)).filter(|_| row.width() <= self.width)?;
        Some((row.text(self.word), count))
    }
}

/// Takes `1200`, `1200.0`, `1.2e3` and `1,200`, but not `1.200`, whose meaning depends on the country.
pub fn whole_number(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| {
        let number = DecimalMark::Point.parse(text.as_bytes())?;
        let is_whole = number.fract() == 0.0 && !text.ends_with(".000");
        (is_whole && (0.0..2f64.powi(53)).contains(&number)).then_some(number as u64)
    })
}
