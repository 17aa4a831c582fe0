//! Puts new files in the place of a run's old ones, and loses none of those.

use std::fs;
use std::path::Path;

use anyhow::Context;
use itertools::Itertools;

use super::checkpoint_parts::remove_checkpoint;
use super::checksum::Checksum;
use super::earlier::Earlier;
use super::folder::RunFolder;
use super::manifest::{Manifest, Status};
use super::versioned::unless_damaged;
use crate::io::atomic;

/// Moves `new` to `place`. A file that is there is kept in `earlier`, unless it has the same bytes.
pub fn move_in(new: &Path, place: &Path, earlier: &mut Earlier) -> anyhow::Result<()> {
    if !have_same_bytes(new, place)? {
        earlier.keep(place)?;
    }
    atomic::rename(new, place)
}

fn have_same_bytes(first: &Path, second: &Path) -> anyhow::Result<bool> {
    let size = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len());
    let have_one_size = size(first).is_some() && size(first) == size(second);
    Ok(have_one_size && Checksum::of(first)?.blake3 == Checksum::of(second)?.blake3)
}

/// If the training in `redo` has ended, makes it the result in `home`. It gives a note of any files that were kept.
///
/// It is safe to call again after a crash at any point. `spec.toml` moves first, which shows that the old files
/// have been dealt with, and the manifest moves last, which completes the change.
pub fn finish_redo(redo: &RunFolder, home: &RunFolder) -> anyhow::Result<Option<String>> {
    let new = unless_damaged(Manifest::read(redo))?;
    let Some(mut new) = new.filter(|new| matches!(new.status, Status::Done | Status::Diverged)) else {
        return Ok(None);
    };
    atomic::create_folder(&redo.0)?;
    atomic::create_folder(&home.0)?;
    let old = unless_damaged(Manifest::read(home))?.unwrap_or_default();
    let mut earlier = Earlier::inside(&home.0);
    if new.status == Status::Diverged && old.status == Status::Done {
        earlier.keep(&redo.0)?;
        return Ok(earlier.note());
    }

    if redo.spec().exists() {
        if is_same_model(&old, &new) {
            // Files in other formats still hold this very model, so they stay.
            for (name, file) in &old.files {
                new.files.entry(name.clone()).or_insert_with(|| file.clone());
            }
            new.write(redo)?;
        }
        retire(&old, &new, redo, home, &mut earlier)?;
        atomic::rename(&redo.spec(), &home.spec())?;
    }
    atomic::remove(&redo.force_marker())?;
    earlier.keep_earlier_of(&redo.0)?;
    for name in atomic::list(&redo.0)?.iter().filter(|name| redo.0.join(name) != redo.manifest()) {
        move_in(&redo.0.join(name), &home.0.join(name), &mut earlier)?;
    }
    atomic::rename(&redo.manifest(), &home.manifest())?;
    fs::remove_dir(&redo.0).with_context(|| format!("cannot remove {}", redo.0.display()))?;
    Ok(earlier.note())
}

fn is_same_model(old: &Manifest, new: &Manifest) -> bool {
    let recipe = |manifest: &Manifest| (manifest.pinned.clone(), manifest.results.get("loss").cloned());
    old.is_repeatable() && new.is_repeatable() && recipe(old) == recipe(new)
}

/// Clears the old result's files away. Only `--force` deletes any, and only those that are as vecsweep wrote them.
fn retire(
    old: &Manifest,
    new: &Manifest,
    redo: &RunFolder,
    home: &RunFolder,
    earlier: &mut Earlier,
) -> anyhow::Result<()> {
    let forced = redo.force_marker().exists() && old.status != Status::Pending;
    let stays = |name: &&String| new.files.contains_key(*name) && redo.lacks(name);
    for name in old.files.keys().filter(|name| !stays(name)).collect_vec() {
        let path = home.0.join(name);
        if forced && old.may_delete(home, name)? {
            atomic::remove(&path)?;
        } else if !have_same_bytes(&path, &redo.0.join(name))? {
            earlier.keep(&path)?;
        }
    }
    if old.spec_is_edited(home)? {
        earlier.keep(&home.spec())?;
    }
    if forced && !home.is_newer_than_manifest(&home.checkpoint()) {
        remove_checkpoint(home)?;
    }
    earlier.keep(&home.checkpoint())?;
    earlier.keep(&home.checkpoint_parts())?;
    for path in [home.spec(), home.log(), home.syncs(), home.scores()] {
        if forced && !home.is_newer_than_manifest(&path) {
            atomic::remove(&path)?;
        } else {
            earlier.keep(&path)?;
        }
    }
    // The manifest is copied, so that the run stays listed until the new one replaces it.
    if let Some(manifest) = fs::read(home.manifest()).ok().filter(|_| !forced) {
        atomic::write(&RunFolder(earlier.folder()?.into()).manifest(), |out| out.write_all(&manifest))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_redo_has_kept_joins_what_its_run_has_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let [home, redo] = ["run", "run.redo"].map(|name| RunFolder(scratch.path().join(name)));
        for folder in [&home, &redo] {
            fs::create_dir_all(folder.0.join("earlier/1")).unwrap();
            fs::write(folder.0.join("earlier/1/notes"), "mine").unwrap();
        }
        Manifest { status: Status::Done, ..Manifest::default() }.write(&redo).unwrap();
        finish_redo(&redo, &home).unwrap();
        assert!(
            ["earlier/1/notes", "earlier/2/earlier/1/notes"].iter().all(|kept| home.0.join(kept).exists())
        );
    }
}
