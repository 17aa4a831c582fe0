//! Final results against the settings that a sweep varies, and scaling against the ideal.

use itertools::Itertools;

use super::figure::Figures;
use super::thinning::{PointGroup, groups_to_plot};
use crate::report::baseline::Baseline;
use crate::report::chart::{Chart, MAX_SERIES, Mark, Scale, Series, Stroke, spans};
use crate::report::design::{Axis, Design};
use crate::report::metric::ReportedMetric;
use crate::report::quantity::{Unit, short_form};
use crate::report::stat::{Stat, abbreviated};
use crate::spec::MetricKind;

const SECTION: &str = "Results by setting";
const MAX_AXES: usize = 4;

pub fn draw(figures: &mut Figures, design: &Design, baseline: Option<&Baseline>) {
    if let Some(baseline) = baseline {
        scaling(figures, design, baseline);
    }
    // Beside a quantity, a choice is better shown as series than along an axis.
    let has_ordered = design.axes.iter().any(Axis::is_ordered);
    let along = design.axes.iter().positions(|axis| axis.is_ordered() || !has_ordered);
    let along = along.sorted_by_key(|&axis| std::cmp::Reverse(design.axes[axis].levels.len()));
    for axis in along.take(MAX_AXES) {
        for metric in design.metrics.iter().filter(|metric| is_plotted(design, metric)) {
            against_axis(figures, design, axis, metric);
        }
    }
}

/// Plots show the first speed and all rates, the qualities or else the loss, and any traffic.
fn is_plotted(design: &Design, metric: &ReportedMetric) -> bool {
    match metric.kind {
        MetricKind::Duration | MetricKind::Latency => metric.column == design.metrics[0].column,
        MetricKind::Loss => !design.metrics.iter().any(ReportedMetric::is_quality),
        MetricKind::Traffic => design.runs.finished().any(|run| run.number(&metric.column) > Some(0.0)),
        MetricKind::Rate | MetricKind::Quality | MetricKind::Score => true,
        MetricKind::Memory | MetricKind::Detail => false,
    }
}

fn against_axis(figures: &mut Figures, design: &Design, along: usize, metric: &ReportedMetric) {
    let axis = &design.axes[along];
    let x = level_scale(axis);
    let mark = |index: usize| {
        let point = &design.points[index];
        let y = point.stat(&metric.column)?.divided_by(metric.scale);
        Some(Mark { x: x.ticks[point.levels[along]].0, y })
    };
    let stroke = if x.categorical { Stroke::MarkersOnly } else { Stroke::Line };
    let (groups, omitted) = groups_to_plot(design, |point| point.has_results(), Some(along), MAX_SERIES);
    let series = series_of(groups, stroke, mark);

    let is_amount = !metric.is_quality() && metric.kind != MetricKind::Loss;
    let means = series.iter().flat_map(|series| &series.marks).map(|mark| mark.y.mean);
    let logarithmic = is_amount && (metric.kind == MetricKind::Latency || spans(50.0, means));
    let y = Scale { logarithmic, from_zero: is_amount, ..Scale::labelled(metric.axis_label()) };
    let companions = axis.keys[1..].iter().map(|key| format!(", with {key} moving along")).join("");
    let caption =
        format!("{} against {}{companions}.{}{omitted}", metric.name(), axis.keys[0], error_bars(&series));
    let name = format!("{}-by-{}", metric.column, axis.keys[0]);
    figures.add_chart(SECTION, &name, caption, Chart { x, y, series });
}

/// Makes a series of each group. `mark` is given a point's index.
fn series_of(groups: Vec<PointGroup>, stroke: Stroke, mark: impl Fn(usize) -> Option<Mark>) -> Vec<Series> {
    let marks = |group: &PointGroup| group.members.iter().copied().filter_map(&mark).collect();
    groups.iter().map(|group| group.series(stroke, marks(group))).collect()
}

