//! The names of the corpus's files, which `document-topics.csv` quotes and training ignores.
//!
//! Renaming or moving the files leaves the run id as it was, so the table is rewritten without training again.

use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use csv::ByteRecord;

use super::csv_output::{DOCUMENT_TOPICS, FILE_COLUMN};
use crate::corpus::Corpus;
use crate::io::text::spreadsheet_safe;
use crate::io::{Silent, atomic};
use crate::models::trainer::{SavedFiles, SavedModel};
use crate::record::RunFolder;
use crate::spec::RunSpec;

pub fn of(corpus: &Corpus) -> Vec<String> {
    corpus.files().iter().map(|file| file.display().to_string()).collect()
}

/// It is empty for a single file, which the table does not name.
pub fn hash(corpus: &Corpus) -> String {
    let names = of(corpus);
    if names.len() > 1 { blake3::hash(names.join("\0").as_bytes()).to_string() } else { String::new() }
}

pub struct SavedTopics;

impl SavedModel for SavedTopics {
    fn can_remake(&self, saved: &SavedFiles, output: &str) -> bool {
        output == DOCUMENT_TOPICS && saved.path(output).is_some()
    }

    fn remake(&self, saved: &SavedFiles, run: &RunSpec, output: &str, target: &RunFolder) -> Result<()> {
        ensure!(self.can_remake(saved, output), "only training makes {output}");
        let old = saved.folder.0.join(output);
        let corpus = Corpus::for_run(run, &Silent)?;
        atomic::write(&target.0.join(output), |out| {
            let copied = copy_with_names(&old, &corpus, out);
            copied.map_err(|error| io::Error::other(format!("copying {}: {error:#}", old.display())))
        })
    }
}

/// Copies the table with the corpus's present names. Its row i is document i.
fn copy_with_names(old: &Path, corpus: &Corpus, out: &mut dyn io::Write) -> Result<()> {
    let names = of(corpus);
    let mut reader = csv::Reader::from_path(old)?;
    let mut writer = csv::Writer::from_writer(out);
    let mut row = reader.byte_headers()?.clone();
    // A file without documents leaves the run id alone too, so the column itself may come or go.
    let line_column = usize::from(row.get(0) == Some(FILE_COLUMN.as_bytes()));
    let mut write = |name: &str, row: &ByteRecord| {
        let name = (names.len() > 1).then_some(name.as_bytes());
        writer.write_record(name.into_iter().chain(row.iter().skip(line_column)))
    };
    write(FILE_COLUMN, &row)?;
    for (number, document) in (1..).zip(corpus.documents()) {
        ensure!(reader.read_byte_record(&mut row)?, "it has fewer rows than the corpus has documents");
        let line = document.line.to_string();
        ensure!(row[line_column] == *line.as_bytes(), "its row {number} is not for line {line}");
        write(&spreadsheet_safe(names.get(document.file).map_or("", String::as_str)), &row)?;
    }
    ensure!(!reader.read_byte_record(&mut row)?, "it has more rows than the corpus has documents");
    Ok(writer.flush()?)
}
