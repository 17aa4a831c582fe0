//! Brings a finished run up to its spec without training: new scores, other formats, and moved inputs.

use itertools::Itertools;

use super::planned_run::PlannedRun;
use crate::io::{Observer, atomic};
use crate::models::{Output, SavedFiles, Scores};
use crate::record::{Comparison, Condition, Earlier, Manifest, RunFolder, SavedFile, move_in};

/// How a finished run differs from what its spec asks for.
pub struct Update<'a> {
    run: &'a PlannedRun,
    manifest: Manifest,
    saved: SavedFiles,
    /// The names of the files that it should have.
    outputs: Vec<String>,
    /// The outputs that are missing, damaged, or made from something else.
    lacking: Vec<Output>,
    /// Intact files whose time has changed. Recording it spares the next command from hashing them.
    touched: Vec<String>,
}

impl<'a> Update<'a> {
    pub fn find(folder: &RunFolder, run: &'a PlannedRun, manifest: Manifest) -> anyhow::Result<Self> {
        let mut saved = SavedFiles { folder: folder.clone(), names: Default::default() };
        let mut touched = Vec::new();
        for (name, file) in &manifest.files {
            let path = folder.0.join(name);
            if file.condition(&path, Comparison::ContentIfTouched)? == Condition::Intact {
                saved.names.insert(name.clone());
                if file.checksum.as_ref().is_some_and(|checksum| !checksum.has_time_of(&path)) {
                    touched.push(name.clone());
                }
            }
        }
        let is_current = |Output { name, variant }: &Output| {
            saved.names.contains(name) && manifest.files[name].variant == *variant
        };
        let was_cleaned = |Output { name, .. }: &Output| {
            manifest.cleaned && manifest.files.contains_key(name) && folder.lacks(name)
        };
        let is_wanted = |Output { name, .. }: &Output| {
            manifest.files.contains_key(name) || !run.trainer().saved_model().is_optional(&run.spec, name)
        };
        let wanted = run.outputs().into_iter().filter(is_wanted).collect_vec();
        let outputs = wanted.iter().map(|output| output.name.clone()).collect();
        let lacking =
            wanted.into_iter().filter(|output| !is_current(output) && !was_cleaned(output)).collect();
        Ok(Self { run, manifest, saved, outputs, lacking, touched })
    }

    pub fn is_empty(&self) -> bool {
        let Self { run, manifest, .. } = self;
        let has_moved = |(key, _)| manifest.settings.get(key) != Some(&run.spec.cell(key).into());
        let is_recorded = manifest.outputs == self.outputs && manifest.scored_with == run.scoring;
        let lacks_nothing = self.lacking.is_empty() && self.touched.is_empty() && !self.lacks_curve();
        is_recorded && lacks_nothing && !run.spec.paths().any(has_moved)
    }

    fn lacks_curve(&self) -> bool {
        let during = self.run.spec.settings().eval.during;
        during > 0 && during != self.manifest.scored_during
    }

    pub fn needs_training(&self) -> bool {
        let model = self.run.trainer().saved_model();
        let can_score =
            self.manifest.scores_on(&self.run.scoring).is_some() || model.can_rescore(&self.saved);
        let can_remake = self.lacking.iter().all(|output| model.can_remake(&self.saved, &output.name));
        self.lacks_curve() || !can_score || !can_remake
    }

    /// Whether it makes any file or score, and does not only put the records right.
    pub fn makes_something(&self) -> bool {
        !self.lacking.is_empty() || self.manifest.scored_with != self.run.scoring
    }

    pub fn apply(self, observer: &dyn Observer) -> anyhow::Result<()> {
        let Self { run, mut manifest, saved, outputs, lacking, touched } = self;
        let folder = &saved.folder;
        let model = run.trainer().saved_model();
        atomic::create_folder(&folder.0)?;
        atomic::remove_unfinished(&folder.0)?;

        // Everything is made before anything is moved, since a source may be among the files that are replaced.
        let scores = match manifest.scores_on(&run.scoring) {
            Some(columns) => Scores { digest: run.scoring.clone(), columns },
            None => model.rescore(&saved, &run.spec)?,
        };
        let staging = atomic::temporary_folder_in(&folder.0)?;
        let staged = RunFolder(staging.path().into());
        for Output { name, .. } in &lacking {
            if staged.lacks(name) {
                model.remake(&saved, &run.spec, name, &staged)?;
            }
        }

        let mut earlier = Earlier::inside(&folder.0);
        for Output { name, variant } in &lacking {
            move_in(&staged.0.join(name), &folder.0.join(name), &mut earlier)?;
            manifest.files.insert(name.clone(), SavedFile::of(&folder.0.join(name), variant)?);
        }
        for name in
            touched.into_iter().filter(|name| !lacking.iter().map(|output| &output.name).contains(name))
        {
            let file = SavedFile::of(&folder.0.join(&name), &manifest.files[&name].variant)?;
            manifest.files.insert(name, file);
        }
        if scores.digest != manifest.scored_with && folder.scores().exists() {
            observer
                .note("  scores.csv came from other evaluation sets; --force trains again for a new curve");
            earlier.keep(&folder.scores())?;
        }
        if let Some(note) = earlier.note() {
            observer.note(&format!("  {note}"));
        }
        manifest.set_scores(scores.digest, scores.columns);
        manifest.outputs = outputs;
        manifest.settings = run.settings();
        run.save(folder, &mut manifest)
    }
}
