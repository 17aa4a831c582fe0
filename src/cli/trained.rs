//! The arguments of a command that applies a trained model to new text.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::corpus::{Opened, StoredBytes};
use crate::models::CATALOG;
use crate::record::{Experiment, RunFolder};
use crate::spec::{Model, Origin, RunSpec, Sweep};

/// The settings that say how new text is read.
const TEXT_KEYS: &[&str] =
    &["corpus.encoding", "corpus.on_invalid", "corpus.tokenize", "corpus.format", "corpus.text_column"];

#[derive(clap::Args)]
pub struct Trained {
    /// The folder of a finished run, or any file in it; `infer` also takes a fastText model
    pub run: PathBuf,
    /// Text, which is read as the run's corpus was [default: standard input]
    files: Vec<PathBuf>,
    /// Read it with another setting than the run's, such as corpus.encoding
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Trained {
    /// `--set` may change only how text is read, and the `model_keys` that the command uses.
    fn check_options(&self, model_keys: &[&str]) -> Result<()> {
        let keys = [TEXT_KEYS, model_keys].concat();
        for option in &self.set {
            let key = option.split('=').next().unwrap_or_default().trim();
            if !keys.contains(&key) {
                let problem =
                    format!("`{key}` does not apply to this command, which takes {}", keys.join(", "));
                return Err(Origin::new(format!("--set {option}")).error(problem).into());
            }
        }
        Ok(())
    }

    /// Opens a run of one of the `models`.
    pub fn open(&self, models: &[&Model], model_keys: &[&str]) -> Result<(RunFolder, RunSpec)> {
        self.check_options(model_keys)?;
        let Self { run, set, .. } = self;
        if !run.exists() {
            return Err(Origin::new(run.display()).error("there is no such file or folder").into());
        }
        let folder =
            RunFolder(if run.is_file() { run.with_file_name(".") } else { Experiment::only_run_or(run)? });
        let spec = folder.spec().exists().then(|| Sweep::load(&CATALOG, &folder.spec(), set)).transpose()?;
        let names = models.iter().map(|model| model.name).collect_vec();
        let trained =
            spec.and_then(|sweep| sweep.runs.into_iter().find(|run| names.contains(&run.model().name)));
        let trained = trained.ok_or_else(|| {
            let problem = format!(
                "this is not a [{}] run; give a folder such as results/NAME/RUN_ID",
                names.join("] or [")
            );
            Origin::new(run.display()).error(problem)
        })?;
        // New text is in the encoding that the settings name, even if the run generated its own.
        Ok((folder, trained.without("corpus.synthetic")))
    }

    /// The default settings with those of `--set`, for a model that another program trained.
    pub fn settings_without_run(&self, model: &Model) -> Result<RunSpec> {
        self.check_options(&[])?;
        let options = self.set.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
        let pairs =
            options.map(|(key, value)| (key.trim(), value)).chain([("corpus.path", "-")]).collect_vec();
        Ok(RunSpec::from_pairs(&CATALOG, model.name, &pairs)?)
    }

    pub fn sources(&self) -> Result<Vec<Opened>> {
        let open = |path: &PathBuf| -> Result<Opened> {
            anyhow::ensure!(!path.is_dir(), "{} is a folder; name the files in it", path.display());
            let bytes =
                StoredBytes::of_file(path).with_context(|| format!("cannot open {}", path.display()))?;
            Ok((path.display().to_string(), Ok(bytes)))
        };
        let mut sources = self.files.iter().map(open).collect::<Result<Vec<_>>>()?;
        if sources.is_empty() {
            sources.push(("standard input".into(), Ok(StoredBytes::of_stream(io::stdin()))));
        }
        Ok(sources)
    }
}
