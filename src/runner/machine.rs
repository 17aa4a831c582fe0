//! The hosts and cores that a command has, and which of them each run gets.
//!
//! Memory goes with the cores: a run that has a quarter of a host's cores may use a quarter of its memory. One that
//! needs more gets more cores, so a single count packs both.

use std::cmp::Reverse;

use itertools::Itertools;

use super::allocation::Allocation;
use super::launch::{Launcher, Share};
use crate::cluster::{Core, allowed_cores};
use crate::spec::ClusterSettings;

/// What a run needs: this many cores on each of this many hosts.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    hosts: usize,
    cores: usize,
}

/// The cores that a run holds, each as its host's index and its own.
#[derive(Debug)]
pub struct Grant(Vec<(usize, usize)>);

impl Grant {
    pub fn shares_a_host_with(&self, other: &Self) -> bool {
        self.0[0].0 == other.0[0].0
    }
}

pub struct Machine {
    /// It is empty if the runs start on this host.
    host_names: Vec<String>,
    /// Those of one host. All hosts are taken to be alike.
    cores: Vec<Core>,
    /// For each host, whether each core is free.
    is_free: Vec<Vec<bool>>,
    /// The most runs at once.
    jobs: usize,
}

impl Machine {
    fn new(host_names: Vec<String>, cores: Vec<Core>, jobs: usize) -> Self {
        let is_free = vec![vec![true; cores.len()]; host_names.len().max(1)];
        Self { jobs: jobs.min(is_free.len() * cores.len()), host_names, cores, is_free }
    }

    /// The machine for at most `jobs` runs at once. A lone run is launched without any restriction.
    pub fn survey(launcher: &Launcher, jobs: usize) -> anyhow::Result<Self> {
        let unknown_cores = |count| vec![Core { threads: 1, ..Core::default() }; count];
        let is_slurm_s_to_place =
            |job: &Allocation| job.nodes > 1 || !job.includes_this_host || launcher.is_srun();
        if jobs <= 1 {
            return Ok(Self::new(Vec::new(), unknown_cores(1), 1));
        }
        if !launcher.site.hosts.is_empty() {
            return Ok(Self::new(launcher.site.hosts.clone(), unknown_cores(1), jobs));
        }
        Ok(match Allocation::current().filter(is_slurm_s_to_place) {
            Some(job) => Self::new(job.host_names()?, unknown_cores(job.cpus_per_node.unwrap_or(1)), jobs),
            None => Self::new(Vec::new(), allowed_cores(), jobs),
        })
    }

    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// How many runs of these settings fit at once.
    pub fn capacity(&self, launcher: &Launcher, settings: &ClusterSettings) -> anyhow::Result<usize> {
        let Demand { hosts, cores } = self.demand(launcher, settings)?;
        Ok(self.jobs.min(self.is_free.len() / hosts * (self.cores.len() / cores)))
    }

    /// A run gets an equal share, and at least a core for each thread.
    pub fn demand(&self, launcher: &Launcher, settings: &ClusterSettings) -> anyhow::Result<Demand> {
        let is_here = self.host_names.is_empty();
        let hosts = if is_here { 1 } else { launcher.hosts_needed(settings)? };
        // On other hosts, only Slurm can keep runs apart.
        let can_share_a_host = is_here || (hosts == 1 && (settings.ranks == 1 || launcher.is_srun()));
        let threads = settings.ranks * settings.threads.or_else(|| 1);
        let equal_share = self.cores.len() / self.jobs.div_ceil(self.is_free.len());
        let cores = if can_share_a_host { threads.max(equal_share) } else { usize::MAX };
        Ok(Demand { hosts, cores: cores.min(self.cores.len()) })
    }

    /// A larger demand, for a run that has found that it needs this fraction of its host's memory.
    pub fn with_memory(&self, demand: Demand, fraction: f64) -> Demand {
        let cores = (fraction * self.cores.len() as f64).ceil() as usize;
        Demand { cores: cores.max(demand.cores + 1).min(self.cores.len()), ..demand }
    }

    /// It gives `None` until enough cores are free.
    pub fn take(&mut self, demand: Demand) -> Option<Grant> {
        let on_host = |host| Some((host, self.choose_cores(host, demand.cores)?));
        let hosts = (0..self.is_free.len()).filter_map(on_host);
        // The emptiest hosts come first, so that runs share one only when they must.
        let hosts =
            hosts.sorted_by_key(|(host, _)| self.is_free[*host].iter().filter(|free| !**free).count());
        let hosts = hosts.take(demand.hosts).sorted().collect_vec();
        if hosts.len() < demand.hosts {
            return None;
        }
        let cores =
            hosts.into_iter().flat_map(|(host, cores)| cores.into_iter().map(move |core| (host, core)));
        let grant = Grant(cores.collect());
        self.mark(&grant, false);
        Some(grant)
    }

