//! `vecsweep infer`: the topics of new documents.

mod trained;

use std::io;
use std::process::ExitCode;

pub use trained::Trained;

use crate::cli::say;
use crate::models::topics;

/// The settings that inference reads.
const KEYS: &[&str] = &[
    "corpus.encoding",
    "corpus.on_invalid",
    "corpus.tokenize",
    "corpus.format",
    "topics.binary",
    "topics.max_terms",
    "topics.top_topics",
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the topics of new documents as CSV, by a trained topic model
    #[command(after_help = "Examples:
  vecsweep infer results/news/RUN_ID new.txt > new-topics.csv
  vecsweep infer results/news/RUN_ID old.txt --set corpus.encoding=windows-1252")]
    Infer(Trained),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let Self::Infer(trained) = self;
        let (folder, run, sources) = trained.open(&topics::MODEL, KEYS)?;
        for warning in topics::infer(&folder.0, &run, sources, &mut io::stdout().lock())? {
            say!("warning: {warning}");
        }
        Ok(ExitCode::SUCCESS)
    }
}
