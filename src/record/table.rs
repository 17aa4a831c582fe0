//! `runs.csv` and `superseded.csv`.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::csv_file::{CsvFile, from_cell, to_cell};
use super::rows::Columns;
use super::state::RunState;
use crate::io::atomic;
use crate::io::text::spreadsheet_safe;

/// Always present, after the keys. A model's own columns and the scores follow them.
pub const RESULT_COLUMNS: [&str; 24] = [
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
];

pub fn build(runs: &[RunState]) -> CsvFile {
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

/// Makes the file hold `table`, or removes it if that has no rows.
pub fn update(path: &Path, table: &CsvFile) -> anyhow::Result<()> {
    if table.rows.is_empty() {
        return atomic::remove(path).map(drop);
    }
    let bytes = table.to_bytes()?;
    let changed = !path.is_file() || fs::read(path).ok().as_ref() != Some(&bytes);
    if changed {
        atomic::write(path, |out| out.write_all(&bytes))?;
    }
    Ok(())
}
