//! Notes and progress on standard error: a bar on a terminal, and an occasional plain line elsewhere.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::io::{Observer, Progress};

const BETWEEN_PLAIN_LINES: Duration = Duration::from_secs(5);

/// Like `eprintln!`, but a closed standard error does not stop the work.
macro_rules! say {
    ($($arguments:tt)*) => {{
        use std::io::Write as _;
        _ = std::io::stderr().write_all(format!("{}\n", format_args!($($arguments)*)).as_bytes());
    }};
}

pub(super) use say;

/// The observer of every command.
#[derive(Default)]
pub struct Terminal {
    /// The bar of the task in progress, and when its last plain line was written.
    task: Mutex<Option<(ProgressBar, Instant)>>,
}

impl Observer for Terminal {
    fn note(&self, text: &str) {
        // Dropping the bar clears it. The next report of progress draws a new one.
        self.task.lock().expect("no holder panics").take();
        say!("{text}");
    }

    fn progress(&self, progress: &Progress) {
        if progress.task.is_none() && progress.fraction >= 1.0 {
            return self.note(&format!("  {progress}"));
        }
        let mut task = self.task.lock().expect("no holder panics");
        let (bar, last_line) = task.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("  {wide_bar} {msg}").expect("the template is valid");
            (ProgressBar::new(1000).with_style(style).with_finish(ProgressFinish::AndClear), Instant::now())
        });
        bar.set_position((progress.fraction * 1000.0) as u64);
        bar.set_message(progress.to_string());
        if bar.is_hidden() && last_line.elapsed() >= BETWEEN_PLAIN_LINES {
            *last_line = Instant::now();
            say!("  {progress}");
        }
    }
}
