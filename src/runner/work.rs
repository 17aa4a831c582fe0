//! What a run still needs, and the part of that which takes no training.

use std::fs;

use super::PlannedRun;
use crate::models::{Output, SavedFiles};
use crate::record::{Experiment, Manifest, RunFolder, Status, is_damaged};

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Nothing,
    /// It would only diverge again.
    Diverged(String),
    /// The saved vectors give the missing scores or file format.
    Complete,
    Train,
    /// Train while an older result stays in place.
    Redo,
}

impl Work {
    pub fn needed(experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<Self> {
        let folder = experiment.folder(&run.id);
        let manifest = match Manifest::read(&folder) {
            Err(error) if is_damaged(&error) => return Ok(Self::Redo),
            read => read?.unwrap_or_default(),
        };
        Ok(match manifest.status {
            Status::Diverged => Self::Diverged(manifest.error.unwrap_or_default()),
            Status::Done if experiment.redo_folder(&run.id).0.exists() => Self::Redo,
            Status::Done => Self::after_training(&folder, run, &manifest),
            _ => Self::Train,
        })
    }

    fn after_training(folder: &RunFolder, run: &PlannedRun, manifest: &Manifest) -> Self {
        let settings = run.spec.settings();
        let (saved, model) = (saved_files(folder), run.trainer().saved_model());
        let text = manifest.trained_format == "text" && manifest.settings["model"] == "kmeans";
        let lacks = |output: &Output| {
            folder.lacks(&output.name)
                || (output.name != "points.classes" && text != (output.variant == "text"))
        };
        let outputs = run.outputs();
        let scored = manifest.scored_with == run.scoring;
        let can_score = scored || run.scoring.is_empty() || model.can_rescore(&saved);
        let lacks_curve = settings.eval.during > 0 && settings.eval.during != manifest.scored_during;
        if outputs.iter().any(|output| lacks(output) && !model.can_remake(&saved, &output.name))
            || !can_score
            || lacks_curve
        {
            Self::Redo
        } else if scored
            && manifest.outputs.iter().eq(outputs.iter().map(|output| &output.name))
            && !outputs.iter().any(lacks)
        {
            Self::Nothing
        } else {
            Self::Complete
        }
    }

    /// Marks a run that has ended to be trained again, which any later command will then see through.
    pub fn force(experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<()> {
        match Self::needed(experiment, run)? {
            Self::Nothing | Self::Complete => fs::create_dir_all(experiment.redo_folder(&run.id).0)?,
            Self::Diverged(_) => fs::remove_file(experiment.folder(&run.id).manifest())?,
            Self::Train | Self::Redo => {}
        }
        Ok(())
    }

    /// What `force` would make of this.
    pub fn forced(self) -> Self {
        match self {
            Self::Nothing | Self::Complete | Self::Redo => Self::Redo,
            Self::Diverged(_) | Self::Train => Self::Train,
        }
    }

    /// Where its training goes.
    pub fn folder(&self, experiment: &Experiment, run: &PlannedRun) -> RunFolder {
        if *self == Self::Redo { experiment.redo_folder(&run.id) } else { experiment.folder(&run.id) }
    }

    pub fn trains(&self) -> bool {
        matches!(self, Self::Train | Self::Redo)
    }
}

/// Does `Work::Complete`.
pub(super) fn complete(folder: &RunFolder, run: &PlannedRun) -> anyhow::Result<()> {
    let mut manifest = Manifest::read(folder)?.unwrap_or_default();
    let (saved, model) = (saved_files(folder), run.trainer().saved_model());
    let outputs: Vec<_> = run.outputs().into_iter().map(|output| output.name).collect();
    for name in outputs.iter().filter(|name| folder.lacks(name)) {
        model.remake(&saved, &run.spec, name, folder)?;
    }
    if manifest.scored_with != run.scoring {
        manifest.scores = if run.scoring.is_empty() {
            Default::default()
        } else {
            model.rescore(&saved, &run.spec)?.columns
        };
    }
    super::attempt::write_spec(folder, run, &manifest)?;
    Manifest { scored_with: run.scoring.clone(), outputs, settings: run.settings(), ..manifest }.write(folder)
}

fn saved_files(folder: &RunFolder) -> SavedFiles {
    let entries = fs::read_dir(&folder.0).into_iter().flatten().flatten();
    SavedFiles {
        folder: folder.clone(),
        names: entries.filter_map(|entry| entry.file_name().into_string().ok()).collect(),
    }
}
