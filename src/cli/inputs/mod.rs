//! The commands that look after corpora.

mod prepare;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count and cache a spec's corpus, without training
    Prepare(prepare::Prepare),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Prepare(command) => command.execute()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
