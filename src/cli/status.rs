//! `vecsweep status`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use itertools::Itertools;

use super::output::{outlook, print_json, refresh};
use super::selection;
use super::terminal::say;
use super::watch::watch;
use crate::record::{self, Experiment, RunState};
use crate::runner::slurm::{self, Job};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep status
  vecsweep status results/experiment | grep failed
  vecsweep status results/experiment --watch
  vecsweep status results/experiment --json")]
pub struct Status {
    /// A results folder, or one experiment's folder in it
    #[arg(default_value = "results")]
    dir: PathBuf,
    /// Print a JSON object a line for each run: its columns of runs.csv, and its folder as `dir`
    #[arg(long)]
    json: bool,
    /// First show a live table of the runs in progress, with the time left, until no more are running or queued
    #[arg(long, conflicts_with = "json")]
    watch: bool,
}

impl Status {
    pub fn execute(self) -> anyhow::Result<()> {
        let experiments = selection::experiments(&self.dir)?;
        if self.watch {
            watch(&experiments)?;
        }
        for experiment in experiments {
            // Somebody else's folder can be read, though it cannot be brought up to date.
            // The queue is read first, so that a job which ends meanwhile is not taken for a cancelled one.
            let jobs = slurm::jobs(&experiment).unwrap_or_else(|error| {
                say!("{}: its Slurm jobs are not shown: {error:#}", experiment.0.display());
                Default::default()
            });
            let mut states =
                refresh(&experiment).or_else(|_| experiment.states().map(|(listed, _)| listed))?;
            let note = |state: &mut RunState| note_job(state, jobs.get(&state.entry.run_id)?);
            let job_states = states.iter_mut().map(note).collect_vec();
            if self.json {
                print_json(&experiment, &states);
                continue;
            }
            let mut out = BufWriter::new(stdout().lock());
            writeln!(out, "{}: {}", experiment.0.display(), outlook(&experiment, &states))?;
            for (state, job_state) in states.iter().zip(job_states) {
                writeln!(out, "{}", describe(&experiment, state, job_state).trim_end())?;
            }
            out.flush()?;
        }
        Ok(())
    }
}

/// Gives the run the id of a job that has not begun it, and tells what has become of that job.
fn note_job(state: &mut RunState, job: &Job) -> Option<&'static str> {
    let id = job.id().into();
    let has_begun = job.id().is_some() && state.results.get("job_id") == Some(&id);
    let job_state = match state.status {
        record::Status::Running | record::Status::Done | record::Status::Pruned => return None,
        _ if has_begun && !job.is_waiting => return None,
        _ if job.is_in_queue => "queued",
        record::Status::Pending => {
            state.error = Some("its job left the queue before the run began".into());
            "cancelled"
        }
        _ => return None,
    };
    state.results.insert("job_id".into(), id);
    Some(job_state)
}

fn checkpoint_remark(folder: &record::RunFolder) -> Option<String> {
    let Some(parts) = record::Parts::named_in(folder) else {
        return folder.checkpoint().exists().then(|| "has a checkpoint".into());
    };
    let count = parts.hashes.len();
    Some(match parts.missing(folder) {
        0 => format!("has a checkpoint in {count} parts"),
        // A running job may have replaced these parts just now.
        _ if record::Parts::named_in(folder).is_some_and(|now| now.hashes != parts.hashes) => {
            "has a checkpoint".into()
        }
        missing => format!("its checkpoint lacks {missing} of {count} parts"),
    })
}

fn describe(experiment: &Experiment, state: &RunState, job_state: Option<&str>) -> String {
    let RunState { entry, status, error, absence, results } = state;
    let redo = experiment.redo_folder(&entry.run_id).0;
    let remarks = [
        results.get("job_id").and_then(|id| id.as_str()).map(|id| format!("job {id}")),
        error.as_ref().map(|error| error.lines().join(" ")),
        absence.clone(),
        checkpoint_remark(&experiment.folder(&entry.run_id)).filter(|_| *status != record::Status::Done),
        redo.exists().then(|| format!("to be trained again, unless you delete {}", redo.display())),
    ];
    let remarks = remarks.into_iter().flatten().join("; ");
    let remarks = (!remarks.is_empty()).then(|| format!("({remarks})"));
    let details = [&entry.label].into_iter().chain(&remarks).filter(|part| !part.is_empty()).join("  ");
    let status = job_state.map_or(status.to_string(), String::from);
    format!("{}  {status:11}  {details}", entry.run_id)
}
