//! The Slurm allocation that this process belongs to, as its variables describe it.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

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

    pub fn host_names(&self) -> anyhow::Result<Vec<String>> {
        // It expands SLURM_JOB_NODELIST, such as `node[1-4,7]`.
        let listed = Command::new("scontrol").args(["show", "hostnames"]).stdin(Stdio::null()).output();
        let listed = listed.context("cannot start scontrol, which --jobs needs in an allocation")?;
        let names: Vec<_> = String::from_utf8_lossy(&listed.stdout).lines().map(String::from).collect();
        ensure!(
            names.len() == self.nodes,
            "`scontrol show hostnames` does not list the job's {} nodes: {}",
            self.nodes,
            String::from_utf8_lossy(&listed.stderr).trim()
        );
        Ok(names)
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
