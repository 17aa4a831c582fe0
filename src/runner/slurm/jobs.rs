//! Which job each run was given to, and whether Slurm still has it.

use std::collections::HashMap;

use itertools::Itertools;

use super::array::Array;
use super::commands::{arrays_folder, squeue};
use crate::io::atomic;
use crate::record::Experiment;

/// One task of an array.
#[derive(Clone)]
pub struct Job {
    /// An array that vecsweep 0.2.0 submitted has none on record.
    pub array_id: Option<String>,
    index: usize,
    /// Whether it is waiting or running.
    pub is_in_queue: bool,
    /// A job that was pre-empted and requeued waits again.
    pub is_waiting: bool,
}

impl Job {
    /// As `squeue` shows it.
    pub fn id(&self) -> Option<String> {
        self.array_id.as_ref().map(|array| format!("{array}_{}", self.index))
    }
}

/// Each submitted run's job, by run id: the one in the queue, or else the last.
pub fn jobs(experiment: &Experiment) -> anyhow::Result<HashMap<String, Job>> {
    let folder = arrays_folder(experiment);
    let number = |name: &String| name.strip_prefix("array-")?.parse::<usize>().ok();
    let names = atomic::list(&folder)?.into_iter().filter(|name| number(name).is_some());
    let names = names.sorted_by_key(number).collect_vec();
    let receipts: Vec<_> = names.iter().map(|name| Array::receipt(&folder.join(name))).try_collect()?;

    // The queue itself says what is in it, so that cannot go stale.
    let mut in_queue = HashMap::new();
    for cluster in receipts.iter().map(|receipt| receipt.as_ref()?.cluster.as_deref()).unique() {
        in_queue.extend(squeue(experiment, cluster)?);
    }

    let mut jobs = HashMap::<String, Job>::new();
    for (name, receipt) in names.into_iter().zip(receipts) {
        let array_id = receipt.map(|receipt| receipt.job_id);
        for (index, run_id) in Array::run_ids(&folder.join(&name))? {
            let found = in_queue.get(&(name.clone(), index));
            let is_in_queue = found.is_some();
            let is_waiting = found == Some(&true);
            if jobs.get(&run_id).is_none_or(|earlier| !earlier.is_in_queue) {
                jobs.insert(run_id, Job { array_id: array_id.clone(), index, is_in_queue, is_waiting });
            }
        }
    }
    Ok(jobs)
}
