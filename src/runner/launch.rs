//! Builds the command that starts a run's ranks.

use std::cell::OnceCell;
use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::planned_run::PlannedRun;
use super::site::Site;
use crate::cluster;
use crate::record::RunFolder;
use crate::spec::ClusterSettings;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub environment: Vec<(&'static str, String)>,
    pub argv: Vec<String>,
}

/// Quotes words so that a POSIX shell reads them back as they are.
pub(super) fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL is refused")
}

impl std::fmt::Display for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.environment.iter().try_for_each(|(name, value)| write!(f, "{name}={value} "))?;
        f.write_str(&shell_words(self.argv.iter().map(String::as_str)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum LauncherKind {
    OpenMpi,
    /// MPICH's and Intel MPI's.
    Hydra,
    Slurm,
    Unknown,
}

/// These words in the output of `--version` tell a launcher's kind.
const VERSION_WORDS: [(&str, LauncherKind); 5] = [
    ("open mpi", LauncherKind::OpenMpi),
    ("openrte", LauncherKind::OpenMpi),
    ("hydra", LauncherKind::Hydra),
    ("intel", LauncherKind::Hydra),
    ("slurm", LauncherKind::Slurm),
];

pub struct Launcher {
    pub site: Site,
    kind: OnceCell<LauncherKind>,
}

impl Launcher {
    pub fn new(site: Site) -> Self {
        Self { site, kind: OnceCell::new() }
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
        let foreign = if library.contains("Open MPI") { LauncherKind::Hydra } else { LauncherKind::OpenMpi };
        ensure!(
            kind != foreign,
            "`{program}` belongs to another MPI than this build's, {library}: name the right `launcher` in a site file"
        );
        Ok(*self.kind.get_or_init(|| kind))
    }

    /// The command that has each rank train `run` in `folder`.
    pub fn launch_run(&self, run: &PlannedRun, folder: &RunFolder) -> anyhow::Result<Launch> {
        let path = std::path::absolute(&folder.0)?;
        let path = path.to_str().context("the results folder's path is not UTF-8")?;
        let settings = &run.spec.settings().cluster;
        let input = format!("--input={}", run.input.fingerprint);
        self.launch(settings, &["worker", path, &run.id, &settings.ranks.to_string(), &input])
    }

    /// Starts this program with `arguments` on every rank.
    pub fn launch(&self, settings: &ClusterSettings, arguments: &[&str]) -> anyhow::Result<Launch> {
        let mut launch = Launch::default();
        if settings.ranks > 1 || !self.site.hosts.is_empty() {
            let kind = self.kind()?;
            launch.argv = vec![self.program().into(), "-n".into(), settings.ranks.to_string()];
            for (option, value) in self.placement(kind, settings)? {
                // The site's own choice wins, and launchers refuse an option that comes twice.
                if !self.site.option_names().any(|given| given.starts_with(option.trim_start_matches('-'))) {
                    launch.argv.extend([option.into(), value]);
                }
            }
            if kind == LauncherKind::OpenMpi {
                launch.environment = self.open_mpi_environment();
                if self.spans_hosts() && is_set("VECSWEEP_CACHE") {
                    launch.argv.extend(["-x", "VECSWEEP_CACHE"].map(String::from));
                }
            }
            let (name, value) = cluster::NO_SHARED_MEMORY_FILES;
            if kind != LauncherKind::Hydra && !is_set(name) {
                launch.environment.push((name, value.into()));
            }
            launch.argv.extend(self.site.launcher_options.clone());
        }
        launch.argv.push(own_program()?.to_str().context("the program's path is not UTF-8")?.into());
        launch.argv.extend(arguments.iter().map(|&argument| argument.into()));
        Ok(launch)
    }

    fn spans_hosts(&self) -> bool {
        let scheduled = ["PBS_NODEFILE", "LSB_HOSTS", "PE_HOSTFILE"].into_iter().any(is_set);
        // Raw options can name hosts too.
        let names_hosts =
            |option: &str| option.contains("host") || option.contains("machinefile") || option == "-H";
        let placed = !self.site.hosts.is_empty()
            || self.site.launcher_options.iter().any(|option| names_hosts(option));
        scheduled || placed || slurm_number("SLURM_JOB_NUM_NODES").is_some_and(|nodes| nodes > 1)
    }

    fn placement(
        &self,
        kind: LauncherKind,
        settings: &ClusterSettings,
    ) -> anyhow::Result<Vec<(&'static str, String)>> {
        let hosts =
            Some(self.site.hosts.len()).filter(|&count| count > 0).or(slurm_number("SLURM_JOB_NUM_NODES"));
        let per_host = settings.ranks_per_host.unwrap_or(settings.ranks.div_ceil(hosts.unwrap_or(1)));
        let needed = settings.ranks.div_ceil(per_host);
        ensure!(
            hosts.is_none_or(|hosts| needed <= hosts),
            "{} ranks at cluster.ranks_per_host = {per_host} need {needed} hosts, and there are {}",
            settings.ranks,
            hosts.unwrap_or(1)
        );
        let named = &self.site.hosts[..needed.min(self.site.hosts.len())];
        let mut options = Vec::new();
        if !named.is_empty() {
            options.push(match kind {
                LauncherKind::Slurm => ("--nodelist", named.join(",")),
                _ => ("-host", named.iter().map(|host| format!("{host}:{per_host}")).join(",")),
            });
        }
        // Launchers bind a rank to one core unless told otherwise, which all its threads would share.
        match kind {
            LauncherKind::OpenMpi => {
                options.push(("--bind-to", "none".into()));
                if self.spans_hosts() {
                    let is_known = hosts.is_some() || settings.ranks_per_host.is_some();
                    let rule = if is_known { format!("ppr:{per_host}:node") } else { "node".into() };
                    options.push(("--map-by", format!("{rule}:OVERSUBSCRIBE")));
                }
            }
            LauncherKind::Hydra => {
                options.push(("-bind-to", "none".into()));
                options.extend((named.is_empty() && hosts.is_some()).then(|| ("-ppn", per_host.to_string())));
            }
            LauncherKind::Slurm => {
                let cores = slurm_number("SLURM_CPUS_ON_NODE").unwrap_or(1) / per_host;
                let cores = settings.threads.or_else(|| cores).min(cores);
                options.push(("--nodes", needed.to_string()));
                options.push(("--ntasks-per-node", per_host.to_string()));
                // srun does not inherit this from the allocation.
                options.push(("--cpus-per-task", cores.max(1).to_string()));
            }
            LauncherKind::Unknown => {}
        }
        Ok(options)
    }

    /// These settings are given as variables, so that the user's own variables and options win.
    fn open_mpi_environment(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            // We sleep between polls. Yielding inside a poll would cost a whole time slice.
            ("OMPI_MCA_mpi_yield_when_idle", "0"),
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
        ];
        if !self.spans_hosts() {
            // One host needs no outside interface, and starts sooner without looking for fabrics.
            variables.extend([
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                ("OMPI_MCA_oob_tcp_if_include", "lo"),
                // Otherwise PMIx maps files in the temporary folder, which a killed launcher leaves behind.
                ("PMIX_MCA_gds", "hash"),
            ]);
        }
        if rustix::process::geteuid().is_root() {
            variables.extend([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        }
        variables.retain(|(name, _)| !is_set(name));
        variables.into_iter().map(|(name, value)| (name, value.into())).collect()
    }
}

/// A rebuild replaces the file, but on this host the running program can still be reached.
pub(super) fn own_program() -> std::io::Result<std::path::PathBuf> {
    let running = format!("/proc/{}/exe", std::process::id());
    env::current_exe().map(|path| if path.exists() { path } else { running.into() })
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some()
}

fn slurm_number(name: &str) -> Option<usize> {
    env::var(name).ok()?.parse().ok()
}
