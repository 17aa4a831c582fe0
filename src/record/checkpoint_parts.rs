//! A checkpoint that has a part for each rank, as `checkpoint.parts/SET/RANK.bin`.
//!
//! Each checkpoint writes a new set. It counts only once `checkpoint.bin` names it and holds its parts' hashes, so
//! the earlier checkpoint is whole until that file is replaced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::checkpoint::{self, Payload};
use super::folder::RunFolder;
use crate::io::atomic;

/// What `checkpoint.bin` says of its parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parts {
    /// It is random, so that no host can have a folder of this name of its own, or remember one as missing.
    set: u32,
    /// In rank order.
    pub hashes: Vec<String>,
}

impl Parts {
    /// Makes the folder for a new set.
    pub fn begin(folder: &RunFolder) -> anyhow::Result<Self> {
        let parts = Self { set: fastrand::u32(..), hashes: Vec::new() };
        atomic::create_folder(&folder.checkpoint_parts())?;
        let set_folder = parts.set_folder(folder);
        fs::create_dir(&set_folder).with_context(|| atomic::cannot_write(&set_folder))?;
        Ok(parts)
    }

    /// Those that the folder's checkpoint names. This reads only its header, and checks nothing.
    pub fn named_in(folder: &RunFolder) -> Option<Self> {
        #[derive(Deserialize)]
        struct Header {
            parts: Option<Parts>,
        }
        checkpoint::peek::<Header>(&folder.checkpoint()).ok()?.parts
    }

    fn set_folder(&self, folder: &RunFolder) -> PathBuf {
        folder.checkpoint_parts().join(format!("{:08x}", self.set))
    }

    pub fn path(&self, folder: &RunFolder, rank: usize) -> PathBuf {
        self.set_folder(folder).join(format!("{rank}.bin"))
    }

    /// Gives the part's hash.
    pub fn write(
        &self,
        folder: &RunFolder,
        rank: usize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<String> {
        checkpoint::write(&self.path(folder, rank), &json!({ "rank": rank }), payload)
    }

    /// Puts the parts' names on the disk, which must precede the file that names them.
    pub fn sync(&self, folder: &RunFolder) {
        sync_folder(&self.set_folder(folder));
        sync_folder(&folder.checkpoint_parts());
    }

    /// Checks a part in full. One that is missing or another checkpoint's counts as damaged.
    pub fn read(&self, folder: &RunFolder, rank: usize) -> anyhow::Result<Payload> {
        let path = self.path(folder, rank);
        let read = || {
            ensure!(path.try_exists()?, "it is missing");
            let (_, payload) = checkpoint::read::<serde::de::IgnoredAny>(&path)?;
            ensure!(
                self.hashes.get(rank) == Some(&checkpoint::stored_hash(&path)?),
                "it is another checkpoint's"
            );
            Ok(payload)
        };
        read().with_context(|| format!("the part of rank {rank}"))
    }

    pub fn missing(&self, folder: &RunFolder) -> usize {
        (0..self.hashes.len()).filter(|&rank| !self.path(folder, rank).exists()).count()
    }

    pub fn copy(&self, from: &RunFolder, to: &RunFolder) -> anyhow::Result<()> {
        atomic::create_folder(&self.set_folder(to))?;
        for rank in 0..self.hashes.len() {
            let path = self.path(from, rank);
            let mut part = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
            atomic::write(&self.path(to, rank), |out| io::copy(&mut part, out).map(drop))?;
        }
        Ok(())
    }

    /// Removes every set but `current`: those of earlier checkpoints, and any that a killed job left unfinished.
    pub fn remove_others(folder: &RunFolder, current: Option<&Self>) -> anyhow::Result<()> {
        let current = current.map(|parts| parts.set_folder(folder));
        remove_sets(&folder.checkpoint_parts(), current.as_deref())
    }
}

/// The files of the folder's checkpoint and of a damaged one, with their parts.
pub fn checkpoint_files(folder: &RunFolder) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = vec![folder.checkpoint(), folder.damaged_checkpoint()];
    for parts in [folder.checkpoint_parts(), folder.damaged_checkpoint_parts()] {
        for set in sets_in(&parts)? {
            files.extend(atomic::list(&set)?.iter().map(|name| set.join(name)));
        }
    }
    files.retain(|path| path.is_file());
    Ok(files)
}

/// The file goes first, so that no checkpoint is ever seen without its parts.
pub fn remove_checkpoint(folder: &RunFolder) -> anyhow::Result<()> {
    atomic::remove(&folder.checkpoint())?;
    remove_sets(&folder.checkpoint_parts(), None)
}

/// It follows the removal of the `checkpoint_files`.
pub fn remove_empty_part_folders(folder: &RunFolder) -> anyhow::Result<()> {
    remove_sets(&folder.checkpoint_parts(), None)?;
    remove_sets(&folder.damaged_checkpoint_parts(), None)
}

/// Anything else in `parts` is the user's, and so is all that lies behind a link.
fn sets_in(parts: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let is_set = |name: &String| name.len() == 8 && name.bytes().all(|digit| digit.is_ascii_hexdigit());
    let names = if is_folder(parts) { atomic::list(parts)? } else { Vec::new() };
    Ok(names.into_iter().filter(is_set).map(|name| parts.join(name)).filter(|set| is_folder(set)).collect())
}

fn remove_sets(parts: &Path, spared: Option<&Path>) -> anyhow::Result<()> {
    for set in sets_in(parts)?.into_iter().filter(|set| Some(set.as_path()) != spared) {
        // Otherwise a power cut could bring back the `checkpoint.bin` that names this set.
        sync_folder(&parts.with_file_name("."));
        fs::remove_dir_all(&set).with_context(|| format!("cannot remove {}", set.display()))?;
    }
    // This fails unless the folder is empty.
    fs::remove_dir(parts).ok();
    Ok(())
}

/// Some network file systems refuse this, and do not need it.
fn sync_folder(path: &Path) {
    File::open(path).and_then(|folder| folder.sync_all()).ok();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::is_damaged;

    fn two_parts(folder: &RunFolder, content: &str) -> Parts {
        let mut parts = Parts::begin(folder).unwrap();
        let write = |rank| parts.write(folder, rank, |out| write!(out, "{content}{rank}")).unwrap();
        parts.hashes = vec![write(0), write(1)];
        parts
    }

    #[test]
    fn a_part_is_read_only_in_its_own_place() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = RunFolder(scratch.path().into());
        let [old, new] = ["old", "new"].map(|content| two_parts(&folder, content));
        assert_eq!(io::read_to_string(new.read(&folder, 1).unwrap()).unwrap(), "new1");
        for stranger in [old.path(&folder, 1), new.path(&folder, 0)] {
            fs::copy(stranger, new.path(&folder, 1)).unwrap();
            assert!(is_damaged(&new.read(&folder, 1).unwrap_err()));
        }
        fs::remove_file(new.path(&folder, 1)).unwrap();
        assert!(is_damaged(&new.read(&folder, 1).unwrap_err()));
    }

    #[test]
    fn only_other_sets_are_removed() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = RunFolder(scratch.path().into());
        let [old, new] = ["old", "new"].map(|content| two_parts(&folder, content));
        let notes = folder.checkpoint_parts().join("notes");
        fs::write(&notes, "mine").unwrap();
        Parts::remove_others(&folder, Some(&new)).unwrap();
        assert_eq!([old.missing(&folder), new.missing(&folder)], [2, 0]);
        remove_checkpoint(&folder).unwrap();
        assert!(new.missing(&folder) == 2 && notes.exists());
    }
}
