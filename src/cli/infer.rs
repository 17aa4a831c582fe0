//! `vecsweep infer`: the topics of new documents.

use std::io;

use super::terminal::say;
use super::trained::Trained;
use crate::models::topics;

/// The model's own settings that inference reads.
const KEYS: &[&str] = &["topics.binary", "topics.max_terms", "topics.top_topics"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep infer results/news/RUN_ID new.txt > new-topics.csv
  vecsweep infer results/news/RUN_ID old.txt --set corpus.encoding=windows-1252")]
pub struct Infer {
    #[command(flatten)]
    trained: Trained,
}

impl Infer {
    pub fn execute(self) -> anyhow::Result<()> {
        let (folder, run, sources) = self.trained.open(&topics::MODEL, KEYS)?;
        for warning in topics::infer(&folder.0, &run, sources, &mut io::stdout().lock())? {
            say!("warning: {warning}");
        }
        Ok(())
    }
}
