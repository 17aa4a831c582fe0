//! A CSV file that grows a row at a time.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::csv_file::{CsvFile, to_cell};
use super::rows::Columns;
use crate::io::atomic::cannot_write;

/// Each row is one write. Cells go by name, so a log may have gained, lost or reordered columns while it rested.
pub struct Log {
    path: PathBuf,
    file: File,
    header: Vec<String>,
    length: u64,
}

impl Log {
    /// Replaces the file by `content`, to which rows are then added.
    pub fn create(path: &Path, content: CsvFile) -> anyhow::Result<Self> {
        content.write(path)?;
        let file = OpenOptions::new().append(true).open(path).with_context(|| cannot_write(path))?;
        let length = file.metadata().with_context(|| cannot_write(path))?.len();
        Ok(Self { path: path.to_owned(), file, header: content.header, length })
    }

    pub fn append(&mut self, row: &Columns) -> anyhow::Result<()> {
        if !row.keys().all(|column| self.header.contains(column)) {
            let mut content = CsvFile::read(&self.path)?.unwrap_or_default();
            row.keys()
                .filter(|column| !self.header.contains(column))
                .for_each(|column| content.fill(column, ""));
            *self = Self::create(&self.path, content)?;
        }
        let mut line = csv::Writer::from_writer(Vec::new());
        line.write_record(self.header.iter().map(|column| row.get(column).map(to_cell).unwrap_or_default()))?;
        let line = line.into_inner()?;
        if let Err(error) = self.file.write_all(&line) {
            // A full disk can take half a row, which would read as a row with wrong numbers.
            self.file.set_len(self.length).ok();
            return Err(error).with_context(|| cannot_write(&self.path));
        }
        self.length += line.len() as u64;
        Ok(())
    }

    /// Puts the rows on the disk.
    pub fn sync(&self) -> anyhow::Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }
}
