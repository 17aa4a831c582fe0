//! `sweep.json`: the runs that an experiment's spec asked for.

use std::path::Path;
use std::time::SystemTime;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::folder::is_plain_name;
use super::rows::Columns;
use super::search::SearchRecord;
use super::versioned::{read_json, write_json};

pub const FILE_NAME: &str = "sweep.json";

/// A run that the spec asked for when it was last run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunEntry {
    pub run_id: String,
    pub label: String,
    pub settings: Columns,
    /// The digest of the evaluation sets that its scores must come from. A superseded run has none.
    pub scoring: Option<String>,
    /// In a search, the number of its trial, from 1 in the order of drawing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub runs: Vec<RunEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
}

/// What a running search has left.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Budget {
    /// It is `None` if only time limits it.
    pub undrawn_runs: Option<usize>,
    pub deadline: Option<SystemTime>,
}

impl SearchRecord {
    /// It gives `None` for the folder of a plain sweep, and for one that has only its `runs.csv`.
    pub fn read(experiment_dir: &Path) -> anyhow::Result<Option<Self>> {
        Ok(Index::read(experiment_dir)?.and_then(|index| index.search))
    }
}

impl Index {
    pub fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let index: Option<Self> = read_json(&path)?;
        let mut runs = index.iter().flat_map(|index| &index.runs);
        ensure!(
            runs.all(|run| is_plain_name(&run.run_id)),
            "{} names a run outside its folder",
            path.display()
        );
        Ok(index)
    }

    pub fn write(&self, folder: &Path) -> anyhow::Result<()> {
        write_json(&folder.join(FILE_NAME), self)
    }

    /// Adds `runs`, each in the place of any entry with its id.
    pub fn merge(&mut self, runs: Vec<RunEntry>) {
        let mut places: std::collections::HashMap<_, _> =
            self.runs.iter().map(|run| run.run_id.clone()).zip(0..).collect();
        for run in runs {
            match places.remove(&run.run_id) {
                Some(place) => self.runs[place] = run,
                None => self.runs.push(run),
            }
        }
    }
}
