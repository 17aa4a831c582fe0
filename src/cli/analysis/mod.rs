//! The commands that read results.

mod eval;
mod near;
mod report;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::models::embeddings::{self, VECTORS};
use crate::record::{Experiment, RunFolder};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make tables and plots from an experiment's CSV files
    Report(report::ReportCommand),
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

fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

/// `path` itself, or the vectors in it if it is a folder.
fn vectors_file(path: &Path) -> anyhow::Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let folder = RunFolder(Experiment::only_run_or(path)?);
    embeddings::find_saved(&folder.0, VECTORS, |name| !folder.lacks(name)).with_context(|| {
        let remedy = match folder.manifest().exists() {
            true => "a word2vec or senses run saves them when it ends, unless its output.format is \"none\"",
            false => "name a vectors file, or the folder of one run",
        };
        format!("{} holds no vectors; {remedy}", path.display())
    })
}
