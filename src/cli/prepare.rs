//! `vecsweep prepare`: count and cache a spec's corpora, without training.

use std::io::{BufRead, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::terminal::Terminal;
use crate::corpus::{self, Corpus, Pipes, Verify};
use crate::models::CATALOG;
use crate::spec::{Origin, RunSpec, Sweep};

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
        let sweep = Sweep::load(&CATALOG, &self.spec, &self.set)?;
        let refusal = |message: &str| Origin::new(self.spec.display()).error(message);
        let mut distinct: Vec<&RunSpec> = Vec::new();
        for run in sweep.runs.iter().filter(|run| run.model().uses("corpus")) {
            if distinct.iter().all(|other| other.settings().corpus != run.settings().corpus) {
                distinct.push(run);
            }
        }
        if distinct.is_empty() {
            return Err(refusal("this model has no corpus to prepare").into());
        }
        if let Some(problem) = distinct.iter().find_map(|run| corpus::missing_input(&run.settings().corpus)) {
            return Err(refusal(&problem).into());
        }
        let mut pipes = Pipes::default();
        for (index, run) in distinct.into_iter().enumerate() {
            let run = &pipes.replace_in(run, &Terminal::default())?;
            let corpus = Corpus::unchecked(run, Verify::Always, &Terminal::default())?;
            let mut out = std::io::stdout().lock();
            write!(out, "{}", if index > 0 { "\n" } else { "" })?;
            corpus.files().iter().try_for_each(|file| writeln!(out, "file         {}", file.display()))?;
            writeln!(out, "tokens       {}", corpus.token_count())?;
            writeln!(out, "vocabulary   {}", corpus.vocabulary().len())?;
            if run.settings().corpus.phrases > 0 {
                writeln!(out, "phrases      {}", corpus.phrases().lines().skip(1).count())?;
            }
            writeln!(out, "kept         {}", corpus.share_kept())?;
            writeln!(out, "frequent     {}", corpus.most_frequent_words())?;
            writeln!(out, "digest       {}", corpus.digest())?;
            writeln!(out, "fingerprint  {}", corpus.fingerprint())?;
            corpus.check_learnable(&run.settings().corpus)?;
        }
        Ok(())
    }
}
