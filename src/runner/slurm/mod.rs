//! Hands runs to Slurm, and asks it which of them it still has.
//!
//! | Part | Job |
//! | --- | --- |
//! | `array` | Runs of one shape as a job array |
//! | `jobs` | Each run's job |
//! | `commands` | The calls to `sbatch` and `squeue` |

mod array;
mod commands;
mod jobs;

use std::collections::HashSet;

use anyhow::Context;
use itertools::Itertools;

pub use array::Array;
use commands::OverLimit;
pub use jobs::{Job, jobs};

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
    let jobs = if submits(site) { jobs(experiment)? } else { Default::default() };
    let queued = jobs.into_iter().filter(|(_, job)| job.is_in_queue).map(|(run_id, _)| run_id);
    Ok(queued.chain(experiment.leased()).collect())
}

pub struct Submission {
    /// The runs that are not Slurm's to finish.
    pub local: Vec<PlannedRun>,
    /// False if the site's limits kept some runs out of the queue.
    pub is_whole: bool,
}

/// Queues what needs training, as far as Slurm takes it, and tells `on_job` each job id.
pub fn submit(
    plan: &Plan,
    site: &Site,
    observer: &dyn Observer,
    on_job: impl Fn(&str),
) -> anyhow::Result<Submission> {
    let experiment = &plan.experiment;
    let _lease =
        experiment.lease("submission")?.context("another vecsweep is submitting this sweep right now")?;
    let mut queued = jobs(experiment)?;
    queued.retain(|_, job| job.is_in_queue);
    let leased = experiment.leased();
    let (waiting, idle): (Vec<_>, Vec<_>) =
        plan.runs.iter().partition(|run| queued.contains_key(&run.id) || leased.contains(&run.id));
    let mut to_train = Vec::new();
    let mut local = Vec::new();
    for run in idle {
        let list = if Action::needed(experiment, run)?.trains() { &mut to_train } else { &mut local };
        list.push(run.clone());
    }
    if !waiting.is_empty() {
        observer.note(&format!("{}: {} runs are already queued or running", plan.name, waiting.len()));
    }

    let mut earlier_jobs = queued.into_values().filter_map(|job| job.array_id).unique().collect_vec();
    let mut left_runs = 0;
    let mut refusal = None;
    for whole in Array::split(site, to_train) {
        // The limits differ between users and change as jobs end, so only trying tells what fits.
        let mut parts = vec![whole];
        while let Some(part) = parts.pop() {
            match part.submit(experiment, &earlier_jobs).map_err(anyhow::Error::downcast::<OverLimit>) {
                Ok(job) => {
                    observer.note(&format!("{}: submitted {} runs as job {job}", plan.name, part.runs.len()));
                    on_job(&job);
                    earlier_jobs.push(job);
                }
                Err(Ok(_)) if part.tasks().len() > 1 => parts.extend(part.halves().into_iter().rev()),
                Err(Ok(limit)) => {
                    left_runs += parts.drain(..).chain([part]).map(|part| part.runs.len()).sum::<usize>();
                    refusal = Some(limit);
                }
                Err(Err(error)) => return Err(error),
            }
        }
    }
    if let Some(limit) = &refusal {
        observer.note(&format!(
            "{}: {left_runs} runs are left, since Slurm takes no more ({limit}). \
             Repeat the command when jobs have ended, or raise slurm.runs_per_task",
            plan.name
        ));
    }
    Ok(Submission { local, is_whole: refusal.is_none() })
}
