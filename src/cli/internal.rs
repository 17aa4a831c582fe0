//! The commands by which vecsweep starts itself.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output::{exit_code, print_line, refresh};
use super::terminal::Terminal;
use super::{doctor, rank};
use crate::cluster::run_on;
use crate::models::CATALOG;
use crate::record::Status;
use crate::report;
use crate::runner::slurm::Array;
use crate::runner::{Launcher, Runner, Signals};

#[derive(clap::Subcommand)]
pub enum Command {
    /// One rank of a run
    #[command(hide = true)]
    Worker {
        #[command(flatten)]
        order: rank::Order,
        #[command(flatten)]
        variables: Variables,
    },
    /// One rank of `doctor`
    #[command(hide = true)]
    Probe {
        ranks: usize,
        spec: Option<PathBuf>,
        #[command(flatten)]
        variables: Variables,
    },
    /// One task of a Slurm array
    #[command(hide = true)]
    Task { folder: PathBuf, index: usize },
}

#[derive(clap::Args)]
pub struct Variables {
    /// The runner's variables, as NAME=VALUE
    #[arg(long)]
    env: Vec<String>,
}

impl Variables {
    fn set(&self) {
        for (name, value) in self.env.iter().filter_map(|pair| pair.split_once('=')) {
            #[allow(unsafe_code)]
            // SAFETY: the program has no other thread yet.
            unsafe {
                std::env::set_var(name, value);
            }
        }
    }
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Worker { order, variables } => {
                if !order.cpus.is_empty() {
                    run_on(&order.cpus);
                }
                variables.set();
                rank::stop_on_sigterm()?;
                Ok(rank::as_rank(order.ranks, |cluster| rank::train(cluster, order)))
            }
            Self::Probe { ranks, spec, variables } => {
                variables.set();
                Ok(rank::as_rank(ranks, |cluster| doctor::probe(cluster, spec)))
            }
            Self::Task { folder, index } => run_task(&folder, index).map(exit_code),
        }
    }
}

/// Does one task's runs of a Slurm array, and tells whether they are done.
fn run_task(array_folder: &Path, index: usize) -> anyhow::Result<bool> {
    let signals = Signals::listen()?;
    let array = Array::read(array_folder)?.context("the array's tasks are gone")?;
    let experiment = Array::experiment(array_folder);
    let runs = array.tasks().nth(index).context("there is no such task")?;
    let runner = Runner {
        launcher: &Launcher::new(array.site.clone()),
        signals: &signals,
        observer: &Terminal::default(),
        on_output: &|path| print_line(path.display()),
        on_refresh: &|_, _| {},
        fail_fast: false,
        jobs: None,
    };
    let done = runner.run_all(&experiment, runs);
    let mut states = refresh(&experiment)?;
    if runs.iter().any(|run| states.iter().all(|state| state.entry.run_id != run.id)) {
        // A later submission with other settings has replaced the list while this job waited.
        experiment.add_to_index(runs.iter().map(|run| run.entry()).collect())?;
        states = refresh(&experiment)?;
    }
    if states.iter().all(|state| !matches!(state.status, Status::Pending | Status::Running)) {
        report::write_report(&CATALOG, &experiment.0)?;
    }
    done
}
