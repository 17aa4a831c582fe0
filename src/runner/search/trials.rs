//! One study's trials: drawing the next, and what came of the earlier ones.

use std::collections::HashSet;

use itertools::Itertools;
use toml::Value;

use super::lag::trials_seen_by;
use super::observation::{Observation, Point};
use super::sampler::Proposer;
use crate::io::Observer;
use crate::record::{Draw, Draws, Experiment};
use crate::runner::plan::Planner;
use crate::runner::planned_run::PlannedRun;
use crate::spec::{Key, Sampler, SearchSettings, Study};

pub struct Trial {
    /// As they were proposed, before any rounding.
    positions: Vec<f64>,
    pub point: Point,
    /// The number of leading trials that it learns from.
    pub seen: usize,
    /// One for each seed.
    pub runs: Vec<PlannedRun>,
    /// It is `None` until all its runs have ended.
    pub observation: Option<Observation>,
}

/// What it takes to make runs of drawn values.
pub struct Planning<'a> {
    pub planner: &'a mut Planner,
    pub observer: &'a dyn Observer,
    /// The keys that name a run in its label, besides the drawn ones.
    pub axes: &'a [&'static Key],
    /// The runs of all studies' trials so far.
    pub run_ids: &'a mut HashSet<String>,
}

pub struct Trials {
    pub study: Study,
    pub drawn: Vec<Trial>,
    /// Whether its model can score the objective in training, and the spec asks for that.
    pub prunes: bool,
    /// Whether every point of its space has been tried.
    pub is_exhausted: bool,
    sampler: Sampler,
    /// Stored draws past the budget are kept for a later, larger one.
    stored: Draws,
    digest: String,
    tried: HashSet<Vec<Option<u64>>>,
}

impl Trials {
    /// Takes up the trials that earlier commands have drawn for this very study.
    pub fn resume(
        study: Study,
        settings: &SearchSettings,
        experiment: &Experiment,
        planning: &mut Planning,
    ) -> anyhow::Result<Self> {
        let Planning { planner, observer, .. } = planning;
        let base: Vec<_> =
            study.runs.iter().map(|spec| planner.plan_run(spec, String::new(), *observer)).try_collect()?;
        let SearchSettings { objective, maximize, sampler, prune, .. } = settings;
        let is_scored = planner.scoring(&study.runs[0], *observer)?.columns.contains(objective);
        let prunes =
            *prune && is_scored && study.runs[0].model().uses("eval.during") && !study.space.is_empty();

        let runs = base.iter().map(|run| (&run.id, &run.scoring)).collect_vec();
        let identity = serde_json::json!([
            objective,
            maximize,
            *sampler == Sampler::Tpe,
            prunes,
            runs,
            study.identity()
        ]);
        let digest = blake3::hash(identity.to_string().as_bytes()).to_hex()[..16].to_owned();
        let stored = Draws::read(experiment, &digest)?;
        let mut trials = Self {
            study,
            drawn: Vec::new(),
            prunes,
            is_exhausted: false,
            sampler: *sampler,
            stored,
            digest,
            tried: HashSet::new(),
        };
        for index in 0..trials.stored.trials.len().min(settings.trials.unwrap_or(usize::MAX)) {
            let Draw { positions, seen } = &trials.stored.trials[index];
            let is_sound = positions.len() == trials.study.space.len();
            let seen = index.min(*seen);
            match is_sound.then(|| trials.trial_at(positions, seen, planning)).transpose()?.flatten() {
                Some(trial) => trials.add(trial, planning),
                None => {
                    trials.stored.trials.truncate(index);
                    break;
                }
            }
        }
        Ok(trials)
    }

    pub fn spent_s(&self) -> f64 {
        self.stored.spent_s
    }

    pub fn save(&mut self, experiment: &Experiment, spent_s: f64) -> anyhow::Result<()> {
        let new = self.drawn.iter().skip(self.stored.trials.len());
        self.stored
            .trials
            .extend(new.map(|trial| Draw { positions: trial.positions.clone(), seen: trial.seen }));
        self.stored.spent_s = spent_s;
        self.stored.write(experiment, &self.digest)
    }

