//! What a run still needs, and the part of that which takes no training.

use std::fs;

use super::PlannedRun;
use crate::eval::Sets;
use crate::models::embeddings::{self, CONTEXT_VECTORS, VECTORS};
use crate::record::files::TooNew;
use crate::record::{Experiment, Manifest, RunFolder, Status};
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
            Err(error) if error.is::<TooNew>() => return Err(error),
            Err(_) => return Ok(Self::Redo),
            Ok(manifest) => manifest.unwrap_or_default(),
        };
        Ok(match manifest.status {
            Status::Diverged => Self::Diverged(manifest.error.unwrap_or_default()),
            Status::Done if experiment.redo_folder(&run.id).0.exists() => Self::Redo,
            Status::Done => Self::after_training(&folder, run, &manifest),
            _ => Self::Train,
        })
    }

    fn after_training(folder: &RunFolder, run: &PlannedRun, manifest: &Manifest) -> Self {
        let outputs = run.outputs();
        let lost = outputs.iter().filter(|name| !folder.0.join(name).exists()).collect::<Vec<_>>();
        let convertible = |name: &&String| {
            let stem = name.split('.').next().unwrap_or_default();
            [VECTORS, CONTEXT_VECTORS].contains(&stem) && embeddings::saved(folder, stem).is_some()
        };
        let scored = manifest.scored_with == run.scoring;
        let can_score = scored || run.scoring.is_empty() || embeddings::saved(folder, VECTORS).is_some();
        let (eval, output) = (&run.spec.settings.eval, &run.spec.settings.output);
        let lacks_curve = eval.during > 0 && eval.during != manifest.scored_during;
        // Only vectors can be converted. Other files may have one name as text and as binary.
        let reformatted = output.format != OutputFormat::None
            && (output.format == OutputFormat::Text) != (manifest.trained_format == "text")
            && !outputs.iter().all(|name| convertible(&name) || name == "vocab.txt");
        if !lost.iter().all(convertible) || !can_score || lacks_curve || reformatted {
            Self::Redo
        } else if lost.is_empty() && scored && manifest.outputs == outputs {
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

    pub fn trains(&self) -> bool {
        matches!(self, Self::Train | Self::Redo)
    }
}

/// Does `Work::Complete`.
pub(super) fn complete(folder: &RunFolder, run: &PlannedRun) -> anyhow::Result<()> {
    let mut manifest = Manifest::read(folder)?.unwrap_or_default();
    let (settings, outputs) = (&run.spec.settings, run.outputs());
    for stem in [VECTORS, CONTEXT_VECTORS] {
        let lost = outputs.iter().any(|name| name.starts_with(stem) && !folder.0.join(name).exists());
        if let Some(saved) = embeddings::saved(folder, stem).filter(|_| lost) {
            embeddings::with_file(&saved, |vectors| vectors.save(folder, stem, &settings.output))??;
        }
    }
    if manifest.scored_with != run.scoring {
        let sets = Sets::read(&settings.eval.analogies, &settings.eval.similarity)?;
        let saved = embeddings::saved(folder, VECTORS).filter(|_| !sets.is_empty());
        let scores =
            saved.map(|saved| embeddings::with_file(&saved, |vectors| vectors.score(&sets, &settings.eval)));
        manifest.scores = scores.transpose()?.unwrap_or_default();
    }
    super::attempt::write_spec(folder, run, &manifest)?;
    Manifest { scored_with: run.scoring.clone(), outputs, settings: run.settings(), ..manifest }.write(folder)
}
