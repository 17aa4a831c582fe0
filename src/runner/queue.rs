//! Works through a sweep's runs, beside any other runners on the same folder.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::{Launcher, PlannedRun, Signals, Work, work};
use crate::io::Observer;
use crate::record::{Experiment, Lease, Manifest, Status};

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
        let (mut all_done, mut refresh_at) = (true, Instant::now());
        while let Some((place, run, was_taken)) = queue.pop_front() {
            if self.signals.want_stop() || (self.fail_fast && !all_done) {
                return Ok(false);
            }
            let heading = format!("[{}/{}] {}", place + 1, runs.len(), run.name());
            // Most of a resumed sweep is done, and needs no claim.
            if Work::needed(experiment, run)? == Work::Nothing {
                continue;
            }
            let Some(claim) = experiment.claim(&run.id)? else {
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
            all_done &= self.run_one(experiment, run, &claim, &heading)?;
        }
        Ok(all_done)
    }

    fn run_one(
        &self,
        experiment: &Experiment,
        run: &PlannedRun,
        claim: &Lease,
        heading: &str,
    ) -> anyhow::Result<bool> {
        experiment.adopt_redo(&run.id)?;
        let home = experiment.folder(&run.id);
        let work = Work::needed(experiment, run)?;
        let (status, error) = match &work {
            Work::Nothing => return Ok(true),
            Work::Diverged(error) => (Status::Diverged, Some(format!("{error} (--force tries it again)"))),
            Work::Complete => {
                self.observer
                    .note(&format!("{heading}: updating its scores and files from the saved vectors"));
                match work::complete(&home, run) {
                    Ok(()) => (Status::Done, None),
                    Err(error) => (Status::Failed, Some(format!("{error:#} (--force trains it again)"))),
                }
            }
            Work::Train | Work::Redo => {
                self.observer.note(heading);
                let folder = work.folder(experiment, run);
                let launch = self.launcher.launch_run(run, &folder)?;
                let Manifest { status, error, .. } =
                    Attempt::new(run, &folder, self.observer)?.run(&launch, claim, self.signals)?;
                experiment.adopt_redo(&run.id)?;
                if work == Work::Redo && status == Status::Diverged {
                    std::fs::remove_dir_all(&folder.0)?;
                }
                (status, error)
            }
        };
        match error {
            Some(error) => self.observer.note(&format!("{heading} {status}: {error}")),
            None => run.outputs().iter().for_each(|output| (self.on_output)(&home.0.join(&output.name))),
        }
        Ok(status == Status::Done)
    }
}
