//! Does what one run still needs, on a thread of its own.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use super::action::Action;
use super::agenda::Task;
use super::attempt::Attempt;
use super::carry_over::carry_over;
use super::launch::{Launcher, Share};
use super::signals::Signals;
use super::update::Update;
use crate::io::Observer;
use crate::record::{Experiment, Lease, Manifest, Status, finish_redo, unless_damaged};

pub struct Execution<'a> {
    pub experiment: &'a Experiment,
    pub launcher: &'a Launcher,
    pub signals: &'a Signals,
    pub observer: &'a dyn Observer,
    pub on_output: &'a (dyn Fn(&Path) + Sync),
    pub task: &'a Task,
    pub lease: Lease,
    pub share: Share,
    /// The most runs that have been on its host at once. It is `None` if runs go one at a time.
    pub concurrent: Option<&'a AtomicUsize>,
}

impl Execution<'_> {
    /// It fails with [`NeedsMemory`](crate::record::NeedsMemory) if the run must start again with a larger share.
    pub fn carry_out(self) -> anyhow::Result<Status> {
        let Task { run, heading, .. } = self.task;
        self.finish_redo()?;
        let home = self.experiment.folder(&run.id);
        let (status, error) = match Action::needed(self.experiment, run)? {
            Action::UpToDate => return Ok(Status::Done),
            Action::Train if self.task.stays_pruned(self.experiment) => return Ok(Status::Pruned),
            Action::Diverged(error) => (Status::Diverged, Some(error)),
            Action::Update => {
                let update = Update::find(&home, run, Manifest::read(&home)?.unwrap_or_default())?;
                if !update.makes_something() {
                    return update.apply(self.observer).map(|()| Status::Done);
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
                let Manifest { status, error, .. } = self.train(&action)?;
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
        Ok(status)
    }

    fn train(&self, action: &Action) -> anyhow::Result<Manifest> {
        let Self { experiment, task: Task { run, .. }, .. } = self;
        let folder = action.folder(experiment, run);
        let mut pinned = Default::default();
        if *action == Action::Train {
            carry_over(experiment, run)?;
        } else if !folder.force_marker().exists() {
            // Unless it is forced, a redo is to give the same model on any host.
            pinned = unless_damaged(Manifest::read(&experiment.folder(&run.id)))?.unwrap_or_default().pinned;
        }
        let mut launch = self.launcher.launch_run(run, &folder, &self.share)?;
        if let Some(pruning) = &self.task.pruning {
            // A redo replaces a finished run, so it must finish too. Later trials still need its early scores.
            let pruning = if *action == Action::Train { pruning.clone() } else { pruning.without_bounds() };
            launch.argv.push(format!("--pruning={}", serde_json::to_string(&pruning)?));
        }
        let attempt = Attempt::new(run, &folder, pinned, self.observer)?.among(self.concurrent);
        let manifest = attempt.run(&launch, Some(&self.lease), self.signals)?;
        self.finish_redo()?;
        Ok(manifest)
    }

    fn finish_redo(&self) -> anyhow::Result<()> {
        let Self { experiment, task: Task { run, .. }, .. } = self;
        if let Some(note) = finish_redo(&experiment.redo_folder(&run.id), &experiment.folder(&run.id))? {
            self.observer.note(&format!("  {note}"));
        }
        experiment.retire_archive(&run.id)
    }
}
