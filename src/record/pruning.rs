//! The terms on which a search lets a trial train. They are fixed before it starts, so the trial stops itself, and no
//! timing can change the outcome.

use serde::{Deserialize, Serialize};

use super::csv_file::{CsvFile, to_cell};
use super::folder::RunFolder;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pruning {
    /// The score that is checked.
    pub column: String,
    pub maximize: bool,
    /// In the order of their progress.
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The run is scored at the first sync that has come this far.
    pub progress: f64,
    /// A worse score ends the run. Without a bound, the score is only logged, for later trials.
    pub bound: Option<f64>,
}

impl Pruning {
    /// Terms under which a run logs the same scores, and always goes on.
    pub fn without_bounds(&self) -> Self {
        let checks = self.checks.iter().map(|&check| Check { bound: None, ..check }).collect();
        Self { checks, ..self.clone() }
    }

    /// The checks that a step from `before` to `progress` reaches.
    pub fn reached(&self, before: f64, progress: f64) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| before < check.progress && check.progress <= progress)
    }

    /// The check's bound, if `score` is worse than that.
    pub fn missed_bound(&self, check: &Check, score: f64) -> Option<f64> {
        // Bounds come from logged scores, so an equal score must be rounded as they were.
        let logged = |number: f64| to_cell(&number.into()).parse().unwrap_or(number);
        let score = logged(score);
        check.bound.map(logged).filter(|&bound| if self.maximize { score < bound } else { score > bound })
    }

    /// The run's logged score at each check, as far as it has come.
    pub fn logged_scores(&self, folder: &RunFolder) -> Vec<f64> {
        let log = CsvFile::read(&folder.scores()).ok().flatten().unwrap_or_default();
        let number = |row: &[String], column: &str| log.cell(row, column).parse::<f64>().ok();
        let score_at = |check: &Check| {
            let row = log.rows.iter().find(|row| number(row, "progress") >= Some(check.progress))?;
            number(row, &self.column)
        };
        self.checks.iter().map_while(score_at).collect()
    }

    /// Whether these terms would end a run that has logged these scores.
    pub fn would_prune(&self, scores: &[f64]) -> bool {
        self.checks.iter().zip(scores).any(|(check, &score)| self.missed_bound(check, score).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_worse_score_misses_a_bound_that_was_read_from_a_log() {
        let check = Check { progress: 0.5, bound: Some(66.6666667) };
        for (maximize, worse) in [(true, 66.6), (false, 66.7)] {
            let pruning = Pruning { column: "eval.men".into(), maximize, checks: vec![check] };
            assert!(pruning.would_prune(&[worse]) && !pruning.would_prune(&[200.0 / 3.0]));
        }
    }
}
