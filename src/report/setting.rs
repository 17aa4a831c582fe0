//! The values of settings: their order, their short forms and conditions on them.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::numbers::abbreviated;
use super::runs::{Run, Runs};
use crate::spec::{Bytes, Origin, Period, SpecError, unknown_key};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Unit {
    None,
    Words,
    Seconds,
    Bytes,
}

/// Sorts by unit, then by amount.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Quantity {
    pub unit: Unit,
    pub amount: f64,
}

impl Quantity {
    pub fn parse(cell: &str) -> Option<Self> {
        let (unit, amount) = match (cell.parse::<f64>(), cell.parse(), cell.parse()) {
            (Ok(number), ..) => (Unit::None, number),
            (_, Ok(Period::Words(words)), _) => (Unit::Words, words.0 as f64),
            (_, Ok(Period::Time(time)), _) => (Unit::Seconds, time.0.as_secs_f64()),
            (.., Ok(Bytes(bytes))) => (Unit::Bytes, bytes as f64),
            _ => return None,
        };
        amount.is_finite().then_some(Self { unit, amount })
    }
}

/// A cell as a legend or a tick shows it.
pub fn short_form(cell: &str) -> String {
    const LONGEST: usize = 28;
    let length = cell.chars().count();
    match Quantity::parse(cell) {
        Some(Quantity { unit: Unit::Words, amount }) => format!("{} words", abbreviated(amount)),
        _ if cell.is_empty() => "unset".into(),
        // Paths differ at their end.
        _ if length > LONGEST => ['…'].into_iter().chain(cell.chars().skip(length + 1 - LONGEST)).collect(),
        _ => cell.into(),
    }
}

/// Whether two cells mean the same, as `200k words` and `200000 words` do.
pub fn same(left: &str, right: &str) -> bool {
    left == right || Quantity::parse(left).is_some_and(|left| Quantity::parse(right) == Some(left))
}

/// `COLUMN=VALUE`, from the command line.
#[derive(Clone, Debug)]
pub struct Condition {
    pub(super) column: String,
    pub(super) value: String,
}

impl Condition {
    pub(super) fn holds(&self, run: &Run) -> bool {
        same(run.text(&self.column), &self.value)
    }

    /// Refuses a condition that no run meets.
    pub(super) fn check(&self, runs: &Runs, option: &str) -> Result<(), SpecError> {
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
