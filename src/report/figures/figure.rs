//! The plots of a report, as they are drawn.

use std::collections::BTreeSet;

use crate::report::chart::{Canvas, Chart};

/// The section of the page that two kinds of plot share.
pub const TRAINING_SECTION: &str = "The course of training";

#[derive(serde::Serialize)]
pub struct Figure {
    /// The SVG file's stem.
    pub name: String,
    pub section: &'static str,
    pub caption: String,
    pub svg: String,
}

#[derive(Default)]
pub struct Figures {
    pub drawn: Vec<Figure>,
    /// The error from each log that could not be read.
    pub damaged_logs: BTreeSet<String>,
}

impl Figures {
    /// `name` may come from a column, so it is made safe for a file and distinct from the others.
    pub fn add(&mut self, section: &'static str, name: &str, caption: String, canvas: Canvas) {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
        let stem: String = name.chars().take(120).map(safe).collect();
        let mut names = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}-{copy}") });
        let name = names.find(|name| self.drawn.iter().all(|other| other.name != *name)).unwrap_or_default();
        self.drawn.push(Figure { svg: canvas.into_svg(&name, &caption), name, section, caption });
    }

    /// A chart of fewer than two marks compares nothing, and is left out.
    pub fn add_chart(&mut self, section: &'static str, name: &str, caption: String, mut chart: Chart) {
        chart.series.retain(|series| !series.marks.is_empty());
        if chart.series.iter().map(|series| series.marks.len()).sum::<usize>() > 1 {
            self.add(section, name, caption, chart.draw());
        }
    }

    /// Notes a log's error, and takes the log for empty.
    pub fn unless_damaged<T: Default>(&mut self, outcome: anyhow::Result<T>) -> T {
        outcome.map_err(|error| self.damaged_logs.insert(format!("{error:#}"))).unwrap_or_default()
    }
}
