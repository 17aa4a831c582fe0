//! The column that a search optimises, and how a trial's runs give its value.

use itertools::Itertools;

use super::observation::{Observation, Outcome};
use super::pruner;
use super::trials::Trial;
use crate::record::{Check, Experiment, Pruning, Status, to_cell};

pub struct Objective {
    pub column: String,
    pub maximize: bool,
}

impl Objective {
    /// Turns a number of the column into one where higher is better, and back.
    pub fn signed(&self, number: f64) -> f64 {
        if self.maximize { number } else { -number }
    }

    /// A trial's value as `runs.csv` would have it.
    pub fn cell(&self, value: f64) -> String {
        to_cell(&self.signed(value).into())
    }

    /// The terms for a trial that learns from `history`.
    pub fn pruning(&self, history: &[&Observation]) -> Pruning {
        let signed = |check: Check| Check { bound: check.bound.map(|bound| self.signed(bound)), ..check };
        let checks = pruner::checks(history).into_iter().map(signed).collect();
        Pruning { column: self.column.clone(), maximize: self.maximize, checks }
    }

    /// The column with the share of its evaluation set that a score rests on.
    pub fn coverage_column(&self) -> Option<String> {
        self.column.strip_prefix("eval.").map(|set| format!("coverage.{set}"))
    }

    /// It reads the runs' files, so a trial that an earlier command ran gives the same as it did then.
    ///
    /// `endings` tell how the runs ended. Their states cannot, since any runner's lease makes a run look as if it ran.
    pub fn observe(
        &self,
        experiment: &Experiment,
        trial: &Trial,
        endings: &[Status],
    ) -> anyhow::Result<Observation> {
        let states = experiment.states_of(trial.runs.iter().map(|run| run.entry()).collect())?;
        let mean = |numbers: Vec<f64>| self.signed(numbers.iter().sum::<f64>() / numbers.len() as f64);
        let has = |status| endings.contains(&status);
        let values =
            states.iter().map(|state| state.number(&self.column).filter(|_| state.status == Status::Done));
        let outcome = match values.collect::<Option<_>>() {
            Some(values) => Outcome::Finished(mean(values)),
            None if has(Status::Diverged) => Outcome::Diverged,
            None if has(Status::Pruned) => Outcome::Pruned,
            None => Outcome::Failed,
        };

        let checks = self.pruning(&[]);
        let curves =
            trial.runs.iter().map(|run| checks.logged_scores(&experiment.folder(&run.id))).collect_vec();
        let at_check = |index| curves.iter().map(|curve| curve.get(index).copied()).collect::<Option<_>>();
        Ok(Observation {
            point: trial.point.clone(),
            curve: (0..).map_while(at_check).map(mean).collect(),
            outcome,
        })
    }
}
