//! `vecsweep status`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use itertools::Itertools;

use super::output::{print_json, refresh, summary};
use super::selection;
use crate::record::{self, Experiment, RunState};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep status
  vecsweep status results/experiment | grep failed
  vecsweep status results/experiment --json")]
pub struct Status {
    /// A results folder, or one experiment's folder in it
    #[arg(default_value = "results")]
    dir: PathBuf,
    /// Print a JSON object a line for each run: its columns of runs.csv, and its folder as `dir`
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn execute(self) -> anyhow::Result<()> {
        for experiment in selection::experiments(&self.dir)? {
            // Somebody else's folder can be read, though it cannot be brought up to date.
            let states = refresh(&experiment).or_else(|_| experiment.states().map(|(listed, _)| listed))?;
            if self.json {
                print_json(&experiment, &states);
                continue;
            }
            let mut out = BufWriter::new(stdout().lock());
            writeln!(out, "{}: {}", experiment.0.display(), summary(&states))?;
            for state in &states {
                writeln!(out, "{}", describe(&experiment, state).trim_end())?;
            }
            out.flush()?;
        }
        Ok(())
    }
}

fn describe(experiment: &Experiment, RunState { entry, status, error, absence, .. }: &RunState) -> String {
    let has_checkpoint =
        *status != record::Status::Done && experiment.folder(&entry.run_id).checkpoint().exists();
    let redo = experiment.redo_folder(&entry.run_id).0;
    let remarks = [
        error.as_ref().map(|error| error.lines().join(" ")),
        absence.clone(),
        has_checkpoint.then(|| "has a checkpoint".into()),
        redo.exists().then(|| format!("to be trained again, unless you delete {}", redo.display())),
    ];
    let remarks = remarks.into_iter().flatten().join("; ");
    let remarks = (!remarks.is_empty()).then(|| format!("({remarks})"));
    let details = [&entry.label].into_iter().chain(&remarks).filter(|part| !part.is_empty()).join("  ");
    format!("{}  {status:11}  {details}", entry.run_id)
}
