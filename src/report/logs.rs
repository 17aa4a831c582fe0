//! A run's `syncs.csv` or `scores.csv`, which may still be growing.

use std::io::Cursor;
use std::path::Path;

use anyhow::Context;
use itertools::Itertools;

use crate::io::atomic::if_present;

pub const SYNCS: &str = "syncs.csv";
pub const SCORES: &str = "scores.csv";

/// Leaves out a last line that is still being written. A missing file has no rows.
pub fn open(path: &Path) -> anyhow::Result<csv::Reader<Cursor<Vec<u8>>>> {
    let mut bytes = if_present(std::fs::read(path)).with_context(|| unreadable(path))?.unwrap_or_default();
    bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).map_or(0, |end| end + 1));
    Ok(csv::Reader::from_reader(Cursor::new(bytes)))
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
        let mut reader = open(path)?;
        let header = reader.headers().with_context(|| unreadable(path))?;
        let places = header.iter().positions(wanted).collect_vec();
        let columns = places.iter().map(|&place| (header[place].to_owned(), Vec::new())).collect();
        let mut log = Self { columns, rows: 0 };
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).with_context(|| unreadable(path))? {
            for (&place, (_, values)) in places.iter().zip(&mut log.columns) {
                values.push(fast_float2::parse(&record[place]).unwrap_or(f64::NAN));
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
