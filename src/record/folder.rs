//! The files of one run.

use std::path::{Path, PathBuf};

/// `results/NAME/RUN_ID`
#[derive(Clone, Debug)]
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    pub fn lacks(&self, output: &str) -> bool {
        !self.0.join(output).exists()
    }

    /// A run's manifest is written last, so a newer file has been edited or copied since.
    pub(super) fn is_newer_than_manifest(&self, path: &Path) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        modified(path) > modified(&self.manifest())
    }
}

/// A folder with any other name is the user's, even if it is a copy of a run.
pub(super) fn is_run_id(name: &str) -> bool {
    name.strip_prefix('r')
        .is_some_and(|digits| digits.len() == 12 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Whether a name from a stored file stays inside the folder that it is joined to.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/')
}

macro_rules! files {
    ($($(#[$doc:meta])* $method:ident: $name:literal,)*) => {
        impl RunFolder {
            $($(#[$doc])* pub fn $method(&self) -> PathBuf { self.0.join($name) })*
        }
    };
}

files! {
    spec: "spec.toml",
    manifest: "manifest.json",
    log: "log.txt",
    syncs: "syncs.csv",
    scores: "scores.csv",
    checkpoint: "checkpoint.bin",
    checkpoint_parts: "checkpoint.parts",
    damaged_checkpoint: "checkpoint.damaged",
    damaged_checkpoint_parts: "checkpoint.damaged.parts",
    stop_request: "stop",
    /// In a redo folder, it records that `--force` allowed the old result to be deleted.
    force_marker: "forced",
}
