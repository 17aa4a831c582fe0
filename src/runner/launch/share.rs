//! The part of the machine that one run may use while others run beside it.

use itertools::Itertools;

/// The default is the whole machine.
#[derive(Clone, Debug, Default)]
pub struct Share {
    /// It is empty if the choice is the launcher's.
    pub hosts: Vec<String>,
    /// The CPUs of its only host. It is empty if they are all its own, or if Slurm chooses them.
    pub cpus: Vec<usize>,
    /// The threads of all its ranks together, unless it has whole hosts.
    pub threads: Option<usize>,
    /// The fraction of the host's memory, unless it has whole hosts.
    pub memory: Option<f64>,
}

impl Share {
    pub(super) fn threads_per_rank(&self, ranks: usize) -> Option<usize> {
        self.threads.map(|threads| (threads / ranks).max(1))
    }

    /// The options of `vecsweep worker`. Each rank binds itself, which works under every launcher.
    pub(super) fn worker_options(&self, ranks: usize) -> impl Iterator<Item = String> {
        let options = [
            (!self.cpus.is_empty()).then(|| format!("--cpus={}", self.cpus.iter().join(","))),
            self.threads_per_rank(ranks).map(|threads| format!("--threads={threads}")),
            self.memory.map(|fraction| format!("--memory={fraction}")),
        ];
        options.into_iter().flatten()
    }
}
