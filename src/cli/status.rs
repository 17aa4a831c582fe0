//! `vecsweep status`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use itertools::Itertools;

use super::refusal;
use crate::record::{self, Experiment, RunState};
use crate::spec::SpecError;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep status
  vecsweep status results/experiment | grep failed")]
pub struct Status {
    /// A results folder, or one experiment's folder in it
    #[arg(default_value = "results")]
    dir: PathBuf,
}

/// As in `3 done, 1 failed`.
pub fn summary(states: &[RunState]) -> String {
    let counts = states.iter().counts_by(|state| state.status).into_iter().sorted();
    counts.map(|(status, count)| format!("{count} {status}")).join(", ")
}

impl Status {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let experiments = Experiment::find(&self.dir).map_err(refusal)?;
        if experiments.is_empty() {
            return Err(SpecError(format!(
                "{} is not a results folder or an experiment's folder in one",
                self.dir.display()
            ))
            .into());
        }
        let mut out = BufWriter::new(stdout().lock());
        for experiment in experiments {
            // Somebody else's folder can be read though not brought up to date.
            let states = experiment.refresh().or_else(|_| experiment.states().map(|(listed, _)| listed))?;
            writeln!(out, "{}: {}", experiment.0.display(), summary(&states))?;
            for RunState { listing, status, error, .. } in &states {
                let (home, redo) =
                    (experiment.folder(&listing.run_id), experiment.redo_folder(&listing.run_id));
                let remarks = [
                    error.as_ref().map(|error| error.lines().join(" ")),
                    (*status != record::Status::Done && home.checkpoint().exists())
                        .then(|| "has a checkpoint".into()),
                    redo.0
                        .exists()
                        .then(|| format!("to be trained again, unless you delete {}", redo.0.display())),
                ];
                let remarks = remarks.into_iter().flatten().join("; ");
                let remarks = (!remarks.is_empty()).then(|| format!("({remarks})"));
                let line =
                    [&listing.label].into_iter().chain(&remarks).filter(|part| !part.is_empty()).join("  ");
                writeln!(out, "{}", format!("{}  {status:11}  {line}", listing.run_id).trim_end())?;
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
