//! A running job's record: its clock, its logs and its checkpoints. Every rank has one; only rank 0's writes.

mod resume;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use super::events::take_pulse;
use super::log::Log;
use super::{Columns, Event, Progress, ProgressDisplay, RunFolder, SyncRow, Totals, columns};
use crate::spec::Settings;

/// Who hears of a job's notes and progress.
pub enum Audience {
    /// The `vecsweep run` that started this process, on standard output.
    Runner,
    /// On standard error.
    Person(ProgressDisplay),
    Nobody,
}

/// What the world outside wants of the run, in a form that ranks can exchange.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Requests {
    checkpoint: u32,
    stop: u32,
}

impl Requests {
    /// Whether to take a checkpoint at the next chance.
    pub fn any(self) -> bool {
        self.checkpoint != 0 || self.stop()
    }

    pub fn stop(self) -> bool {
        self.stop != 0
    }
}

/// A running job's clock, logs and checkpoints.
pub struct Journal {
    run_id: String,
    audience: Audience,
    folder: Option<RunFolder>,
    syncs: Option<Log>,
    scores: Option<Log>,
    /// What decides the columns of `scores`.
    scoring: String,
    totals: Totals,
    /// Training time up to `running_since`.
    banked_s: f64,
    running_since: Instant,
    last_progress: Instant,
    last_checkpoint: Instant,
    checkpoint_every: Option<Duration>,
    stop: Arc<AtomicBool>,
}

const BETWEEN_PROGRESS_EVENTS: Duration = Duration::from_millis(100);

impl Journal {
    /// A journal that keeps no files.
    pub fn new(audience: Audience) -> Self {
        let now = Instant::now();
        Self {
            run_id: String::new(),
            audience,
            folder: None,
            syncs: None,
            scores: None,
            scoring: String::new(),
            totals: Totals::default(),
            banked_s: 0.0,
            running_since: now,
            last_progress: now,
            last_checkpoint: now,
            checkpoint_every: None,
            stop: Arc::default(),
        }
    }

    /// Rank 0's journal under a runner.
    pub(crate) fn in_folder(run_id: &str, folder: RunFolder, settings: &Settings) -> Self {
        let journal = Self::new(Audience::Runner);
        let (stop, request) = (journal.stop.clone(), folder.stop_request());
        std::thread::spawn(move || {
            // The event fails when the runner is gone, and then nobody holds the run's claim.
            while !take_pulse() || Event::Alive.send().is_ok() {
                stop.fetch_or(request.exists(), Ordering::Relaxed);
                std::thread::sleep(BETWEEN_PROGRESS_EVENTS);
            }
            std::process::exit(1);
        });
        // A run with a time limit may not reach a checkpoint in the grace that it gets, so it takes some before.
        let within_limit = settings.limits.time.get().map_or(Duration::MAX, |limit| limit.0 / 4);
        let checkpoint_every = settings.checkpoint.every.get().map(|every| every.0.min(within_limit));
        let scoring = format!("{:?}", settings.eval);
        Self { run_id: run_id.into(), folder: Some(folder), checkpoint_every, scoring, ..journal }
    }

    pub fn folder(&self) -> Option<&RunFolder> {
        self.folder.as_ref()
    }

    pub(crate) fn tell(&mut self, event: Event) {
        match (&mut self.audience, event) {
            (Audience::Runner, event) => drop(event.send()),
            (Audience::Person(display), Event::Note(text)) => display.note(&text),
            (Audience::Person(display), Event::Progress(progress)) => drop(display.update(&progress)),
            _ => {}
        }
    }

    pub fn note(&mut self, text: String) {
        self.tell(Event::Note(text));
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Starts the clock, going on from `totals`.
    pub fn begin(&mut self, totals: Totals) {
        self.totals = totals;
        self.set_clock(totals.train_s);
    }

    pub fn set_clock(&mut self, elapsed_s: f64) {
        (self.banked_s, self.running_since) = (elapsed_s, Instant::now());
    }

    pub fn elapsed_s(&self) -> f64 {
        self.banked_s + self.running_since.elapsed().as_secs_f64()
    }

    pub fn log(&mut self, row: SyncRow) -> anyhow::Result<()> {
        let columns = self.totals.add(&self.run_id, &row);
        self.syncs.as_mut().map(|log| log.append(&columns)).transpose()?;
        super::pulse();
        if row.progress >= 1.0 || self.last_progress.elapsed() >= BETWEEN_PROGRESS_EVENTS {
            self.last_progress = Instant::now();
            let mut measures = [("loss", self.totals.loss)].into_iter().chain(row.own);
            self.tell(Event::Progress(Progress {
                share: row.progress,
                elapsed_s: row.elapsed_s,
                words_per_s: self.totals.words_per_s,
                measure: measures
                    .find_map(|(name, value)| Some((name.into(), value.filter(|v| v.is_finite())?))),
            }));
        }
        Ok(())
    }

    /// Logs how the model scored at `elapsed_s`, after the syncs logged so far.
    pub fn log_scores(&mut self, elapsed_s: f64, progress: f64, scores: &Columns) -> anyhow::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let mut row = columns(json!({
            "run_id": self.run_id,
            "sync": self.totals.syncs,
            "elapsed_s": elapsed_s,
            "progress": progress,
            "bytes_sent": self.totals.bytes_sent.unwrap_or(0),
        }));
        row.extend(scores.clone());
        let log = self.scores.take().map_or_else(|| Log::open(&folder.scores(), 0), Ok)?;
        self.scores.insert(log).append(&row)
    }

    pub fn requests(&self) -> Requests {
        let due = self.checkpoint_every.is_some_and(|every| self.last_checkpoint.elapsed() >= every);
        Requests { checkpoint: due.into(), stop: self.stop.load(Ordering::Relaxed).into() }
    }
}
