//! Files that are whole or absent, never half-written.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

pub use super::versioned::{read_json, write_json};

const UNFINISHED: &str = ".unfinished";

/// A new file that `remove_unfinished` knows. Its name would only confuse an error.
pub fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .suffix(UNFINISHED)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
            kind => kind.into(),
        })
}

/// Where the file is to go, past any link; `None` for a device or pipe, which must not be replaced.
fn destination(path: &Path) -> io::Result<Option<(PathBuf, PathBuf)>> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(None),
        _ => {}
    }
    let file = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    Ok(Some((file.parent().unwrap_or(&file).to_owned(), file)))
}

/// Fails now if `write` would, short of a full disk.
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    let tried =
        destination(path).and_then(|place| place.map(|(folder, _)| temporary_in(&folder)).transpose());
    tried.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes beside `path`, and renames once the content is on the disk.
pub fn write(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        content(&mut out)?;
        out.flush()
    };
    let written = destination(path).and_then(|place| {
        let Some((folder, file)) = place else { return fill(&File::create(path)?) };
        let temporary = temporary_in(&folder)?;
        fill(temporary.as_file())?;
        temporary.as_file().sync_data()?;
        Ok(temporary.persist(file).map(drop)?)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Removes what killed writers left in a folder that nobody else is writing to.
pub fn remove_unfinished(folder: &Path) -> io::Result<()> {
    let mut files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    files.try_for_each(|file| {
        if file.to_string_lossy().ends_with(UNFINISHED) { fs::remove_file(file) } else { Ok(()) }
    })
}

/// Takes a missing file for `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
