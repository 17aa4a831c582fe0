//! What a running job tells its runner: lines of JSON on standard output, which every launcher forwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::manifest::Status;
use super::rows::Columns;
use crate::io::Progress;

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Note(String),
    Started(Started),
    Progress(Progress),
    /// Work was done since the last event.
    Alive,
    Finished {
        results: Columns,
        scoring: String,
        scores: Columns,
    },
    Ended {
        status: Status,
        error: String,
    },
}

/// What is settled when training begins.
#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub pinned: BTreeMap<String, toml::Value>,
    pub ranks: Vec<Columns>,
    pub simd: String,
    pub results: Columns,
}

/// Tells our lines from those of an MPI library or a login script.
const MARK: &str = "@vecsweep ";

impl Event {
    pub fn to_line(&self) -> String {
        format!("{MARK}{}\n", serde_json::to_string(self).expect("an event is plain data"))
    }

    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(MARK)?.1).ok()
    }
}
