//! The results that a report shows, with their names and units.

use itertools::Itertools;

use super::numbers::Stat;
use super::runs::Runs;
use crate::spec::{self, MetricKind as Kind};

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

/// The columns that any model may fill.
const SHARED: [spec::Metric; 5] = [
    spec::Metric::new("words_per_s", Kind::Rate, "Throughput").in_unit("M words/s", 1e6),
    spec::Metric::new("train_s", Kind::Duration, "Training time").in_unit("s", 1.0),
    spec::Metric::new("bytes_sent", Kind::Traffic, "Data sent").in_unit("MB", MEGABYTE),
    spec::Metric::new("peak_rss_mb", Kind::Memory, "Peak memory").in_unit("MB", 1.0),
    spec::Metric::new("loss", Kind::Loss, "Loss"),
];

fn declared(runs: &Runs) -> impl Iterator<Item = &'static spec::Metric> {
    runs.models().flat_map(|model| model.metrics).chain(&SHARED).filter(|metric| metric.kind != Kind::Detail)
}

impl Metric {
    /// Gives `None` for a column that reports do not show.
    pub fn named(runs: &Runs, column: &str) -> Option<Self> {
        if let Some(set) = column.strip_prefix("eval.").filter(|_| runs.catalog.key(column).is_none()) {
            return Some(Self {
                column: column.into(),
                kind: Kind::Score,
                name: set.into(),
                unit: "",
                scale: 1.0,
            });
        }
        let spec::Metric { kind, title, unit, scale, .. } =
            *declared(runs).find(|metric| metric.column == column)?;
        Some(Self { column: column.into(), kind, name: title.into(), unit, scale })
    }

    /// The metrics that some finished run has: speed first, then quality, then the rest.
    pub fn present_in(runs: &Runs) -> Vec<Self> {
        let columns =
            declared(runs).map(|metric| metric.column).chain(runs.columns.iter().map(String::as_str));
        let has = |column: &&str| runs.rows.iter().any(|run| run.is_done() && run.number(column).is_some());
        let mut metrics =
            columns.unique().filter(has).filter_map(|column| Self::named(runs, column)).collect_vec();
        // A benchmark of one operation trains nothing, so its whole time says only how often it repeated.
        if metrics.iter().any(|metric| metric.kind == Kind::Latency) {
            metrics.retain(|metric| metric.kind != Kind::Duration);
        }
        metrics.sort_by_key(|metric| (!metric.is_speed(), !metric.is_quality()));
        metrics
    }

    pub fn is_speed(&self) -> bool {
        matches!(self.kind, Kind::Rate | Kind::Duration | Kind::Latency)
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
