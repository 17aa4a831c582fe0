//! `vecsweep label`: the sense of each occurrence in a text.

use std::io;
use std::process::ExitCode;

use super::topics::Trained;
use crate::cli::say;
use crate::models::senses::{self, LabelFormat};

/// The settings that labelling reads.
const KEYS: &[&str] =
    &["corpus.encoding", "corpus.on_invalid", "corpus.tokenize", "senses.window", "senses.sample"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mark each occurrence in a text with its most probable sense, as in bank#2
    #[command(after_help = "Examples:
  echo 'He drew his money from the bank.' | vecsweep label results/senses/RUN_ID
  vecsweep label results/senses/RUN_ID new.txt --format csv > labels.csv")]
    Label {
        #[command(flatten)]
        trained: Trained,
        /// How to print the labels
        #[arg(long, value_enum, default_value = "text")]
        format: LabelFormat,
    },
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let Self::Label { trained, format } = self;
        let (folder, run, sources) = trained.open(&senses::MODEL, KEYS)?;
        for warning in senses::label(&folder.0, &run, sources, format, &mut io::stdout().lock())? {
            say!("warning: {warning}");
        }
        Ok(ExitCode::SUCCESS)
    }
}
