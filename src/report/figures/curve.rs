//! The logs of a point's seeds, averaged into one curve.

use std::ops::Range;

use crate::report::chart::Mark;
use crate::report::logs::Log;
use crate::report::metric::Metric;
use crate::report::numbers::Stat;
use crate::spec::MetricKind as Kind;

/// A longer log is averaged over this many stretches.
const MAX_STRETCHES: usize = 60;
/// Speed and loss are noisy from one sync to the next, so a stretch takes several where the log allows.
const SMOOTHING: usize = 4;

/// Cuts every log into the same number of stretches, and averages each stretch over the logs.
pub fn curve(logs: &[Log], x_column: &str, x_scale: f64, metric: &Metric) -> Vec<Mark> {
    let rows = logs.iter().map(|log| log.rows).min().unwrap_or(0);
    let stretches = if metric.is_quality() || rows < SMOOTHING * SMOOTHING { rows } else { rows / SMOOTHING };
    let stretches = stretches.min(MAX_STRETCHES);
    let mark = |stretch: usize| {
        let rows_of = |log: &Log| stretch * log.rows / stretches..(stretch + 1) * log.rows / stretches;
        let measured = logs.iter().filter_map(|log| measure(log, rows_of(log), x_column, metric));
        let (xs, ys): (Vec<_>, Vec<_>) = measured.unzip();
        Some(Mark { x: Stat::of(xs)?.mean / x_scale, y: Stat::of(ys)?.over(metric.scale) })
    };
    (0..stretches).filter_map(mark).collect()
}

/// The means over some rows. Intervals differ in length, and the last may be a handful of words, so a rate
/// is weighted by time and a loss by words.
fn measure(log: &Log, rows: Range<usize>, x_column: &str, metric: &Metric) -> Option<(f64, f64)> {
    let cumulative = match metric.kind {
        Kind::Rate => log.column("elapsed_s"),
        Kind::Loss => log.column("words"),
        _ => &[],
    };
    let growth = |row: usize| Some(cumulative.get(row)? - cumulative[..row].last().unwrap_or(&0.0));
    let (xs, ys) = (log.column(x_column), log.column(&metric.column));
    let (mut x_sum, mut y_sum, mut total) = (0.0, 0.0, 0.0);
    for row in rows.filter(|&row| ys.get(row).is_some_and(|y| y.is_finite())) {
        let weight = growth(row).filter(|growth| *growth >= 0.0).unwrap_or(1.0);
        x_sum += weight * xs.get(row)?;
        y_sum += weight * ys[row];
        total += weight;
    }
    Some((x_sum / total, y_sum / total))
}
