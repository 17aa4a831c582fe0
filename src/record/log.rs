//! A CSV file that grows a row at a time.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Columns;
use super::table::cell;

/// The header comes from the first row, and each row is one write.
pub struct Log {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Log {
    /// Keeps the first `length` bytes.
    pub fn open(path: &Path, length: u64) -> anyhow::Result<Self> {
        let open = || -> io::Result<File> {
            let mut file = OpenOptions::new().create(true).write(true).truncate(false).open(path)?;
            file.set_len(length)?;
            file.seek(SeekFrom::End(0))?;
            Ok(file)
        };
        Ok(Self { path: path.to_owned(), file: open().with_context(|| cannot_write(path))?, length })
    }

    pub fn append(&mut self, row: &Columns) -> anyhow::Result<()> {
        let mut lines = csv::Writer::from_writer(Vec::new());
        if self.length == 0 {
            lines.write_record(row.keys())?;
        }
        lines.write_record(row.values().map(cell))?;
        let lines = lines.into_inner()?;
        // A full disk can take half a row, which would read as a row with wrong numbers.
        let written = self.file.write_all(&lines).inspect_err(|_| drop(self.file.set_len(self.length)));
        self.length += lines.len() as u64;
        written.with_context(|| cannot_write(&self.path))
    }

    /// Puts the rows on the disk and gives their length.
    pub fn sync(&self) -> anyhow::Result<u64> {
        self.file.sync_data().map(|()| self.length).with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
