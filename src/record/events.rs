//! What a running job tells its runner: lines of JSON on standard output, which every launcher forwards.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::{Columns, Status};
use crate::cluster::Seat;

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Note(String),
    Started(Started),
    Progress(Progress),
    /// Work was done since the last event.
    Alive,
    Finished {
        results: Columns,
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
    pub ranks: Vec<Seat>,
    pub simd: String,
    pub results: Columns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub share: f64,
    pub elapsed_s: f64,
    pub words_per_s: Option<f64>,
    /// The loss, or the model's own measure, with its name.
    pub measure: Option<(String, f64)>,
}

/// Tells our lines from those of an MPI library or a login script.
const MARK: &str = "@vecsweep ";

impl Event {
    pub fn send(&self) -> io::Result<()> {
        let line = format!("{MARK}{}\n", serde_json::to_string(self)?);
        io::stdout().lock().write_all(line.as_bytes())
    }

    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(MARK)?.1).ok()
    }
}

/// An early end that all ranks have agreed on, so that they can leave in good order.
#[derive(Debug)]
pub enum Halt {
    Diverged(String),
    Interrupted,
}

impl Halt {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Diverged(_) => Status::Diverged,
            Self::Interrupted => Status::Interrupted,
        }
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Diverged(message) => f.write_str(message),
            Self::Interrupted => f.write_str("stopped at a checkpoint"),
        }
    }
}

impl std::error::Error for Halt {}

static PULSE: AtomicBool = AtomicBool::new(false);

/// Shows the stall detector that work is being done. Cheap enough for every block.
pub fn pulse() {
    if !PULSE.load(Ordering::Relaxed) {
        PULSE.store(true, Ordering::Relaxed);
    }
}

pub(super) fn take_pulse() -> bool {
    PULSE.swap(false, Ordering::Relaxed)
}
