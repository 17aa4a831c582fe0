//! Conditions on the cells of `runs.csv`, from `--where` and `--baseline`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::quantity::same;
use super::run_table::{RunRow, RunTable};
use crate::spec::{Origin, SpecError, unknown_key};

/// `COLUMN=VALUE`, from the command line.
#[derive(Clone, Debug)]
pub struct Condition {
    pub column: String,
    pub value: String,
}

impl Condition {
    pub(super) fn holds(&self, run: &RunRow) -> bool {
        same(run.text(&self.column), &self.value)
    }

    /// Refuses a condition that no run meets.
    pub(super) fn check(&self, runs: &RunTable, option: &str) -> Result<(), SpecError> {
        let origin = Origin::new(format!("{option} {self}"));
        if !runs.columns.contains(&self.column) {
            return Err(unknown_key(&self.column, runs.columns.iter().map(String::as_str), &origin));
        }
        if !runs.rows.iter().any(|run| self.holds(run)) {
            let values = runs.values(&self.column).iter().take(12).map(|cell| format!("{cell:?}")).join(", ");
            return Err(origin.error(format!("the runs of {} have only {values}", runs.name)));
        }
        Ok(())
    }
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, value) = text.split_once('=').ok_or("write KEY=VALUE, as in cluster.ranks=1")?;
        Ok(Self { column: column.trim().into(), value: value.trim().trim_matches('"').into() })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.column, self.value)
    }
}

/// Keeps the runs that meet the conditions. Several conditions on one column are alternatives.
pub fn select(runs: &mut RunTable, conditions: &[Condition]) -> Result<(), SpecError> {
    conditions.iter().try_for_each(|condition| condition.check(runs, "--where"))?;
    for alternatives in conditions.iter().into_group_map_by(|condition| &condition.column).values() {
        runs.rows.retain(|run| alternatives.iter().any(|condition| condition.holds(run)));
    }
    if runs.rows.is_empty() && !conditions.is_empty() {
        let wanted = conditions.iter().join(" and ");
        return Err(SpecError(format!("--where: no run of {} has {wanted}", runs.name)));
    }
    Ok(())
}
