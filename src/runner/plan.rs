//! From a sweep to runs with ids. Everything that can be checked before training is checked here.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::bail;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::io::Observer;
use crate::models::{CATALOG, Input, Output, Scoring, Trainer, trainer_of};
use crate::record::{Columns, Experiment, Listing, RESULT_COLUMNS};
use crate::spec::{Expectation, Key, Role, RunSpec, Sweep, unknown_key};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedRun {
    pub id: String,
    pub label: String,
    #[serde(serialize_with = "write_spec", deserialize_with = "read_spec")]
    pub spec: RunSpec,
    pub input: Input,
    /// A digest of what decides its scores; empty if it has none.
    pub scoring: String,
}

fn write_spec<S: Serializer>(spec: &RunSpec, serializer: S) -> Result<S::Ok, S::Error> {
    spec.to_toml().serialize(serializer)
}

fn read_spec<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RunSpec, D::Error> {
    RunSpec::from_toml(&CATALOG, &String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl PlannedRun {
    /// Its settings as columns of `runs.csv`.
    pub fn settings(&self) -> Columns {
        let keys = self.spec.keys().map(|key| (key.name.to_owned(), self.spec.cell(key.name).into()));
        [("model".to_owned(), self.spec.model().name.into())].into_iter().chain(keys).collect()
    }

    pub fn trainer(&self) -> &'static dyn Trainer {
        trainer_of(&self.spec)
    }

    pub fn outputs(&self) -> Vec<Output> {
        self.trainer().outputs(&self.spec, &self.input)
    }

    /// Its id and label, for messages.
    pub fn name(&self) -> String {
        format!("{} {}", self.id, self.label).trim_end().to_owned()
    }
}

pub struct Plan {
    pub name: String,
    pub experiment: Experiment,
    pub runs: Vec<PlannedRun>,
    pub axes: Vec<&'static Key>,
    pub expectations: Vec<Expectation>,
}

/// Remembers inputs and evaluation sets, since most runs share theirs.
#[derive(Default)]
pub struct Planner {
    inputs: HashMap<String, Input>,
    scorings: HashMap<String, Scoring>,
}

impl Planner {
    pub fn plan(&mut self, sweep: Sweep, results: &Path, observer: &dyn Observer) -> anyhow::Result<Plan> {
        let mut score_columns = BTreeSet::new();
        let mut runs = Vec::new();
        for spec in &sweep.runs {
            let trainer = trainer_of(spec);
            let cells = |wanted: fn(&Key) -> bool| {
                spec.keys().filter(|key| wanted(key)).map(|key| spec.cell(key.name)).join("\0")
            };
            let scoring = remembered(&mut self.scorings, cells(|key| key.split().0 == "eval"), || {
                trainer.saved_model().scoring(spec, observer)
            })?;
            score_columns.extend(scoring.columns);
            let scoring = scoring.digest;
            let read_by =
                cells(|key| key.role == Role::Input || key.split().0 == "corpus") + spec.model().name;
            let input = remembered(&mut self.inputs, read_by, || trainer.input(spec, observer))?;
            let id = run_id(spec.model().revision, &input, spec);
            runs.push(PlannedRun { id, label: sweep.label(spec), spec: spec.clone(), input, scoring });
        }
        check_columns(&sweep, &score_columns)?;
        check_axes(&sweep.axes, &runs)?;
        let runs = runs.into_iter().unique_by(|run| run.id.clone()).collect();
        let experiment = Experiment(results.join(&sweep.name));
        Ok(Plan { name: sweep.name, experiment, runs, axes: sweep.axes, expectations: sweep.expectations })
    }
}

fn run_id(revision: u32, input: &Input, spec: &RunSpec) -> String {
    let identity = format!("{revision}\n{}\n{}", input.fingerprint, spec.identity());
    // The letter keeps an id such as 0123e456 from being read as a number.
    format!("r{}", &blake3::hash(identity.as_bytes()).to_hex()[..12])
}

/// Points with one id are one run, so all but the first along such an axis would be dropped.
fn check_axes(axes: &[&Key], runs: &[PlannedRun]) -> anyhow::Result<()> {
    let mut first_with_id = HashMap::new();
    for run in runs {
        let first = *first_with_id.entry(&run.id).or_insert(run);
        let differs = |key: &&&Key| {
            key.role == Role::NotHashed && first.spec.value(key.name) != run.spec.value(key.name)
        };
        if let Some(Key { name, .. }) = axes.iter().find(differs) {
            bail!("`{name}` does not change what is trained, so it cannot be an axis of its own");
        }
    }
    Ok(())
}

fn remembered<T: Clone>(
    memory: &mut HashMap<String, T>,
    key: String,
    find: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    if !memory.contains_key(&key) {
        memory.insert(key.clone(), find()?);
    }
    Ok(memory[&key].clone())
}

/// Refuses an expectation that could never be judged.
fn check_columns(sweep: &Sweep, scores: &BTreeSet<String>) -> anyhow::Result<()> {
    let own = sweep.runs[0].model().metrics.iter().map(|metric| metric.column);
    let known = RESULT_COLUMNS.into_iter().chain(own).chain(scores.iter().map(String::as_str)).collect_vec();
    for Expectation { column, origin, .. } in &sweep.expectations {
        if !known.contains(&column.as_str()) {
            return Err(unknown_key(column, known, origin).into());
        }
    }
    Ok(())
}

impl Plan {
    /// Lists the runs in the experiment's folder.
    pub fn register(&self) -> anyhow::Result<()> {
        let listing = |run: &PlannedRun| Listing {
            run_id: run.id.clone(),
            label: run.label.clone(),
            settings: run.settings(),
            scoring: Some(run.scoring.clone()),
        };
        self.experiment.register(self.runs.iter().map(listing).collect())
    }

    /// Why runs that an earlier release has trained are to be trained again, if any are.
    pub fn revision_note(&self) -> Option<String> {
        let begun = |id: &str| self.experiment.folder(id).manifest().exists();
        let outdated = |run: &&PlannedRun| {
            let mut earlier = (0..run.spec.model().revision).map(|old| run_id(old, &run.input, &run.spec));
            !begun(&run.id) && earlier.any(|id| begun(&id))
        };
        let outdated = self.runs.iter().filter(outdated).collect_vec();
        let model = outdated.first()?.spec.model().name;
        Some(format!(
            "this release of vecsweep trains [{model}] differently, so what an earlier one trained here ({} of {} runs) \
             is trained again under a new id. The old folders stay as they are, listed in superseded.csv",
            outdated.len(),
            self.runs.len()
        ))
    }

    /// Values of an axis that give the same run, each time with the reason.
    pub fn inert_axes(&self) -> Vec<String> {
        let notes = |key: &&'static Key| {
            let by_value = self.runs.iter().into_group_map_by(|run| run.spec.cell(key.name));
            let reason = |run: &&PlannedRun| run.trainer().no_effect_reason(key.name, &run.spec, &run.input);
            let values = self.runs.iter().map(|run| run.spec.cell(key.name)).unique();
            let inert = values.filter_map(|value| {
                Some((by_value[&value].iter().map(reason).collect::<Option<BTreeSet<_>>>()?, value))
            });
            let alike = inert.into_group_map().into_iter().filter(|(_, values)| values.len() > 1).sorted();
            let note = |(reasons, values): (BTreeSet<String>, Vec<String>)| {
                format!(
                    "{} = {} make no difference: {}",
                    key.name,
                    values.join(", "),
                    reasons.iter().join("; ")
                )
            };
            alike.map(note).collect_vec()
        };
        self.axes.iter().flat_map(notes).collect()
    }
}
