//! Works through a sweep's runs, beside any other runners on the same folder.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::action::Action;
use super::attempt::Attempt;
use super::carry_over::carry_over;
use super::launch::Launcher;
use super::plan::{Plan, Planner};
use super::planned_run::PlannedRun;
use super::signals::Signals;
use super::update::Update;
use crate::io::{Observer, Silent};
use crate::record::{Experiment, Lease, Manifest, Status, finish_redo, unless_damaged};

pub struct Runner<'a> {
    pub launcher: &'a Launcher,
    pub signals: &'a Signals,
    pub observer: &'a dyn Observer,
    /// Hears of each file of a run that has just finished.
    pub on_output: &'a dyn Fn(&Path),
    pub fail_fast: bool,
}

impl Runner<'_> {
    /// Tells whether every run is done.
    pub fn run_all(&self, experiment: &Experiment, runs: &[PlannedRun]) -> anyhow::Result<bool> {
        let mut queue: VecDeque<_> =
            runs.iter().enumerate().map(|(place, run)| (place, run, false)).collect();
        let mut all_done = true;
        let mut refresh_at = Instant::now();
        while let Some((place, run, was_taken)) = queue.pop_front() {
            if self.signals.want_stop() || (self.fail_fast && !all_done) {
                return Ok(false);
            }
            let heading = format!("[{}/{}] {}", place + 1, runs.len(), run.name());
            // Most of a resumed sweep is done, and needs no lease.
            if Action::needed(experiment, run)? == Action::UpToDate {
                continue;
            }
            let Some(lease) = experiment.lease(&run.id)? else {
                if !was_taken {
                    self.observer.note(&format!("{heading}: another runner has it"));
                } else {
                    // Unequal pauses keep two runners that stepped back together from meeting again.
                    std::thread::sleep(Duration::from_millis(fastrand::u64(20..200)));
                }
                queue.push_back((place, run, true));
                continue;
            };
            if Instant::now() >= refresh_at {
                // A long sweep's table takes a while to build, and must not slow short runs down.
                let start = Instant::now();
                experiment.refresh()?;
                refresh_at = start + 20 * start.elapsed();
            }
            all_done &= self.run_one(experiment, run, &lease, &heading)?;
        }
        Ok(all_done)
    }

    /// Scores again what was scored on a version of an evaluation set that is no longer the file's.
    pub fn follow_edited_sets(&self, plan: &mut Plan) -> anyhow::Result<()> {
        let mut planner = Planner::default();
        for run in &mut plan.runs {
            // A set that is now unreadable leaves the plan as it was.
            if let Ok(scoring) = planner.scoring(&run.spec, &Silent) {
                run.scoring = scoring.digest;
            }
        }
        plan.experiment.add_to_index(plan.entries())?;
        let is_stale = |run: &&PlannedRun| {
            let manifest = Manifest::read(&plan.experiment.folder(&run.id)).ok().flatten();
            let has_other_scores = manifest
                .is_some_and(|found| found.status == Status::Done && found.scores_on(&run.scoring).is_none());
            has_other_scores
                && Action::needed(&plan.experiment, run).is_ok_and(|action| action == Action::Update)
        };
        self.run_all(&plan.experiment, &plan.runs.iter().filter(is_stale).cloned().collect_vec()).map(drop)
    }

    fn run_one(
        &self,
        experiment: &Experiment,
        run: &PlannedRun,
        lease: &Lease,
        heading: &str,
    ) -> anyhow::Result<bool> {
        self.finish_redo(experiment, run)?;
        let home = experiment.folder(&run.id);
        let (status, error) = match Action::needed(experiment, run)? {
            Action::UpToDate => return Ok(true),
            Action::Diverged(error) => (Status::Diverged, Some(format!("{error} (--force tries it again)"))),
            Action::Update => {
                let update = Update::find(&home, run, Manifest::read(&home)?.unwrap_or_default())?;
                if !update.makes_something() {
                    return update.apply(self.observer).map(|()| true);
                }
                self.observer
                    .note(&format!("{heading}: updating its scores and files from those that it saved"));
                match update.apply(self.observer) {
                    Ok(()) => (Status::Done, None),
                    Err(error) => (Status::Failed, Some(format!("{error:#} (--force trains it again)"))),
                }
            }
            action @ (Action::Train | Action::Redo) => {
                self.observer.note(heading);
                let Manifest { status, error, .. } = self.train(experiment, run, &action, lease)?;
                (status, error)
            }
        };
        match error {
            Some(error) => self.observer.note(&format!("{heading} {status}: {error}")),
            None => run
                .output_names()
                .iter()
                .filter(|name| !home.lacks(name))
                .for_each(|name| (self.on_output)(&home.0.join(name))),
        }
        Ok(status == Status::Done)
    }

    fn train(
        &self,
        experiment: &Experiment,
        run: &PlannedRun,
        action: &Action,
        lease: &Lease,
    ) -> anyhow::Result<Manifest> {
        let folder = action.folder(experiment, run);
        let mut pinned = Default::default();
        if *action == Action::Train {
            carry_over(experiment, run)?;
        } else if !folder.force_marker().exists() {
            // Unless it is forced, a redo is to give the same model on any host.
            pinned = unless_damaged(Manifest::read(&experiment.folder(&run.id)))?.unwrap_or_default().pinned;
        }
        let launch = self.launcher.launch_run(run, &folder)?;
        let manifest =
            Attempt::new(run, &folder, pinned, self.observer)?.run(&launch, Some(lease), self.signals)?;
        self.finish_redo(experiment, run)?;
        Ok(manifest)
    }

    fn finish_redo(&self, experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<()> {
        if let Some(note) = finish_redo(&experiment.redo_folder(&run.id), &experiment.folder(&run.id))? {
            self.observer.note(&format!("  {note}"));
        }
        experiment.retire_archive(&run.id)
    }
}
