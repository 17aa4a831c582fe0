//! How long work speaks to whoever started it. The library itself never prints and never exits.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Hears of notes and progress, and can ask for the work to end.
pub trait Observer: Sync {
    /// One line for a person. A warning starts with `warning:`.
    fn note(&self, _text: &str) {}

    /// It is called about ten times a second, and once when a task is complete.
    fn progress(&self, _progress: &Progress) {}

    /// Once this gives true, a run with a results folder stops at its next checkpoint, and other work at once.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// An observer that ignores everything.
pub struct Silent;

impl Observer for Silent {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// What is being done, unless it is training.
    pub task: Option<String>,
    /// The part that is done, from 0 to 1.
    pub fraction: f64,
    pub elapsed_s: f64,
    pub words_per_s: Option<f64>,
    /// The loss, or the model's own measure, with its name.
    pub measure: Option<(String, f64)>,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { task, fraction, elapsed_s, words_per_s, measure } = self;
        let mut parts = Vec::from_iter(task.clone());
        parts.push(format!("{:3.0}%", (100.0 * fraction).floor()));
        parts.extend(words_per_s.map(|rate| format!("{:.2}M words/s", rate / 1e6)));
        parts.extend(measure.as_ref().map(|(name, value)| format!("{name} {value:.3}")));
        parts.push(match Duration::try_from_secs_f64((elapsed_s * (1.0 - fraction) / fraction).ceil()) {
            Ok(Duration::ZERO) => format!("{elapsed_s:.1}s of training"),
            Ok(left) => format!("{} left", humantime::format_duration(left)),
            Err(_) => "starting".into(),
        });
        f.write_str(&parts.join("  "))
    }
}

/// The error of work that ended because its observer asked it to.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

static HEARTBEAT: AtomicBool = AtomicBool::new(false);

/// Shows the stall detector that this process is working. It is cheap enough to call for every block.
pub fn heartbeat() {
    // Loading first keeps the threads from fighting over the cache line.
    if !HEARTBEAT.load(Ordering::Relaxed) {
        HEARTBEAT.store(true, Ordering::Relaxed);
    }
}

/// Whether there has been a heartbeat since the last call.
pub fn take_heartbeat() -> bool {
    HEARTBEAT.swap(false, Ordering::Relaxed)
}
