//! One attempt to train one run: start it, watch it, and record how it ended.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::json;

use super::{Launch, News, PlannedRun, Process, Signals};
use crate::cluster;
use crate::io::{Observer, atomic};
use crate::models::CATALOG;
use crate::record::{self, Event, Lease, Manifest, RunFolder, Status};
use crate::spec::RunSpec;

/// How long a run that is over its time limit may go on to reach a checkpoint.
const CHECKPOINT_GRACE: Duration = Duration::from_secs(30);
const RECORDED_VARIABLES: [&str; 12] = [
    "LOADEDMODULES",
    "OMPI_MCA_btl",
    "OMPI_MCA_btl_tcp_if_include",
    "OMPI_MCA_pml",
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_ID",
    "SLURM_JOB_NODELIST",
    "SLURM_JOB_PARTITION",
    "UCX_TLS",
    "VECSWEEP_SIMD",
];

pub struct Attempt<'a> {
    run: &'a PlannedRun,
    folder: &'a RunFolder,
    manifest: Manifest,
    log: File,
    observer: &'a dyn Observer,
    last_logged: Instant,
    start: Instant,
    earlier_wall_s: f64,
    /// The first reason to end, which is the cause; whatever follows is its effect.
    cause: Option<(Status, String)>,
    finished: bool,
}

fn pinned(run: &PlannedRun, manifest: &Manifest) -> RunSpec {
    let pins =
        manifest.pinned.iter().filter_map(|(name, value)| Some((CATALOG.key(name)?.name, value.clone())));
    run.spec.with(pins)
}

pub fn write_spec(folder: &RunFolder, run: &PlannedRun, manifest: &Manifest) -> anyhow::Result<()> {
    atomic::write(&folder.spec(), |out| out.write_all(pinned(run, manifest).to_toml().as_bytes()))
}

impl<'a> Attempt<'a> {
    /// Readies `folder`, to go on from its checkpoint if it has one.
    pub fn new(
        run: &'a PlannedRun,
        folder: &'a RunFolder,
        observer: &'a dyn Observer,
    ) -> anyhow::Result<Self> {
        let start = Instant::now();
        fs::create_dir_all(&folder.0).with_context(|| format!("cannot create {}", folder.0.display()))?;
        atomic::check_writable(&folder.manifest())?;
        let earlier = record::unless_damaged(Manifest::read(folder))?;
        atomic::remove_unfinished(&folder.0)?;
        atomic::if_present(fs::remove_file(folder.stop_request()))?;
        if earlier.is_none() {
            atomic::if_present(fs::remove_file(folder.checkpoint()))?;
        }
        let number = |name: &str| earlier.as_ref().and_then(|earlier| earlier.results.get(name)?.as_f64());
        let (restarts, earlier_wall_s) =
            (number("restarts").map_or(0, |n| n as u64 + 1), number("wall_s").unwrap_or(0.0));

        let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        let manifest = Manifest {
            run_id: run.id.clone(),
            status: Status::Running,
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            build: record::build(),
            commit: Some(record::COMMIT.to_owned()).filter(|commit| !commit.is_empty()),
            mpi_library: cluster::library(),
            environment: RECORDED_VARIABLES.into_iter().filter_map(variable).collect(),
            settings: run.settings(),
            trained_format: run.spec.cell("output.format"),
            scored_during: run.spec.settings().eval.during,
            pinned: earlier
                .filter(|_| folder.checkpoint().exists())
                .map(|earlier| earlier.pinned)
                .unwrap_or_default(),
            results: record::columns(
                json!({ "restarts": restarts, "wall_s": earlier_wall_s, "build": record::build() }),
            ),
            ..Manifest::default()
        };
        let log =
            OpenOptions::new().create(true).append(true).open(folder.log()).context("cannot open log.txt")?;
        Ok(Self {
            run,
            folder,
            manifest,
            log,
            observer,
            last_logged: start,
            start,
            earlier_wall_s,
            cause: None,
            finished: false,
        })
    }

    /// An error is the runner's own, such as a full disk; how the run fared is in the manifest.
    pub fn run(mut self, launch: &Launch, claim: &Lease, signals: &Signals) -> anyhow::Result<Manifest> {
        self.manifest.launch = launch.to_string();
        write_spec(self.folder, self.run, &self.manifest)?;
        self.manifest.write(self.folder)?;
        writeln!(self.log, "{} {launch}", self.manifest.started).context("cannot write log.txt")?;
        let logged_before = self.log.metadata()?.len() as usize;

        let exit = self.watch(Process::start(launch, self.log.try_clone()?.into())?, claim, signals)?;
        let (status, error) = match self.cause.take() {
            _ if self.finished => (Status::Done, None),
            Some((status, error)) => (status, Some(error)),
            None if signals.want_stop() => (Status::Interrupted, Some("stopped by a signal".into())),
            None => (Status::Failed, Some(self.explain(exit, logged_before))),
        };
        writeln!(
            self.log,
            "{}",
            error.iter().fold(status.to_string(), |line, error| format!("{line}: {error}"))
        )
        .ok();
        self.note_wall_time();
        if status == Status::Done {
            (self.manifest.outputs, self.manifest.scored_with) = (
                self.run.outputs().into_iter().map(|output| output.name).collect(),
                self.run.scoring.clone(),
            );
        }
        let manifest = Manifest { status, error, ..self.manifest };
        atomic::remove_unfinished(&self.folder.0)?;
        manifest.write(self.folder)?;
        atomic::if_present(fs::remove_file(self.folder.stop_request()))?;
        if matches!(status, Status::Done | Status::Diverged) {
            atomic::if_present(fs::remove_file(self.folder.checkpoint()))?;
        }
        Ok(manifest)
    }

