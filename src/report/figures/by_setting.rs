//! Final results against the settings that a sweep varies, and scaling against the ideal.

use itertools::Itertools;

use super::figure::{Figures, Section, Shown};
use super::layout::{Layout, PointGroup};
use super::scales::setting_scale;
use super::scatter;
use crate::report::baseline::Baseline;
use crate::report::chart::{Chart, Mark, STYLES, Scale, Series, Stroke, spans};
use crate::report::design::{Axis, Design};
use crate::report::finding::Finding;
use crate::report::metric::ReportedMetric;
use crate::report::quantity::is_geometric;
use crate::report::stat::{Stat, abbreviated};
use crate::spec::MetricKind;

const MAX_AXES: usize = 4;

pub fn draw(figures: &mut Figures, design: &Design, baseline: Option<&Baseline>, finding: Option<&Finding>) {
    if let Some(baseline) = baseline {
        scaling(figures, design, baseline);
    }
    let main = finding.and_then(|finding| Some((finding.main_axis?, &finding.ranking.objective)));
    if let Some((axis, objective)) = main {
        against_axis(figures, design, Section::Best, axis, objective);
    }
    // Beside a quantity, a choice is better shown as series than along an axis.
    let has_ordered = design.axes.iter().any(Axis::is_ordered);
    let along = design.axes.iter().positions(|axis| axis.is_ordered() || !has_ordered);
    let along = along.sorted_by_key(|&axis| std::cmp::Reverse(design.axes[axis].levels.len()));
    for axis in along.take(MAX_AXES) {
        for metric in design.metrics.iter().filter(|metric| is_plotted(design, metric)) {
            if main.is_none_or(|(main, objective)| main != axis || objective.column != metric.column) {
                against_axis(figures, design, Section::BySetting, axis, metric);
            }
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

fn against_axis(
    figures: &mut Figures,
    design: &Design,
    section: Section,
    along: usize,
    metric: &ReportedMetric,
) {
    let axis = &design.axes[along];
    let (x, places) = setting_scale(axis);
    let marks = design.points.iter().map(|point| {
        Some(Mark {
            x: places[point.levels[along]]?,
            y: point.stat(&metric.column)?.divided_by(metric.scale),
        })
    });
    let marks = marks.collect_vec();
    let shown = marks.iter().positions(Option::is_some).collect_vec();

    let is_amount = !metric.is_quality() && metric.kind != MetricKind::Loss;
    let means = marks.iter().flatten().map(|mark| mark.y.mean);
    let logarithmic = is_amount && (metric.kind == MetricKind::Latency || spans(50.0, means));
    let y = Scale { logarithmic, from_zero: is_amount, ..Scale::labelled(metric.axis_label()) };
    let stroke = if x.categorical { Stroke::MarkersOnly } else { Stroke::Line };
    let (charts, remark) = match Layout::of(design, &shown, Some(along)) {
        Some(layout) => (layout.charts(&x, &y, |group| series_of(group, stroke, &marks)), error_bars(&marks)),
        None => {
            let series = scatter::dots(design, &shown, |index| marks[index]);
            (vec![Chart::new(x, y, series)], " Each dot is one configuration.")
        }
    };
    let companions = axis.keys[1..].iter().map(|key| format!(", with {key} moving along")).join("");
    let caption = format!("{} against {}{companions}.{remark}", metric.name(), axis.keys[0]);
    let name = format!("{}-by-{}", metric.column, axis.keys[0]);
    figures.add_charts(section, &name, caption, charts, Shown::Available(shown.len()));
}

/// `marks` has a place for each of the design's points.
fn series_of(group: &PointGroup, stroke: Stroke, marks: &[Option<Mark>]) -> Series {
    let marks = group.members.iter().filter_map(|&index| marks[index]);
    group.series(stroke, marks.sorted_by(|a, b| a.x.total_cmp(&b.x)).collect())
}

fn error_bars(marks: &[Option<Mark>]) -> &'static str {
    let has_bars = marks.iter().flatten().any(|mark| mark.y.std_dev.is_some());
    if has_bars { " Bars: one standard deviation over seeds." } else { "" }
}

fn scaling(figures: &mut Figures, design: &Design, baseline: &Baseline) {
    let measured =
        design.points.iter().zip(&baseline.speedups).map(|(point, &speedup)| {
            Some((Mark { x: point.workers()?, y: speedup?.ratio }, speedup?.ideal?))
        });
    let marks = measured.clone().map(|measured| Some(measured?.0)).collect_vec();
    let ideal = measured.flatten().map(|(mark, ideal)| Mark { y: Stat::exact(ideal), ..mark });
    let ideal = ideal.sorted_by(|a, b| a.x.total_cmp(&b.x)).dedup_by(|a, b| a.x == b.x).collect_vec();
    if ideal.len() < 2 {
        return;
    }
    let (workers, ideals): (Vec<_>, Vec<_>) = ideal.iter().map(|mark| (mark.x, mark.y.mean)).unzip();
    let logarithmic = is_geometric(&workers);
    let ticks = |values: &[f64]| values.iter().map(|&value| (value, abbreviated(value))).collect();
    let x = Scale { ticks: ticks(&workers), logarithmic, ..Scale::labelled("Workers (ranks × threads)") };
    let is_in_range = |factor: &f64| logarithmic && (ideals[0]..=ideals[ideals.len() - 1]).contains(factor);
    let doublings = (-16..=16).map(|power| 2f64.powi(power)).filter(is_in_range).collect_vec();
    let y = Scale { ticks: ticks(&doublings), logarithmic, ..Scale::starting_at_zero("Speed-up (×)") };

    let shown = marks.iter().positions(Option::is_some).collect_vec();
    // Ranks come first among the axes, so where threads vary too they tell the series apart.
    let mut charts = match Layout::of(design, &shown, Some(0)) {
        Some(layout) => layout.charts(&x, &y, |group| series_of(group, Stroke::Line, &marks)),
        None => vec![Chart::new(x, y, scatter::dots(design, &shown, |index| marks[index]))],
    };
    for chart in &mut charts {
        if chart.series[0].label.is_empty() {
            chart.series[0].label = "measured".into();
        }
        chart.series.insert(0, Series::new("ideal", STYLES[0], Stroke::Guide, ideal.clone()));
    }
    let caption = format!("Speed-up against {}.{}", baseline.description, error_bars(&marks));
    figures.add_charts(Section::BySetting, "scaling", caption, charts, Shown::Available(shown.len()));
}