    /// The number of leading trials that the next one will learn from.
    pub fn next_sees(&self, at_once: usize) -> usize {
        let learns = self.prunes || self.sampler == Sampler::Tpe;
        if learns { trials_seen_by(self.drawn.len(), at_once) } else { 0 }
    }

    /// The results of the first `count` trials, once all those have ended.
    pub fn history(&self, count: usize) -> Option<Vec<&Observation>> {
        self.drawn[..count].iter().map(|trial| trial.observation.as_ref()).collect()
    }

    pub fn proposer(&self) -> Proposer<'_> {
        let domains = self.study.space.iter().map(|dimension| &dimension.domain).collect();
        Proposer { sampler: self.sampler, domains, seed: self.study.runs[0].settings().seed }
    }

    /// Adds a trial, or finds the space exhausted. The first `seen` trials must have ended.
    pub fn draw(&mut self, seen: usize, planning: &mut Planning) -> anyhow::Result<()> {
        let history = self.history(seen).expect("the caller has waited for them");
        let pending = self.drawn[seen..].iter().map(|trial| &trial.point).collect_vec();
        let proposer = self.proposer();
        let found = proposer
            .proposals(&history, &pending, |positions| self.snap(positions).1)
            .find_map(|positions| self.trial_at(&positions, seen, planning).transpose());
        match found.transpose()? {
            Some(trial) => self.add(trial, planning),
            None => self.is_exhausted = true,
        }
        Ok(())
    }

    fn add(&mut self, trial: Trial, planning: &mut Planning) {
        planning.run_ids.extend(trial.runs.iter().map(|run| run.id.clone()));
        self.tried.insert(bits(&trial.point));
        self.drawn.push(trial);
    }

    /// The values at these positions and their own positions, without the keys that do not apply.
    pub fn snap(&self, positions: &[f64]) -> (Vec<Option<Value>>, Point) {
        let snapped =
            self.study.space.iter().zip(positions).map(|(dimension, &at)| dimension.domain.snap(at));
        let (values, positions): (Vec<_>, Vec<_>) = snapped.unzip();
        let values = self.study.applicable(values);
        let point = values.iter().zip(positions).map(|(value, at)| value.is_some().then_some(at)).collect();
        (values, point)
    }

    /// It gives `None` if such a trial has been drawn before, or is not allowed.
    fn trial_at(
        &self,
        positions: &[f64],
        seen: usize,
        planning: &mut Planning,
    ) -> anyhow::Result<Option<Trial>> {
        let (values, point) = self.snap(positions);
        let Some(specs) =
            (!self.tried.contains(&bits(&point))).then(|| self.study.runs_with(&values)).flatten()
        else {
            return Ok(None);
        };
        let drawn = self.study.drawn(&values).map(|(name, _)| name).collect_vec();
        let number = (!self.study.space.is_empty()).then_some(self.drawn.len() + 1);
        let mut runs = Vec::new();
        for spec in specs {
            let is_searched =
                |name: &&str| self.study.space.iter().any(|dimension| dimension.key.name == *name);
            let swept = planning.axes.iter().map(|key| key.name).filter(|name| !is_searched(name));
            let label = spec.label(swept.chain(drawn.iter().copied()));
            runs.push(PlannedRun {
                trial: number,
                ..planning.planner.plan_run(&spec, label, planning.observer)?
            });
        }
        // Two files with one content, for one, give the same run.
        let is_new = runs.iter().all(|run| !planning.run_ids.contains(&run.id));
        Ok(is_new.then_some(Trial { positions: positions.into(), point, seen, runs, observation: None }))
    }

    /// The finished trial with the highest value, and the earliest of any that tie.
    pub fn best(&self) -> Option<(&Trial, f64)> {
        let finished =
            self.drawn.iter().filter_map(|trial| Some((trial, trial.observation.as_ref()?.value()?)));
        finished.rev().max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn bits(point: &Point) -> Vec<Option<u64>> {
    point.iter().map(|position| position.map(f64::to_bits)).collect()
}
