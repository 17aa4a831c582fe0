//! Stored files carry a format version, so that no release misreads or replaces a later one's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::io::atomic::{if_present, write};

/// Raised, with a migration, when an older manifest, index or checkpoint would be misread.
pub const FORMAT_VERSION: u32 = 2;

/// A file of a later release, which must be neither trusted nor replaced.
#[derive(Debug, thiserror::Error)]
#[error("{} has format {}, and this vecsweep reads up to {FORMAT_VERSION}: upgrade it", .0.display(), .1)]
pub struct TooNew(pub PathBuf, pub u32);

/// Whether a file was read and made no sense. One that is unreadable, or of a later release, may be sound.
pub fn is_damaged(error: &anyhow::Error) -> bool {
    !error.is::<TooNew>() && !error.is::<io::Error>()
}

/// Takes a damaged file for an absent one.
pub fn unless_damaged<T>(read: anyhow::Result<Option<T>>) -> anyhow::Result<Option<T>> {
    read.or_else(|error| if is_damaged(&error) { Ok(None) } else { Err(error) })
}

pub fn write_json(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format_version: u32,
        #[serde(flatten)]
        value: T,
    }
    let versioned = Versioned { format_version: FORMAT_VERSION, value };
    write(path, |out| {
        serde_json::to_writer_pretty(&mut *out, &versioned).map_err(io::Error::from).and(writeln!(out))
    })
}

/// Reads a file whose form is the same in every format.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    read_versioned(path)?
        .map(|(_, json)| serde_json::from_slice(&json).with_context(|| damaged(path)))
        .transpose()
}

/// As `read_json`, but a file of format 1 first passes through `migrate`, which gives `None` if it makes no sense.
pub(super) fn read_migrated<T: DeserializeOwned>(
    path: &Path,
    migrate: impl FnOnce(Value) -> Option<Value>,
) -> anyhow::Result<Option<T>> {
    let Some((version, json)) = read_versioned(path)? else { return Ok(None) };
    let content = match version {
        1 => serde_json::from_value(migrate(serde_json::from_slice(&json)?).with_context(|| damaged(path))?),
        _ => serde_json::from_slice(&json),
    };
    content.map(Some).with_context(|| damaged(path))
}

pub(super) fn read_versioned(path: &Path) -> anyhow::Result<Option<(u32, Vec<u8>)>> {
    #[derive(serde::Deserialize)]
    struct Version {
        format_version: u32,
    }
    let json = if_present(fs::read(path)).with_context(|| format!("cannot read {}", path.display()))?;
    let Some(json) = json else { return Ok(None) };
    let Version { format_version } = serde_json::from_slice(&json).with_context(|| damaged(path))?;
    ensure!(format_version <= FORMAT_VERSION, TooNew(path.to_owned(), format_version));
    Ok(Some((format_version, json)))
}

fn damaged(path: &Path) -> String {
    format!("{} is damaged", path.display())
}
