//! The commands by which vecsweep starts itself.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output::{exit_code, print_line, refresh};
use super::terminal::Terminal;
use super::{doctor, rank};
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
            Self::Task { folder, index } => run_task(&folder, index).map(exit_code),
        }
    }
}

/// Does one run of a Slurm array, and tells whether it is done.
fn run_task(array_folder: &Path, index: usize) -> anyhow::Result<bool> {
    let signals = Signals::listen()?;
    let array = Array::read(array_folder)?.context("the array's tasks are gone")?;
    let experiment = Array::experiment(array_folder);
    let run = array.runs.get(index).context("there is no such task")?;
    let runner = Runner {
        launcher: &Launcher::new(array.site),
        signals: &signals,
        observer: &Terminal::default(),
        on_output: &|path| print_line(path.display()),
        fail_fast: false,
    };
    let done = runner.run_all(&experiment, std::slice::from_ref(run));
    let mut states = refresh(&experiment)?;
    if states.iter().all(|state| state.entry.run_id != run.id) {
        // A later submission with other settings has replaced the list while this job waited.
        experiment.add_to_index(vec![run.entry()])?;
        states = refresh(&experiment)?;
    }
    if states.iter().all(|state| !matches!(state.status, Status::Pending | Status::Running)) {
        report::write_report(&CATALOG, &experiment.0)?;
    }
    done
}
