//! Final results against the settings that a sweep varies, and scaling against the ideal.

use itertools::Itertools;

use super::selection::{Family, families};
use super::{Gallery, spans};
use crate::report::baseline::Baseline;
use crate::report::chart::{Chart, MAX_SERIES, Mark, Scale, Series, Stroke};
use crate::report::design::{Axis, Design, Point};
use crate::report::metric::Metric;
use crate::report::numbers::{Stat, abbreviated};
use crate::report::setting::{Unit, short_form};
use crate::spec::MetricKind as Kind;

const SECTION: &str = "Results by setting";
const MAX_AXES: usize = 4;

pub fn draw(gallery: &mut Gallery, design: &Design, baseline: Option<&Baseline>) {
    if let Some(baseline) = baseline {
        scaling(gallery, design, baseline);
    }
    // Beside a quantity, a choice is better shown as series than along an axis.
    let has_ordered = design.axes.iter().any(Axis::is_ordered);
    let along = design.axes.iter().positions(|axis| axis.is_ordered() || !has_ordered);
    let along = along.sorted_by_key(|&axis| std::cmp::Reverse(design.axes[axis].levels.len()));
    for axis in along.take(MAX_AXES) {
        for metric in plotted(design) {
            against_axis(gallery, design, axis, metric);
        }
    }
}

/// The speed, the quality or else the loss, and the traffic.
fn plotted<'a>(design: &'a Design) -> Vec<&'a Metric> {
    let metrics = || design.metrics.iter();
    let has_quality = metrics().any(Metric::is_quality);
    let speed = metrics().filter(|metric| metric.is_speed()).enumerate();
    let speed =
        speed.filter(|(index, metric)| *index == 0 || metric.kind == Kind::Rate).map(|(_, metric)| metric);
    let quality =
        metrics().filter(|metric| if has_quality { metric.is_quality() } else { metric.kind == Kind::Loss });
    let was_sent =
        |column| design.points.iter().filter_map(|point| point.stat(column)).any(|sent| sent.mean > 0.0);
    let traffic = metrics().filter(|metric| metric.kind == Kind::Traffic && was_sent(&metric.column));
    speed.chain(quality).chain(traffic).collect()
}

fn against_axis(gallery: &mut Gallery, design: &Design, along: usize, metric: &Metric) {
    let axis = &design.axes[along];
    let x = level_scale(axis);
    let mark = |point: &Point| {
        Some(Mark { x: x.ticks[point.levels[along]].0, y: point.stat(&metric.column)?.over(metric.scale) })
    };
    let stroke = if x.categorical { Stroke::MarkersOnly } else { Stroke::Line };
    let (families, thinned) = families(design, |point| point.has_results(), Some(along), MAX_SERIES);
    let series = families.into_iter().enumerate().map(|(rank, Family { label, members })| {
        let marks = members.iter().filter_map(|&index| mark(&design.points[index])).collect();
        Series { label, rank, stroke, marks }
    });
    let series = series.collect_vec();

    let is_amount = !metric.is_quality() && metric.kind != Kind::Loss;
    let means = series.iter().flat_map(|series| &series.marks).map(|mark| mark.y.mean);
    let logarithmic = is_amount && (metric.kind == Kind::Latency || spans(50.0, means));
    let y = Scale { logarithmic, from_zero: is_amount, ..Scale::labelled(metric.axis_label()) };
    let companions = axis.keys[1..].iter().map(|key| format!(", with {key} moving along")).join("");
    let caption =
        format!("{} against {}{companions}.{}{thinned}", metric.name(), axis.keys[0], error_bars(&series));
    let name = format!("{}-by-{}", metric.column, axis.keys[0]);
    gallery.add_chart(SECTION, &name, caption, Chart { x, y, series });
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
    let has_spread = series.iter().flat_map(|series| &series.marks).any(|mark| mark.y.spread.is_some());
    if has_spread { " Bars: one standard deviation over seeds." } else { "" }
}

fn scaling(gallery: &mut Gallery, design: &Design, baseline: &Baseline) {
    let measured = |index: usize| {
        let gain = baseline.gains[index]?;
        Some((Mark { x: design.points[index].workers()?, y: gain.speedup }, gain.ideal?))
    };
    // Ranks come first among the axes, so where threads vary too they tell the series apart.
    let (families, thinned) = families(design, |point| point.has_results(), Some(0), MAX_SERIES);
    let shown = families.iter().flat_map(|family| &family.members).filter_map(|&index| measured(index));
    let ideal = shown.map(|(mark, ideal)| Mark { y: Stat::exact(ideal), ..mark });
    let ideal = ideal.sorted_by(|a, b| a.x.total_cmp(&b.x)).dedup_by(|a, b| a.x == b.x).collect_vec();
    if ideal.len() < 2 {
        return;
    }
    let series = families.into_iter().enumerate().map(|(rank, Family { label, members })| {
        let marks = members.into_iter().filter_map(measured).map(|(mark, _)| mark).collect();
        Series {
            label: if label.is_empty() { "measured".into() } else { label },
            rank,
            stroke: Stroke::Line,
            marks,
        }
    });
    let mut series = series.collect_vec();
    let (workers, ideals): (Vec<_>, Vec<_>) = ideal.iter().map(|mark| (mark.x, mark.y.mean)).unzip();
    series.insert(0, Series { label: "ideal".into(), rank: 0, stroke: Stroke::Guide, marks: ideal });

    let logarithmic = is_geometric(&workers);
    let ticks = |values: &[f64]| values.iter().map(|&value| (value, abbreviated(value))).collect();
    let x = Scale { ticks: ticks(&workers), logarithmic, ..Scale::labelled("Workers (ranks × threads)") };
    let doublings = (-16..=16).map(|power| 2f64.powi(power));
    let doublings =
        doublings.filter(|factor| logarithmic && (ideals[0]..=ideals[ideals.len() - 1]).contains(factor));
    let y = Scale {
        ticks: ticks(&doublings.collect_vec()),
        logarithmic,
        ..Scale::starting_at_zero("Speed-up (×)")
    };
    let caption = format!("Speed-up against {}.{}{thinned}", baseline.description, error_bars(&series));
    gallery.add_chart(SECTION, "scaling", caption, Chart { x, y, series });
}
