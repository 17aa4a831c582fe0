//! `vecsweep init`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::output::refusal;
use super::terminal::say;
use crate::corpus;
use crate::io::atomic;
use crate::models::CATALOG;
use crate::spec::RunSpec;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep init
  vecsweep init corpus.txt
  vecsweep init 'dumps/*.txt.gz'")]
pub struct Init {
    /// A text file, folder or glob. Without one, the spec trains on generated text
    corpus: Option<String>,
}

const SPEC: &str = "experiment.toml";

impl Init {
    pub fn execute(self) -> anyhow::Result<()> {
        let spec = include_str!("starter.toml").replace("CORPUS", &self.input().map_err(refusal)?);
        atomic::write(&PathBuf::from(SPEC), |out| out.write_all(spec.as_bytes()))?;
        writeln!(std::io::stdout(), "{SPEC}")?;
        say!("Next: vecsweep run {SPEC}");
        Ok(())
    }

    fn input(&self) -> anyhow::Result<String> {
        ensure!(!std::fs::exists(SPEC).context(SPEC)?, "{SPEC} exists already, and is left as it is");
        let Some(path) = &self.corpus else {
            return Ok(
                r#"synthetic = "2M words"    # generated; for your own text, use path = "corpus.txt""#.into(),
            );
        };
        let quoted = toml::Value::from(path.as_str()).to_string();
        let run = RunSpec::from_pairs(&CATALOG, "word2vec", &[("corpus.path", &quoted)])?;
        corpus::missing_input(&run.settings().corpus)
            .map_or(Ok(format!("path = {quoted}")), |problem| Err(anyhow::anyhow!(problem)))
    }
}
