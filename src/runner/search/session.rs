//! Gives out the runs of a search's trials, until its budget is spent.
//!
//! The studies take strict turns, and a trial waits for the results that it is to learn from. So the order of the
//! draws depends on no timing.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use anyhow::ensure;
use itertools::Itertools;

use super::best::best_spec;
use super::observation::Outcome;
use super::searcher::Searcher;
use super::trials::{Trial, Trials};
use crate::io::Observer;
use crate::record::{Budget, Pruning, Status};
use crate::runner::agenda::{Agenda, Task};
use crate::runner::machine::Machine;
use crate::runner::plan::Planner;
use crate::runner::planned_run::PlannedRun;
use crate::runner::queue::Runner;
use crate::spec::{Auto, Metric};

/// If this many trials in a row fail, the fault is unlikely to be in their values.
const MOST_FAILURES_IN_A_ROW: usize = 10;
/// Where runs can use any number of cores, `--jobs auto` leaves a search this many rounds to learn in.
const LEAST_ROUNDS: usize = 8;
const LEAST_TRIALS_AT_ONCE: usize = 4;
/// A budget in time alone is taken for this many trials.
const USUAL_TRIALS: usize = 128;

impl Searcher {
    /// Tells whether the search has spent its budget, found a best trial and had no failure.
    pub fn run(&mut self, runner: &Runner, planner: &mut Planner, is_forced: bool) -> anyhow::Result<bool> {
        let (machine, at_once) = self.survey(runner)?;
        let experiment = self.experiment.clone();
        let spent_s = self.studies.iter().map(Trials::spent_s).fold(0.0, f64::max);
        let mut session = Session {
            given: vec![0; self.studies.len()],
            searcher: self,
            planner,
            observer: runner.observer,
            at_once,
            is_forced,
            start: Instant::now(),
            spent_before: Duration::try_from_secs_f64(spent_s).unwrap_or_default(),
            ready: VecDeque::new(),
            unended: HashMap::new(),
            endings: HashMap::new(),
            unlisted: Vec::new(),
            failures_in_a_row: 0,
        };
        let outcome = runner.work_through(&experiment, &mut session, machine);
        let saved = session.save();
        let success = outcome? && session.is_finished();
        saved?;
        Ok(self.announce_best(runner.observer) && success)
    }

    /// The machine, and how many trials of one study it takes at once.
    fn survey(&self, runner: &Runner) -> anyhow::Result<(Machine, usize)> {
        let runs_a_round: usize = self.searching().map(|trials| trials.study.runs.len()).sum();
        let cluster = &self.searching().next().expect("some study draws").study.runs[0].settings().cluster;
        let trials = self.settings.trials;
        // Trials that share a host would be ranked by their company.
        let metrics = self.searching().flat_map(|trials| trials.study.runs[0].model().metrics);
        let alone = Metric::is_speed(&self.objective.column, metrics).then_some(Auto::Set(1));
        let jobs = runner.jobs.or(alone).and_then(Auto::get).unwrap_or_else(|| match cluster.threads {
            Auto::Auto => runs_a_round
                .saturating_mul((trials.unwrap_or(USUAL_TRIALS) / LEAST_ROUNDS).max(LEAST_TRIALS_AT_ONCE)),
            Auto::Set(_) => usize::MAX,
        });
        let most_runs = runs_a_round.saturating_mul(trials.unwrap_or(usize::MAX));
        let machine = Machine::survey(runner.launcher, jobs.min(most_runs))?;
        let at_once = machine.capacity(runner.launcher, cluster)?.div_ceil(runs_a_round);
        Ok((machine, at_once))
    }

    /// Tells whether there is one.
    fn announce_best(&self, observer: &dyn Observer) -> bool {
        let column = &self.objective.column;
        if self.searching().any(|trials| trials.is_exhausted) {
            observer.note("the search has tried every allowed point of its space");
        }
        let Some((trial, value)) = self.best() else {
            observer.note(&format!("no trial has finished with a number in `{column}`"));
            return false;
        };
        let number = trial.runs[0].trial.unwrap_or_default();
        let value = self.objective.cell(value);
        observer
            .note(&format!("the best is trial {number}, with {column} = {value}: {}", trial.runs[0].name()));
        if let Some(warning) = self.coverage_warning(trial) {
            observer.note(&warning);
        }
        true
    }

