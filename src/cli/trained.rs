//! The arguments of a command that applies a trained model to new text.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::corpus::{Opened, StoredBytes};
use crate::models::CATALOG;
use crate::record::{Experiment, RunFolder};
use crate::spec::{Model, Origin, RunSpec, Sweep};

/// The settings that say how new text is read.
const TEXT_KEYS: &[&str] =
    &["corpus.encoding", "corpus.on_invalid", "corpus.tokenize", "corpus.format", "corpus.text_column"];

#[derive(clap::Args)]
pub struct Trained {
    /// The folder of a finished run, or any file in it
    run: PathBuf,
    /// Text, which is read as the run's corpus was [default: standard input]
    files: Vec<PathBuf>,
    /// Read it with another setting than the run's, such as corpus.encoding
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Trained {
    /// `--set` may change only how text is read, and the `model_keys` that the command uses.
    pub fn open(self, model: &Model, model_keys: &[&str]) -> Result<(RunFolder, RunSpec, Vec<Opened>)> {
        let Self { run, files, set } = self;
        let keys = [TEXT_KEYS, model_keys].concat();
        for option in &set {
            let key = option.split('=').next().unwrap_or_default().trim();
            if !keys.contains(&key) {
                let problem =
                    format!("`{key}` does not apply to this command, which takes {}", keys.join(", "));
                return Err(Origin::new(format!("--set {option}")).error(problem).into());
            }
        }
        let folder =
            RunFolder(if run.is_file() { run.with_file_name(".") } else { Experiment::only_run_or(&run)? });
        let spec = folder.spec().exists().then(|| Sweep::load(&CATALOG, &folder.spec(), &set)).transpose()?;
        let trained =
            spec.and_then(|sweep| sweep.runs.into_iter().find(|run| run.model().name == model.name));
        let trained = trained.ok_or_else(|| {
            let problem =
                format!("this is not a [{}] run; give a folder such as results/NAME/RUN_ID", model.name);
            Origin::new(run.display()).error(problem)
        })?;

        // New text is in the encoding that the settings name, even if the run generated its own.
        let trained = trained.without("corpus.synthetic");

        let open = |path: &PathBuf| -> Result<Opened> {
            anyhow::ensure!(!path.is_dir(), "{} is a folder; name the files in it", path.display());
            let bytes =
                StoredBytes::of_file(path).with_context(|| format!("cannot open {}", path.display()))?;
            Ok((path.display().to_string(), Ok(bytes)))
        };
        let mut sources = files.iter().map(open).collect::<Result<Vec<_>>>()?;
        if sources.is_empty() {
            sources.push(("standard input".into(), Ok(StoredBytes::of_stream(io::stdin()))));
        }
        Ok((folder, trained, sources))
    }
}
