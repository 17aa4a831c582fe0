//! The result columns that a model declares, and how reports treat each.

/// A result column of `runs.csv`.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub column: &'static str,
    pub kind: MetricKind,
    /// Its heading in tables and plots.
    pub title: &'static str,
    pub unit: &'static str,
    /// The size of one `unit` in the column's own numbers.
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MetricKind {
    /// Work per second. The first rate, duration or latency of an experiment gives its speed-up.
    Rate,
    /// The time for the whole job.
    Duration,
    /// The time for one operation, which more workers are not expected to shorten.
    Latency,
    Traffic,
    Memory,
    Loss,
    /// How good the trained model is.
    Quality,
    /// A quality from 0 to 100, with a coverage beside it.
    Score,
    /// It is recorded, and reports leave it out.
    Detail,
}

impl Metric {
    pub const fn new(column: &'static str, kind: MetricKind, title: &'static str) -> Self {
        Self { column, kind, title, unit: "", scale: 1.0 }
    }

    pub const fn detail(column: &'static str) -> Self {
        Self::new(column, MetricKind::Detail, column)
    }

    pub const fn in_unit(self, unit: &'static str, scale: f64) -> Self {
        Self { unit, scale, ..self }
    }
}
