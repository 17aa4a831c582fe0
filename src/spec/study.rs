//! A study: the search at one point of a sweep. A spec whose sweep has only seeds has one.

use itertools::Itertools;
use toml::Value;

use super::assignment::Assignment;
use super::run::{RunSpec, to_cell};
use super::search::SearchSettings;
use super::space::{Dimension, Domain, Range};

#[derive(Clone, Debug)]
pub struct Search {
    pub settings: SearchSettings,
    /// Every searched key.
    pub space: Vec<Dimension>,
    pub studies: Vec<Study>,
}

#[derive(Clone, Debug)]
pub struct Study {
    /// One for each seed. A trial lays its values over these.
    pub runs: Vec<RunSpec>,
    /// The searched keys that its model has and its point does not set. Without any, it is one plain run.
    pub space: Vec<Dimension>,
    /// The rules of `[[sweep.exclude]]` that name a searched key.
    pub(super) exclusions: Vec<Vec<Assignment>>,
}

impl Study {
    /// What decides its draws, besides its runs. Stored draws are found by this, so its form must not change.
    pub fn identity(&self) -> String {
        let dimension = |Dimension { key, domain, .. }: &Dimension| match domain {
            Domain::Choice(values) => format!("{} in {}", key.name, values.iter().join(",")),
            Domain::Range(Range { min, max, log, integer }) => {
                format!("{} {min} {max} {log} {integer}", key.name)
            }
        };
        let rule = |rule: &Vec<Assignment>| {
            rule.iter().map(|own| format!("{}={}", own.key.name, own.value)).join(" ")
        };
        self.space.iter().map(dimension).chain(self.exclusions.iter().map(rule)).join("\n")
    }

    /// Leaves out those of a value for each searched key that do not apply, given the others.
    pub fn applicable(&self, values: Vec<Value>) -> Vec<Option<Value>> {
        let mut values: Vec<_> = values.into_iter().map(Some).collect();
        // A key that is left out goes back to the spec's value, which can change what else applies.
        while let Some(index) = self.first_inapplicable(&values) {
            values[index] = None;
        }
        values
    }

    fn first_inapplicable(&self, values: &[Option<Value>]) -> Option<usize> {
        let cell = |name: &str| {
            let drawn = self.drawn(values).find(|(drawn, _)| *drawn == name);
            drawn.map_or_else(|| self.runs[0].cell(name), |(_, value)| to_cell(value))
        };
        self.space.iter().zip(values).position(|(dimension, value)| {
            value.is_some() && dimension.key.condition.is_some_and(|condition| !(condition.holds)(&cell))
        })
    }

    /// The keys that have a value, with it.
    pub fn drawn<'a>(
        &'a self,
        values: &'a [Option<Value>],
    ) -> impl Iterator<Item = (&'static str, &'a Value)> {
        self.space
            .iter()
            .zip(values)
            .filter_map(|(dimension, value)| Some((dimension.key.name, value.as_ref()?)))
    }

    /// A run for each seed, unless the values conflict or are excluded.
    pub fn runs_with(&self, values: &[Option<Value>]) -> Option<Vec<RunSpec>> {
        let with_values = |base: &RunSpec| {
            let run = base.with(self.drawn(values).map(|(name, value)| (name, value.clone())));
            let is_allowed = run.conflict().is_none() && !self.exclusions.iter().any(|rule| run.has(rule));
            is_allowed.then_some(run)
        };
        self.runs.iter().map(with_values).collect()
    }
}
