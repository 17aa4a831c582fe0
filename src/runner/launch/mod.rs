//! Builds the command that starts a run's ranks.
//!
//! | Part | Job |
//! | --- | --- |
//! | `command` | The command, and how it is shown |
//! | `dialects` | The options and variables for each launcher |
//! | `share` | The part of the machine that a run gets beside others |
//! | `choices` | The user's own settings, which those must not contradict |

mod choices;
mod command;
mod dialects;
mod share;

use std::env;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, ensure};

use choices::Choices;
pub use command::{Launch, shell_words};
use dialects::Placement;
pub use share::Share;

use super::allocation::Allocation;
use super::planned_run::PlannedRun;
use super::site::Site;
use crate::cluster;
use crate::record::RunFolder;
use crate::spec::{ClusterSettings, Invocation};

/// The variables that every rank must have as the runner does.
const SHARED_VARIABLES: [&str; 2] = ["VECSWEEP_CACHE", "VECSWEEP_SIMD"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum LauncherKind {
    OpenMpi,
    /// MPICH's.
    Hydra,
    Intel,
    Slurm,
    Unknown,
}

/// These words in the output of `--version` tell a launcher's kind.
const VERSION_WORDS: [(&str, LauncherKind); 5] = [
    ("open mpi", LauncherKind::OpenMpi),
    ("openrte", LauncherKind::OpenMpi),
    ("hydra", LauncherKind::Hydra),
    ("intel", LauncherKind::Intel),
    ("slurm", LauncherKind::Slurm),
];

pub struct Launcher {
    pub site: Site,
    kind: OnceLock<LauncherKind>,
}

impl Launcher {
    pub fn new(site: Site) -> Self {
        Self { site, kind: OnceLock::new() }
    }

    fn program(&self) -> &str {
        self.site.launcher.as_deref().unwrap_or("mpirun")
    }

    /// Asks the launcher what it is, once, and refuses one that cannot start this build.
    fn kind(&self) -> anyhow::Result<LauncherKind> {
        if let Some(kind) = self.kind.get() {
            return Ok(*kind);
        }
        let library = cluster::library().context(cluster::WITHOUT_MPI)?;
        let program = self.program();
        let asked = Command::new(program).arg("--version").stdin(Stdio::null()).output();
        let asked = asked.with_context(|| {
            format!("cannot start `{program}`: install it, or set `launcher` in a site file")
        })?;
        let version = String::from_utf8_lossy(&asked.stdout).to_lowercase();
        let known = VERSION_WORDS.into_iter().find(|(word, _)| version.contains(word));
        let kind = known.map_or(LauncherKind::Unknown, |(_, kind)| kind);
        let fits = match kind {
            LauncherKind::OpenMpi => library.contains("Open MPI"),
            LauncherKind::Hydra | LauncherKind::Intel => !library.contains("Open MPI"),
            LauncherKind::Slurm | LauncherKind::Unknown => true,
        };
        ensure!(
            fits,
            "`{program}` belongs to another MPI than this build's, {library}: name the right `launcher` in a site file"
        );
        Ok(*self.kind.get_or_init(|| kind))
    }

    /// The command that has each rank train `run` in `folder`.
    pub fn launch_run(&self, run: &PlannedRun, folder: &RunFolder, share: &Share) -> anyhow::Result<Launch> {
        let path = std::path::absolute(&folder.0)?;
        let path = path.to_str().context("the results folder's path is not UTF-8")?;
        let settings = &run.spec.settings().cluster;
        let input = format!("--input={}", run.input.fingerprint);
        let mut launch =
            self.launch_in(share, settings, &["worker", path, &run.id, &settings.ranks.to_string(), &input])?;
        launch.argv.extend(share.worker_options(settings.ranks));
        if let Some(invocation) = &run.invocation {
            launch.set_on_ranks(Invocation::VARIABLE, &invocation.to_json()?);
        }
        Ok(launch)
    }

    /// Starts this program with `arguments` on every rank.
    pub fn launch(&self, settings: &ClusterSettings, arguments: &[&str]) -> anyhow::Result<Launch> {
        self.launch_in(&Share::default(), settings, arguments)
    }

    fn launch_in(
        &self,
        share: &Share,
        settings: &ClusterSettings,
        arguments: &[&str],
    ) -> anyhow::Result<Launch> {
        let placement = self.placement(settings, share)?;
        let mut launch = Launch::default();
        if settings.ranks > 1 || !self.site.hosts.is_empty() {
            let add_options = match self.kind()? {
                LauncherKind::OpenMpi => dialects::open_mpi,
                LauncherKind::Hydra => dialects::hydra,
                LauncherKind::Intel => dialects::intel,
                LauncherKind::Slurm => dialects::srun,
                LauncherKind::Unknown => |_: &mut Launch, _: &Placement, _: &Choices| {},
            };
            launch.argv = vec![self.program().into(), "-n".into(), settings.ranks.to_string()];
            add_options(&mut launch, &placement, &Choices::gather(&self.site.launcher_options));
            launch.argv.extend(self.site.launcher_options.clone());
        } else if !share.hosts.is_empty()
            || placement.allocation.as_ref().is_some_and(|allocation| !allocation.includes_this_host)
        {
            // One rank needs no MPI, only a way to reach its node.
            launch.argv = ["srun", "-n", "1"].map(String::from).into();
            dialects::srun(&mut launch, &placement, &Choices::gather(&[]));
        }
        let has_launcher = !launch.argv.is_empty();
        launch.argv.push(own_program()?.to_str().context("the program's path is not UTF-8")?.into());
        launch.argv.extend(arguments.iter().map(|&argument| argument.into()));
        for name in SHARED_VARIABLES.into_iter().filter(|_| has_launcher) {
            if let Ok(value) = env::var(name) {
                launch.set_on_ranks(name, &value);
            }
        }
        Ok(launch)
    }

    pub fn is_srun(&self) -> bool {
        self.program().rsplit('/').next() == Some("srun")
    }

    pub fn hosts_needed(&self, settings: &ClusterSettings) -> anyhow::Result<usize> {
        let ranks_per_host = self.placement(settings, &Share::default())?.ranks_per_host;
        Ok(ranks_per_host.map_or(1, |each| settings.ranks.div_ceil(each)))
    }

    fn placement<'a>(
        &'a self,
        settings: &ClusterSettings,
        share: &'a Share,
    ) -> anyhow::Result<Placement<'a>> {
        let ranks = settings.ranks;
        let allocation = Allocation::current();
        let named = if share.hosts.is_empty() { &self.site.hosts } else { &share.hosts };
        let available = Some(named.len()).filter(|&count| count > 0);
        let available = available.or(allocation.as_ref().map(|allocation| allocation.nodes));
        let ranks_per_host = settings.ranks_per_host.or(available.map(|hosts| ranks.div_ceil(hosts)));
        let ranks_per_host = ranks_per_host.map(|each| each.min(ranks));
        let each = ranks_per_host.unwrap_or(ranks);
        let needed = ranks.div_ceil(each);
        if let Some(available) = available {
            ensure!(
                needed <= available,
                "{ranks} ranks at cluster.ranks_per_host = {each} need {needed} hosts, and there are {available}"
            );
        }
        let hosts = &named[..needed.min(named.len())];
        let threads = share.threads_per_rank(ranks).or(settings.threads.get());
        Ok(Placement {
            ranks,
            threads,
            ranks_per_host,
            hosts,
            allocation,
            shares_a_host: share.threads.is_some(),
        })
    }
}

/// A rebuild replaces the file, but on this host the running program can still be reached.
pub(super) fn own_program() -> std::io::Result<std::path::PathBuf> {
    let running = format!("/proc/{}/exe", std::process::id());
    env::current_exe().map(|path| if path.exists() { path } else { running.into() })
}