    /// A smaller vocabulary leaves out a set's rare and hard words, so a search of `[corpus]` can win by answering less.
    fn coverage_warning(&self, best: &Trial) -> Option<String> {
        let column = self.objective.coverage_column()?;
        let highest = |runs: &[PlannedRun]| {
            let states = self.experiment.states_of(runs.iter().map(PlannedRun::entry).collect()).ok()?;
            states.iter().filter_map(|state| state.number(&column)).reduce(f64::max)
        };
        let (own, most) = (highest(&best.runs)?, highest(&self.runs())?);
        (own < most).then(|| {
            format!(
                "warning: its {column} is {own:.1}%, and that of others up to {most:.1}%, so it may have won by leaving \
                 out hard words. Set eval.restrict_vocab to the smallest vocabulary_size to score all on the same ones"
            )
        })
    }
}

/// One command's work on a search.
struct Session<'a> {
    searcher: &'a mut Searcher,
    planner: &'a mut Planner,
    observer: &'a dyn Observer,
    at_once: usize,
    is_forced: bool,
    start: Instant,
    spent_before: Duration,
    /// For each study, the number of trials that have been given out.
    given: Vec<usize>,
    /// The rest of the last trial's runs.
    ready: VecDeque<Task>,
    /// The study and the trial of each run that has been given out and has not ended.
    unended: HashMap<String, (usize, usize)>,
    /// How each run ended the last time that it was given out.
    endings: HashMap<String, Status>,
    /// New runs that `sweep.json` does not have yet.
    unlisted: Vec<PlannedRun>,
    failures_in_a_row: usize,
}

impl Session<'_> {
    fn spent(&self) -> Duration {
        self.spent_before + self.start.elapsed()
    }

    fn time_left(&self) -> Option<Duration> {
        self.searcher.settings.time.map(|time| time.0.saturating_sub(self.spent()))
    }

    /// The study whose turn it is, among those that have a trial to give.
    fn next_study(&self) -> Option<usize> {
        let has_more = |study: &usize| {
            let trials = &self.searcher.studies[*study];
            let may_draw = self.time_left() != Some(Duration::ZERO) || trials.drawn.is_empty();
            self.given[*study] < if may_draw { self.searcher.most_trials(trials) } else { trials.drawn.len() }
        };
        (0..self.given.len()).filter(has_more).min_by_key(|&study| self.given[study])
    }

    /// Readies a study's next trial. It gives false if that must wait for earlier ones.
    fn give_trial(&mut self, study: usize) -> anyhow::Result<bool> {
        let index = self.given[study];
        let trials = &self.searcher.studies[study];
        let is_new = index == trials.drawn.len();
        let seen = if is_new { trials.next_sees(self.at_once) } else { trials.drawn[index].seen };
        let Some(history) = trials.history(seen) else { return Ok(false) };
        let pruning = trials.prunes.then(|| self.searcher.objective.pruning(&history));
        if is_new {
            self.searcher.draw(study, seen, self.planner, self.observer)?;
        }
        let Some(trial) = self.searcher.studies[study].drawn.get(index) else { return Ok(true) };
        let runs = trial.runs.clone();
        self.given[study] += 1;
        if is_new {
            self.unlisted.extend(runs.clone());
        }
        self.give_runs(study, index, runs, pruning);
        Ok(true)
    }

    fn give_runs(&mut self, study: usize, index: usize, runs: Vec<PlannedRun>, pruning: Option<Pruning>) {
        for run in runs {
            self.unended.insert(run.id.clone(), (study, index));
            let heading = self.heading(&run);
            self.ready.push_back(Task { run, heading, pruning: pruning.clone(), is_forced: self.is_forced });
        }
    }

    /// Follows the end of a trial's last run. One seed's slow start must not cost a good trial its value, so a
    /// pruned run is trained to its end if the trial's other seeds have come there.
    fn settle_trial(&mut self, study: usize, index: usize) -> anyhow::Result<()> {
        let runs = &self.searcher.studies[study].drawn[index].runs;
        let endings = runs.iter().map(|run| self.endings[&run.id]).collect_vec();
        let (pruned, others): (Vec<_>, Vec<_>) =
            runs.iter().zip(&endings).partition(|(_, ending)| **ending == Status::Pruned);
        let others_are_done = !others.is_empty() && others.iter().all(|(_, ending)| **ending == Status::Done);
        if pruned.is_empty() || !others_are_done {
            return self.conclude_trial(study, index, &endings);
        }
        let pruned = pruned.into_iter().map(|(run, _)| run.clone()).collect();
        self.give_runs(study, index, pruned, Some(self.searcher.objective.pruning(&[])));
        Ok(())
    }

    fn heading(&self, run: &PlannedRun) -> String {
        match (run.trial, self.searcher.settings.trials) {
            (Some(number), Some(trials)) => format!("[trial {number}/{trials}] {}", run.name()),
            (Some(number), None) => format!("[trial {number}] {}", run.name()),
            (None, _) => run.name(),
        }
    }

    fn conclude_trial(&mut self, study: usize, index: usize, endings: &[Status]) -> anyhow::Result<()> {
        let Searcher { objective, experiment, studies, .. } = &*self.searcher;
        let trial = &studies[study].drawn[index];
        let observation = objective.observe(experiment, trial, endings)?;
        let is_record = |value: &f64| self.searcher.best().is_none_or(|(_, best)| *value > best);
        if let Some((number, value)) = trial.runs[0].trial.zip(observation.value().filter(is_record)) {
            let value = objective.cell(value);
            self.observer
                .note(&format!("trial {number} is the best so far, with {} = {value}", objective.column));
        }
        self.failures_in_a_row =
            if observation.outcome == Outcome::Failed { self.failures_in_a_row + 1 } else { 0 };
        self.searcher.studies[study].drawn[index].observation = Some(observation);
        Ok(())
    }

    fn budget(&self) -> Budget {
        let undrawn = |trials: &Trials| {
            (self.searcher.most_trials(trials) - trials.drawn.len()).saturating_mul(trials.study.runs.len())
        };
        let runs = self.searcher.studies.iter().map(undrawn).fold(0, usize::saturating_add);
        let deadline = self.time_left().and_then(|left| SystemTime::now().checked_add(left));
        Budget { undrawn_runs: self.searcher.settings.trials.map(|_| runs), deadline }
    }
}

