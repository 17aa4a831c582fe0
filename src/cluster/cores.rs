//! The cores that this process may use, in units that can be given to separate runs.

use std::fs;

use itertools::Itertools;

use super::affinity::{Cpu, allowed_cpus};
use super::hosts::usable_cores;

/// A physical core with all its hardware threads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Core {
    pub numa_node: usize,
    /// It is empty if the CPUs are not ours to choose.
    pub cpus: Vec<usize>,
    /// The threads that it can keep busy.
    pub threads: usize,
}

pub fn allowed_cores() -> Vec<Core> {
    let cpus = allowed_cpus().unwrap_or_default();
    let by_core = cpus.iter().into_group_map_by(|cpu| cpu.core).into_iter().sorted();
    let core = |(first, siblings): (usize, Vec<&Cpu>)| Core {
        numa_node: numa_node(first).unwrap_or(0),
        threads: siblings.len(),
        cpus: siblings.into_iter().map(|cpu| cpu.number).collect(),
    };
    within_quota(by_core.map(core).sorted_by_key(|core| core.numa_node).collect(), usable_cores())
}

/// A container's quota allows fewer threads than there are CPUs, and other containers use those CPUs too.
/// So each thread of the quota gets several cores, among which the system finds room.
fn within_quota(cores: Vec<Core>, quota: usize) -> Vec<Core> {
    if cores.iter().map(|core| core.threads).sum::<usize>() == quota {
        return cores;
    }
    let groups = quota.min(cores.len()).max(1);
    let group = |index| {
        let range = |total| super::partition_range(total as u64, groups, index);
        let own = &cores[range(cores.len()).start as usize..range(cores.len()).end as usize];
        Core {
            numa_node: own.first().map_or(0, |core| core.numa_node),
            cpus: own.iter().flat_map(|core| core.cpus.clone()).collect(),
            threads: range(quota).count(),
        }
    };
    (0..groups).map(group).collect()
}

/// A CPU's folder has a link called `node0`, `node1` and so on.
fn numa_node(cpu: usize) -> Option<usize> {
    let mut entries = fs::read_dir(format!("/sys/devices/system/cpu/cpu{cpu}")).ok()?.flatten();
    entries.find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quota_is_shared_out_over_all_cores() {
        let core = |index| Core { numa_node: index / 4, cpus: vec![index, index + 8], threads: 2 };
        for quota in 1..=16 {
            let cores = within_quota((0..8).map(core).collect(), quota);
            assert_eq!(cores.len(), quota.min(8));
            assert_eq!(cores.iter().map(|core| core.threads).sum::<usize>(), quota);
            assert!(cores.iter().flat_map(|core| core.cpus.clone()).sorted().eq(0..16));
        }
    }
}
