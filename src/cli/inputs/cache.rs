//! `vecsweep cache`: see and remove prepared corpora.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use indicatif::HumanBytes;

use crate::corpus::{Cache, Cached};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show each entry's size and source
    #[command(after_help = "Examples:
  vecsweep cache list
  VECSWEEP_CACHE=/scratch/cache vecsweep cache list")]
    List,
    /// Remove every entry; the next run prepares its corpus again
    #[command(after_help = "Examples:
  vecsweep cache clear")]
    Clear,
}

impl Action {
    pub fn execute(self) -> Result<()> {
        let cache = Cache::locate()?;
        let files = cache.list()?;
        let verb = match self {
            Self::List => list(&files).map(|()| "")?,
            Self::Clear => files.iter().try_for_each(remove).map(|()| "removed ")?,
        };
        let (count, size) = (files.len(), HumanBytes(files.iter().map(|file| file.bytes).sum()));
        let noun = if count == 1 { "entry" } else { "entries" };
        eprintln!("{verb}{count} {noun} ({size}) in {}", cache.folder().display());
        Ok(())
    }
}

fn list(files: &[Cached]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["prepared", "size", "tokens", "vocabulary", "source"]);
    for file in files {
        let fault = if file.is_unfinished() { "(unfinished)" } else { "(damaged)" };
        let content = file.content().map_or_else(
            || [String::new(), String::new(), fault.into()],
            |(tokens, words, source)| [tokens.to_string(), words.to_string(), source],
        );
        let time = humantime::format_rfc3339_seconds(file.modified).to_string();
        table.add_row([time, HumanBytes(file.bytes).to_string()].into_iter().chain(content));
    }
    Ok(writeln!(std::io::stdout(), "{}", table.trim_fmt())?)
}

fn remove(file: &Cached) -> Result<()> {
    match std::fs::remove_file(&file.path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", file.path.display())),
    }
}
