//! `manifest.json`: how a run was made and how it ended. Only the runner that holds the run's claim writes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Columns, RunFolder};
use crate::cluster::RankInfo;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Done,
    Running,
    #[default]
    Pending,
    Interrupted,
    Diverged,
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub run_id: String,
    pub status: Status,
    pub error: Option<String>,
    pub started: String,
    pub build: String,
    pub commit: Option<String>,
    pub mpi_library: Option<String>,
    pub simd: Option<String>,
    pub launch: String,
    /// Only variables that are known to hold no secret.
    pub environment: BTreeMap<String, String>,
    pub ranks: Vec<RankInfo>,
    /// As written, in the form of `runs.csv`.
    pub settings: Columns,
    /// What each `auto` became.
    pub pinned: BTreeMap<String, toml::Value>,
    pub results: Columns,
    pub scores: Columns,
    /// A digest of the sets and the limit behind `scores`.
    pub scored_with: String,
    /// The format of the outputs that training wrote, and how often it scored.
    pub trained_format: String,
    pub scored_during: usize,
    /// File names in the run's folder.
    pub outputs: Vec<String>,
}

impl Manifest {
    pub fn read(folder: &RunFolder) -> anyhow::Result<Option<Self>> {
        crate::record::read_json(&folder.manifest())
    }

    pub fn write(&self, folder: &RunFolder) -> anyhow::Result<()> {
        crate::record::write_json(&folder.manifest(), self)
    }
}
