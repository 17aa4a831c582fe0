//! The results that a report shows, with their names and units.

use itertools::Itertools;

use super::run_table::RunTable;
use super::stat::Stat;
use crate::spec::{Metric, MetricKind};

/// A column that a report shows: one that a model declares, or the score on an evaluation set.
#[derive(Clone)]
pub struct ReportedMetric {
    pub column: String,
    pub kind: MetricKind,
    title: String,
    unit: &'static str,
    /// The size of one `unit` in the column's own numbers.
    pub scale: f64,
    pub higher_is_better: bool,
}

fn declared(runs: &RunTable) -> impl Iterator<Item = &'static Metric> {
    let all = runs.models.iter().flat_map(|model| model.metrics).chain(&Metric::SHARED);
    all.filter(|metric| metric.kind != MetricKind::Detail)
}

impl ReportedMetric {
    /// Gives `None` for a column that reports do not show.
    pub fn named(runs: &RunTable, column: &str) -> Option<Self> {
        if let Some(set) = column.strip_prefix("eval.").filter(|_| runs.catalog.key(column).is_none()) {
            return Some(Self {
                kind: MetricKind::Score,
                title: set.into(),
                higher_is_better: true,
                ..Self::plain(column)
            });
        }
        let &Metric { kind, title, unit, scale, higher_is_better, .. } =
            declared(runs).find(|metric| metric.column == column)?;
        Some(Self { column: column.into(), kind, title: title.into(), unit, scale, higher_is_better })
    }

    /// A column of which only the name is known.
    pub fn plain(column: &str) -> Self {
        Self {
            column: column.into(),
            kind: MetricKind::Detail,
            title: column.into(),
            unit: "",
            scale: 1.0,
            higher_is_better: false,
        }
    }

    /// The metrics that some finished run has: speed first, then quality, then the rest.
    pub fn present_in(runs: &RunTable) -> Vec<Self> {
        let columns =
            declared(runs).map(|metric| metric.column).chain(runs.columns.iter().map(String::as_str));
        let has = |column: &&str| runs.finished().any(|run| run.number(column).is_some());
        let mut metrics =
            columns.unique().filter(has).filter_map(|column| Self::named(runs, column)).collect_vec();
        // A benchmark of one operation trains nothing, so its whole time says only how often it repeated.
        if metrics.iter().any(|metric| metric.kind == MetricKind::Latency) {
            metrics.retain(|metric| metric.kind != MetricKind::Duration);
        }
        // A search may optimise any column, in either direction.
        if let Some(search) = runs.search.as_ref().filter(|search| has(&search.objective.as_str())) {
            let known = metrics.iter().position(|metric| metric.column == search.objective);
            let place = known.unwrap_or(metrics.len());
            metrics.extend(known.is_none().then(|| Self::plain(&search.objective)));
            metrics[place].higher_is_better = search.maximize;
        }
        metrics.sort_by_key(|metric| (!metric.is_speed(), !metric.is_quality()));
        metrics
    }

    pub fn is_speed(&self) -> bool {
        self.kind.is_speed()
    }

    pub fn is_quality(&self) -> bool {
        matches!(self.kind, MetricKind::Quality | MetricKind::Score)
    }

    pub fn name(&self) -> String {
        if self.kind == MetricKind::Score { format!("Score on {}", self.title) } else { self.title.clone() }
    }

    pub fn name_in_a_sentence(&self) -> String {
        if self.kind == MetricKind::Score {
            format!("score on {}", self.title)
        } else {
            self.title.to_lowercase()
        }
    }

    /// The value with a sign that makes more better.
    pub fn gain(&self, value: f64) -> f64 {
        if self.higher_is_better { value } else { -value }
    }

    /// A value of the column, in the unit of the heading.
    pub fn number(&self, value: f64, decimals: usize) -> String {
        format!("{:.decimals$}", value / self.scale + 0.0)
    }

    /// The same, followed by the unit.
    pub fn amount(&self, value: f64, decimals: usize) -> String {
        format!("{} {}", self.number(value, decimals), self.unit).trim_end().to_owned()
    }

    pub fn heading(&self) -> String {
        if self.unit.is_empty() { self.title.clone() } else { format!("{} ({})", self.title, self.unit) }
    }

    pub fn axis_label(&self) -> String {
        if self.kind == MetricKind::Score { format!("{} (0–100)", self.name()) } else { self.heading() }
    }

    /// The share of its evaluation set that a score rests on.
    pub fn coverage(&self) -> Option<Self> {
        let column = format!("coverage.{}", self.column.strip_prefix("eval.").unwrap_or(&self.column));
        let title = format!("{} coverage", self.title);
        (self.kind == MetricKind::Score).then_some(Self { title, unit: "%", ..Self::plain(&column) })
    }

    /// Gives enough decimals for three digits of the smallest of `stats`, so that a column lines up.
    pub fn decimals(&self, stats: impl Iterator<Item = Stat>) -> usize {
        let sizes = stats.map(|stat| stat.mean.abs() / self.scale).filter(|&size| size > 0.0);
        let digits = if matches!(self.kind, MetricKind::Loss | MetricKind::Quality) { 3.0 } else { 2.0 };
        let needed = sizes.reduce(f64::min).map_or(0.0, |smallest| digits - smallest.log10().floor());
        if matches!(self.kind, MetricKind::Score | MetricKind::Detail) {
            2
        } else {
            needed.clamp(0.0, 6.0) as usize
        }
    }

    pub fn format(&self, stat: Option<Stat>, decimals: usize) -> String {
        let Some(stat) = stat.map(|stat| stat.divided_by(self.scale)) else { return String::new() };
        // The runs of a point all have the same coverage.
        let std_dev = stat.std_dev.filter(|_| self.kind != MetricKind::Detail);
        let numbers = [stat.mean].into_iter().chain(std_dev);
        numbers.map(|number| format!("{number:.decimals$}")).join(" ± ")
    }
}
