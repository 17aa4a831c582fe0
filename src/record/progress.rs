//! A run's progress for people: a bar on a terminal, and an occasional plain line elsewhere.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::Progress;
use crate::say;

const BETWEEN_PLAIN_LINES: Duration = Duration::from_secs(5);

/// Shows progress on standard error.
pub struct ProgressDisplay {
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl Default for ProgressDisplay {
    fn default() -> Self {
        let style = ProgressStyle::with_template("  {wide_bar} {msg}").expect("a valid template");
        Self { bar: ProgressBar::new(1000).with_style(style), last_line: None }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl ProgressDisplay {
    pub fn note(&self, text: &str) {
        self.bar.suspend(|| say!("  {text}"));
    }

    /// Gives a line for the log when one is due.
    pub(crate) fn update(&mut self, progress: &Progress) -> Option<String> {
        let line = describe(progress);
        self.bar.set_position((progress.share * 1000.0) as u64);
        self.bar.set_message(line.clone());
        let due = self.last_line.get_or_insert_with(Instant::now).elapsed() >= BETWEEN_PLAIN_LINES;
        if !due && progress.share < 1.0 {
            return None;
        }
        self.last_line = None;
        if self.bar.is_hidden() || progress.share >= 1.0 {
            self.note(&line);
        }
        Some(line)
    }
}

fn describe(Progress { share, elapsed_s, words_per_s, measure }: &Progress) -> String {
    let mut parts = vec![format!("{:3.0}%", (100.0 * share).floor())];
    parts.extend(words_per_s.map(|rate| format!("{:.2}M words/s", rate / 1e6)));
    parts.extend(measure.as_ref().map(|(name, value)| format!("{name} {value:.3}")));
    parts.push(match Duration::try_from_secs_f64((elapsed_s * (1.0 - share) / share).ceil()) {
        Ok(Duration::ZERO) => format!("{elapsed_s:.1}s of training"),
        Ok(left) => format!("{} left", humantime::format_duration(left)),
        Err(_) => "starting".into(),
    });
    parts.join("  ")
}
