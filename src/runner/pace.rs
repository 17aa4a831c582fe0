//! When to rebuild the tables and the report while a sweep runs.

use std::time::{Duration, Instant};

/// Rebuilding takes longer the more runs there are, and no run starts meanwhile. So it gets a fixed part of the time.
const PAUSE_OVER_WORK: u32 = 50;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Pace {
    last_done: Instant,
    pause: Duration,
}

impl Pace {
    /// It is due at once.
    pub fn new() -> Self {
        Self { last_done: Instant::now(), pause: Duration::ZERO }
    }

    pub fn is_due(&self) -> bool {
        self.has_paused_since(self.last_done)
    }

    pub fn has_paused_since(&self, start: Instant) -> bool {
        start.elapsed() >= self.pause
    }

    /// Records a rebuild that began at `start` and has just ended.
    pub fn note_done(&mut self, start: Instant) {
        self.pause = SHORTEST_PAUSE.max(PAUSE_OVER_WORK * start.elapsed());
        self.last_done = Instant::now();
    }
}
