//! Shows how far preparation has come: a bar on a terminal, a line now and then elsewhere.

use std::io::Read;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::unpack::Stream;
use crate::say;

const PLAIN_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub fn new(task: &'static str, total: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta} left");
        let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_message(task).with_finish(ProgressFinish::AndClear), last_line: Instant::now() }
    }

    /// Makes streams advance this progress as they are read.
    pub fn meter<R: Read + Send + 'static>(&self) -> impl Fn(R) -> Stream + use<R> {
        let bar = self.bar.clone();
        move |stream| Box::new(bar.wrap_read(stream))
    }

    pub fn advance(&mut self, steps: u64) {
        self.bar.inc(steps);
        if self.bar.is_hidden() && self.last_line.elapsed() >= PLAIN_INTERVAL {
            self.last_line = Instant::now();
            let percent = self.bar.position() * 100 / self.bar.length().unwrap_or(0).max(1);
            say!("{}: {percent}%, {} s left", self.bar.message(), self.bar.eta().as_secs());
        }
    }
}
