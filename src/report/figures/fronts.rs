//! Each quality against each cost, with the front drawn in.

use itertools::Itertools;

use super::figure::{Figures, Section, Shown};
use super::scatter;
use crate::report::chart::{Chart, MAX_SERIES, MUTED, Mark, STYLES, Scale, Series, Stroke, spans};
use crate::report::design::Design;
use crate::report::finding::Front;
use crate::report::stat::Stat;

const COSTS: [&str; 2] = ["train_s", "bytes_sent"];

pub fn draw(figures: &mut Figures, design: &Design, leading: Option<&Front>) {
    let costs = design.metrics.iter().filter(|metric| COSTS.contains(&metric.column.as_str()));
    let qualities = design.metrics.iter().filter(|metric| metric.is_quality());
    let others =
        costs.cartesian_product(qualities).filter_map(|(cost, quality)| Front::of(design, quality, cost));
    let name = |front: &Front| format!("{}-front-{}", front.quality.column, front.cost.column);
    if let Some(front) = leading {
        draw_front(figures, design, Section::Front, &name(front), front);
    }
    for front in others.filter(|front| Some(name(front)) != leading.map(name)) {
        draw_front(figures, design, Section::Cost, &name(&front), &front);
    }
}

fn draw_front(figures: &mut Figures, design: &Design, section: Section, name: &str, front: &Front) {
    let Front { quality, cost, candidates, members } = front;
    let mark = |index: usize| {
        let point = &design.points[index];
        let y = point.stat(&quality.column)?.divided_by(quality.scale);
        Some(Mark { x: point.stat(&cost.column)?.mean / cost.scale, y })
    };
    let steps = members.iter().filter_map(|&index| mark(index));
    let steps = steps.map(|mark| Mark { y: Stat::exact(mark.y.mean), ..mark }).collect();
    let mut series = vec![Series::new("front", MUTED, Stroke::Steps, steps)];

    // A few points are all named. Of many, the legend names the trainers or else some points of the front.
    let has_trainers = !design.points.iter().map(|point| point.trainer()).all_equal();
    let named = match candidates.len() {
        ..=MAX_SERIES => candidates.clone(),
        _ if has_trainers => Vec::new(),
        _ => pick_evenly(members, MAX_SERIES / 2),
    };
    let unnamed = candidates.iter().copied().filter(|index| !named.contains(index)).collect_vec();
    for dots in scatter::dots(design, &unnamed, mark) {
        series.push(if dots.label.is_empty() {
            Series::new("others", MUTED, Stroke::Dots, dots.marks)
        } else {
            dots
        });
    }
    for (&index, style) in named.iter().zip(STYLES) {
        let label = design.name(&design.points[index]);
        series.push(Series::new(&label, style, Stroke::MarkersOnly, mark(index).into_iter().collect()));
    }

    let logarithmic = spans(20.0, series.iter().flat_map(|series| &series.marks).map(|mark| mark.x));
    let x = Scale { logarithmic, ..Scale::labelled(cost.axis_label()) };
    let chart = Chart::new(x, Scale::labelled(quality.axis_label()), series);
    let caption = format!(
        "{} against {}. The line joins the {} that no other beats in both.",
        quality.name(),
        cost.name_in_a_sentence(),
        design.noun()
    );
    figures.add_charts(section, name, caption, vec![chart], Shown::Available(candidates.len()));
}

/// At most `limit` of the items, from the first to the last.
fn pick_evenly(items: &[usize], limit: usize) -> Vec<usize> {
    (0..limit).map(|pick| items[pick * (items.len() - 1) / (limit - 1)]).dedup().collect()
}
