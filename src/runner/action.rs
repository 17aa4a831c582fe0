//! What a run still needs.

use super::planned_run::PlannedRun;
use super::update::Update;
use crate::io::atomic;
use crate::record::{Experiment, Manifest, RunFolder, Status, is_damaged};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    UpToDate,
    /// It would only diverge again.
    Diverged(String),
    /// Its saved files give all that is missing.
    Update,
    /// It trains in its own folder, from the checkpoint if there is one.
    Train,
    /// It trains in another folder, while the older files stay in place.
    Redo,
}

impl Action {
    pub fn needed(experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<Self> {
        let folder = experiment.folder(&run.id);
        let manifest = match Manifest::read(&folder) {
            Err(error) if is_damaged(&error) => return Ok(Self::Redo),
            read => read?,
        };
        if experiment.redo_folder(&run.id).0.exists() || experiment.is_archived(&run.id) {
            return Ok(Self::Redo);
        }
        let Some(manifest) = manifest else {
            // Nothing says whose files these are, so none is written over.
            let has_files = atomic::list(&folder.0)?.iter().any(|name| !name.starts_with('.'));
            return Ok(if has_files { Self::Redo } else { Self::Train });
        };
        Ok(match manifest.status {
            Status::Diverged => Self::Diverged(manifest.error.unwrap_or_default()),
            Status::Done => match Update::find(&folder, run, manifest)? {
                update if update.is_empty() => Self::UpToDate,
                update if update.needs_training() => Self::Redo,
                _ => Self::Update,
            },
            _ => Self::Train,
        })
    }

    /// Marks an ended run for training again. If this command is stopped, a later `run` finishes that.
    pub fn force(experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<()> {
        if Self::needed(experiment, run)?.forced() == Self::Redo {
            let redo = experiment.redo_folder(&run.id);
            atomic::create_folder(&redo.0)?;
            atomic::write(&redo.force_marker(), |_| Ok(()))?;
        }
        Ok(())
    }

    /// What `force` would make of this.
    pub fn forced(self) -> Self {
        if self == Self::Train { Self::Train } else { Self::Redo }
    }

    /// Where its training goes.
    pub fn folder(&self, experiment: &Experiment, run: &PlannedRun) -> RunFolder {
        if *self == Self::Redo { experiment.redo_folder(&run.id) } else { experiment.folder(&run.id) }
    }

    pub fn trains(&self) -> bool {
        matches!(self, Self::Train | Self::Redo)
    }
}