    /// Takes them from one NUMA node if it has enough, and otherwise from as few as will do.
    fn choose_cores(&self, host: usize, count: usize) -> Option<Vec<usize>> {
        let free = self.is_free[host].iter().positions(|&is_free| is_free);
        let by_node = free.into_group_map_by(|&core| self.cores[core].numa_node).into_values();
        let emptiest_first = by_node.sorted_by_key(|cores| (Reverse(cores.len()), cores[0]));
        Some(emptiest_first.flatten().take(count).collect_vec()).filter(|cores| cores.len() == count)
    }

    pub fn give_back(&mut self, grant: &Grant) {
        self.mark(grant, true);
    }

    fn mark(&mut self, grant: &Grant, is_free: bool) {
        for &(host, core) in &grant.0 {
            self.is_free[host][core] = is_free;
        }
    }

    /// What the launch must know of a grant.
    pub fn share(&self, grant: &Grant) -> Share {
        let hosts = grant.0.iter().map(|&(host, _)| host).dedup();
        let whole_hosts = Share {
            hosts: hosts.clone().filter_map(|host| self.host_names.get(host).cloned()).collect(),
            ..Share::default()
        };
        if grant.0.len() == hosts.count() * self.cores.len() {
            return whole_hosts;
        }
        let cores = grant.0.iter().map(|&(_, core)| &self.cores[core]);
        Share {
            cpus: cores.clone().flat_map(|core| core.cpus.clone()).sorted().collect(),
            threads: Some(cores.map(|core| core.threads).sum()),
            memory: Some(grant.0.len() as f64 / self.cores.len() as f64),
            ..whole_hosts
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::Site;
    use crate::spec::Auto;

    /// Two NUMA nodes of 32 cores, each with two hardware threads.
    fn large_host(jobs: usize) -> Machine {
        let core = |index| Core { numa_node: index / 32, cpus: vec![index, index + 64], threads: 2 };
        Machine::new(Vec::new(), (0..64).map(core).collect(), jobs)
    }

    fn demand(machine: &Machine, ranks: usize, threads: Auto<usize>) -> Demand {
        let settings = ClusterSettings { ranks, threads, replicas: Auto::Auto, ranks_per_host: None };
        machine.demand(&Launcher::new(Site::default()), &settings).unwrap()
    }

    #[test]
    fn equal_shares_fill_the_host_and_stay_on_one_node() {
        for jobs in [2, 4, 6, 10, 64, 1000] {
            let mut machine = large_host(jobs);
            let demand = demand(&machine, 1, Auto::Auto);
            for _ in 0..jobs.min(64) {
                let grant = machine.take(demand).unwrap();
                let share = machine.share(&grant);
                assert_eq!(share.threads, Some(2 * (64 / jobs).max(1)));
                assert!(share.cpus.iter().map(|cpu| cpu % 64 / 32).all_equal(), "{jobs}: {share:?}");
            }
        }
    }

    #[test]
    fn runs_of_any_size_never_share_a_core_or_overdraw_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut machine = large_host(64);
        let mut held: Vec<Grant> = Vec::new();
        for _ in 0..1000 {
            let ranks = random.usize(1..4);
            let threads = random.usize(1..12);
            let memory = random.f64() * 0.3;
            let wanted = machine.with_memory(demand(&machine, ranks, Auto::Set(threads)), memory);
            let Some(grant) = machine.take(wanted) else {
                assert!(held.iter().map(|grant| grant.0.len()).sum::<usize>() + wanted.cores > 64);
                machine.give_back(&held.swap_remove(random.usize(..held.len())));
                continue;
            };
            let share = machine.share(&grant);
            assert!(share.cpus.len() >= 2 * ranks * threads && share.memory.unwrap() >= memory);
            assert!(share.cpus.iter().all(|cpu| share.cpus.contains(&((cpu + 64) % 128))));
            held.push(grant);
            let shares = held.iter().map(|grant| machine.share(grant)).collect_vec();
            assert!(shares.iter().flat_map(|share| &share.cpus).all_unique());
            assert!(shares.iter().filter_map(|share| share.memory).sum::<f64>() <= 1.0);
        }
    }
}
