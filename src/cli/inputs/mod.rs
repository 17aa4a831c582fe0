//! The commands that look after corpora.
//!
//! | Part | Job |
//! | --- | --- |
//! | `prepare` | `vecsweep prepare` |
//! | `cache` | `vecsweep cache` |

mod cache;
mod prepare;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count and cache a spec's corpus, without training
    Prepare(prepare::Prepare),
    /// List or clear the prepared corpora
    #[command(subcommand)]
    #[command(after_help = "Examples:
  vecsweep cache list
  vecsweep cache clear")]
    Cache(cache::Action),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Prepare(command) => command.execute()?,
            Self::Cache(action) => action.execute()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
