//! One of vecsweep's own CSV files, read back whole, also after a spreadsheet has saved it in its own way.

use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::io::atomic;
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
        // A spreadsheet may put a title or a `sep=` line above the header.
        let above = text.find("run_id").and_then(|at| text[..at].rfind(['\n', '\r']));
        let text = &text[above.map_or(0, |end| end + 1)..];
        // No column's name holds a delimiter, so the first one that occurs is the file's.
        let delimiter = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
        let header = reader.headers()?.iter().map(|name| name.trim().to_owned()).collect_vec();
        ensure!(header.iter().any(|name| name == "run_id"), "it has no run_id column");
        let mut records: Vec<_> = reader.into_records().try_collect()?;
        // A killed writer may have left part of a row.
        records.pop_if(|last| last.len() < header.len() && !text.ends_with(['\n', '\r']));

        let restore = |cell: &str| {
            let with_point = cell.replace(',', ".");
            let has_decimal_comma = delimiter != b',' && with_point.parse::<f64>().is_ok();
            if has_decimal_comma { with_point } else { cell.to_owned() }
        };
        let row = |record: &csv::StringRecord| {
            (0..header.len()).map(|column| restore(record.get(column).unwrap_or_default())).collect()
        };
        let rows = records.iter().filter(|record| !record.iter().all(str::is_empty)).map(row).collect();
        Ok(Self { header, rows })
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
