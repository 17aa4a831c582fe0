//! The results that a report shows, with their names and units.

use itertools::Itertools;

use super::numbers::Stat;
use super::runs::Runs;
use crate::spec::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Higher is faster.
    Rate,
    /// Lower is faster.
    Duration,
    Traffic,
    Memory,
    Loss,
    Quality,
    /// From 0 to 100, with a coverage beside it.
    Score,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub column: String,
    pub kind: Kind,
    name: String,
    unit: &'static str,
    /// One `unit`, in the column's own.
    pub scale: f64,
}

const MEGABYTE: f64 = (1 << 20) as f64;

/// The first rate or duration that an experiment has is its speed.
const KNOWN: [(&str, Kind, &str, &str, f64); 10] = [
    ("words_per_s", Kind::Rate, "Throughput", "M words/s", 1e6),
    ("allreduce_s", Kind::Duration, "All-reduce time", "ms", 1e-3),
    ("bytes_per_s", Kind::Rate, "Bandwidth", "MB/s", MEGABYTE),
    ("train_s", Kind::Duration, "Training time", "s", 1.0),
    ("bytes_sent", Kind::Traffic, "Data sent", "MB", MEGABYTE),
    ("peak_rss_mb", Kind::Memory, "Peak memory", "MB", 1.0),
    ("loss", Kind::Loss, "Loss", "", 1.0),
    ("inertia", Kind::Quality, "Inertia", "", 1.0),
    ("perplexity", Kind::Quality, "Perplexity", "", 1.0),
    ("coherence", Kind::Quality, "Coherence", "", 1.0),
];

impl Metric {
    /// `None` for a column that reports do not show.
    pub fn named(column: &str) -> Option<Self> {
        let (_, kind, name, unit, scale) = match column.strip_prefix("eval.") {
            Some(set) if Key::named(column).is_none() => (column, Kind::Score, set, "", 1.0),
            _ => KNOWN.into_iter().find(|known| known.0 == column)?,
        };
        Some(Self { column: column.into(), kind, name: name.into(), unit, scale })
    }

    /// Speed first, then quality, then the rest.
    pub fn present_in(runs: &Runs) -> Vec<Self> {
        let columns = KNOWN.iter().map(|known| known.0).chain(runs.columns.iter().map(String::as_str));
        let has = |column: &str| runs.rows.iter().any(|run| run.is_done() && run.number(column).is_some());
        // An all-reduce benchmark trains nothing.
        let present =
            |metric: &Self| has(&metric.column) && !(metric.column == "train_s" && has("allreduce_s"));
        columns
            .unique()
            .filter_map(Self::named)
            .filter(present)
            .sorted_by_key(|metric| (!metric.is_speed(), !metric.is_quality()))
            .collect()
    }

    pub fn is_speed(&self) -> bool {
        matches!(self.kind, Kind::Rate | Kind::Duration)
    }

    pub fn is_quality(&self) -> bool {
        matches!(self.kind, Kind::Quality | Kind::Score)
    }

    pub fn name(&self) -> String {
        if self.kind == Kind::Score { format!("Score on {}", self.name) } else { self.name.clone() }
    }

    pub fn heading(&self) -> String {
        if self.unit.is_empty() { self.name.clone() } else { format!("{} ({})", self.name, self.unit) }
    }

    pub fn axis_label(&self) -> String {
        if self.kind == Kind::Score { format!("{} (0–100)", self.name()) } else { self.heading() }
    }

    pub fn coverage_column(&self) -> Option<String> {
        (self.kind == Kind::Score).then(|| format!("coverage.{}", self.name))
    }

    /// Enough for three digits of the smallest of `stats`, so that a column lines up.
    pub fn decimals(&self, stats: impl Iterator<Item = Stat>) -> usize {
        let sizes = stats.map(|stat| stat.mean.abs() / self.scale).filter(|&size| size > 0.0);
        let digits = if matches!(self.kind, Kind::Loss | Kind::Quality) { 3.0 } else { 2.0 };
        let needed = sizes.reduce(f64::min).map_or(0.0, |smallest| digits - smallest.log10().floor());
        if self.kind == Kind::Score { 2 } else { needed.clamp(0.0, 6.0) as usize }
    }

    pub fn format(&self, stat: Option<Stat>, decimals: usize) -> String {
        match stat.map(|stat| stat.over(self.scale)) {
            Some(Stat { mean, spread: Some(spread) }) => format!("{mean:.decimals$} ± {spread:.decimals$}"),
            Some(Stat { mean, .. }) => format!("{mean:.decimals$}"),
            None => String::new(),
        }
    }
}
