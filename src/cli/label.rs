//! `vecsweep label`: the sense of each occurrence in a text.

use std::io;

use super::terminal::say;
use super::trained::Trained;
use crate::models::senses::{self, LabelFormat};

/// The model's own settings that labelling reads.
const KEYS: &[&str] = &["senses.window", "senses.sample"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 'He drew his money from the bank.' | vecsweep label results/senses/RUN_ID
  vecsweep label results/senses/RUN_ID new.txt --format csv > labels.csv")]
pub struct Label {
    #[command(flatten)]
    trained: Trained,
    /// How to print the labels
    #[arg(long, value_enum, default_value = "text")]
    format: LabelFormat,
}

impl Label {
    pub fn execute(self) -> anyhow::Result<()> {
        let (folder, run) = self.trained.open(&[&senses::MODEL], KEYS)?;
        let sources = self.trained.sources()?;
        for warning in senses::label(&folder.0, &run, sources, self.format, &mut io::stdout().lock())? {
            say!("warning: {warning}");
        }
        Ok(())
    }
}
