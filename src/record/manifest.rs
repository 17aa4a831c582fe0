//! `manifest.json`: how a run was made and how it ended. Only the runner that holds the run's lease writes it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::checksum::{Comparison, Condition, SavedFile};
use super::folder::{RunFolder, is_plain_name};
use super::migrate;
use super::rows::Columns;
use super::versioned::{read_migrated, write_json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Done,
    /// A search stopped it early, because it scored badly in training. That is no failure.
    Pruned,
    Running,
    #[default]
    Pending,
    Interrupted,
    Diverged,
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub run_id: String,
    pub status: Status,
    pub error: Option<String>,
    pub started: String,
    pub build: String,
    pub commit: Option<String>,
    pub mpi_library: Option<String>,
    /// Rank 0's level. Each entry of `ranks` has its own.
    pub simd: Option<String>,
    pub launch: String,
    /// Only variables that are known to hold no secret.
    pub environment: BTreeMap<String, String>,
    pub ranks: Vec<Columns>,
    /// The settings as they were written, in the form of `runs.csv`.
    pub settings: Columns,
    /// What each `auto` became.
    pub pinned: BTreeMap<String, toml::Value>,
    pub results: Columns,
    pub scores: Columns,
    /// The digest of the evaluation sets behind `scores`.
    pub scored_with: String,
    /// Its scores on other sets, by their digests.
    #[serde(default)]
    pub other_scores: BTreeMap<String, Columns>,
    /// How often training stopped to score.
    pub scored_during: usize,
    /// The names of the files that its spec asks for.
    pub outputs: Vec<String>,
    /// Those files, and any that were written for earlier settings.
    #[serde(default)]
    pub files: BTreeMap<String, SavedFile>,
    /// `spec.toml` as it was last written.
    pub spec: Option<SavedFile>,
    /// Whether `clean` has removed its outputs, so that they are not missed.
    #[serde(default)]
    pub cleaned: bool,
    /// What changed between two of its attempts, so that one attempt would not give the same bytes.
    pub not_repeatable_because: Option<String>,
}

impl Manifest {
    pub fn read(folder: &RunFolder) -> anyhow::Result<Option<Self>> {
        Self::read_file(&folder.manifest())
    }

    pub(super) fn read_file(path: &Path) -> anyhow::Result<Option<Self>> {
        let manifest: Option<Self> = read_migrated(path, |old| migrate::manifest(old, path))?;
        let mut names = manifest.iter().flat_map(|manifest| manifest.files.keys().chain(&manifest.outputs));
        ensure!(names.all(|name| is_plain_name(name)), "{} names a file outside its folder", path.display());
        Ok(manifest)
    }

    pub fn write(&self, folder: &RunFolder) -> anyhow::Result<()> {
        write_json(&folder.manifest(), self)
    }

    /// Its scores on the sets that have this digest, if it has been scored on them.
    pub fn scores_on(&self, digest: &str) -> Option<Columns> {
        match digest {
            _ if digest == self.scored_with => Some(self.scores.clone()),
            "" => Some(Columns::new()),
            _ => self.other_scores.get(digest).cloned(),
        }
    }

    /// Makes these its scores, and keeps the ones that it had.
    pub fn set_scores(&mut self, digest: String, scores: Columns) {
        let old_digest = std::mem::replace(&mut self.scored_with, digest);
        self.other_scores.insert(old_digest, std::mem::replace(&mut self.scores, scores));
        self.other_scores.retain(|digest, scores| *digest != self.scored_with && !scores.is_empty());
    }

    /// The condition of a file in `folder`. One that this manifest does not record counts as changed.
    pub fn condition(
        &self,
        folder: &RunFolder,
        name: &str,
        comparison: Comparison,
    ) -> anyhow::Result<Condition> {
        match self.files.get(name) {
            Some(file) => file.condition(&folder.0.join(name), comparison),
            None if folder.lacks(name) => Ok(Condition::Missing),
            None => Ok(Condition::Changed),
        }
    }

    /// Whether a file may be deleted, because it is one that vecsweep wrote and nobody has changed since.
    pub fn may_delete(&self, folder: &RunFolder, name: &str) -> anyhow::Result<bool> {
        let has_checksum = self.files.get(name).is_some_and(|file| file.checksum.is_some());
        let is_intact = self.condition(folder, name, Comparison::ContentIfTouched)? == Condition::Intact;
        Ok(is_intact && (has_checksum || !folder.is_newer_than_manifest(&folder.0.join(name))))
    }

    pub fn spec_is_edited(&self, folder: &RunFolder) -> anyhow::Result<bool> {
        let Some(spec) = &self.spec else { return Ok(false) };
        Ok(spec.condition(&folder.spec(), Comparison::Content)? == Condition::Changed)
    }

    pub fn is_repeatable(&self) -> bool {
        self.results.get("repeatable") == Some(&true.into())
    }

    /// Whether a SIMD level gives the same bytes as the run's.
    pub fn rounds_like(&self, level: &str) -> bool {
        // All round alike but SSE2, which has no fused multiply-add.
        self.simd.iter().all(|own| (own == "sse2") == (level == "sse2"))
    }
}
