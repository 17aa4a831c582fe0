//! Continues a run that an earlier revision of its model began.
//!
//! The revision is part of the id, so the run now has another folder. Its checkpoint and logs are copied there,
//! and the old folder stays as it is.

use std::{fs, io};

use anyhow::Context;

use super::planned_run::PlannedRun;
use crate::io::atomic;
use crate::record::{Columns, Experiment, Manifest, Parts, RunFolder, checkpoint, unless_damaged};

/// Does nothing if the run has a folder already, or there is no sound checkpoint that its model can continue.
pub fn carry_over(experiment: &Experiment, run: &PlannedRun) -> anyhow::Result<()> {
    let model = run.spec.model();
    let home = experiment.folder(&run.id);
    let revisions = (model.oldest_checkpoint..model.revision).rev();
    let mut old_folders = revisions.map(|revision| (revision, experiment.folder(&run.id_at(revision))));
    let Some((revision, old)) = old_folders.find(|(_, old)| old.checkpoint().exists() && !home.0.exists())
    else {
        return Ok(());
    };
    let sound_checkpoint = unless_damaged(checkpoint::read::<Columns>(&old.checkpoint()).map(Some))?;
    let Some(((mut header, mut payload), mut manifest)) =
        sound_checkpoint.zip(unless_damaged(Manifest::read(&old))?)
    else {
        return Ok(());
    };
    let parts = Parts::named_in(&old);
    if let Some(parts) = &parts {
        let checked = (0..parts.hashes.len()).try_for_each(|rank| parts.read(&old, rank).map(drop));
        if unless_damaged(checked.map(Some))?.is_none() {
            return Ok(());
        }
    }

    let staging = atomic::temporary_folder_in(&experiment.0)?;
    let new = RunFolder(staging.path().join(&run.id));
    atomic::create_folder(&new.0)?;
    header.insert("run_id".into(), run.id.clone().into());
    checkpoint::write(&new.checkpoint(), &header, |out| io::copy(&mut payload, out).map(drop))?;
    parts.iter().try_for_each(|parts| parts.copy(&old, &new))?;
    for log in [RunFolder::syncs, RunFolder::scores, RunFolder::log] {
        atomic::if_present(fs::copy(log(&old), log(&new)))
            .with_context(|| format!("cannot copy {}", log(&old).display()))?;
    }
    manifest.not_repeatable_because =
        Some(format!("revision {revision} of its model began it, as {}", manifest.run_id));
    manifest.write(&new)?;
    atomic::rename(&new.0, &home.0)
}
