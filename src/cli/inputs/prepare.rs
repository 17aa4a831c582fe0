//! `vecsweep prepare`: count and cache a spec's corpora, without training.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use crate::corpus::{self, Corpus};
use crate::spec::{Model, Origin, Sweep};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep prepare experiment.toml
  vecsweep prepare experiment.toml --set corpus.min_count=10")]
pub struct Prepare {
    /// The spec whose corpus to prepare
    spec: PathBuf,
    /// Override a key of the spec
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Prepare {
    pub fn execute(self) -> Result<()> {
        let sweep = Sweep::load(&self.spec, &self.set)?;
        let refusal = |message: &str| Origin::new(self.spec.display()).error(message);
        let mut distinct = Vec::new();
        for run in sweep.runs.iter().filter(|run| run.model.uses("corpus")) {
            if !distinct.contains(&&run.settings.corpus) {
                distinct.push(&run.settings.corpus);
            }
        }
        if distinct.is_empty() {
            return Err(refusal("this model has no corpus to prepare").into());
        }
        if let Some(problem) = distinct.iter().copied().find_map(corpus::missing_input) {
            return Err(refusal(&problem).into());
        }
        let prepare =
            if sweep.runs[0].model == Model::Topics { Corpus::prepare_documents } else { Corpus::prepare };
        for (index, settings) in distinct.into_iter().enumerate() {
            let corpus = prepare(settings)?;
            let files = corpus.files().iter().map(|file| format!("file         {}\n", file.display()));
            writeln!(
                std::io::stdout(),
                "{}{}tokens       {}\nvocabulary   {}\ndigest       {}\nfingerprint  {}",
                if index > 0 { "\n" } else { "" },
                files.format(""),
                corpus.token_count(),
                corpus.vocabulary().len(),
                corpus.digest(),
                corpus.fingerprint()
            )?;
        }
        Ok(())
    }
}
