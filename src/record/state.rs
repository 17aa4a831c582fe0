//! What a run's manifest and files say of it, measured against what its spec asks for.

use serde_json::Value;

use super::checksum::{Comparison, Condition};
use super::folder::RunFolder;
use super::index::RunEntry;
use super::manifest::{Manifest, Status};
use super::rows::{Columns, eval_digest_cell};

pub struct RunState {
    pub entry: RunEntry,
    pub status: Status,
    pub error: Option<String>,
    /// Which files a finished run no longer has. It stays done, since its results stand.
    pub absence: Option<String>,
    /// The measured columns of `runs.csv`.
    pub results: Columns,
}

impl RunState {
    /// `is_leased` tells whether a live runner holds the run.
    pub(super) fn new(mut entry: RunEntry, manifest: Manifest, folder: &RunFolder, is_leased: bool) -> Self {
        let output_that_is = |wanted: Condition| {
            let condition = |name: &str| manifest.condition(folder, name, Comparison::Size).ok();
            manifest.outputs.iter().find(|name| condition(name) == Some(wanted))
        };
        let digest = entry.scoring.clone().unwrap_or_else(|| manifest.scored_with.clone());
        let scores = manifest.scores_on(&digest);
        let shortfall = match output_that_is(Condition::Changed) {
            Some(name) => Some(format!("{name} is not as it was written")),
            None => scores.is_none().then(|| "it is yet to be scored anew".into()),
        };
        let absence = match output_that_is(Condition::Missing) {
            _ if manifest.status != Status::Done => None,
            _ if !folder.manifest().exists() => Some("its folder is gone".into()),
            _ if manifest.cleaned => Some("cleaned".into()),
            missing => missing.map(|name| format!("{name} is missing")),
        };
        let (status, error) = match (manifest.status, shortfall) {
            (Status::Done, None) => (Status::Done, None),
            _ if is_leased => (Status::Running, None),
            (Status::Done, shortfall) => (Status::Pending, shortfall),
            (Status::Running, _) => (Status::Interrupted, Some("its runner died".into())),
            (status, _) => (status, manifest.error),
        };

        if entry.settings.is_empty() {
            entry.settings = manifest.settings;
        }
        let mut results = manifest.results;
        results.insert("trial".into(), entry.trial.into());
        if let Some(scores) = scores.filter(|scores| !scores.is_empty()) {
            results.insert("eval_digest".into(), eval_digest_cell(&digest).into());
            results.extend(scores);
        }
        Self { entry, status, error, absence, results }
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.results.get(column).and_then(Value::as_f64)
    }
}
