//! `vecsweep status`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use itertools::Itertools;

use super::refusal;
use crate::record::{self, Experiment, RunState};
use crate::spec::SpecError;

#[derive(clap::Args)]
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
            return Err(
                SpecError(format!("{} holds no results of `vecsweep run`", self.dir.display())).into()
            );
        }
        let mut out = BufWriter::new(stdout().lock());
        for experiment in experiments {
            // Somebody else's folder can be read though not brought up to date.
            let states = experiment.refresh().or_else(|_| experiment.states().map(|(listed, _)| listed))?;
            writeln!(out, "{}: {}", experiment.0.display(), summary(&states))?;
            for RunState { listing, status, error, .. } in &states {
                let resumable = *status != record::Status::Done
                    && experiment.folder(&listing.run_id).checkpoint().exists();
                let remarks = error
                    .iter()
                    .map(|error| error.lines().join(" "))
                    .chain(resumable.then(|| "has a checkpoint".into()));
                let remarks = Some(remarks.format("; ").to_string())
                    .filter(|text| !text.is_empty())
                    .map(|text| format!("({text})"));
                let line =
                    [&listing.label].into_iter().chain(&remarks).filter(|part| !part.is_empty()).join("  ");
                writeln!(out, "{}", format!("{}  {status:11}  {line}", listing.run_id).trim_end())?;
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
