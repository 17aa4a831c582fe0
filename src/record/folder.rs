//! The files of one run.

use std::path::PathBuf;

/// `results/NAME/RUN_ID`
#[derive(Clone, Debug)]
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    pub fn lacks(&self, output: &str) -> bool {
        !self.0.join(output).exists()
    }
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
    damaged_checkpoint: "checkpoint.damaged",
    /// Asks the run to checkpoint and stop. Unlike a signal, a file gets through every launcher.
    stop_request: "stop",
    /// In a redo folder, it records that `--force` allowed the old result to be deleted.
    force_marker: "forced",
}
