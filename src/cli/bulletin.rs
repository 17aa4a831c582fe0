//! What `vecsweep run` publishes while a sweep is in progress: the time left, and the report so far.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::output::outlook;
use crate::io::Observer;
use crate::models::CATALOG;
use crate::record::{Experiment, RunState, Status};
use crate::report;

const BETWEEN_LINES: Duration = Duration::from_secs(5);

pub struct Bulletin<'a> {
    observer: &'a dyn Observer,
    last_line: Cell<Instant>,
    /// How many runs had ended when the report was last written.
    reported: Cell<usize>,
}

impl<'a> Bulletin<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, last_line: Cell::new(Instant::now()), reported: Cell::new(0) }
    }

    pub fn publish(&self, experiment: &Experiment, states: &[RunState]) {
        if states.len() > 1 && self.last_line.get().elapsed() >= BETWEEN_LINES {
            self.last_line.set(Instant::now());
            let name = experiment.0.file_name().unwrap_or_default().display();
            self.observer.note(&format!("{name}: {}", outlook(experiment, states)));
        }
        let ended =
            states.iter().filter(|run| !matches!(run.status, Status::Pending | Status::Running)).count();
        if self.reported.replace(ended) != ended && ended > 0 {
            // Training matters more than this report. The last one fails the command if the fault remains.
            if let Err(error) = report::write_report(&CATALOG, &experiment.0) {
                self.observer.note(&format!("warning: the report was not renewed: {error:#}"));
            }
        }
    }
}
