//! `runs.csv` and `superseded.csv`.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::RunState;
use crate::io::atomic;
use crate::io::text::spreadsheet_safe;

/// Always present, after the keys. A model's own columns and the scores follow them.
pub const RESULT_COLUMNS: [&str; 21] = [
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
];

/// Makes the file hold `runs`, or removes it if there are none. Tells whether that changed it.
pub fn update(path: &Path, runs: &[RunState]) -> anyhow::Result<bool> {
    if runs.is_empty() {
        return Ok(atomic::if_present(fs::remove_file(path))?.is_some());
    }
    let keys =
        runs.iter().flat_map(|run| run.listing.settings.keys()).unique().map(String::as_str).collect_vec();
    let measured = runs.iter().flat_map(|run| run.results.keys()).map(String::as_str);
    let results = RESULT_COLUMNS.into_iter().chain(measured).unique().collect_vec();

    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["run_id", "status", "error"].iter().chain(&keys).chain(&results))?;
    for run in runs {
        // One line a run keeps the file fit for grep and wc.
        let error = run.error.as_deref().unwrap_or_default().lines().join(" ");
        let state =
            [run.listing.run_id.clone(), run.status.to_string(), spreadsheet_safe(&error).into_owned()];
        let values = keys.iter().map(|key| run.listing.settings.get(*key));
        let values = values.chain(results.iter().map(|name| run.results.get(*name)));
        table
            .write_record(state.into_iter().chain(values.map(|value| value.map(cell).unwrap_or_default())))?;
    }
    let table = table.into_inner()?;
    let changed = fs::read(path).ok().as_ref() != Some(&table);
    if changed {
        atomic::write(path, |out| out.write_all(&table))?;
    }
    Ok(changed)
}

/// A value as a CSV cell. Measurements keep nine digits, which is more than any of them has.
pub fn cell(value: &Value) -> String {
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
