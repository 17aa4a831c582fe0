//! The other end of a launch: what each rank runs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustix::process::Signal;
use signal_hook::consts::SIGTERM;

use crate::cluster::Cluster;
use crate::io::{Cancelled, Observer, Progress, Silent, take_heartbeat};
use crate::math::simd;
use crate::models::{CATALOG, Scores, trainer_of};
use crate::record::{Event, NeedsMemory, RunFolder, Started, Status, StopRequest};
use crate::runner::die_with_parent;
use crate::spec::{RunSpec, Sweep};
use crate::worker::{Allowance, EarlyExit, Job, Recording, RunLogger};

const BETWEEN_HEARTBEATS: Duration = Duration::from_millis(100);

static STOP_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A scheduler sends SIGTERM to the ranks too, some time before it kills them. That is time for a checkpoint.
pub fn stop_on_sigterm() -> io::Result<()> {
    signal_hook::flag::register(SIGTERM, STOP_REQUESTED.clone()).map(drop)
}

pub fn send(event: Event) -> io::Result<()> {
    let mut out = io::stdout().lock();
    event.to_lines().iter().try_for_each(|line| out.write_all(line.as_bytes()))
}

/// Passes notes and progress to the runner. A runner that has gone is noticed by `keep_in_touch`.
struct ToRunner;

impl Observer for ToRunner {
    fn note(&self, text: &str) {
        send(Event::Note(text.into())).ok();
    }

    fn progress(&self, progress: &Progress) {
        send(Event::Progress(progress.clone())).ok();
    }

    fn is_cancelled(&self) -> bool {
        STOP_REQUESTED.load(Ordering::Relaxed)
    }
}

/// Only rank 0 speaks to the runner.
pub fn observer(cluster: &Cluster) -> &'static dyn Observer {
    if cluster.is_root() { &ToRunner } else { &Silent }
}

/// Sends heartbeats and watches for a request to stop. Without a runner, nobody holds the run's lease, so it ends.
fn keep_in_touch(folder: &RunFolder) {
    while !take_heartbeat() || send(Event::Alive).is_ok() {
        STOP_REQUESTED.fetch_or(StopRequest::is_made(folder), Ordering::Relaxed);
        std::thread::sleep(BETWEEN_HEARTBEATS);
    }
    std::process::exit(1);
}

/// Runs `work` as one of `ranks` ranks, and reports any failure to the runner.
pub fn as_rank(ranks: usize, work: impl FnOnce(&Cluster) -> anyhow::Result<()>) -> ExitCode {
    // Exiting without finalising makes the launcher end the other ranks.
    fn fail(error: &anyhow::Error) -> ! {
        let status = if error.is::<Cancelled>() { Status::Interrupted } else { Status::Failed };
        let need = error.downcast_ref::<NeedsMemory>().copied();
        send(need.map_or_else(|| Event::Ended { status, error: format!("{error:#}") }, Event::NeedsMemory))
            .ok();
        std::process::exit(1)
    }
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        fail(&anyhow::anyhow!("vecsweep has a bug: {panic}"))
    }));

    let cluster = join(ranks).unwrap_or_else(|error| fail(&error));
    match work(&cluster).map_err(anyhow::Error::downcast::<EarlyExit>) {
        Ok(()) => {}
        Err(Ok(exit)) if cluster.is_root() => {
            let status = match exit {
                EarlyExit::Diverged(_) => Status::Diverged,
                EarlyExit::Pruned(_) => Status::Pruned,
                EarlyExit::Interrupted => Status::Interrupted,
            };
            send(Event::Ended { status, error: exit.to_string() }).ok();
        }
        Err(Ok(_)) => {}
        Err(Err(error)) => fail(&error),
    }
    cluster.finalize();
    ExitCode::SUCCESS
}

fn join(ranks: usize) -> anyhow::Result<Cluster> {
    die_with_parent(Signal::KILL)?;
    Cluster::init(ranks)
}

/// The first run of a spec that only rank 0 needs to see.
pub fn first_run(cluster: &Cluster, spec: &Path) -> anyhow::Result<RunSpec> {
    let sweep = cluster.is_root().then(|| Sweep::load(&CATALOG, spec, &[])).transpose()?;
    let text = cluster.broadcast_json(sweep.map(|sweep| sweep.runs[0].to_toml())).expect("rank 0 read it");
    Ok(RunSpec::from_toml(&CATALOG, &text)?)
}

/// The run that a runner asks its ranks to train, and on what terms.
#[derive(clap::Args)]
pub struct Order {
    /// The run's folder, which has its spec
    folder: PathBuf,
    run_id: String,
    pub ranks: usize,
    /// The fingerprint of the input that the run id stands for
    #[arg(long)]
    input: String,
    /// The CPUs that the run's ranks have to themselves
    #[arg(long, value_delimiter = ',')]
    pub cpus: Vec<usize>,
    /// The most threads that a rank keeps busy
    #[arg(long)]
    threads: Option<usize>,
    /// The fraction of the host's memory that the run may use
    #[arg(long)]
    memory: Option<f64>,
    /// The scores that a trial must reach to go on, as JSON
    #[arg(long)]
    pruning: Option<String>,
}

pub fn train(cluster: &Cluster, order: Order) -> anyhow::Result<()> {
    let Order { folder, run_id, input, threads, memory, pruning, .. } = order;
    let folder = RunFolder(folder);
    let run = first_run(cluster, &folder.spec())?;
    let levels = cluster.all_gather_json(&simd::level_name().to_owned());
    let logger = if cluster.is_root() {
        let watched = folder.clone();
        std::thread::spawn(move || keep_in_touch(&watched));
        let announce = Box::new(move |mut started: Started| {
            for (rank, level) in started.ranks.iter_mut().zip(&levels) {
                rank.insert("simd".into(), level.as_str().into());
            }
            send(Event::Started(started)).ok();
        });
        RunLogger::recording(&ToRunner, Recording { run_id, folder, announce }, run.settings())
    } else {
        RunLogger::new(&Silent)
    };
    let mut job = Job::within(Allowance { threads, memory }, run, cluster, logger)?;
    if let Some(ranks_per_host) = job.run.settings().cluster.ranks_per_host {
        job.hosts.check_placement(ranks_per_host)?;
    }
    job.expected_input = Some(input);
    job.pruning = pruning.as_deref().map(serde_json::from_str).transpose()?;
    let Scores { digest, columns } = match trainer_of(&job.run).train(&mut job) {
        Err(error) if matches!(error.downcast_ref(), Some(EarlyExit::Pruned(_))) => {
            let results = job.finish();
            if cluster.is_root() {
                send(Event::Results(results))?;
            }
            return Err(error);
        }
        trained => trained?,
    };
    let has_curve = job.run.settings().eval.during > 0 || job.pruning.is_some();
    if has_curve && !columns.is_empty() {
        job.logger.log_scores(job.logger.totals().train_s, 1.0, &columns)?;
    }
    let results = job.finish();
    if cluster.is_root() {
        send(Event::Finished { results, scoring: digest, scores: columns })?;
    }
    Ok(())
}
