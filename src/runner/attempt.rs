//! One attempt to train one run: start it, watch it, and record how it ended.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::json;

use super::allocation;
use super::launch::Launch;
use super::planned_run::PlannedRun;
use super::process::{Process, ProcessEvent};
use super::signals::Signals;
use crate::cluster;
use crate::io::{Observer, Progress, atomic};
use crate::record::{
    self, Earlier, Event, Lease, Manifest, NeedsMemory, RunFolder, SavedFile, Started, Status, StopRequest,
};

const BETWEEN_LOGGED_PROGRESS: Duration = Duration::from_secs(5);
/// A pause this long in the runner's own loop means that it was suspended.
const SUSPENDED_AFTER: Duration = Duration::from_secs(5);
/// How long a run that is over its time limit may go on to reach a checkpoint.
const CHECKPOINT_GRACE: Duration = Duration::from_secs(30);
const GARBLED: &str = "the launcher lost or changed lines of the ranks' output; see log.txt";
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
    stop_request: StopRequest,
    observer: &'a dyn Observer,
    last_logged: Instant,
    start: Instant,
    earlier_wall_s: f64,
    /// The most runs that have been on its host at once. It is `None` if runs go one at a time.
    concurrent: Option<&'a AtomicUsize>,
    needs_memory: Option<NeedsMemory>,
    /// The first reason to end, which is the cause; whatever follows is its effect.
    cause: Option<(Status, String)>,
    started: bool,
    finished: bool,
}

impl<'a> Attempt<'a> {
    /// Readies `folder`, to go on from its checkpoint if it has one. Otherwise the run starts with `pinned` values.
    pub fn new(
        run: &'a PlannedRun,
        folder: &'a RunFolder,
        pinned: BTreeMap<String, toml::Value>,
        observer: &'a dyn Observer,
    ) -> anyhow::Result<Self> {
        let start = Instant::now();
        atomic::create_folder(&folder.0)?;
        atomic::check_writable(&folder.manifest())?;
        atomic::remove_unfinished(&folder.0)?;
        let previous = record::unless_damaged(Manifest::read(folder))?;
        clear_the_way(run, folder, previous.is_some(), observer)?;

        let previous = previous.unwrap_or_default();
        let number = |name: &str| previous.results.get(name).and_then(serde_json::Value::as_f64);
        // An attempt that only asked for more memory left the run pending.
        let has_trained = previous.status != Status::Pending;
        let restarts = number("restarts").map_or(0, |restarts| restarts as u64 + u64::from(has_trained));
        let concurrent = number("concurrent").filter(|_| folder.checkpoint().exists()).unwrap_or(1.0) as u64;
        let started_at = previous.results.get("started_at").filter(|_| has_trained).cloned();
        let earlier_wall_s = number("wall_s").unwrap_or(0.0);
        let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        let mut manifest = Manifest {
            run_id: run.id.clone(),
            status: Status::Running,
            started: now(),
            build: record::build(),
            commit: Some(record::COMMIT.to_owned()).filter(|commit| !commit.is_empty()),
            mpi_library: cluster::library(),
            environment: RECORDED_VARIABLES.into_iter().filter_map(variable).collect(),
            settings: run.settings(),
            scored_during: run.spec.settings().eval.during,
            pinned,
            spec: previous.spec,
            results: record::columns(json!({
                "restarts": restarts,
                "wall_s": earlier_wall_s,
                "build": record::build(),
                "revision": run.spec.model().revision,
                "input_digest": run.input_digest(),
                "job_id": allocation::job_id(),
                "started_at": started_at.unwrap_or_else(|| now().into()),
                "concurrent": concurrent,
            })),
            ..Manifest::default()
        };
        if folder.checkpoint().exists() {
            manifest.pinned = previous.pinned;
            manifest.simd = previous.simd;
            manifest.not_repeatable_because = previous.not_repeatable_because;
        }
        // The id already stands for the tokens, and their source may since have been saved in another way.
        manifest.pinned.remove("corpus.digest");
        // A folder that has any file of ours must have a manifest.
        manifest.write(folder)?;
        let log = OpenOptions::new().create(true).append(true).open(folder.log());
        let log = log.with_context(|| atomic::cannot_write(&folder.log()))?;
        Ok(Self {
            run,
            folder,
            manifest,
            log,
            stop_request: StopRequest::prepare(folder)?,
            observer,
            last_logged: start,
            start,
            earlier_wall_s,
            concurrent: None,
            needs_memory: None,
            cause: None,
            started: false,
            finished: false,
        })
    }

    /// Beside other runs it shows only its warnings, and keeps the rest for its log.
    pub fn among(self, concurrent: Option<&'a AtomicUsize>) -> Self {
        Self { concurrent, ..self }
    }

