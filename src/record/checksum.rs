//! Tells whether a file is still as vecsweep wrote it.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::io::atomic::if_present;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checksum {
    pub bytes: u64,
    pub blake3: String,
    /// While the file keeps this time, it need not be read to be trusted.
    modified_ns: i64,
}

impl Checksum {
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let compute = || -> std::io::Result<Self> {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let hash = blake3::Hasher::new().update_reader(file)?.finalize();
            Ok(Self { bytes: metadata.len(), blake3: hash.to_string(), modified_ns: modified_ns(&metadata) })
        };
        compute().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn has_time_of(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| modified_ns(&metadata) == self.modified_ns)
    }
}

fn modified_ns(metadata: &Metadata) -> i64 {
    metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec())
}

/// A file that vecsweep wrote into a run's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedFile {
    /// What decided its content besides its name and the run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub variant: String,
    /// Format 1 recorded none.
    #[serde(flatten)]
    pub checksum: Option<Checksum>,
    /// Without a checksum, a file counts as cut short if it has no more bytes than this.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub too_few_bytes: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// How closely a file is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Size,
    /// The content is hashed if the file's time has changed, as it does in an edit or a copy.
    ContentIfTouched,
    Content,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Intact,
    Missing,
    Changed,
}

impl SavedFile {
    pub fn of(path: &Path, variant: &str) -> anyhow::Result<Self> {
        Ok(Self { variant: variant.into(), checksum: Some(Checksum::of(path)?), too_few_bytes: 0 })
    }

    pub fn condition(&self, path: &Path, comparison: Comparison) -> anyhow::Result<Condition> {
        let metadata =
            if_present(fs::metadata(path)).with_context(|| format!("cannot read {}", path.display()))?;
        let Some(metadata) = metadata else { return Ok(Condition::Missing) };
        let intact = match &self.checksum {
            _ if !metadata.is_file() => false,
            None => metadata.len() > self.too_few_bytes,
            Some(recorded) if recorded.bytes != metadata.len() => false,
            Some(_) if comparison == Comparison::Size => true,
            Some(recorded) if comparison == Comparison::ContentIfTouched && recorded.has_time_of(path) => {
                true
            }
            Some(recorded) => Checksum::of(path)?.blake3 == recorded.blake3,
        };
        Ok(if intact { Condition::Intact } else { Condition::Changed })
    }
}
