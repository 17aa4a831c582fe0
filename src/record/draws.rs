//! `trials/DIGEST.json`: the trials that a study has drawn, so that it resumes with them under any `--jobs`.
//!
//! The digest covers all that the draws depend on, so another spec has another file. The file may lag behind the
//! search. What it lacks after a kill is drawn again, which gives the same trials.

use serde::{Deserialize, Serialize};

use super::experiment::Experiment;
use super::versioned::{read_json, unless_damaged, write_json};
use crate::io::atomic;

const FOLDER: &str = "trials";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draws {
    /// How long the whole search has run, over all its commands.
    pub spent_s: f64,
    pub trials: Vec<Draw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    /// For each searched key, its place among its values from 0 to 1.
    pub positions: Vec<f64>,
    /// The number of leading trials whose results decide its values and its pruning.
    pub seen: usize,
}

impl Draws {
    pub fn read(experiment: &Experiment, digest: &str) -> anyhow::Result<Self> {
        let path = experiment.0.join(FOLDER).join(format!("{digest}.json"));
        Ok(unless_damaged(read_json(&path))?.unwrap_or_default())
    }

    pub fn write(&self, experiment: &Experiment, digest: &str) -> anyhow::Result<()> {
        let folder = experiment.0.join(FOLDER);
        atomic::create_folder(&folder)?;
        write_json(&folder.join(format!("{digest}.json")), self)
    }
}
