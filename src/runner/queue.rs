//! Works through a sweep's runs, beside any other runners on the same folder.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::{Launcher, PlannedRun, Signals, Work, work, worker};
use crate::record::{Claim, Experiment, Manifest, Status};
use crate::say;

pub struct Runner<'a> {
    pub launcher: &'a Launcher,
    pub signals: &'a Signals,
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
                    say!("{heading}: another runner has it");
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
        claim: &Claim,
        heading: &str,
    ) -> anyhow::Result<bool> {
        experiment.adopt_redo(&run.id)?;
        let home = experiment.folder(&run.id);
        let work = Work::needed(experiment, run)?;
        let (status, error) = match &work {
            Work::Nothing => return Ok(true),
            Work::Diverged(error) => (Status::Diverged, Some(format!("{error} (--force tries it again)"))),
            Work::Complete => {
                say!("{heading}: updating its scores and files from the saved vectors");
                match work::complete(&home, run) {
                    Ok(()) => (Status::Done, None),
                    Err(error) => (Status::Failed, Some(format!("{error:#} (--force trains it again)"))),
                }
            }
            Work::Train | Work::Redo => {
                say!("{heading}");
                let folder = work.folder(experiment, run);
                let launch = worker::launch(self.launcher, run, &folder)?;
                let Manifest { status, error, .. } =
                    Attempt::new(run, &folder)?.run(&launch, claim, self.signals)?;
                experiment.adopt_redo(&run.id)?;
                if work == Work::Redo && status == Status::Diverged {
                    std::fs::remove_dir_all(&folder.0)?;
                }
                (status, error)
            }
        };
        match error {
            Some(error) => say!("{heading} {status}: {error}"),
            None => run
                .outputs()
                .iter()
                .for_each(|name| drop(writeln!(std::io::stdout(), "{}", home.0.join(name).display()))),
        }
        Ok(status == Status::Done)
    }
}
