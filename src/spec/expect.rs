//! `[[expect]]`: a bound on a column of `runs.csv`.

use std::path::Path;

use super::assignment::Assignment;
use super::catalog::Catalog;
use super::document::{self, Entry};
use super::error::{Origin, SpecError, unknown_key};
use super::value_type::ValueType;

#[derive(Clone, Debug)]
pub struct Expectation {
    pub column: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Only runs with all these values are held to it.
    pub only: Vec<Assignment>,
    pub origin: Origin,
}

impl Expectation {
    pub(super) fn read(
        catalog: &Catalog,
        origin: Origin,
        entries: Vec<Entry>,
        folder: &Path,
    ) -> Result<Self, SpecError> {
        let mut expect = Self { column: String::new(), min: None, max: None, only: Vec::new(), origin };
        for entry in document::values(entries) {
            let (name, value, origin) = entry?;
            let invalid = |form: &str| origin.error(format!("{name} = {value} is not valid: use {form}"));
            let bound =
                ValueType::Number(f64::MIN, f64::MAX).canonical(&value, folder).and_then(|n| n.as_float());
            match (name.as_str(), name.strip_prefix("where.")) {
                ("column", _) => expect.column = value.as_str().ok_or_else(|| invalid("text"))?.to_owned(),
                ("min", _) => expect.min = Some(bound.ok_or_else(|| invalid("a number"))?),
                ("max", _) => expect.max = Some(bound.ok_or_else(|| invalid("a number"))?),
                (_, Some(key)) => expect.only.push(catalog.assign(key, &value, folder, origin)?),
                _ => return Err(unknown_key(&name, ["column", "min", "max", "where"], &origin)),
            }
        }
        if expect.column.is_empty() || expect.min.or(expect.max).is_none() {
            return Err(expect.origin.error("[[expect]] needs `column`, and `min` or `max`"));
        }
        if expect.min.zip(expect.max).is_some_and(|(min, max)| min > max) {
            return Err(expect.origin.error("[[expect]] has `min` above `max`, so nothing can meet it"));
        }
        Ok(expect)
    }

    pub fn is_met_by(&self, value: f64) -> bool {
        self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max)
    }
}
