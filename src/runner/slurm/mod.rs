//! Hands runs to Slurm, and asks it which of them it still has.

mod array;
mod commands;

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use itertools::Itertools;

pub use array::Array;
use commands::{arrays_folder, ask, job_name};

use super::action::Action;
use super::plan::Plan;
use super::planned_run::PlannedRun;
use super::site::Site;
use crate::io::Observer;
use crate::record::Experiment;

/// Whether `run` leaves training to Slurm's queue. Inside an allocation it trains there.
pub fn submits(site: &Site) -> bool {
    site.slurm.is_some() && std::env::var_os("SLURM_JOB_ID").is_none()
}

/// The runs that another runner has, or that wait in Slurm's queue.
pub fn busy(experiment: &Experiment, site: &Site) -> anyhow::Result<HashSet<String>> {
    let queued = if submits(site) { queued(experiment)? } else { HashSet::new() };
    Ok(&queued | &experiment.leased())
}

/// Queues what needs training, and tells `on_job` each job id. Gives the runs that are not Slurm's to finish.
pub fn submit(
    plan: &Plan,
    site: &Site,
    observer: &dyn Observer,
    on_job: impl Fn(&str),
) -> anyhow::Result<Vec<PlannedRun>> {
    let experiment = &plan.experiment;
    let _lease =
        experiment.lease("submission")?.context("another vecsweep is submitting this sweep right now")?;
    let busy = busy(experiment, site)?;
    let (waiting, idle): (Vec<_>, Vec<_>) = plan.runs.iter().partition(|run| busy.contains(&run.id));
    let mut to_train = Vec::new();
    let mut rest = Vec::new();
    for run in idle {
        let list = if Action::needed(experiment, run)?.trains() { &mut to_train } else { &mut rest };
        list.push(run.clone());
    }
    if !waiting.is_empty() {
        observer.note(&format!("{}: {} runs are already queued or running", plan.name, waiting.len()));
    }
    for array in Array::split(site, to_train) {
        let job = array.submit(experiment)?;
        observer.note(&format!("{}: submitted {} runs as job {job}", plan.name, array.runs.len()));
        on_job(&job);
    }
    Ok(rest)
}

/// The runs that Slurm is holding or running. The queue itself is the record, so it cannot go stale.
fn queued(experiment: &Experiment) -> anyhow::Result<HashSet<String>> {
    if !arrays_folder(experiment).exists() {
        return Ok(HashSet::new());
    }
    let name = format!("--name={}", job_name(experiment));
    let listed =
        ask(Command::new("squeue").args(["--noheader", "--all", "--array", "--format=%K %Z", &name]))?;
    let tasks = listed.lines().filter_map(|line| {
        let (index, folder) = line.trim().split_once(' ')?;
        Some((Path::new(folder).file_name()?, index.parse::<usize>().ok()?))
    });
    let mut queued = HashSet::new();
    for (name, indices) in tasks.into_group_map() {
        let ids = Array::run_ids(&arrays_folder(experiment).join(name))?;
        queued.extend(indices.into_iter().filter_map(|index| ids.get(index).cloned()));
    }
    Ok(queued)
}
