//! Pins threads to CPUs, so that each stays beside its caches and the memory that it touched first.

use std::fs;

use itertools::Itertools;
use rayon::ThreadPool;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::hosts::Hosts;

/// A hardware thread. Sorting puts the siblings of a core together, and the cores of a socket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cpu {
    socket: usize,
    /// The lowest number among its core's CPUs.
    pub core: usize,
    pub number: usize,
}

/// The CPUs that each of a rank's threads is to run on.
pub struct Affinity(Vec<Vec<usize>>);

impl Affinity {
    /// It is `None` unless the run fills the CPUs that it may use. Otherwise other programs may be running beside
    /// it, and only the system knows where there is room.
    pub fn for_rank(hosts: &Hosts, rank: usize, threads: usize) -> Option<Self> {
        let cpus = allowed_cpus()?;
        // Under a quota, the CPUs are shared with other containers.
        if hosts.0[rank].cores < cpus.len() {
            return None;
        }
        let sharing = hosts.sharing_cpus().find(|group| group.contains(&rank))?;
        let before = sharing.iter().filter(|&&other| other < rank).count();
        let all = spread(cpus, sharing.len() * threads)?;
        Some(Self(all[before * threads..][..threads].to_vec()))
    }

    /// Gives each thread of `pool` its own CPUs.
    pub fn pin(&self, pool: &ThreadPool) {
        pool.broadcast(|thread| run_on(&self.0[thread.index()]));
    }

    /// Lets every thread of `pool` run on any of the rank's CPUs.
    pub fn confine(&self, pool: &ThreadPool) {
        let all = self.0.concat();
        pool.broadcast(|_| run_on(&all));
    }
}

/// A CPU for each thread or, if there are only as many threads as cores, a core with all its siblings.
fn spread(mut cpus: Vec<Cpu>, threads: usize) -> Option<Vec<Vec<usize>>> {
    cpus.sort();
    let numbers = |cpus: &[Cpu]| cpus.iter().map(|cpu| cpu.number).collect_vec();
    let by_cpu = cpus.chunks(1).map(numbers).collect_vec();
    let by_core = cpus.chunk_by(|a, b| a.core == b.core).map(numbers).collect_vec();
    [by_cpu, by_core].into_iter().find(|places| places.len() == threads)
}

pub(super) fn allowed_cpus() -> Option<Vec<Cpu>> {
    let allowed = sched_getaffinity(None).ok()?;
    let describe = |number: usize| {
        let first_number_in = |file: &str| {
            let text =
                fs::read_to_string(format!("/sys/devices/system/cpu/cpu{number}/topology/{file}")).ok()?;
            text.trim().split([',', '-']).next()?.parse().ok()
        };
        Some(Cpu {
            socket: first_number_in("core_siblings_list")?,
            core: first_number_in("thread_siblings_list")?,
            number,
        })
    };
    (0..CpuSet::MAX_CPU).filter(|&number| allowed.is_set(number)).map(describe).collect()
}

/// Binds the calling thread, and the threads and programs that it starts. A refusal costs only speed, so it is passed over.
pub fn run_on(cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    sched_setaffinity(None, &set).ok();
}

#[cfg(test)]
mod tests {
    use rayon::ThreadPoolBuilder;

    use super::*;
    use crate::cluster::Cluster;

    /// Two sockets of two cores with two siblings each, numbered by turns as on many Xeons.
    fn two_sockets() -> Vec<Cpu> {
        (0..8).map(|number| Cpu { socket: number % 2, core: number % 4, number }).collect()
    }

    #[test]
    fn neighbouring_threads_share_a_socket_and_take_whole_cores_if_they_can() {
        assert_eq!(spread(two_sockets(), 8).unwrap().concat(), [0, 4, 2, 6, 1, 5, 3, 7]);
        assert_eq!(spread(two_sockets(), 4).unwrap(), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        assert!([1, 3, 6, 16].iter().all(|&threads| spread(two_sockets(), threads).is_none()));
    }

    #[test]
    fn ranks_that_share_a_host_take_different_cpus() {
        let cpus = allowed_cpus().unwrap().len();
        let mut rank = Hosts::gather(&Cluster::single_process()).0.remove(0);
        rank.cores = cpus;
        let mut hosts = Hosts(vec![rank; cpus]);
        let pinned_to = |rank| {
            let pool = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            Affinity::for_rank(&hosts, rank, 1).unwrap().pin(&pool);
            pool.install(|| allowed_cpus().unwrap().iter().map(|cpu| cpu.number).exactly_one().ok().unwrap())
        };
        assert!((0..cpus).map(pinned_to).all_unique());

        hosts.0[0].cores -= 1;
        assert!(Affinity::for_rank(&hosts, 0, 1).is_none());
    }
}
