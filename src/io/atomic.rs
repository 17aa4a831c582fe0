//! Files that are whole or absent, never half-written.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = ".tmp";
const UNFINISHED: &str = ".unfinished";

/// A new file that `remove_unfinished` knows. Its name is left out of errors, where it would only confuse.
pub fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    let created = tempfile::Builder::new()
        .prefix(PREFIX)
        .suffix(UNFINISHED)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder);
    created.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })
}

/// A new folder that `remove_unfinished` knows.
pub fn temporary_folder_in(folder: &Path) -> anyhow::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(PREFIX)
        .suffix(UNFINISHED)
        .tempdir_in(folder)
        .with_context(|| cannot_write(folder))
}

/// Makes a folder unless it is there. A link is refused, since what is written below it would land elsewhere.
pub fn create_folder(path: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        !path.is_symlink(),
        "{} is a link, and vecsweep does not write through it",
        path.display()
    );
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// The names in a folder, sorted. A missing folder has none.
pub fn list(folder: &Path) -> anyhow::Result<Vec<String>> {
    let entries =
        if_present(fs::read_dir(folder)).with_context(|| format!("cannot list {}", folder.display()))?;
    let names =
        entries.into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.sorted().collect())
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    temporary_in(&std::path::absolute(path)?.with_file_name(""))
}

/// Fails now if `write` would, short of a full disk.
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    temporary_beside(path).map(drop).with_context(|| cannot_write(path))
}

/// Writes beside `path`, and renames once the content is on the disk.
///
/// A link at `path` is replaced and not followed, so a folder from someone else cannot send the content elsewhere.
pub fn write(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let written = temporary_beside(path).and_then(|temporary| {
        fill(temporary.as_file(), content)?;
        temporary.as_file().sync_data()?;
        Ok(temporary.persist(path).map(drop)?)
    });
    written.with_context(|| cannot_write(path))
}

/// Where a path that the user typed leads, past any link. It is `None` for a device or a pipe.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return None;
    }
    let in_its_folder =
        || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Some(path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned()))
}

/// As `write`, for a path that the user typed: a link is followed, and a device or a pipe is written to.
pub fn write_through(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    match resolve(path) {
        Some(file) => write(&file, content),
        None => {
            File::create(path).and_then(|device| fill(&device, content)).with_context(|| cannot_write(path))
        }
    }
}

fn fill(file: &File, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    content(&mut out)?;
    out.flush()
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Removes what killed writers left in a folder that nobody else is writing to.
pub fn remove_unfinished(folder: &Path) -> anyhow::Result<()> {
    for name in list(folder)? {
        if name.starts_with(PREFIX) && name.ends_with(UNFINISHED) {
            let path = folder.join(name);
            let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// Removes a file, and tells whether it was there.
pub fn remove(path: &Path) -> anyhow::Result<bool> {
    let removed =
        if_present(fs::remove_file(path)).with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(removed.is_some())
}

/// Moves a file, replacing any at `to`.
pub fn rename(from: &Path, to: &Path) -> anyhow::Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Takes a missing file for `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
