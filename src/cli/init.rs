//! `vecsweep init`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::output::refusal;
use super::terminal::say;
use crate::corpus::{self, Layout};
use crate::io::atomic;
use crate::models::CATALOG;
use crate::spec::RunSpec;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep init
  vecsweep init corpus.txt
  vecsweep init 'dumps/*.txt.gz'")]
pub struct Init {
    /// A file, folder or glob of text, JSON Lines, tables or counts. Without one, the spec trains on generated text
    corpus: Option<String>,
}

const SPEC: &str = "experiment.toml";
const WORD2VEC_STARTER: &str = include_str!("starter.toml");
const TOPICS_STARTER: &str = include_str!("starter_topics.toml");

impl Init {
    pub fn execute(self) -> anyhow::Result<()> {
        let spec = self.spec().map_err(refusal)?;
        atomic::write(&PathBuf::from(SPEC), |out| out.write_all(spec.as_bytes()))?;
        writeln!(std::io::stdout(), "{SPEC}")?;
        say!("Next: vecsweep run {SPEC}");
        Ok(())
    }

    fn spec(&self) -> anyhow::Result<String> {
        ensure!(!std::fs::exists(SPEC).context(SPEC)?, "{SPEC} exists already, and is left as it is");
        let Some(path) = &self.corpus else {
            let generated =
                r#"synthetic = "2M words"    # generated; for your own text, use path = "corpus.txt""#;
            return Ok(WORD2VEC_STARTER.replace("CORPUS", generated));
        };
        let quoted = toml::Value::from(path.as_str()).to_string();
        let run = RunSpec::from_pairs(&CATALOG, "word2vec", &[("corpus.path", &quoted)])?;
        let layout = corpus::layout_of_first_file(&run.settings().corpus)?;
        let mut lines = vec![format!("path = {quoted}")];
        lines.extend(layout.iter().flat_map(Layout::spec_lines));
        let has_counts = layout.is_some_and(|layout| layout.format.has_counts());
        let starter = if has_counts { TOPICS_STARTER } else { WORD2VEC_STARTER };
        Ok(starter.replace("CORPUS", &lines.join("\n")))
    }
}
