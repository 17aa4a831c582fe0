//! What a run still needs, and the part of that which takes no training.

use std::fs;

use itertools::Itertools;

use super::PlannedRun;
use crate::models::{Reformat, embeddings};
use crate::record::{Experiment, Manifest, RunFolder, Status, is_damaged};
use crate::spec::OutputFormat;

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
        let (outputs, settings) = (run.outputs(), &run.spec.settings);
        // A file may have one name as text and as binary.
        let reformatted = settings.output.format != OutputFormat::None
            && (settings.output.format == OutputFormat::Text) != (manifest.trained_format == "text");
        let takes_training = |name: &String| match run.trainer().reformat(name) {
            Reformat::Nothing => folder.lacks(name),
            Reformat::Convert(stem) => embeddings::saved(folder, stem).is_none(),
            Reformat::Train => folder.lacks(name) || reformatted,
        };
        let scored = manifest.scored_with == run.scoring;
        let can_score = scored || run.scoring.is_empty() || embeddings::can_rescore(folder);
        let lacks_curve = settings.eval.during > 0 && settings.eval.during != manifest.scored_during;
        if outputs.iter().any(takes_training) || !can_score || lacks_curve {
            Self::Redo
        } else if scored && manifest.outputs == outputs && !outputs.iter().any(|name| folder.lacks(name)) {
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
    let (settings, outputs) = (&run.spec.settings, run.outputs());
    let lost = outputs.iter().filter(|name| folder.lacks(name)).map(|name| run.trainer().reformat(name));
    for reformat in lost.dedup() {
        if let Reformat::Convert(stem) = reformat {
            embeddings::convert(folder, stem, &settings.output)?;
        }
    }
    if manifest.scored_with != run.scoring {
        manifest.scores = embeddings::rescore(folder, &settings.eval)?;
    }
    super::attempt::write_spec(folder, run, &manifest)?;
    Manifest { scored_with: run.scoring.clone(), outputs, settings: run.settings(), ..manifest }.write(folder)
}
