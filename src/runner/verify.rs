//! Checks that a finished run's files are the ones that it wrote, and that training again gives the same.

use anyhow::{Context, ensure};

use super::attempt::Attempt;
use super::launch::{Launcher, Share};
use super::plan::Planner;
use super::signals::Signals;
use crate::io::Observer;
use crate::models::CATALOG;
use crate::record::{Checksum, Comparison, Condition, Manifest, RunFolder, Status};
use crate::spec::Sweep;

/// What is wrong with the run's files. Every one is read in full.
pub fn check_files(folder: &RunFolder, manifest: &Manifest) -> anyhow::Result<Vec<String>> {
    let mut problems = Vec::new();
    for name in manifest.files.keys() {
        let is_wanted = manifest.outputs.contains(name) && !manifest.cleaned;
        match manifest.condition(folder, name, Comparison::Content)? {
            Condition::Changed => problems.push(format!("{name} is not as it was written")),
            Condition::Missing if is_wanted => problems.push(format!("{name} is missing")),
            Condition::Missing | Condition::Intact => {}
        }
    }
    Ok(problems)
}

/// Trains runs again from their `spec.toml`.
pub struct Retrainer<'a> {
    pub planner: Planner,
    pub launcher: Launcher,
    pub signals: Signals,
    pub observer: &'a dyn Observer,
}

impl Retrainer<'_> {
    /// Trains in a scratch folder, and fails unless every output has the recorded bytes.
    pub fn compare(&mut self, folder: &RunFolder, manifest: &Manifest) -> anyhow::Result<()> {
        let reason = manifest
            .not_repeatable_because
            .as_deref()
            .unwrap_or("its period is a time, threads shared a replica, or another program trained it");
        ensure!(manifest.is_repeatable(), "it is not repeatable: {reason}");
        // Scores do not change the outputs, so the evaluation sets need not be at hand.
        let unscored = ["eval.analogies", "eval.similarity", "eval.during", "limits.time"];
        let spec = Sweep::load(&CATALOG, &folder.spec(), &[])?.runs.swap_remove(0);
        let spec = unscored.into_iter().fold(spec, |spec, key| spec.without(key));
        // Nor does the placement, which these hosts may not allow.
        let spec = spec.without("cluster.ranks_per_host");
        let recorded = |column: &str| manifest.results.get(column).filter(|value| !value.is_null());
        let revision = spec.model().revision;
        ensure!(
            recorded("revision") == Some(&revision.into()),
            "another revision of its model trained it, and this is {revision}"
        );
        let run = self.planner.plan_run(&spec, String::new(), self.observer)?;
        ensure!(
            recorded("input_digest").is_none_or(|digest| digest.as_str() == run.input_digest().as_deref()),
            "its input has changed"
        );

        let scratch = tempfile::tempdir().context("cannot make a scratch folder; set TMPDIR")?;
        let scratch_folder = RunFolder(scratch.path().join(&run.id));
        let mut launch = self.launcher.launch_run(&run, &scratch_folder, &Share::default())?;
        // SSE2 rounds differently. A CPU that lacks the level takes its own best.
        if let Some(level) = &manifest.simd {
            launch.set_on_ranks("VECSWEEP_SIMD", level);
        }
        let again = Attempt::new(&run, &scratch_folder, Default::default(), self.observer)?.run(
            &launch,
            None,
            &self.signals,
        )?;
        ensure!(
            again.status == Status::Done,
            "training again {}: {}",
            again.status,
            again.error.unwrap_or_default()
        );

        for (name, new) in &again.files {
            // Another variant, such as a table that names moved files, is meant to differ.
            let Some(old) = manifest.files.get(name).filter(|old| old.variant == new.variant) else {
                continue;
            };
            let old = old.checksum.clone().map_or_else(|| Checksum::of(&folder.0.join(name)), Ok)?;
            let is_same = new.checksum.as_ref().is_some_and(|new| new.blake3 == old.blake3);
            let rounds_alike = again.simd.iter().all(|level| manifest.rounds_like(level));
            let hint = if rounds_alike { "" } else { ", on a CPU that has no fused multiply-add" };
            ensure!(is_same, "training again gives another {name}{hint}");
        }
        Ok(())
    }
}
