//! The commands by which vecsweep starts itself.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::{Terminal, doctor, exit_code, print_line, rank};
use crate::models::CATALOG;
use crate::record::{RunFolder, Status};
use crate::report;
use crate::runner::slurm::Array;
use crate::runner::{Launcher, Runner, Signals};

#[derive(clap::Subcommand)]
pub enum Command {
    /// One rank of a run
    #[command(hide = true)]
    Worker {
        folder: PathBuf,
        run_id: String,
        ranks: usize,
        #[arg(long)]
        input: String,
    },
    /// One rank of `doctor`
    #[command(hide = true)]
    Probe { ranks: usize, spec: Option<PathBuf> },
    /// One task of a Slurm array
    #[command(hide = true)]
    Task { folder: PathBuf, index: usize },
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Worker { folder, run_id, ranks, input } => {
                Ok(rank::as_rank(ranks, |cluster| rank::train(cluster, RunFolder(folder), run_id, input)))
            }
            Self::Probe { ranks, spec } => Ok(rank::as_rank(ranks, |cluster| doctor::probe(cluster, spec))),
            Self::Task { folder, index } => {
                let signals = Signals::listen()?;
                let (array, experiment) = (
                    Array::read(&folder)?.context("the array's tasks are gone")?,
                    Array::experiment(&folder),
                );
                let runner = Runner {
                    observer: &Terminal::default(),
                    on_output: &|path| print_line(path.display()),
                    launcher: &Launcher::new(array.site),
                    signals: &signals,
                    fail_fast: false,
                };
                let done = runner
                    .run_all(&experiment, array.runs.get(index..=index).context("there is no such task")?);
                let states = experiment.refresh()?;
                if states.iter().all(|state| !matches!(state.status, Status::Pending | Status::Running)) {
                    report::write_report(&CATALOG, &experiment.0)?;
                }
                done.map(exit_code)
            }
        }
    }
}
