//! A running job's clock and logs. Every rank has a logger, and only rank 0's writes files.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::io::{Observer, Progress, heartbeat};
use crate::record::{Columns, CsvFile, Log, RunFolder, Started, SyncRow, Totals, columns, eval_digest_cell};
use crate::spec::Settings;

const BETWEEN_PROGRESS_REPORTS: Duration = Duration::from_millis(100);

/// What the world outside wants of the run, in a form that ranks can exchange.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct ControlFlags {
    checkpoint: u8,
    stop: u8,
}

impl ControlFlags {
    pub fn checkpoint(self) -> bool {
        self.checkpoint != 0
    }

    pub fn stop(self) -> bool {
        self.stop != 0
    }

    /// Whether to stop at once, since there is no folder for a checkpoint.
    pub fn cancel(self) -> bool {
        self.stop() && !self.checkpoint()
    }
}

/// Where rank 0 records a run that a runner started.
pub(crate) struct Recording {
    pub run_id: String,
    pub folder: RunFolder,
    /// Tells the runner that training begins.
    pub announce: Box<dyn Fn(Started) + Send + Sync>,
}

/// A running job's clock, logs and checkpoints.
pub struct RunLogger<'a> {
    pub(super) observer: &'a dyn Observer,
    pub(super) recording: Option<Recording>,
    pub(super) syncs: Option<Log>,
    pub(super) scores: Option<Log>,
    /// The digest of the evaluation sets behind `scores`.
    pub(super) scoring: String,
    pub(super) totals: Totals,
    /// Rank 0's flags at the end of the last step.
    pub(super) agreed_flags: ControlFlags,
    pub(super) last_checkpoint: Instant,
    checkpoint_every: Option<Duration>,
    /// The clock read `clock_s` at `clock_set_at`.
    clock_s: f64,
    clock_set_at: Instant,
    last_progress: Instant,
}

impl<'a> RunLogger<'a> {
    /// A logger that keeps no files.
    pub fn new(observer: &'a dyn Observer) -> Self {
        let now = Instant::now();
        Self {
            observer,
            recording: None,
            syncs: None,
            scores: None,
            scoring: String::new(),
            totals: Totals::default(),
            agreed_flags: ControlFlags::default(),
            last_checkpoint: now,
            checkpoint_every: None,
            clock_s: 0.0,
            clock_set_at: now,
            last_progress: now,
        }
    }

    pub(crate) fn recording(observer: &'a dyn Observer, recording: Recording, settings: &Settings) -> Self {
        // A run with a time limit may not reach a checkpoint in the grace that it gets, so it takes some before.
        let within_limit = settings.limits.time.get().map_or(Duration::MAX, |limit| limit.0 / 4);
        let checkpoint_every = settings.checkpoint.every.get().map(|every| every.0.min(within_limit));
        Self { recording: Some(recording), checkpoint_every, ..Self::new(observer) }
    }

    pub fn folder(&self) -> Option<&RunFolder> {
        self.recording.as_ref().map(|recording| &recording.folder)
    }

    pub(super) fn announce(&self, started: Started) {
        if let Some(recording) = &self.recording {
            (recording.announce)(started);
        }
    }

    /// States which evaluation sets the logged scores come from. It is called before the logs are opened.
    pub fn set_scoring(&mut self, digest: &str) {
        self.scoring = digest.into();
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn set_clock(&mut self, elapsed_s: f64) {
        self.clock_s = elapsed_s;
        self.clock_set_at = Instant::now();
    }

    pub fn elapsed_s(&self) -> f64 {
        self.clock_s + self.clock_set_at.elapsed().as_secs_f64()
    }

    pub(super) fn log(&mut self, row: SyncRow) -> anyhow::Result<()> {
        let run_id = self.recording.as_ref().map_or("", |recording| &recording.run_id);
        let columns = self.totals.add(run_id, &row);
        if let Some(log) = &mut self.syncs {
            log.append(&columns)?;
        }
        heartbeat();
        if row.progress >= 1.0 || self.last_progress.elapsed() >= BETWEEN_PROGRESS_REPORTS {
            self.last_progress = Instant::now();
            let mut measures = [("loss", self.totals.loss)].into_iter().chain(row.own);
            self.observer.progress(&Progress {
                task: None,
                fraction: row.progress,
                elapsed_s: row.elapsed_s,
                words_per_s: self.totals.words_per_s,
                measure: measures
                    .find_map(|(name, value)| Some((name.into(), value.filter(|v| v.is_finite())?))),
            });
        }
        Ok(())
    }

    /// Logs how the model scored at `elapsed_s`, after the syncs logged so far.
    pub fn log_scores(&mut self, elapsed_s: f64, progress: f64, scores: &Columns) -> anyhow::Result<()> {
        let Some(recording) = &self.recording else { return Ok(()) };
        let mut row = columns(json!({
            "run_id": recording.run_id,
            "sync": self.totals.syncs,
            "elapsed_s": elapsed_s,
            "progress": progress,
            "bytes_sent": self.totals.bytes_sent.unwrap_or(0),
        }));
        row.extend(scores.clone());
        row.insert("eval_digest".into(), eval_digest_cell(&self.scoring).into());
        let log = self
            .scores
            .take()
            .map_or_else(|| Log::create(&recording.folder.scores(), CsvFile::default()), Ok)?;
        self.scores.insert(log).append(&row)
    }

    pub(super) fn poll_flags(&self) -> ControlFlags {
        let stop = self.observer.is_cancelled();
        let due = self.checkpoint_every.is_some_and(|every| self.last_checkpoint.elapsed() >= every);
        let checkpoint = self.recording.is_some() && (due || stop);
        ControlFlags { checkpoint: checkpoint.into(), stop: stop.into() }
    }
}
