//! `earlier/N/`: where a file goes that is in the way, so that nothing is overwritten.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::io::atomic;

const NAME: &str = "earlier";

/// One numbered folder for the files that one operation displaces. It is made when the first file arrives.
pub struct Earlier {
    parent: PathBuf,
    made: Option<PathBuf>,
}

impl Earlier {
    pub fn inside(folder: &Path) -> Self {
        Self { parent: folder.join(NAME), made: None }
    }

    /// The numbered folders that `folder` has.
    pub fn all_inside(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let parent = folder.join(NAME);
        let numbered = atomic::list(&parent)?.into_iter().map(|name| parent.join(name));
        Ok(numbered.filter(|path| !parent.is_symlink() && !path.is_symlink() && path.is_dir()).collect())
    }

    /// Moves a file or folder here, if it exists. A link is moved itself.
    pub fn keep(&mut self, path: &Path) -> anyhow::Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        atomic::rename(path, &self.folder()?.join(path.file_name().unwrap_or_default()))
    }

    /// Moves here all that another folder has kept.
    pub fn keep_earlier_of(&mut self, folder: &Path) -> anyhow::Result<()> {
        self.keep(&folder.join(NAME))
    }

    /// A line for the user, if anything was kept.
    pub fn note(&self) -> Option<String> {
        Some(format!("the files that were in the way are kept in {}", self.made.as_ref()?.display()))
    }

    pub(super) fn folder(&mut self) -> anyhow::Result<&Path> {
        let mut number = 0;
        while self.made.is_none() {
            number += 1;
            atomic::create_folder(&self.parent)?;
            let folder = self.parent.join(number.to_string());
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot create {}", folder.display()));
                }
                Ok(()) => self.made = Some(folder),
            }
        }
        Ok(self.made.as_deref().expect("the loop made it"))
    }
}
