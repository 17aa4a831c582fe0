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
    pub higher_is_better: bool,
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

impl MetricKind {
    pub fn is_speed(self) -> bool {
        matches!(self, Self::Rate | Self::Duration | Self::Latency)
    }
}

/// The times that reports do not show, but that a search may optimise.
const OTHER_TIMES: [&str; 4] = ["wall_s", "wait_s", "transfer_s", "program_s"];

impl Metric {
    /// The columns that any model may fill.
    pub const SHARED: [Self; 5] = [
        Self::new("words_per_s", MetricKind::Rate, "Throughput").in_unit("M words/s", 1e6),
        Self::new("train_s", MetricKind::Duration, "Training time").in_unit("s", 1.0),
        Self::new("bytes_sent", MetricKind::Traffic, "Data sent").in_unit("MB", 1_048_576.0),
        Self::new("peak_rss_mb", MetricKind::Memory, "Peak memory").in_unit("MB", 1.0),
        Self::new("loss", MetricKind::Loss, "Loss"),
    ];

    /// Whether other work on the host disturbs a result column. `own` are the metrics of the models in question.
    pub fn is_speed(column: &str, own: impl Iterator<Item = &'static Self>) -> bool {
        let mut metrics = own.chain(&Self::SHARED);
        OTHER_TIMES.contains(&column)
            || metrics.any(|metric| metric.column == column && metric.kind.is_speed())
    }

    pub const fn new(column: &'static str, kind: MetricKind, title: &'static str) -> Self {
        let higher_is_better = matches!(kind, MetricKind::Rate | MetricKind::Quality | MetricKind::Score);
        Self { column, kind, title, unit: "", scale: 1.0, higher_is_better }
    }

    pub const fn detail(column: &'static str) -> Self {
        Self::new(column, MetricKind::Detail, column)
    }

    /// For a quality that is a cost, such as a perplexity.
    pub const fn lower_is_better(self) -> Self {
        Self { higher_is_better: false, ..self }
    }

    pub const fn in_unit(self, unit: &'static str, scale: f64) -> Self {
        Self { unit, scale, ..self }
    }
}
