//! Keeps the speeds of runs that shared a host apart from those of runs that had it to themselves.
//!
//! A report times one kind of run only. The other kind loses its speeds here, before anything is computed, so no
//! table or plot can mix them. Its other results count as usual.

use itertools::Itertools;

use super::run_table::{RunRow, RunTable};
use crate::spec::Metric;

const CONCURRENT: &str = "concurrent";

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Alone,
    Shared,
}

impl Timing {
    /// Releases without the column trained one run at a time.
    fn of(run: &RunRow) -> Self {
        if run.number(CONCURRENT) > Some(1.0) { Self::Shared } else { Self::Alone }
    }

    /// That of most finished runs. A tie goes to the undisturbed ones.
    pub fn commonest(runs: &RunTable) -> Self {
        let shared = runs.finished().filter(|run| Self::of(run) == Self::Shared).count();
        if 2 * shared > runs.finished().count() { Self::Shared } else { Self::Alone }
    }

    /// Completes "runs that".
    pub fn description(self) -> &'static str {
        match self {
            Self::Alone => "had a host to themselves",
            Self::Shared => "shared a host",
        }
    }

    /// Empties the speeds of the runs of the other kind.
    pub fn apply(self, runs: &mut RunTable) {
        let is_speed =
            |column: &str| Metric::is_speed(column, runs.models.iter().flat_map(|model| model.metrics));
        let speeds = runs.columns.iter().filter(|column| is_speed(column)).cloned().collect_vec();
        let any_shared = runs.rows.iter().any(|run| Self::of(run) == Self::Shared);
        for run in &mut runs.rows {
            // A run that has not ended may yet turn out to be of either kind.
            let is_unknown = any_shared && !run.is_done() && run.text(CONCURRENT).is_empty();
            run.is_timed = Self::of(run) == self && !is_unknown;
            if !run.is_timed {
                speeds.iter().for_each(|column| _ = run.set(column, String::new()));
            }
        }
    }

    /// Says that the speeds were disturbed, if they were.
    pub fn note(self, runs: &RunTable) -> Option<String> {
        let counts = runs.finished().filter(|run| run.is_timed).filter_map(|run| run.number(CONCURRENT));
        let (least, most) = counts.minmax().into_option().filter(|_| self == Self::Shared)?;
        let range = [least, most].iter().dedup().join(" to ");
        Some(format!(
            "Speeds were measured with {range} runs on a host at once. Use --jobs 1 for undisturbed ones."
        ))
    }

    /// Says whose speeds are left out. `which` names the runs.
    pub fn warning(self, runs: &RunTable, which: &str) -> Option<String> {
        let untimed = runs.finished().filter(|run| !run.is_timed).collect_vec();
        let other = Self::of(untimed.first()?);
        Some(format!(
            "Speeds are those of runs that {}. They leave out {} of {} {which}, which {}.",
            self.description(),
            untimed.len(),
            runs.finished().count(),
            other.description(),
        ))
    }
}

/// Says how to get a report on the speeds that are left out.
pub fn advice(runs: &RunTable) -> String {
    let cells = runs.finished().filter(|run| !run.is_timed).map(|run| run.text(CONCURRENT)).unique().sorted();
    format!("To see theirs, add {}.", cells.map(|cell| format!("--where {CONCURRENT}={cell}")).join(" "))
}
