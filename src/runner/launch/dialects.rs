//! How each launcher is told where the ranks go, and to leave their threads unbound.

use std::process::{Command, Stdio};

use itertools::Itertools;
use rustix::process::Signal;

use super::choices::Choices;
use super::command::Launch;
use crate::cluster::{NO_SHARED_MEMORY_FILES, library};
use crate::runner::allocation::Allocation;

const HOST_OPTIONS: [&str; 9] =
    ["host", "hosts", "H", "hostfile", "hostlist", "machinefile", "machine", "default-hostfile", "f"];

/// Where a run's ranks are to go.
pub struct Placement<'a> {
    pub ranks: usize,
    pub threads: Option<usize>,
    /// It is `None` if neither the spec nor the number of hosts settles it.
    pub ranks_per_host: Option<usize>,
    /// The site's hosts that the run needs.
    pub hosts: &'a [String],
    pub allocation: Option<Allocation>,
    pub shares_a_host: bool,
}

pub fn open_mpi(launch: &mut Launch, placement: &Placement, user: &Choices) {
    let hosts_are_ours = !placement.hosts.is_empty() && !user.has_option(&HOST_OPTIONS);
    if let Some(slots) = placement.ranks_per_host.filter(|_| hosts_are_ours) {
        launch.add_option("-host", placement.hosts.iter().map(|host| format!("{host}:{slots}")).join(","));
    }

    // These say both where a rank goes and which cores it gets.
    let assigns_cores = user.has_option(&["rf", "cpus-per-proc", "cpus-per-rank", "cpu-list"])
        || user.mention(&["rankfile", "rank_file", "cpus_per_", ":pe=", ",pe=", "pe-list"]);
    let maps =
        user.has_option(&["N", "npernode", "npersocket", "pernode", "ppr", "bynode", "byslot", "bycore"])
            || user.mention(&["-map-by", "-mapby", "mapping_policy", "rmaps_ppr"]);
    let binds = assigns_cores || user.mention(&["-bind-to", "-bindto", "binding_policy"]);
    // Open MPI 5 drops a binding policy if it may start more ranks than there are cores.
    let may_oversubscribe = !binds && !user.mention(&["oversubscribe"]);
    if !assigns_cores && !maps {
        let rule = placement.ranks_per_host.map_or("node".into(), |ranks| format!("ppr:{ranks}:node"));
        launch.add_option("--map-by", rule + if may_oversubscribe { ":OVERSUBSCRIBE" } else { "" });
    } else if may_oversubscribe {
        launch.environment.push(("OMPI_MCA_rmaps_base_oversubscribe", "1".into()));
    }
    // Otherwise a rank is bound to one core, which all its threads would share.
    if !binds {
        launch.add_option("--bind-to", "none");
    }

    // We sleep between polls. Yielding inside a poll would cost a whole time slice.
    set_parameter(launch, user, ("OMPI_MCA_mpi_yield_when_idle", "0"));
    set_parameter(launch, user, ("OMPI_MCA_odls_base_sigkill_timeout", "0"));
    // Otherwise PMIx maps files in the temporary folder, which a killed launcher leaves behind.
    set_parameter(launch, user, ("PMIX_MCA_gds", "hash"));
    set_parameter(launch, user, NO_SHARED_MEMORY_FILES);
    if rustix::process::geteuid().is_root() {
        set_parameter(launch, user, ("OMPI_ALLOW_RUN_AS_ROOT", "1"));
        set_parameter(launch, user, ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"));
    }
    if placement.allocation.is_some() {
        outlast_sigterm(launch, user);
    }
}

/// Slurm cancels or pre-empts a job by sending SIGTERM to its processes. Open MPI's launcher and daemons would
/// answer by killing the ranks, before these have a checkpoint.
fn outlast_sigterm(launch: &mut Launch, user: &Choices) {
    const BLOCKING: [&str; 2] = ["env", "--block-signal=TERM"];
    // The option came with coreutils 8.31.
    let tried = Command::new(BLOCKING[0]).args([BLOCKING[1], "true"]).stderr(Stdio::null()).status();
    if !tried.is_ok_and(|status| status.success()) {
        return;
    }
    launch.argv.splice(..0, BLOCKING.map(String::from));
    if !user.mention(&["launch_agent", "launch-agent"]) {
        let is_before_version_5 = library().is_some_and(|library| library.as_str() < "Open MPI v5");
        let (name, daemon) = match is_before_version_5 {
            true => ("OMPI_MCA_orte_launch_agent", "orted"),
            false => ("PRTE_MCA_prte_launch_agent", "prted"),
        };
        launch.environment.push((name, format!("{} {daemon}", BLOCKING.join(" "))));
    }
}

/// MPICH's launcher binds no rank unless it is asked to.
pub fn hydra(launch: &mut Launch, placement: &Placement, user: &Choices) {
    if !placement.hosts.is_empty() && !user.has_option(&HOST_OPTIONS) {
        launch.add_option("-hosts", placement.hosts.join(","));
    }
    let is_placed = user.has_option(&["ppn", "perhost", "grr", "rr"]) || user.mention(&["I_MPI_PERHOST"]);
    if let Some(ranks) = placement.ranks_per_host.filter(|_| !is_placed) {
        launch.add_option("-ppn", ranks);
    }
}

pub fn intel(launch: &mut Launch, placement: &Placement, user: &Choices) {
    hydra(launch, placement, user);
    if !user.has_option(&["binding"]) {
        set_parameter(launch, user, ("I_MPI_PIN", "off"));
    }
    if placement.ranks_per_host.is_some() {
        // Otherwise a scheduler's count for each host wins over `-ppn`.
        set_parameter(launch, user, ("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off"));
    }
}

pub fn srun(launch: &mut Launch, placement: &Placement, user: &Choices) {
    // A single SIGINT only makes srun list its tasks.
    launch.end_signal = Signal::TERM;
    // Otherwise the other ranks would wait for one that was killed.
    if !user.has_option(&["K", "kill-on-bad-exit"]) && !user.mention(&["kill_bad_exit"]) {
        launch.argv.push("--kill-on-bad-exit".into());
    }
    if !placement.hosts.is_empty() && !user.has_option(&["w", "nodelist"]) {
        launch.add_option("--nodelist", placement.hosts.join(","));
    }
    let is_placed = user.has_option(&["N", "nodes", "ntasks-per-node"]);
    if let Some(ranks) = placement.ranks_per_host.filter(|_| !is_placed) {
        launch.add_option("--nodes", placement.ranks.div_ceil(ranks));
        launch.add_option("--ntasks-per-node", ranks);
    }
    // srun does not inherit this from the allocation.
    let cpus_per_node = placement.allocation.as_ref().and_then(|allocation| allocation.cpus_per_node);
    let sharing = placement.ranks_per_host.filter(|_| !is_placed).unwrap_or(placement.ranks);
    let share = cpus_per_node.map(|cpus| (cpus / sharing).max(1));
    let has_cpus = user.has_option(&["c"]) || user.mention(&["cpus-per-task", "cpus_per_task"]);
    if let Some(cpus) = placement.threads.into_iter().chain(share).min().filter(|_| !has_cpus) {
        launch.add_option("--cpus-per-task", cpus);
    }
    if placement.shares_a_host {
        // Otherwise a step holds all of the node's CPUs and memory, and the next one waits.
        launch.argv.push("--exact".into());
        if !user.has_option(&["mem", "mem-per-cpu"]) {
            launch.argv.push("--mem=0".into());
        }
    }
    set_parameter(launch, user, NO_SHARED_MEMORY_FILES);
}

/// Sets a variable, unless the user has set its parameter in any way.
fn set_parameter(launch: &mut Launch, user: &Choices, (variable, value): (&'static str, &str)) {
    let parameter = variable.split_once("_MCA_").map_or(variable, |(_, parameter)| parameter);
    if !user.mention(&[parameter]) {
        launch.environment.push((variable, value.into()));
    }
}
