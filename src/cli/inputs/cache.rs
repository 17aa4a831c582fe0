//! `vecsweep cache`: see and remove prepared corpora.

use std::io::Write;

use anyhow::{Context, Result};
use indicatif::HumanBytes;

use crate::cli::say;
use crate::corpus::{Cache, Cached, Content};
use crate::io::atomic::if_present;
use crate::report::{Style, Table};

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
        say!("{verb}{count} {noun} ({size}) in {}", cache.folder().display());
        Ok(())
    }
}

fn list(files: &[Cached]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let header = ["prepared", "size", "tokens", "vocabulary", "source"];
    let mut table = Table::new(&header, header.len());
    for file in files {
        let fault = if file.is_unfinished() { "(unfinished)" } else { "(damaged, or from another release)" };
        let content = file.content().map_or_else(
            || [String::new(), String::new(), fault.into()],
            |Content { tokens, vocabulary_size, source }| {
                [tokens.to_string(), vocabulary_size.to_string(), source]
            },
        );
        let time = humantime::format_rfc3339_seconds(file.modified).to_string();
        table.rows.push([time, HumanBytes(file.bytes).to_string()].into_iter().chain(content).collect());
    }
    Ok(write!(std::io::stdout(), "{}", table.render(Style::Terminal))?)
}

fn remove(file: &Cached) -> Result<()> {
    let removed = if_present(std::fs::remove_file(&file.path));
    removed.map(drop).with_context(|| format!("cannot remove {}", file.path.display()))
}
