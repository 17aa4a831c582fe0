//! `[search]`: what to optimise, how, and for how long.

use serde::Deserialize;
use toml::{Table, Value};

use super::assignment::Assignment;
use super::error::{Origin, SpecError};
use super::keys::{Key, MANY, keys};
use super::settings::choices;
use super::units::Time;
use super::value_type::ValueType::{self, Choice, Flag, Integer, Text};

/// They belong to a spec and not to its runs, so no catalog has them.
pub const SEARCH_KEYS: &[Key] = keys! {
    NotHashed "search.maximize": Text, "", "The result column of `runs.csv` that is to be as high as possible.";
    NotHashed "search.minimize": Text, "", "The column that is to be as low as possible, in place of `maximize`.";
    NotHashed "search.trials": Integer(1, MANY), "", "The most trials, for each point of `[sweep]`.";
    NotHashed "search.time": ValueType::Time, "", "No trial is drawn after the search has run for this long, over all its commands.";
    NotHashed "search.sampler": Choice(&["tpe", "random"]), "'tpe'", "`tpe` draws near the best trials so far.";
    NotHashed "search.prune": Flag, "true", "Whether trials that score badly in training are stopped early. Only the scores of `[eval]` allow that.";
};

pub(super) const DIRECTIONS: [&str; 2] = ["search.maximize", "search.minimize"];

choices! {
    Sampler { Tpe, Random }
}

#[derive(Clone, Debug)]
pub struct SearchSettings {
    /// A result column of `runs.csv`.
    pub objective: String,
    pub maximize: bool,
    /// At least one of `trials` and `time` is set.
    pub trials: Option<usize>,
    pub time: Option<Time>,
    pub sampler: Sampler,
    pub prune: bool,
    /// Where the objective was written.
    pub(crate) origin: Origin,
}

impl SearchSettings {
    /// Later assignments win. `whole` is blamed for what is missing.
    pub(super) fn new(assignments: &[Assignment], whole: &Origin) -> Result<Self, SpecError> {
        #[derive(Deserialize)]
        struct Fields {
            trials: Option<usize>,
            time: Option<Time>,
            sampler: Sampler,
            prune: bool,
        }
        let defaults = SEARCH_KEYS.iter().filter_map(|key| Some((key, key.default.parse::<Value>().ok()?)));
        let written = assignments.iter().map(|assignment| (assignment.key, assignment.value.clone()));
        let table: Table =
            defaults.chain(written).map(|(key, value)| (key.split().1.into(), value)).collect();
        let Fields { trials, time, sampler, prune } =
            table.try_into().expect("the keys and their types agree");

        let Some(objective) =
            assignments.iter().rfind(|assignment| DIRECTIONS.contains(&assignment.key.name))
        else {
            return Err(
                whole.error("[search] needs `maximize` or `minimize`: a result column such as \"eval.men\"")
            );
        };
        if trials.is_none() && time.is_none() {
            return Err(whole.error("[search] needs a budget: `trials`, `time` or both"));
        }
        Ok(Self {
            objective: objective.value.as_str().expect("it is text").trim().into(),
            maximize: objective.key.name == "search.maximize",
            trials,
            time,
            sampler,
            prune,
            origin: objective.origin.clone(),
        })
    }
}
