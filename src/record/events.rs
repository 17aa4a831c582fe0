//! What a running job tells its runner: JSON in short lines on standard output, which every launcher forwards.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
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
    /// The columns of a run that is about to end as pruned.
    Results(Columns),
    NeedsMemory(NeedsMemory),
    Ended {
        status: Status,
        error: String,
    },
}

/// The error of a run that would fit on its host, but not in the share that it was given. It has trained nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("it needs {:.0}% of its host's memory", (100.0 * fraction_of_host).ceil().min(100.0))]
pub struct NeedsMemory {
    pub fraction_of_host: f64,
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
/// Launchers break long lines: `srun --label` does so at about 1,000 bytes.
const PIECE_BYTES: usize = 400;

impl Event {
    /// Each line has the mark, a number for the event, the number of pieces still to come, and a piece of the JSON.
    pub fn to_lines(&self) -> Vec<String> {
        let json = serde_json::to_string(self).expect("an event is plain data");
        let mut rest = json.as_str();
        let mut pieces = Vec::new();
        while !rest.is_empty() {
            let split = (0..=PIECE_BYTES.min(rest.len())).rev().find_map(|end| rest.split_at_checked(end));
            let (piece, after) = split.expect("a text can be split at its start");
            pieces.push(piece);
            rest = after;
        }
        // Ranks that fail together write at the same time.
        let event = fastrand::u32(..);
        let to_come = (0..pieces.len()).rev();
        pieces
            .iter()
            .zip(to_come)
            .map(|(piece, to_come)| format!("{MARK}{event} {to_come} {piece}\n"))
            .collect()
    }
}

/// What a line of a job's output turns out to be.
#[derive(Debug)]
pub enum Reading {
    Event(Event),
    /// A piece of an event that is not whole yet.
    Piece,
    Other,
}

/// Puts events together again.
#[derive(Default)]
pub struct EventReader {
    unfinished: HashMap<String, String>,
}

impl EventReader {
    pub fn read(&mut self, line: &str) -> Reading {
        let fields = line.split_once(MARK).and_then(|(_label, ours)| ours.splitn(3, ' ').collect_tuple());
        let Some((event, to_come, piece)) = fields else { return Reading::Other };
        let json = self.unfinished.remove(event).unwrap_or_default() + piece.trim_end_matches(['\r', '\n']);
        if to_come != "0" {
            self.unfinished.insert(event.into(), json);
            return Reading::Piece;
        }
        serde_json::from_str(&json).map_or(Reading::Other, Reading::Event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_events_of_two_ranks_survive_labels_and_interleaving() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let parts = ["a", " ", "\"", "\n", "\r", "é", "語", MARK];
            let texts = [(); 2]
                .map(|()| (0..random.usize(..900)).map(|_| parts[random.usize(..parts.len())]).join(""));
            let [first, second] = texts.clone().map(|text| Event::Note(text).to_lines());
            let mut reader = EventReader::default();
            let mut read = Vec::new();
            for line in first.iter().interleave(&second) {
                assert!(line.len() < 512);
                if let Reading::Event(Event::Note(text)) = reader.read(&format!("0: {line}")) {
                    read.push(text);
                }
            }
            assert!(read.iter().sorted().eq(texts.iter().sorted()));
        }
    }
}
