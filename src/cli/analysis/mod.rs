//! The commands that read results.

mod eval;
mod near;
mod report;

use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make tables and plots from an experiment's CSV files
    Report(report::Report),
    /// Score a vectors file on analogies and word similarity
    Eval(eval::Eval),
    /// List the nearest words, or answer an analogy
    Near(near::Near),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Report(command) => command.execute(),
            Self::Eval(command) => command.execute(),
            Self::Near(command) => command.execute(),
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
