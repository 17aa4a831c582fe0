//! `vecsweep cache`: see and remove prepared corpora.

use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;

use super::terminal::say;
use crate::corpus::{Cache, CacheFile};
use crate::io::atomic;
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
        match self {
            Self::List if files.is_empty() => {}
            Self::List => write!(std::io::stdout(), "{}", table(&files).render(Style::Terminal))?,
            Self::Clear => files.iter().try_for_each(|file| atomic::remove(&file.path).map(drop))?,
        }
        let verb = if matches!(self, Self::Clear) { "removed " } else { "" };
        let noun = if files.len() == 1 { "entry" } else { "entries" };
        let size = HumanBytes(files.iter().map(|file| file.bytes).sum());
        say!("{verb}{} {noun} ({size}) in {}", files.len(), cache.folder.display());
        Ok(())
    }
}

fn table(files: &[CacheFile]) -> Table {
    let header = ["prepared", "size", "tokens", "vocabulary", "source"];
    let mut table = Table::new(&header, header.len());
    for file in files {
        let content = match file.open() {
            Some(entry) => {
                [entry.summary.tokens.to_string(), entry.vocabulary.len().to_string(), entry.summary.source]
            }
            None if file.is_piped() => ["", "", "(the copy of a pipe)"].map(String::from),
            None if file.is_unfinished() => ["", "", "(unfinished)"].map(String::from),
            None => ["", "", "(damaged, or from another release)"].map(String::from),
        };
        let time = humantime::format_rfc3339_seconds(file.modified).to_string();
        table.rows.push([time, HumanBytes(file.bytes).to_string()].into_iter().chain(content).collect());
    }
    table
}
