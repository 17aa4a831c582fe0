//! A search's studies with their trials so far, and the best among those.

use std::collections::HashSet;

use anyhow::bail;
use itertools::Itertools;

use super::checks::{can_draw, check_extremes};
use super::objective::Objective;
use super::trials::{Planning, Trial, Trials};
use crate::io::Observer;
use crate::record::{Experiment, SearchRecord, SearchedKey, SearchedValues};
use crate::runner::plan::{Plan, Planner};
use crate::runner::planned_run::PlannedRun;
use crate::spec::{Dimension, Domain, Key, Range, Search, SearchSettings, to_cell};

pub struct Searcher {
    pub(super) experiment: Experiment,
    pub(super) settings: SearchSettings,
    pub(super) objective: Objective,
    record: SearchRecord,
    axes: Vec<&'static Key>,
    pub(super) studies: Vec<Trials>,
    run_ids: HashSet<String>,
}

impl Searcher {
    /// Checks the search, and takes up the trials that earlier commands have drawn.
    pub fn resume(
        search: Search,
        plan: &Plan,
        planner: &mut Planner,
        observer: &dyn Observer,
    ) -> anyhow::Result<Self> {
        let Search { settings, space, studies } = search;
        let mut run_ids = HashSet::new();
        let mut planning = Planning { planner, observer, axes: &plan.axes, run_ids: &mut run_ids };
        let resume = |study| Trials::resume(study, &settings, &plan.experiment, &mut planning);
        let studies: Vec<_> = studies.into_iter().map(resume).try_collect()?;
        studies.iter().try_for_each(|trials| check_extremes(trials, &mut planning))?;
        for Dimension { key, origin, .. } in &space {
            if !studies.iter().any(|trials| can_draw(trials, key.name)) {
                let reason = key.condition.map_or("every point of the sweep sets it".into(), |condition| {
                    format!("it applies only {}", condition.text)
                });
                bail!(origin.error(format!("no trial can draw `{}`: {reason}", key.name)));
            }
        }
        let SearchSettings { objective, maximize, .. } = settings.clone();
        Ok(Self {
            experiment: plan.experiment.clone(),
            record: SearchRecord {
                objective: objective.clone(),
                maximize,
                space: space.iter().map(searched_key).collect(),
            },
            objective: Objective { column: objective, maximize },
            axes: plan.axes.clone(),
            settings,
            studies,
            run_ids,
        })
    }

    pub fn record(&self) -> &SearchRecord {
        &self.record
    }

    /// The runs of the trials so far, in the order of drawing.
    pub fn runs(&self) -> Vec<PlannedRun> {
        let trials = self.studies.iter().flat_map(|trials| trials.drawn.iter().enumerate());
        trials.sorted_by_key(|(index, _)| *index).flat_map(|(_, trial)| trial.runs.clone()).collect()
    }

    /// The runs of each study's best trial.
    pub fn winners(&self) -> Vec<PlannedRun> {
        self.studies.iter().filter_map(Trials::best).flat_map(|(trial, _)| trial.runs.clone()).collect()
    }

    /// The best of the trials, which leaves out any plain runs beside the search.
    pub(super) fn best(&self) -> Option<(&Trial, f64)> {
        self.searching().filter_map(Trials::best).rev().max_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub(super) fn searching(&self) -> impl DoubleEndedIterator<Item = &Trials> {
        self.studies.iter().filter(|trials| !trials.study.space.is_empty())
    }

    pub(super) fn most_trials(&self, trials: &Trials) -> usize {
        match () {
            _ if trials.is_exhausted => trials.drawn.len(),
            _ if trials.study.space.is_empty() => 1,
            _ => self.settings.trials.unwrap_or(usize::MAX),
        }
    }

    pub(super) fn draw(
        &mut self,
        study: usize,
        seen: usize,
        planner: &mut Planner,
        observer: &dyn Observer,
    ) -> anyhow::Result<()> {
        let mut planning = Planning { planner, observer, axes: &self.axes, run_ids: &mut self.run_ids };
        self.studies[study].draw(seen, &mut planning)
    }

    /// For a dry run, draws the trials that depend on no result.
    pub fn draw_first_trials(
        &mut self,
        planner: &mut Planner,
        observer: &dyn Observer,
    ) -> anyhow::Result<()> {
        for study in 0..self.studies.len() {
            let count = self.studies[study].proposer().spread_trials();
            while self.studies[study].drawn.len() < count.min(self.most_trials(&self.studies[study])) {
                self.draw(study, 0, planner, observer)?;
            }
        }
        Ok(())
    }
}

fn searched_key(Dimension { key, domain, .. }: &Dimension) -> SearchedKey {
    let values = match *domain {
        Domain::Choice(ref values) => SearchedValues::Choice { cells: values.iter().map(to_cell).collect() },
        Domain::Range(Range { min, max, log, integer }) => SearchedValues::Range { min, max, log, integer },
    };
    SearchedKey { key: key.name.into(), values }
}
