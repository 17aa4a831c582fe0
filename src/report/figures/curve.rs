//! The logs of a point's seeds, averaged into one curve.

use std::ops::Range;

use crate::report::chart::Mark;
use crate::report::logs::LogColumns;
use crate::report::metric::ReportedMetric;
use crate::report::stat::Stat;
use crate::spec::MetricKind;

/// A longer log is averaged over this many bins.
const MAX_BINS: usize = 60;
/// Speed and loss are noisy from one sync to the next, so a bin takes several where the log allows.
const SMOOTHING: usize = 4;

/// Cuts every log into the same number of bins, and averages each bin over the logs.
pub fn curve(logs: &[LogColumns], x_column: &str, x_scale: f64, metric: &ReportedMetric) -> Vec<Mark> {
    let rows = logs.iter().map(|log| log.rows).min().unwrap_or(0);
    let bins = if metric.is_quality() || rows < SMOOTHING * SMOOTHING { rows } else { rows / SMOOTHING };
    let bins = bins.min(MAX_BINS);
    let mark = |bin: usize| {
        let rows_of = |log: &LogColumns| bin * log.rows / bins..(bin + 1) * log.rows / bins;
        let measured = logs.iter().filter_map(|log| weighted_means(log, rows_of(log), x_column, metric));
        let (xs, ys): (Vec<_>, Vec<_>) = measured.unzip();
        Some(Mark { x: Stat::of(xs)?.mean / x_scale, y: Stat::of(ys)?.divided_by(metric.scale) })
    };
    (0..bins).filter_map(mark).collect()
}

/// The means over some rows. Intervals differ in length, and the last may be a handful of words, so a rate
/// is weighted by time and a loss by words.
fn weighted_means(
    log: &LogColumns,
    rows: Range<usize>,
    x_column: &str,
    metric: &ReportedMetric,
) -> Option<(f64, f64)> {
    let cumulative = match metric.kind {
        MetricKind::Rate => log.column("elapsed_s"),
        MetricKind::Loss => log.column("words"),
        _ => &[],
    };
    let growth = |row: usize| Some(cumulative.get(row)? - cumulative[..row].last().unwrap_or(&0.0));
    let [xs, ys] = [x_column, &metric.column].map(|name| log.column(name));
    let [mut x_sum, mut y_sum, mut total] = [0.0; 3];
    for row in rows.filter(|&row| ys.get(row).is_some_and(|y| y.is_finite())) {
        let weight = growth(row).filter(|growth| *growth >= 0.0).unwrap_or(1.0);
        x_sum += weight * xs.get(row)?;
        y_sum += weight * ys[row];
        total += weight;
    }
    Some((x_sum / total, y_sum / total))
}
