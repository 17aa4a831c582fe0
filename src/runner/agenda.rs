//! Where the runner gets its runs from: a sweep's fixed list, or a search.

use super::planned_run::PlannedRun;
use crate::record::{Experiment, Pruning, Status};

pub struct Task {
    pub run: PlannedRun,
    /// It names the run in messages, as in `[3/8] r0123456789ab seed=3`.
    pub heading: String,
    pub pruning: Option<Pruning>,
    /// Whether it is to be trained again even if it has been pruned.
    pub is_forced: bool,
}

impl Task {
    /// A run that another command has pruned is trained again, unless these terms would stop it too.
    pub fn stays_pruned(&self, experiment: &Experiment) -> bool {
        let would_prune =
            |pruning: &Pruning| pruning.would_prune(&pruning.logged_scores(&experiment.folder(&self.run.id)));
        !self.is_forced
            && experiment.is_pruned(&self.run.id)
            && self.pruning.as_ref().is_some_and(would_prune)
    }
}

pub trait Agenda {
    /// It gives `None` if it has nothing more, or nothing until another of its runs has ended.
    fn next(&mut self) -> anyhow::Result<Option<Task>>;

    /// Whether it has given out all its runs.
    fn is_finished(&self) -> bool;

    /// Hears how a run ended, and tells whether that is a success.
    fn ended(&mut self, _run: &PlannedRun, status: Status) -> anyhow::Result<bool> {
        Ok(status == Status::Done)
    }

    /// Writes down what it has decided so far. It is called before the tables are rebuilt.
    fn save(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// A sweep's runs, in their order.
pub struct Listed<'a> {
    runs: &'a [PlannedRun],
    given: usize,
}

impl<'a> Listed<'a> {
    pub fn new(runs: &'a [PlannedRun]) -> Self {
        Self { runs, given: 0 }
    }
}

impl Agenda for Listed<'_> {
    fn next(&mut self) -> anyhow::Result<Option<Task>> {
        let Some(run) = self.runs.get(self.given) else { return Ok(None) };
        self.given += 1;
        let heading = format!("[{}/{}] {}", self.given, self.runs.len(), run.name());
        Ok(Some(Task { run: run.clone(), heading, pruning: None, is_forced: false }))
    }

    fn is_finished(&self) -> bool {
        self.given == self.runs.len()
    }
}
