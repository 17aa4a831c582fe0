//! `vecsweep clean`

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Context;
use indicatif::HumanBytes;
use itertools::Itertools;

use super::output::{print_line, refusal};
use super::selection;
use super::terminal::{Terminal, say};
use crate::record::{Experiment, RunState};
use crate::runner::clean::{best_runs, clean_run};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep clean results/experiment --dry-run
  vecsweep clean results/experiment --keep-best 3 --by eval.analogies")]
pub struct Clean {
    /// A results folder, an experiment's folder or one run's folder
    dir: PathBuf,
    /// Leave this many runs of each experiment whole
    #[arg(long, value_name = "N", requires = "by")]
    keep_best: Option<usize>,
    /// The column of runs.csv that says which are best, such as a score or the loss
    #[arg(long, value_name = "COLUMN", requires = "keep_best")]
    by: Option<String>,
    /// List the files, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Clean {
    pub fn execute(self) -> anyhow::Result<()> {
        let experiments = selection::runs(&self.dir)?;
        // Every experiment is ranked before any file goes, so that a mistyped column costs nothing.
        let kept: Vec<_> = experiments
            .iter()
            .map(|(experiment, runs)| self.kept(experiment, runs))
            .try_collect()
            .map_err(refusal)?;
        let terminal = Terminal::default();
        let mut sizes = Vec::new();
        for ((experiment, runs), kept) in experiments.iter().zip(kept) {
            for run_id in runs.iter().map(|run| &run.entry.run_id).filter(|id| !kept.contains(*id)) {
                for (path, bytes) in clean_run(experiment, run_id, self.dry_run, &terminal)? {
                    print_line(path.display());
                    sizes.push(bytes);
                }
            }
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        say!("{verb} {} files, {}", sizes.len(), HumanBytes(sizes.iter().sum()));
        Ok(())
    }

    fn kept(&self, experiment: &Experiment, runs: &[RunState]) -> anyhow::Result<HashSet<String>> {
        let Some((count, column)) = self.keep_best.zip(self.by.as_ref()) else { return Ok(HashSet::new()) };
        best_runs(runs, count, column).with_context(|| format!("--by, in {}", experiment.0.display()))
    }
}
