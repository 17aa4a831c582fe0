//! `runs.csv` and `superseded.csv`.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::csv_file::{CsvFile, from_cell, to_cell};
use super::earlier::Earlier;
use super::rows::Columns;
use super::state::RunState;
use crate::io::atomic;
use crate::io::text::spreadsheet_safe;

/// Always present, after the keys. A model's own columns and the scores follow them.
pub const RESULT_COLUMNS: [&str; 32] = [
    "threads",
    "replicas",
    "period_s",
    "period_words",
    "message_bytes",
    "wall_s",
    "train_s",
    "words",
    "words_per_s",
    "syncs",
    "words_synced",
    "bytes_sent",
    "peak_rss_mb",
    "vocabulary_size",
    "restarts",
    "hosts",
    "cpu",
    "build",
    "corpus_digest",
    "repeatable",
    "loss",
    "revision",
    "input_digest",
    "eval_digest",
    "job_id",
    "messages",
    "wait_s",
    "transfer_s",
    "started_at",
    "finished_at",
    // The most runs of its command that were on the host at once while it trained, itself included. It is empty for
    // the runs of releases that trained one at a time. Speeds compare only between runs with the same number.
    "concurrent",
    // The number of its trial in a search, from 1.
    "trial",
];

fn build(runs: &[RunState]) -> CsvFile {
    let keys =
        runs.iter().flat_map(|run| run.entry.settings.keys()).unique().map(String::as_str).collect_vec();
    let measured = runs.iter().flat_map(|run| run.results.keys()).map(String::as_str);
    let results = RESULT_COLUMNS.into_iter().chain(measured).unique().collect_vec();
    let row = |run: &RunState| {
        // One line a run keeps the file fit for grep and wc.
        let error = run.error.as_deref().unwrap_or_default().lines().join(" ");
        let state = [
            spreadsheet_safe(&run.entry.run_id).into(),
            run.status.to_string(),
            spreadsheet_safe(&error).into(),
        ];
        let values = keys.iter().map(|key| run.entry.settings.get(*key));
        let values = values.chain(results.iter().map(|name| run.results.get(*name)));
        state.into_iter().chain(values.map(|value| value.map(to_cell).unwrap_or_default())).collect()
    };
    let header = ["run_id", "status", "error"].iter().chain(&keys).chain(&results);
    CsvFile {
        header: header.map(|name| spreadsheet_safe(name).into()).collect(),
        rows: runs.iter().map(row).collect(),
    }
}

/// The rows of `runs.csv` with numbers as numbers, and with null for an empty cell.
pub fn typed_rows(runs: &[RunState]) -> Vec<Columns> {
    let CsvFile { header, rows } = build(runs);
    rows.iter()
        .map(|row| header.iter().cloned().zip(row.iter().map(|cell| from_cell(cell))).collect())
        .collect()
}

/// Each table has a hidden copy, which shows whether somebody has saved the table since, and what it held before.
fn hidden_copy(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}", path.file_name().unwrap_or_default().display()))
}

/// The table as vecsweep last wrote it, unless it has been removed. A table of format 1 has no copy.
pub fn read_as_written(path: &Path) -> Option<CsvFile> {
    [hidden_copy(path), path.into()]
        .iter()
        .filter(|_| path.exists())
        .find_map(|path| CsvFile::read(path).ok()?)
}

/// Makes the file hold `runs`, or removes it if there are none. A version that somebody else saved is kept.
pub fn update(path: &Path, runs: &[RunState], earlier: &mut Earlier) -> anyhow::Result<()> {
    replace_own(path, (!runs.is_empty()).then(|| build(runs).to_bytes()).transpose()?, earlier)
}

/// As `update`, for any file that vecsweep keeps renewing.
pub fn replace_own(path: &Path, new: Option<Vec<u8>>, earlier: &mut Earlier) -> anyhow::Result<()> {
    let content = |path: &Path| path.is_file().then(|| fs::read(path).ok()).flatten();
    let found = content(path);
    let copy = hidden_copy(path);
    let last_written = content(&copy);
    if found != last_written && found != new {
        earlier.keep(path)?;
    }
    for (path, old) in [(path, found), (&copy, last_written)] {
        match &new {
            _ if new == old => {}
            Some(bytes) => atomic::write(path, |out| out.write_all(bytes))?,
            None => _ = atomic::remove(path)?,
        }
    }
    Ok(())
}
