//! Where the ranks run, and how many cores and how much memory that leaves each.

use itertools::Itertools;
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::communicator::Cluster;

/// What one rank sees of its machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankInfo {
    pub host: String,
    pub cpu: String,
    /// The CPUs that it may run on, as in `0-3,8`.
    pub cpu_mask: String,
    /// The number of those CPUs, or fewer under a quota.
    pub cores: usize,
    pub host_cores: usize,
    /// The host's memory, or its container's or job's.
    pub memory_bytes: u64,
    /// MPI's level of thread support, if MPI has been started.
    pub thread_level: Option<String>,
    /// What it may still allocate, if `ulimit -v` or `ulimit -d` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headroom_bytes: Option<u64>,
}

pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The values of a `name: value` file of the kernel's.
fn kernel_fields(file: &str, name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.filter(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned()).collect()
}

pub fn peak_rss_bytes() -> Option<u64> {
    status_bytes("VmHWM")
}

fn status_bytes(name: &str) -> Option<u64> {
    let size = kernel_fields("/proc/self/status", name).pop()?;
    Some(size.trim_end_matches(" kB").parse::<u64>().ok()? << 10)
}

fn headroom_bytes() -> Option<u64> {
    /// Models do not count their small buffers, nor the rounding of large ones to huge pages.
    const MARGIN_BYTES: u64 = 32 << 20;
    let left = |(resource, used)| {
        let limit = getrlimit(resource).current?;
        // A thread's first allocation maps a heap for it, which must be counted as used.
        rayon::broadcast(|_| std::hint::black_box(Box::new(0)));
        Some(limit.saturating_sub(status_bytes(used).unwrap_or(0) + MARGIN_BYTES))
    };
    [(Resource::As, "VmSize"), (Resource::Data, "VmData")].into_iter().filter_map(left).min()
}

/// The tightest memory limit on this process's control group or any above it, which is how Slurm sets one.
fn group_memory_limit() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let files = groups.lines().filter_map(|line| match line.splitn(3, ':').collect_tuple()? {
        (_, "", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        (_, "memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let paths = files.flat_map(|(mount, group, file)| {
        std::path::Path::new(group).ancestors().map(move |level| format!("{mount}{}/{file}", level.display()))
    });
    paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).min()
}

impl RankInfo {
    fn here(cluster: &Cluster) -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let installed = System::new_with_specifics(memory).total_memory();
        let models = kernel_fields("/proc/cpuinfo", "model name");
        Self {
            host: System::host_name().unwrap_or_default(),
            cpu: models.first().map_or(std::env::consts::ARCH, String::as_str).to_owned(),
            cpu_mask: kernel_fields("/proc/self/status", "Cpus_allowed_list").pop().unwrap_or_default(),
            cores: usable_cores(),
            host_cores: models.len().max(usable_cores()),
            memory_bytes: group_memory_limit().map_or(installed, |limit| limit.min(installed)),
            thread_level: cluster.world.as_ref().map(|world| world.thread_level()),
            headroom_bytes: None,
        }
    }
}

/// What every rank sees, in rank order.
pub struct Hosts(pub Vec<RankInfo>);

impl Hosts {
    pub fn gather(cluster: &Cluster) -> Self {
        Self(cluster.all_gather_json(&RankInfo::here(cluster)))
    }

    /// Finds what each rank's `ulimit` leaves it now. Every rank calls this once it has started its threads, and
    /// again after mapping its input.
    pub fn measure_headroom(&mut self, cluster: &Cluster) {
        for (rank, bytes) in self.0.iter_mut().zip(cluster.all_gather_json(&headroom_bytes())) {
            rank.headroom_bytes = bytes;
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|rank| rank.host.as_str()).unique().collect()
    }

    /// Fails unless the ranks fill as few hosts as `ranks_per_host` allows, and none has more.
    pub fn check_placement(&self, ranks_per_host: usize) -> anyhow::Result<()> {
        let ranks_on = self.0.iter().counts_by(|rank| rank.host.as_str());
        let is_packed = ranks_on.len() == self.0.len().div_ceil(ranks_per_host);
        anyhow::ensure!(
            is_packed && ranks_on.values().all(|&ranks| ranks <= ranks_per_host),
            "cluster.ranks_per_host = {ranks_per_host}, but the launcher put {}: check the site's hosts and options",
            self.names().iter().map(|host| format!("{} on {host}", ranks_on[host])).join(" and ")
        );
        Ok(())
    }

    /// The cores that every rank can have to itself; zero when there are more ranks than cores.
    pub fn cores_per_rank(&self) -> usize {
        let share = |group: Vec<usize>| group.iter().map(|&rank| self.0[rank].cores / group.len()).min();
        self.sharing_cpus().filter_map(share).min().unwrap_or(1)
    }

    /// The ranks in groups that have the same CPUs of the same host, each in rank order.
    pub(super) fn sharing_cpus(&self) -> impl Iterator<Item = Vec<usize>> {
        (0..self.0.len())
            .into_group_map_by(|&rank| (&self.0[rank].host, &self.0[rank].cpu_mask))
            .into_values()
    }

    /// The least share of a host's memory that any rank has, or less under a `ulimit`. It starts from total
    /// memory, not from what is free, so that the choices made by it repeat.
    pub fn memory_per_rank(&self) -> u64 {
        let ranks_on = self.0.iter().counts_by(|rank| &rank.host);
        let shares = self.0.iter().map(|rank| rank.memory_bytes / ranks_on[&rank.host] as u64);
        shares.chain(self.0.iter().filter_map(|rank| rank.headroom_bytes)).min().unwrap_or(0)
    }

    /// A warning if a rank is bound to fewer cores than it has threads, or to one, while its host has more to give.
    pub fn binding_warning(&self, threads: Option<usize>) -> Option<String> {
        let ranks_on = self.0.iter().counts_by(|rank| &rank.host);
        let is_confined = |rank: &&RankInfo| match threads {
            Some(threads) => rank.cores < threads.min(rank.host_cores),
            None => rank.cores == 1 && rank.host_cores >= 2 * ranks_on[&rank.host],
        };
        let (number, rank) = self.0.iter().find_position(is_confined)?;
        Some(format!(
            "rank {number}'s threads are squeezed onto {} of the {} cores of {} (CPUs {}); \
             start mpirun with --bind-to none, or srun with --cpus-per-task",
            rank.cores, rank.host_cores, rank.host, rank.cpu_mask
        ))
    }
}
