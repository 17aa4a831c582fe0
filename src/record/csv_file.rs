//! One of vecsweep's own CSV files, read back whole, also after a spreadsheet has saved it in its own way.

use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::io::atomic;
use crate::io::table::{DecimalMark, PROSE_DELIMITERS, Row, Table};
use crate::io::text::{self, spreadsheet_safe};

#[derive(Default)]
pub struct CsvFile {
    pub header: Vec<String>,
    /// Each is as long as the header.
    pub rows: Vec<Vec<String>>,
}

impl CsvFile {
    /// Gives `None` if there is no such file, or it is empty.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let read = || {
            ensure!(path.is_file(), "it is not a regular file");
            Self::parse(&text::read(path)?)
        };
        let has_content = path.metadata().is_ok_and(|found| found.len() > 0 || !found.is_file());
        has_content.then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let mut table = Table::new(text.as_bytes(), PROSE_DELIMITERS)?;
        let header = table
            .take_header(|row| row.texts().any(|name| name == "run_id"))
            .context("it has no run_id column")?;
        let header: Vec<String> = header.texts().take(header.width()).map_into().collect();
        let mut rows: Vec<_> = table.rows.filter_ok(|row| !row.is_blank()).try_collect()?;
        // A killed writer may have left part of a row.
        rows.pop_if(|last| last.cells().count() < header.len() && !text.ends_with(['\n', '\r']));
        let mark = DecimalMark::of(rows.iter().flat_map(Row::cells))?;
        let cells = |row: &Row| {
            row.plain_texts(mark).pad_using(header.len(), |_| String::new()).take(header.len()).collect()
        };
        Ok(Self { rows: rows.iter().map(cells).collect(), header })
    }

    /// The cell of `row` under `column`. It is empty if there is no such column.
    pub fn cell<'a>(&self, row: &'a [String], column: &str) -> &'a str {
        self.header.iter().position(|name| name == column).map_or("", |index| &row[index])
    }

    /// Gives every row this value, in a new column if need be.
    pub fn fill(&mut self, column: &str, value: &str) {
        let index = self.header.iter().position(|name| name == column).unwrap_or_else(|| {
            self.header.push(column.into());
            self.header.len() - 1
        });
        for row in &mut self.rows {
            row.resize(self.header.len(), String::new());
            row[index] = value.into();
        }
    }

    pub fn to_bytes(&self) -> anyhow::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for line in std::iter::once(&self.header).chain(&self.rows).filter(|line| !line.is_empty()) {
            writer.write_record(line)?;
        }
        Ok(writer.into_inner()?)
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let bytes = self.to_bytes()?;
        atomic::write(path, |out| out.write_all(&bytes))
    }
}

/// A value as a CSV cell. Measurements keep nine digits, which is more than any of them has.
pub fn to_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => spreadsheet_safe(text).into_owned(),
        Value::Number(number) if number.is_f64() => {
            let rounded: Option<f64> = number.as_f64().and_then(|exact| format!("{exact:.8e}").parse().ok());
            Value::from(rounded).to_string()
        }
        other => other.to_string(),
    }
}

/// Undoes [`to_cell`].
pub fn from_cell(cell: &str) -> Value {
    match cell.to_ascii_lowercase().parse() {
        Ok(value @ (Value::Number(_) | Value::Bool(_))) => value,
        _ if cell.is_empty() => Value::Null,
        _ => text::unguard(cell).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_cells() {
        let saved = [
            "run_id,loss,note\nr1,0.5,\nr1,1e-3,x\n",
            "\"run_id\",\"loss\",\"note\"\r\n\"r1\",0.5\r\nr1,1e-3,x\r\n,,\r\n",
            "sep=;\nrun_id;loss;note\rr1;0,5;\rr1;1e-3;x",
            "run_id\tloss\tnote\nr1\t0,5\t\nr1\t1e-3\tx\nr1\t0",
        ];
        for text in saved {
            assert_eq!(CsvFile::parse(text).unwrap().to_bytes().unwrap(), saved[0].as_bytes(), "{text:?}");
        }
    }
}