impl Agenda for Session<'_> {
    fn next(&mut self) -> anyhow::Result<Option<Task>> {
        ensure!(
            self.failures_in_a_row < MOST_FAILURES_IN_A_ROW,
            "the search has stopped, because {MOST_FAILURES_IN_A_ROW} trials in a row failed or had no number in `{}`",
            self.searcher.objective.column
        );
        while self.ready.is_empty() {
            let Some(study) = self.next_study() else { break };
            if !self.give_trial(study)? {
                break;
            }
        }
        Ok(self.ready.pop_front())
    }

    fn is_finished(&self) -> bool {
        self.ready.is_empty() && self.next_study().is_none()
    }

    fn ended(&mut self, run: &PlannedRun, status: Status) -> anyhow::Result<bool> {
        let (study, index) = self.unended.remove(&run.id).expect("it was given out");
        self.endings.insert(run.id.clone(), status);
        let mut runs = self.searcher.studies[study].drawn[index].runs.iter();
        if runs.all(|run| !self.unended.contains_key(&run.id)) {
            self.settle_trial(study, index)?;
        }
        Ok(run.may_end_as(status))
    }

    fn save(&mut self) -> anyhow::Result<()> {
        let spent_s = self.spent().as_secs_f64();
        let budget = self.budget();
        let Searcher { experiment, studies, .. } = &mut *self.searcher;
        studies.iter_mut().try_for_each(|trials| trials.save(experiment, spent_s))?;
        experiment.add_trials(self.unlisted.drain(..).map(|run| run.entry()).collect(), budget)?;

        // Until the stored trials have been gone through, the file may know of a better one.
        if self.given.iter().zip(&*studies).any(|(given, trials)| *given < trials.drawn.len()) {
            return Ok(());
        }
        let Searcher { experiment, objective, .. } = &*self.searcher;
        let best = self.searcher.best().map(|(trial, value)| best_spec(experiment, trial, value, objective));
        experiment.set_best_spec(best.transpose()?)
    }
}