    /// An error is the runner's own, such as a full disk, or [`NeedsMemory`]. How the run fared is in the manifest.
    pub fn run(
        mut self,
        launch: &Launch,
        lease: Option<&Lease>,
        signals: &Signals,
    ) -> anyhow::Result<Manifest> {
        self.manifest.launch = launch.to_string();
        self.run.save(self.folder, &mut self.manifest)?;
        self.log_line(&format!("{} {launch}", self.manifest.started))?;
        let logged_before = self.log.metadata()?.len() as usize;

        let process = Process::start(launch, self.log.try_clone()?.into())?;
        let exit = self.watch(process, lease, signals)?;
        let (status, error) = match self.cause.take() {
            _ if self.finished && self.started => (Status::Done, None),
            // Without its pinned values and digest, the result could not be repeated or trusted.
            _ if self.finished => (Status::Failed, Some(GARBLED.into())),
            Some((status, error)) => (status, Some(error)),
            None if signals.want_stop() => (Status::Interrupted, Some("stopped by a signal".into())),
            None => (Status::Failed, Some(self.explain(exit, logged_before))),
        };
        // On a full disk, the manifest matters more than this line.
        self.log_line(&[status.to_string()].iter().chain(&error).join(": ")).ok();
        if status == Status::Done {
            self.record_outputs()?;
        }
        self.note_time_and_company();
        if !matches!(status, Status::Interrupted | Status::Pending) {
            self.manifest.results.insert("finished_at".into(), now().into());
        }
        let manifest = Manifest { status, error, ..self.manifest };
        atomic::remove_unfinished(&self.folder.0)?;
        manifest.write(self.folder)?;
        atomic::remove(&self.folder.stop_request())?;
        if matches!(status, Status::Done | Status::Pruned | Status::Diverged) {
            record::remove_checkpoint(self.folder)?;
        }
        self.needs_memory.map_or(Ok(manifest), |need| Err(need.into()))
    }

    fn record_outputs(&mut self) -> anyhow::Result<()> {
        for output in self.run.outputs() {
            let file = SavedFile::of(&self.folder.0.join(&output.name), &output.variant)?;
            self.manifest.files.insert(output.name.clone(), file);
            self.manifest.outputs.push(output.name);
        }
        Ok(())
    }

    fn show(&self, text: &str) {
        match self.concurrent {
            Some(_) => self.observer.note(&format!("  {}: {text}", self.run.id)),
            None => self.observer.note(&format!("  {text}")),
        }
    }

    fn log_line(&mut self, line: &str) -> anyhow::Result<()> {
        writeln!(self.log, "{line}").with_context(|| atomic::cannot_write(&self.folder.log()))
    }

    fn note_time_and_company(&mut self) {
        let wall_s = self.earlier_wall_s + self.start.elapsed().as_secs_f64();
        self.manifest.results.insert("wall_s".into(), wall_s.into());
        let earlier = self.manifest.results["concurrent"].as_u64();
        let now = self.concurrent.map(|count| count.load(Ordering::Relaxed) as u64);
        self.manifest.results.insert("concurrent".into(), earlier.max(now).into());
    }

    fn watch(
        &mut self,
        mut process: Process,
        lease: Option<&Lease>,
        signals: &Signals,
    ) -> anyhow::Result<ExitStatus> {
        let limits = &self.run.spec.settings().limits;
        let mut last_event = Instant::now();
        let mut last_look = Instant::now();
        let mut stopping = false;
        loop {
            match process.next_event()? {
                ProcessEvent::Exited(exit) => return Ok(exit),
                ProcessEvent::Event(event) => {
                    last_event = Instant::now();
                    self.handle(event, &mut process)?;
                }
                ProcessEvent::Line(line) => _ = self.log_line(&line),
                ProcessEvent::Quiet => {}
            }
            // A runner that was suspended has not been listening, and may have lost the run to another.
            if last_look.elapsed() > SUSPENDED_AFTER {
                let id = &self.run.id;
                ensure!(
                    lease.is_none_or(Lease::is_held),
                    "another runner took over {id} while this one was suspended"
                );
                last_event = Instant::now();
            }
            last_look = Instant::now();

            let overtime = limits.time.get().and_then(|limit| self.start.elapsed().checked_sub(limit.0));
            if !stopping && (signals.want_stop() || overtime.is_some()) {
                stopping = true;
                if let (Some(limit), Some(_)) = (limits.time.get(), overtime) {
                    self.cause
                        .get_or_insert((Status::Interrupted, format!("it reached limits.time = {limit}")));
                }
                self.request_stop(&mut process);
            }
            if signals.want_immediate_stop() || overtime.is_some_and(|overtime| overtime > CHECKPOINT_GRACE) {
                process.end();
            }
            if let Some(limit) = limits.stall.get().filter(|limit| last_event.elapsed() > limit.0) {
                self.cause.get_or_insert((
                    Status::Failed,
                    format!("it stalled: no progress for limits.stall = {limit}"),
                ));
                process.end();
            }
        }
    }