    fn note_wall_time(&mut self) {
        let wall_s = self.earlier_wall_s + self.start.elapsed().as_secs_f64();
        self.manifest.results.insert("wall_s".into(), wall_s.into());
    }

    fn watch(
        &mut self,
        mut process: Process,
        claim: &Lease,
        signals: &Signals,
    ) -> anyhow::Result<ExitStatus> {
        let settings = &self.run.spec.settings();
        let (mut last_news, mut last_look, mut stopping) = (Instant::now(), Instant::now(), false);
        loop {
            match process.news()? {
                News::Exited(exit) => return Ok(exit),
                News::Event(event) => {
                    last_news = Instant::now();
                    self.take(event, &mut process)?;
                }
                News::Line(line) => drop(writeln!(self.log, "{line}")),
                News::Quiet => {}
            }
            // A runner that was suspended has not been listening, and may have lost the run to another.
            if std::mem::replace(&mut last_look, Instant::now()).elapsed() > Duration::from_secs(5) {
                ensure!(
                    claim.is_held(),
                    "another runner took over {} while this one was suspended",
                    self.run.id
                );
                last_news = Instant::now();
            }

            let overtime =
                settings.limits.time.get().and_then(|limit| self.start.elapsed().checked_sub(limit.0));
            if !stopping && (signals.want_stop() || overtime.is_some()) {
                stopping = true;
                if let (Some(limit), Some(_)) = (settings.limits.time.get(), overtime) {
                    self.cause
                        .get_or_insert((Status::Interrupted, format!("it reached limits.time = {limit}")));
                }
                if settings.checkpoint.every.get().is_some()
                    && File::create(self.folder.stop_request()).is_ok()
                {
                    self.observer.note("  stopping at the next checkpoint; Ctrl-C twice stops at once");
                } else {
                    process.end();
                }
            }
            if signals.insist() || overtime.is_some_and(|overtime| overtime > CHECKPOINT_GRACE) {
                process.end();
            }
            if let Some(limit) = settings.limits.stall.get().filter(|limit| last_news.elapsed() > limit.0) {
                self.cause.get_or_insert((
                    Status::Failed,
                    format!("it stalled: no progress for limits.stall = {limit}"),
                ));
                process.end();
            }
        }
    }

    fn take(&mut self, event: Event, process: &mut Process) -> anyhow::Result<()> {
        let line = match event {
            Event::Alive => None,
            Event::Note(text) => Some(text).inspect(|text| self.observer.note(&format!("  {text}"))),
            Event::Progress(progress) => {
                self.observer.progress(&progress);
                let due = progress.fraction >= 1.0 || self.last_logged.elapsed() >= Duration::from_secs(5);
                let line = due.then(|| progress.to_string());
                // Should this runner be killed, its time is on record.
                if line.is_some() && progress.fraction < 1.0 {
                    self.last_logged = Instant::now();
                    self.note_wall_time();
                    self.manifest.write(self.folder)?;
                }
                line
            }
            Event::Started(started) => {
                self.manifest.results.extend(started.results);
                (self.manifest.pinned, self.manifest.ranks) = (started.pinned, started.ranks);
                self.manifest.simd = Some(started.simd);
                self.manifest.write(self.folder)?;
                write_spec(self.folder, self.run, &self.manifest)?;
                None
            }
            Event::Finished { results, scores, .. } => {
                self.manifest.results.extend(results);
                (self.manifest.scores, self.finished) = (scores, true);
                None
            }
            Event::Ended { status, error } => {
                // Not every launcher ends the other ranks when one fails.
                if status == Status::Failed {
                    process.end();
                }
                self.cause.get_or_insert((status, error));
                None
            }
        };
        line.map_or(Ok(()), |line| writeln!(self.log, "{line}")).context("cannot write log.txt")
    }

    /// For a job that died without a word of its own: what the launcher said, if anything.
    fn explain(&self, exit: ExitStatus, logged_before: usize) -> String {
        let log = fs::read(self.folder.log()).unwrap_or_default();
        let said = String::from_utf8_lossy(log.get(logged_before..).unwrap_or_default()).into_owned();
        let telling = |line: &&str| {
            ["signal", "error", "not found", "unable", "failed"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
        };
        let ended = format!("its process ended with {exit}");
        said.lines()
            .find(telling)
            .map(str::trim)
            .into_iter()
            .chain([ended.as_str(), "see log.txt"])
            .join("; ")
    }
}
