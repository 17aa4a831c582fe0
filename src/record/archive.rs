//! `archive/RUN_ID.json`: the results of a run whose folder has been removed, recovered from its row.

use std::path::{Path, PathBuf};

use super::csv_file::{CsvFile, from_cell};
use super::folder::{RunFolder, is_plain_name};
use super::index::Index;
use super::manifest::{Manifest, Status};
use super::table::RESULT_COLUMNS;
use super::versioned::write_json;
use crate::io::atomic;
use crate::io::text::unguard;

pub const FOLDER: &str = "archive";

pub fn path(experiment: &Path, run_id: &str) -> PathBuf {
    experiment.join(FOLDER).join(format!("{run_id}.json"))
}

pub fn run_ids(experiment: &Path) -> anyhow::Result<Vec<String>> {
    let names = atomic::list(&experiment.join(FOLDER))?;
    Ok(names.iter().filter_map(|name| name.strip_suffix(".json")).map(str::to_owned).collect())
}

/// Saves each finished row of `table` that has no manifest left, since the table is about to be rebuilt.
pub fn save_rows_without_folder(experiment: &Path, table: &CsvFile, index: &Index) -> anyhow::Result<()> {
    for row in &table.rows {
        let run_id = table.cell(row, "run_id");
        // A pending row with a time was trained, and only waited for new scores or files.
        let status = table.cell(row, "status");
        let finished = status == "done" || (status != "pruned" && !table.cell(row, "train_s").is_empty());
        let is_recorded =
            || RunFolder(experiment.join(run_id)).manifest().exists() || path(experiment, run_id).exists();
        if !finished || !is_plain_name(run_id) || is_recorded() {
            continue;
        }
        let mut manifest = manifest_from(table, row);
        if manifest.scored_with.is_empty() && !manifest.scores.is_empty() {
            // Tables of format 1 have no digest, but their scores were those that the index asked for.
            let entry = index.runs.iter().find(|entry| entry.run_id == run_id);
            manifest.scored_with = entry.and_then(|entry| entry.scoring.clone()).unwrap_or_default();
        }
        atomic::create_folder(&experiment.join(FOLDER))?;
        write_json(&path(experiment, run_id), &manifest)?;
    }
    Ok(())
}

fn manifest_from(table: &CsvFile, row: &[String]) -> Manifest {
    let mut manifest = Manifest { status: Status::Done, ..Manifest::default() };
    // The settings stand before the first of the results.
    let first_result = table.header.iter().position(|name| RESULT_COLUMNS.contains(&&**name)).unwrap_or(0);
    for (index, (column, cell)) in table.header.iter().zip(row).enumerate() {
        match column.split('.').next().unwrap_or_default() {
            "status" | "error" => {}
            "run_id" => manifest.run_id = cell.clone(),
            "eval_digest" => manifest.scored_with = cell.chars().skip(1).collect(),
            _ if index < first_result => _ = manifest.settings.insert(column.clone(), unguard(cell).into()),
            _ if cell.is_empty() => {}
            "eval" | "coverage" => _ = manifest.scores.insert(column.clone(), from_cell(cell)),
            _ => _ = manifest.results.insert(column.clone(), from_cell(cell)),
        }
    }
    manifest
}
