//! From a sweep to runs with ids. Everything that can be checked before training is checked here.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::bail;
use itertools::Itertools;

use super::planned_run::PlannedRun;
use super::site::Site;
use crate::corpus::Pipes;
use crate::io::Observer;
use crate::models::{CATALOG, Input, Scoring, trainer_of};
use crate::record::{Experiment, RESULT_COLUMNS, RunEntry};
use crate::spec::{Expectation, Key, Programs, Role, RunSpec, Sweep, unknown_key};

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
    programs: Programs,
    pipes: Pipes,
    inputs: HashMap<String, Input>,
    scorings: HashMap<String, Scoring>,
}

impl Planner {
    pub fn new(site: &Site) -> Self {
        Self { programs: site.programs.clone(), ..Self::default() }
    }

    pub fn plan(&mut self, sweep: Sweep, results: &Path, observer: &dyn Observer) -> anyhow::Result<Plan> {
        let experiment = Experiment(results.join(&sweep.name));
        check_inputs_are_safe(&sweep, &experiment)?;
        sweep.runs.iter().try_for_each(check_nothing_is_ignored)?;
        let scorings: Vec<_> = sweep.runs.iter().map(|spec| self.scoring(spec, observer)).try_collect()?;
        check_columns(&sweep, &scorings)?;
        let runs: Vec<_> =
            sweep.runs.iter().map(|spec| self.plan_run(spec, sweep.label(spec), observer)).try_collect()?;
        check_axes(&sweep.axes, &runs)?;
        let runs = runs.into_iter().unique_by(|run| run.id.clone()).collect();
        Ok(Plan { name: sweep.name, experiment, runs, axes: sweep.axes, expectations: sweep.expectations })
    }

    pub fn plan_run(
        &mut self,
        spec: &RunSpec,
        label: String,
        observer: &dyn Observer,
    ) -> anyhow::Result<PlannedRun> {
        let invocation = self.programs.invocation(spec)?;
        let spec = &self.pipes.replace_in(spec, observer)?;
        let checked = trainer_of(spec).checked_by_input(spec);
        let is_read =
            |key: &Key| key.role == Role::Input || key.split().0 == "corpus" || checked.contains(&key.name);
        let read_by = cells(spec, is_read) + spec.model().name;
        let input = remembered(&mut self.inputs, read_by, || trainer_of(spec).input(spec, observer))?;
        Ok(PlannedRun::new(spec.clone(), label, input, self.scoring(spec, observer)?.digest, invocation))
    }

    pub fn scoring(&mut self, spec: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Scoring> {
        let scored_by = cells(spec, |key| key.split().0 == "eval");
        remembered(&mut self.scorings, scored_by, || trainer_of(spec).saved_model().scoring(spec, observer))
    }
}

fn cells(spec: &RunSpec, wanted: impl Fn(&Key) -> bool) -> String {
    spec.keys().filter(|key| wanted(key)).map(|key| spec.cell(key.name)).join("\0")
}

/// This is checked when a sweep is planned and not when a spec is read, so that stored runs which set such a key open.
pub(super) fn check_nothing_is_ignored(spec: &RunSpec) -> anyhow::Result<()> {
    let is_set = |key: &&&str| spec.value(key) != CATALOG.default_value(key);
    match trainer_of(spec).ignored_keys().iter().find(is_set) {
        Some(key) => bail!("`{key}` does not apply to [{}]: remove it", spec.model().name),
        None => Ok(()),
    }
}

/// Refuses an input that the experiment's own files would land on or among.
fn check_inputs_are_safe(sweep: &Sweep, experiment: &Experiment) -> anyhow::Result<()> {
    const WRITTEN: [&str; 8] = [
        "best.toml",
        "runs.csv",
        "superseded.csv",
        "sweep.json",
        "report.html",
        "summary.csv",
        "summary.md",
        "summary.tex",
    ];
    let Ok(folder) = experiment.0.canonicalize() else { return Ok(()) };
    for (key, path) in sweep.runs.iter().flat_map(RunSpec::paths).unique() {
        let Ok(input) = path.canonicalize() else { continue };
        if input == folder || WRITTEN.iter().any(|name| input == folder.join(name)) {
            bail!(
                "{key} is {}, where the results would go: rename the spec, or give --results",
                path.display()
            );
        }
    }
    Ok(())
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

/// Refuses an expectation or an objective that could never be judged.
fn check_columns(sweep: &Sweep, scorings: &[Scoring]) -> anyhow::Result<()> {
    let own = sweep.runs.iter().flat_map(|run| run.model().metrics).map(|metric| metric.column);
    let known = RESULT_COLUMNS
        .into_iter()
        .chain(own)
        .chain(scorings.iter().flat_map(|scoring| &scoring.columns).map(String::as_str))
        .unique()
        .collect_vec();
    let objective = sweep.search.iter().map(|search| (&search.settings.objective, &search.settings.origin));
    let expected = sweep.expectations.iter().map(|Expectation { column, origin, .. }| (column, origin));
    for (column, origin) in objective.chain(expected) {
        if !known.contains(&column.as_str()) {
            return Err(unknown_key(column, known, origin).into());
        }
    }
    Ok(())
}

impl Plan {
    pub fn entries(&self) -> Vec<RunEntry> {
        self.runs.iter().map(PlannedRun::entry).collect()
    }

    /// Why runs that an earlier release has trained are to be trained again, if any are.
    pub fn revision_note(&self) -> Option<String> {
        let begun = |id: &str| self.experiment.folder(id).manifest().exists();
        let outdated = |run: &&PlannedRun| {
            let mut earlier = (0..run.spec.model().revision).map(|old| run.id_at(old));
            !begun(&run.id) && earlier.any(|id| begun(&id))
        };
        let outdated = self.runs.iter().filter(outdated).collect_vec();
        let model = outdated.first()?.spec.model().name;
        Some(format!(
            "this release of vecsweep trains [{model}] differently, so what an earlier one trained here ({} of {} runs) \
             gets a new id: a finished run is trained again, and an unfinished one is continued if its checkpoint allows. \
 The old folders stay as they are, listed in superseded.csv",
            outdated.len(),
            self.runs.len()
        ))
    }

    /// Values of an axis that give the same run, each time with the reason.
    pub fn axes_without_effect(&self) -> Vec<String> {
        let notes = |key: &&'static Key| {
            let by_value = self.runs.iter().into_group_map_by(|run| run.spec.cell(key.name));
            let reason = |run: &&PlannedRun| {
                let of_model = || run.trainer().no_effect_reason(key.name, &run.spec, &run.input);
                run.spec.inapplicable_reason(key).or_else(of_model)
            };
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
