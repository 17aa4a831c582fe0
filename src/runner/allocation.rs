//! The Slurm allocation that this process belongs to, as its variables describe it.

use std::env;

pub struct Allocation {
    pub nodes: usize,
    /// On the node that has the fewest.
    pub cpus_per_node: Option<usize>,
    /// False under `salloc`, whose shell stays on the login node.
    pub includes_this_host: bool,
}

impl Allocation {
    pub fn current() -> Option<Self> {
        Some(Self {
            nodes: env::var("SLURM_JOB_NUM_NODES").ok()?.parse().ok()?,
            cpus_per_node: env::var("SLURM_JOB_CPUS_PER_NODE").ok().and_then(|counts| fewest(&counts)),
            includes_this_host: env::var_os("SLURMD_NODENAME").is_some(),
        })
    }
}

/// The job's id as `squeue` shows it, such as `77_3` for a task of an array.
pub fn job_id() -> Option<String> {
    let task = env::var("SLURM_ARRAY_JOB_ID").ok().zip(env::var("SLURM_ARRAY_TASK_ID").ok());
    task.map(|(array, task)| format!("{array}_{task}")).or(env::var("SLURM_JOB_ID").ok())
}

/// The least of a list such as `72(x2),36`.
fn fewest(counts: &str) -> Option<usize> {
    counts.split(',').filter_map(|count| count.split('(').next()?.parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_node_is_found_among_repeats() {
        assert_eq!(["72(x2),36", "8(x16)", "4", ""].map(fewest), [Some(36), Some(8), Some(4), None]);
    }
}
