//! Tells an observer how far preparation has come.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::source_text::StoredBytes;
use crate::io::{Cancelled, Observer, Progress};

const BETWEEN_REPORTS: Duration = Duration::from_millis(100);

pub struct ProgressMeter<'a> {
    observer: &'a dyn Observer,
    task: &'static str,
    total: u64,
    done: Arc<AtomicU64>,
    started: Instant,
    last_report: Instant,
}

struct Metered<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

impl<'a> ProgressMeter<'a> {
    pub fn new(observer: &'a dyn Observer, task: &'static str, total: u64) -> Self {
        let now = Instant::now();
        Self { observer, task, total, done: Arc::default(), started: now, last_report: now }
    }

    /// Gives a function that wraps a stream, so that its bytes count as steps when they are read.
    pub fn count_bytes_read(&self) -> impl Fn(StoredBytes) -> StoredBytes + use<> {
        let done = self.done.clone();
        move |mut bytes| {
            bytes.stream = Box::new(Metered(bytes.stream, done.clone()));
            bytes
        }
    }

    /// Counts steps, and reports if that is due.
    pub fn advance(&mut self, steps: u64) -> Result<(), Cancelled> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        if self.last_report.elapsed() < BETWEEN_REPORTS {
            return Ok(());
        }
        self.last_report = Instant::now();
        self.observer.progress(&Progress {
            task: Some(self.task.into()),
            fraction: done as f64 / self.total.max(1) as f64,
            elapsed_s: self.started.elapsed().as_secs_f64(),
            ..Default::default()
        });
        if self.observer.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }
}