/// A tick per level, at its value if all have one.
fn level_scale(axis: &Axis) -> Scale {
    let key = axis.keys[0];
    let name = match key {
        "cluster.ranks" => "Ranks",
        "cluster.threads" => "Threads per rank",
        "sync.period" => "Sync period",
        "sync.message_size" => "Message size",
        _ => key,
    };
    let Some(quantities) = axis.quantities() else {
        let ticks = axis.levels.iter().enumerate().map(|(index, level)| (index as f64, short_form(level)));
        return Scale { ticks: ticks.collect(), categorical: true, ..Scale::labelled(name) };
    };
    let ticks = quantities.iter().zip(&axis.levels).map(|(quantity, &level)| match quantity.unit {
        Unit::Words | Unit::Seconds => (quantity.amount, abbreviated(quantity.amount)),
        Unit::None | Unit::Bytes => (quantity.amount, level.to_owned()),
    });
    let unit = match quantities[0].unit {
        Unit::Words => " (words)",
        Unit::Seconds => " (s)",
        Unit::None | Unit::Bytes => "",
    };
    let logarithmic = is_geometric(&quantities.iter().map(|quantity| quantity.amount).collect_vec());
    Scale { ticks: ticks.collect(), logarithmic, ..Scale::labelled(format!("{name}{unit}")) }
}

/// Whether rising values are spread more evenly by a logarithmic axis.
fn is_geometric(values: &[f64]) -> bool {
    let unevenness = |place: fn(f64) -> f64| {
        let gaps = values.iter().tuple_windows().map(|(&a, &b)| place(b) - place(a));
        gaps.minmax().into_option().map_or(1.0, |(least, most)| most / least)
    };
    spans(8.0, values.iter().copied()) && unevenness(f64::ln) <= unevenness(|value| value)
}

fn error_bars(series: &[Series]) -> &'static str {
    let has_bars = series.iter().flat_map(|series| &series.marks).any(|mark| mark.y.std_dev.is_some());
    if has_bars { " Bars: one standard deviation over seeds." } else { "" }
}

fn scaling(figures: &mut Figures, design: &Design, baseline: &Baseline) {
    let measured = |index: usize| {
        let speedup = baseline.speedups[index]?;
        Some((Mark { x: design.points[index].workers()?, y: speedup.ratio }, speedup.ideal?))
    };
    // Ranks come first among the axes, so where threads vary too they tell the series apart.
    let (groups, omitted) = groups_to_plot(design, |point| point.has_results(), Some(0), MAX_SERIES);
    let shown = groups.iter().flat_map(|group| &group.members).filter_map(|&index| measured(index));
    let ideal = shown.map(|(mark, ideal)| Mark { y: Stat::exact(ideal), ..mark });
    let ideal = ideal.sorted_by(|a, b| a.x.total_cmp(&b.x)).dedup_by(|a, b| a.x == b.x).collect_vec();
    if ideal.len() < 2 {
        return;
    }
    let mut series = series_of(groups, Stroke::Line, |index| Some(measured(index)?.0));
    if series[0].label.is_empty() {
        series[0].label = "measured".into();
    }
    let (workers, ideals): (Vec<_>, Vec<_>) = ideal.iter().map(|mark| (mark.x, mark.y.mean)).unzip();
    series.insert(0, Series { label: "ideal".into(), style_index: 0, stroke: Stroke::Guide, marks: ideal });

    let logarithmic = is_geometric(&workers);
    let ticks = |values: &[f64]| values.iter().map(|&value| (value, abbreviated(value))).collect();
    let x = Scale { ticks: ticks(&workers), logarithmic, ..Scale::labelled("Workers (ranks × threads)") };
    let is_in_range = |factor: &f64| logarithmic && (ideals[0]..=ideals[ideals.len() - 1]).contains(factor);
    let doublings = (-16..=16).map(|power| 2f64.powi(power)).filter(is_in_range).collect_vec();
    let y = Scale { ticks: ticks(&doublings), logarithmic, ..Scale::starting_at_zero("Speed-up (×)") };
    let caption = format!("Speed-up against {}.{}{omitted}", baseline.description, error_bars(&series));
    figures.add_chart(SECTION, "scaling", caption, Chart { x, y, series });
}
