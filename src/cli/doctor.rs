//! `vecsweep doctor`: launch ranks as a run would, and show what they see.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use indicatif::HumanBytes;
use itertools::Itertools;

use super::rank;
use crate::cluster::{self, Cluster, MAX_MESSAGE_BYTES};
use crate::math::simd;
use crate::models::{CATALOG, trainer_of};
use crate::record::{self, Columns, Event};
use crate::runner::{Launcher, Process, ProcessEvent, Site};
use crate::spec::{Auto, ClusterSettings, RunSpec, Sweep};
use crate::worker::{Job, RunLogger};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep doctor
  vecsweep doctor experiment.toml --ranks 4 --site cluster.toml")]
pub struct Doctor {
    /// Also check that every rank sees this spec's input, and has cores for its threads
    spec: Option<PathBuf>,
    /// How many ranks to launch
    #[arg(long, default_value_t = if cfg!(feature = "mpi") { 2 } else { 1 }, value_parser = clap::value_parser!(u16).range(1..))]
    ranks: u16,
    /// How jobs start here: launcher, hosts
    #[arg(long, value_name = "FILE", env = "VECSWEEP_SITE")]
    site: Option<PathBuf>,
}

const START_WITHIN: Duration = Duration::from_secs(60);

impl Doctor {
    pub fn execute(self) -> anyhow::Result<()> {
        let ranks = usize::from(self.ranks);
        let mut arguments = vec!["probe".to_owned(), ranks.to_string()];
        if let Some(spec) = self.spec {
            // A faulty spec is refused here, before anything is launched.
            Sweep::load(&CATALOG, &spec, &[])?;
            arguments.push(std::path::absolute(spec)?.display().to_string());
        }
        let mut out = stdout();
        let library = cluster::library().unwrap_or("none: this build runs one rank".into());
        writeln!(out, "build      {}", record::build())?;
        writeln!(out, "MPI        {library}")?;
        let shape =
            ClusterSettings { ranks, threads: Auto::Auto, replicas: Auto::Auto, ranks_per_host: None };
        let launcher = Launcher::new(Site::read(self.site.as_deref())?);
        let launch = launcher.launch(&shape, &arguments.iter().map(String::as_str).collect_vec())?;
        writeln!(out, "launch     {launch}")?;

        let mut process = Process::start(&launch, Stdio::inherit())?;
        let deadline = Instant::now() + START_WITHIN;
        let mut started = false;
        let mut finished = false;
        loop {
            match process.next_event()? {
                ProcessEvent::Event(Event::Note(line)) => {
                    started = true;
                    writeln!(out, "{line}")?;
                }
                ProcessEvent::Event(Event::Ended { error, .. }) => bail!(error),
                ProcessEvent::Event(Event::Finished { .. }) => finished = true,
                ProcessEvent::Exited(_) if finished => return Ok(()),
                ProcessEvent::Exited(exit) => bail!("the launcher ended with {exit}"),
                _ => ensure!(started || Instant::now() < deadline, "the ranks did not start within a minute"),
            }
        }
    }
}

/// Each rank runs this.
pub fn probe(cluster: &Cluster, spec: Option<PathBuf>) -> anyhow::Result<()> {
    let given = spec.map(|spec| rank::first_run(cluster, &spec)).transpose()?;
    let run = given.clone().map_or_else(|| RunSpec::from_pairs(&CATALOG, "allreduce", &[]), Ok)?;
    let job = Job::new(run, cluster, RunLogger::new(rank::observer(cluster)))?;

    let builds = cluster.all_gather_json(&(record::build(), simd::level_name().to_owned()));
    for (rank, (info, (build, simd))) in job.hosts.0.iter().zip(&builds).enumerate() {
        job.note(format!(
            "rank {rank:<5} {}: CPUs {} of {}, {} of memory, SIMD {simd}, MPI threads {}, {}",
            info.host,
            info.cpu_mask,
            info.host_cores,
            HumanBytes(info.memory_bytes),
            info.thread_level.as_deref().unwrap_or("unused"),
            info.cpu
        ));
        ensure!(*build == builds[0].0, "rank {rank} runs build {build}, and rank 0 {}", builds[0].0);
    }
    job.note(format!("threads    {} a rank", job.threads));
    if cluster.size() > 1 {
        let rate = HumanBytes(bandwidth(cluster));
        job.note(format!("bandwidth  {rate}/s out of each rank, all sending at once"));
    }
    if let Some(run) = given {
        job.check_input(&trainer_of(&run).input(&run, job.observer())?.fingerprint)?;
        job.note("input      the same on every rank");
    }
    let results = job.finish();
    if cluster.is_root() {
        rank::send(Event::Finished { results, scoring: String::new(), scores: Columns::new() })?;
    }
    Ok(())
}

/// The best rate, in bytes a second, of a few all-to-all exchanges like those of a sync.
fn bandwidth(cluster: &Cluster) -> u64 {
    let peers = cluster.size() - 1;
    let message = vec![1; (16 << 20) / peers];
    let mut incoming = vec![Vec::new(); cluster.size()];
    let mut exchange = || {
        let (traffic, start) =
            cluster.all_to_all_v(&vec![&message[..]; cluster.size()], &mut incoming, MAX_MESSAGE_BYTES);
        cluster.barrier();
        (traffic.bytes as f64 / start.elapsed().as_secs_f64()) as u64
    };
    (0..4).map(|_| exchange()).max().unwrap_or(0)
}
