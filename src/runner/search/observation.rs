//! What a search knows of a trial that has ended.

use std::cmp::Ordering;

/// For each searched key, its place among its values from 0 to 1. It is `None` if the key does not apply.
pub type Point = Vec<Option<f64>>;

/// Scores are means over the trial's seeds, with their sign set so that higher is better.
#[derive(Clone, Debug)]
pub struct Observation {
    pub point: Point,
    /// Its score at each of the pruner's checks that it reached.
    pub curve: Vec<f64>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Finished(f64),
    Pruned,
    Diverged,
    /// It failed, or has no number in the objective's column.
    Failed,
}

impl Observation {
    pub fn value(&self) -> Option<f64> {
        match self.outcome {
            Outcome::Finished(value) => Some(value),
            _ => None,
        }
    }

    /// Finished trials go by their value. Then come the pruned ones, by how far they came and how they scored there.
    pub fn best_first(&self, other: &Self) -> Ordering {
        let merit = |trial: &Self| match trial.outcome {
            Outcome::Finished(value) => (usize::MAX, value),
            Outcome::Pruned => (trial.curve.len(), trial.curve.last().copied().unwrap_or_default()),
            Outcome::Diverged | Outcome::Failed => (0, 0.0),
        };
        merit(other).partial_cmp(&merit(self)).expect("scores are finite")
    }
}