    fn request_stop(&mut self, process: &mut Process) {
        let spec = &self.run.spec;
        let takes_checkpoints =
            spec.model().uses("checkpoint.every") && spec.settings().checkpoint.every.get().is_some();
        if takes_checkpoints && self.stop_request.make().is_ok() {
            self.show("stopping at the next checkpoint; Ctrl-C twice stops at once");
        } else {
            process.end();
        }
    }

    fn handle(&mut self, event: Event, process: &mut Process) -> anyhow::Result<()> {
        match event {
            Event::Alive => {}
            Event::Note(text) => {
                if self.concurrent.is_none() || text.starts_with("warning:") {
                    self.show(&text);
                }
                self.log_line(&text)?;
            }
            Event::Progress(progress) => self.record_progress(&progress)?,
            Event::Started(started) => self.record_start(started)?,
            Event::Finished { results, scoring, scores } => {
                self.add_results(results);
                self.manifest.set_scores(scoring, scores);
                self.finished = true;
            }
            Event::Results(results) => self.add_results(results),
            Event::NeedsMemory(need) => {
                process.end();
                self.cause.get_or_insert((Status::Pending, need.to_string()));
                self.needs_memory = Some(need);
            }
            Event::Ended { status, error } => {
                // Not every launcher ends the other ranks when one fails.
                if status == Status::Failed {
                    process.end();
                }
                self.cause.get_or_insert((status, error));
            }
        }
        Ok(())
    }

    fn record_progress(&mut self, progress: &Progress) -> anyhow::Result<()> {
        if self.concurrent.is_none() {
            self.observer.progress(progress);
        }
        if progress.fraction >= 1.0 {
            self.log_line(&progress.to_string())?;
        } else if self.last_logged.elapsed() >= BETWEEN_LOGGED_PROGRESS {
            self.last_logged = Instant::now();
            self.log_line(&progress.to_string())?;
            // Should this runner be killed, its time is on record.
            self.note_time_and_company();
            self.manifest.write(self.folder)?;
        }
        Ok(())
    }

    fn record_start(&mut self, Started { pinned, ranks, simd, results }: Started) -> anyhow::Result<()> {
        if let Some(before) = self.manifest.simd.clone().filter(|_| !self.manifest.rounds_like(&simd)) {
            self.manifest
                .not_repeatable_because
                .get_or_insert(format!("it began with {before} and went on with {simd}"));
        }
        self.manifest.simd = Some(simd.clone());
        for (rank, info) in ranks.iter().enumerate() {
            let level = info.get("simd").and_then(serde_json::Value::as_str).unwrap_or(&simd);
            if !self.manifest.rounds_like(level) && self.manifest.not_repeatable_because.is_none() {
                let reason = format!("rank 0 used {simd} and rank {rank} used {level}");
                self.show(&format!("{reason}, so it will not repeat; VECSWEEP_SIMD=sse2 suits both"));
                self.manifest.not_repeatable_because = Some(reason);
            }
        }
        self.started = true;
        self.manifest.pinned = pinned;
        self.manifest.ranks = ranks;
        self.add_results(results);
        self.run.save(self.folder, &mut self.manifest)
    }

    fn add_results(&mut self, results: record::Columns) {
        self.manifest.results.extend(results);
        if self.manifest.not_repeatable_because.is_some() {
            self.manifest.results.insert("repeatable".into(), false.into());
        }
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

/// The time in ISO 8601 and UTC.
fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// Sets aside whatever training would write over, or write through.
fn clear_the_way(
    run: &PlannedRun,
    folder: &RunFolder,
    has_manifest: bool,
    observer: &dyn Observer,
) -> anyhow::Result<()> {
    let mut earlier = Earlier::inside(&folder.0);
    for name in run.output_names() {
        earlier.keep(&folder.0.join(name))?;
    }
    for path in [
        folder.manifest(),
        folder.spec(),
        folder.checkpoint(),
        folder.checkpoint_parts(),
        folder.syncs(),
        folder.scores(),
    ] {
        if !has_manifest {
            earlier.keep(&path)?;
        }
    }
    if folder.log().is_symlink() {
        earlier.keep(&folder.log())?;
    }
    if let Some(note) = earlier.note() {
        observer.note(&format!("  {note}"));
    }
    Ok(())
}
