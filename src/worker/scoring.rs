//! Scores during training: when they are due, and whether they end a trial of a search.

use serde_json::Value;

use super::job::Job;
use super::step::EarlyExit;
use crate::record::Columns;

/// Which scores a step is to end with.
pub enum ScoresDue {
    All,
    /// A search needs only its objective, which may be much cheaper than the other scores.
    Only(String),
}

impl ScoresDue {
    pub fn only(&self) -> Option<&str> {
        match self {
            Self::All => None,
            Self::Only(column) => Some(column),
        }
    }
}

impl Job<'_> {
    /// What the step from `before` to `progress` has made due, by `eval.during` or for a search.
    pub fn scores_due(&self, before: f64, progress: f64) -> Option<ScoresDue> {
        let parts = self.run.settings().eval.during as f64 + 1.0;
        if progress >= 1.0 {
            return None;
        }
        if (progress * parts).floor() > (before * parts).floor() {
            return Some(ScoresDue::All);
        }
        let pruning = self.pruning.as_ref()?;
        pruning.reached(before, progress).next().map(|_| ScoresDue::Only(pruning.column.clone()))
    }

    /// Logs the scores that were due, which only rank 0 has. All ranks then leave if they are too poor to go on.
    pub fn take_scores(
        &mut self,
        elapsed_s: f64,
        before: f64,
        progress: f64,
        scores: Option<Columns>,
    ) -> anyhow::Result<()> {
        if let Some(scores) = &scores {
            self.logger.log_scores(elapsed_s, progress, scores)?;
        }
        let Some(pruning) = &self.pruning else { return Ok(()) };
        let reason = scores.and_then(|scores| {
            let column = &pruning.column;
            let score = scores.get(column).and_then(Value::as_f64)?;
            let bound =
                pruning.reached(before, progress).find_map(|check| pruning.missed_bound(check, score))?;
            Some(format!(
                "after {:.0}% of its training, {column} was {score:.2} and needed {bound:.2}",
                100.0 * progress
            ))
        });
        self.cluster.broadcast_json(reason).map_or(Ok(()), |reason| Err(EarlyExit::Pruned(reason).into()))
    }
}
