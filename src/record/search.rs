//! What `sweep.json` says of the search that made an experiment's runs.
//!
//! A trial is one draw of the searched keys. Its runs differ only in their seed, and its value is their mean in the
//! objective's column. Each point of a `[sweep]` beside the search, seeds aside, has its own trials from 1 on. So a
//! trial is the runs of `runs.csv` that share `trial` and all settings but `seed`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRecord {
    /// The column of `runs.csv` that is optimised. A pruned run has no score there, only a curve in `scores.csv`.
    pub objective: String,
    /// Whether higher values of the objective are better.
    pub maximize: bool,
    /// The searched keys, in the spec's order.
    pub space: Vec<SearchedKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchedKey {
    /// Its column in `runs.csv`. A trial that the key does not apply to has its default there, or nothing.
    pub key: String,
    pub values: SearchedValues,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum SearchedValues {
    /// One of these, in no order. Each is spelled as its cell in `runs.csv`.
    Choice { cells: Vec<String> },
    /// A number from `min` to `max`, both included. With `log`, equal ratios count as equal distances.
    Range { min: f64, max: f64, log: bool, integer: bool },
}
