//! Tells an observer how far preparation has come.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::unpack::Stream;
use crate::io::{self as observing, Cancelled, Observer};

const BETWEEN_REPORTS: Duration = Duration::from_millis(100);

pub struct Progress<'a> {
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

impl<'a> Progress<'a> {
    pub fn new(observer: &'a dyn Observer, task: &'static str, total: u64) -> Self {
        let now = Instant::now();
        Self { observer, task, total, done: Arc::default(), started: now, last_report: now }
    }

    /// Makes streams advance this progress as they are read.
    pub fn meter<R: Read + Send + 'static>(&self) -> impl Fn(R) -> Stream + use<R> {
        let done = self.done.clone();
        move |stream| Box::new(Metered(stream, done.clone()))
    }

    pub fn advance(&mut self, steps: u64) -> Result<(), Cancelled> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        if self.last_report.elapsed() < BETWEEN_REPORTS {
            return Ok(());
        }
        self.last_report = Instant::now();
        self.observer.progress(&observing::Progress {
            task: Some(self.task.into()),
            fraction: done as f64 / self.total.max(1) as f64,
            elapsed_s: self.started.elapsed().as_secs_f64(),
            ..Default::default()
        });
        if self.observer.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }
}
