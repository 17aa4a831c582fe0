//! A run's `syncs.csv` or `scores.csv`, which may still be growing.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Itertools;

use crate::io::atomic::if_present;
use crate::io::table::{DecimalMark, PROSE_DELIMITERS, Row, Table};

pub const SYNCS: &str = "syncs.csv";
pub const SCORES: &str = "scores.csv";

pub struct Log {
    pub header: Vec<String>,
    pub mark: DecimalMark,
    table: Table<'static>,
}

impl Log {
    /// Leaves out a last line that is still being written. A missing file has no rows.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let text = if_present(crate::io::text::read(path))?.unwrap_or_default();
            let whole = text.rfind(['\n', '\r']).map_or(0, |end| end + 1);
            let mut table = Table::new(Cursor::new(text).take(whole as u64), PROSE_DELIMITERS)?;
            let header = table.take_header(|row| row.width() > 1).unwrap_or_default();
            let mark = DecimalMark::of(table.sample.iter().flat_map(Row::cells))?;
            anyhow::Ok(Self { header: header.texts().take(header.width()).map_into().collect(), mark, table })
        };
        open().with_context(|| unreadable(path))
    }

    /// Fills `row`, or gives `false` at the end.
    pub fn read(&mut self, row: &mut Row) -> anyhow::Result<bool> {
        while self.table.rows.read(row)? {
            if !row.is_blank() {
                let is_whole = row.cells().count() == self.header.len() || row.width() == self.header.len();
                ensure!(is_whole, "line {} does not have a cell for each column", row.line);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Some columns of a log as numbers, with NaN for what is unknown.
#[derive(Default)]
pub struct LogColumns {
    columns: Vec<(String, Vec<f64>)>,
    pub rows: usize,
}

impl LogColumns {
    pub fn read(path: &Path, wanted: impl Fn(&str) -> bool) -> anyhow::Result<Self> {
        let mut file = Log::open(path)?;
        let is_wanted = file.header.iter().map(|name| wanted(name)).collect_vec();
        let columns =
            file.header.iter().filter(|name| wanted(name)).map(|name| (name.clone(), Vec::new())).collect();
        let mut log = Self { columns, rows: 0 };
        let mut row = Row::default();
        while file.read(&mut row).with_context(|| unreadable(path))? {
            let cells = row.cells().zip(&is_wanted).filter(|(_, wanted)| **wanted);
            for ((cell, _), (_, values)) in cells.zip(&mut log.columns) {
                values.push(file.mark.parse(cell).unwrap_or(f64::NAN));
            }
            log.rows += 1;
        }
        Ok(log)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// A column that the file lacks is empty.
    pub fn column(&self, name: &str) -> &[f64] {
        self.columns.iter().find(|(known, _)| known == name).map_or(&[], |(_, values)| values)
    }

    /// The sum of the known cells.
    pub fn total(&self, name: &str) -> f64 {
        self.column(name).iter().filter(|value| value.is_finite()).sum()
    }

    /// Replaces a column by its running total.
    pub fn accumulate(&mut self, name: &str) {
        let mut total = 0.0;
        let named = self.columns.iter_mut().filter(|(known, _)| known == name);
        for value in named.flat_map(|(_, values)| values).filter(|value| value.is_finite()) {
            total += *value;
            *value = total;
        }
    }
}
