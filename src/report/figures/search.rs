//! A search's history, its trials against each setting, and their scores in training.
//!
//! A trial that did not finish has no score to plot, so it stands in a strip under the plot.

use itertools::Itertools;
use rayon::prelude::*;

use super::curve::curve;
use super::figure::{Figures, Section, Shown};
use super::scales::setting_scale;
use super::scatter;
use crate::report::chart::{Chart, MUTED, Mark, STYLES, Scale, Series, SeriesStyle, Strip, Stroke};
use crate::report::design::{Design, Outcome, Point};
use crate::report::finding::{Finding, Ranking};
use crate::report::logs::{LogColumns, SCORES};
use crate::report::run_table::RunRow;
use crate::report::stat::Stat;

/// The look of each outcome but success.
const UNSCORED: [(Outcome, SeriesStyle); 4] = [
    (Outcome::Pruned, SeriesStyle { colour: "#e69f00", marker: "m-.6-4h1.2v8h-1.2z", ..MUTED }),
    (Outcome::Diverged, SeriesStyle { colour: "#882255", ..STYLES[2] }),
    (Outcome::Failed, SeriesStyle { colour: "#000000", ..STYLES[5] }),
    (Outcome::Unfinished, MUTED),
];
const BEST: SeriesStyle = SeriesStyle { colour: "#d55e00", ..STYLES[3] };
const STRIPS: &str = "Trials without a final score stand in the strips under the plot.";
const MAX_CURVES: usize = 300;

pub fn draw(figures: &mut Figures, design: &Design, finding: &Finding) {
    history(figures, design, &finding.ranking);
    against_settings(figures, design, finding);
    scores_in_training(figures, design, &finding.ranking);
}

fn mark(design: &Design, ranking: &Ranking, index: usize, x: Option<f64>) -> Option<Mark> {
    let mean = design.points[index].stat(&ranking.objective.column)?.mean;
    Some(Mark { x: x?, y: Stat::exact(mean / ranking.objective.scale) })
}

/// Every trial that has a `place` on the scale `x`. Also gives how many do.
fn all_trials(
    design: &Design,
    ranking: &Ranking,
    x: Scale,
    place: impl Fn(&Point) -> Option<f64>,
) -> (Chart, usize) {
    let mark = |index: usize| mark(design, ranking, index, place(&design.points[index]));
    let mut series = scatter::dots(design, &ranking.order, mark);
    if series[0].label.is_empty() {
        series[0].label = "finished".into();
    }
    let strip = |(outcome, style): (Outcome, SeriesStyle)| {
        let xs =
            design.points.iter().filter(|point| point.outcome == outcome).filter_map(&place).collect_vec();
        (!xs.is_empty()).then_some(Strip { label: outcome.name(), style, xs })
    };
    let strips = UNSCORED.into_iter().filter_map(strip).collect_vec();
    let mut chart =
        Chart { strips, ..Chart::new(x, Scale::labelled(ranking.objective.axis_label()), series) };
    let count = chart.marks().count() + chart.strips.iter().map(|strip| strip.xs.len()).sum::<usize>();
    chart.series.push(Series::new(
        "best",
        BEST,
        Stroke::MarkersOnly,
        mark(ranking.best()).into_iter().collect(),
    ));
    (chart, count)
}

fn caption(start: String, design: &Design) -> String {
    let has_strips = design.points.iter().any(|point| point.outcome != Outcome::Finished);
    if has_strips { format!("{start} {STRIPS}") } else { start }
}

fn history(figures: &mut Figures, design: &Design, ranking: &Ranking) {
    let number = |point: &Point| Some(point.trial()? as f64);
    let (mut chart, count) =
        all_trials(design, ranking, Scale { whole: true, ..Scale::labelled("Trial") }, number);
    let mut records: Vec<Mark> = Vec::new();
    // The points are in the order of their trials.
    let finished = ranking.order.iter().sorted();
    for mark in finished.filter_map(|&index| mark(design, ranking, index, number(&design.points[index]))) {
        let gain = |mark: &Mark| ranking.objective.gain(mark.y.mean);
        if records.last().is_none_or(|record| gain(&mark) > gain(record)) {
            records.push(mark);
        }
    }
    let end =
        records.last().zip(design.points.last().and_then(number)).map(|(record, x)| Mark { x, ..*record });
    records.extend(end);
    chart.series.insert(0, Series::new("best so far", BEST, Stroke::Steps, records));
    let caption =
        caption(format!("{} of each trial, in the order of drawing.", ranking.objective.name()), design);
    figures.add_charts(Section::Best, "history", caption, vec![chart], Shown::Available(count));
}

fn against_settings(figures: &mut Figures, design: &Design, finding: &Finding) {
    let ranking = &finding.ranking;
    let against = |axis: usize| {
        let (x, places) = setting_scale(&design.axes[axis]);
        // Over a name, the trials spread out sideways so that they do not hide each other.
        let spread = if x.categorical { 0.5 } else { 0.0 };
        let offset =
            move |point: &Point| spread * ((point.trial().unwrap_or(0) as f64 * 0.618).fract() - 0.5);
        all_trials(design, ranking, x, |point| Some(places[point.levels[axis]]? + offset(point)))
    };
    let total = design.points.len();
    let panel = |axis: usize| {
        let (chart, count) = against(axis);
        let title =
            if count < total { format!("{count} of {total} {}", design.noun()) } else { String::new() };
        Chart { title, ..chart }
    };
    let by_importance =
        finding.importance.iter().flat_map(|importance| &importance.settings).map(|setting| setting.axis);
    let axes =
        by_importance.chain(0..design.axes.len()).unique().filter(|&axis| design.axes[axis].is_setting);
    let name = ranking.objective.name();
    let all = caption(format!("{name} of every trial against each setting."), design);
    // Each panel has its own count.
    figures.add_charts(Section::Trials, "trials", all, axes.map(panel).collect(), Shown::Available(total));

    if let Some(axis) = finding.main_axis {
        let (chart, count) = against(axis);
        let key = design.axes[axis].keys[0];
        let caption = caption(format!("{name} of every trial against {key}."), design);
        let name = format!("{}-by-{key}", ranking.objective.column);
        let section = if finding.is_axis_named { Section::Best } else { Section::BySetting };
        figures.add_charts(section, &name, caption, vec![chart], Shown::Available(count));
    }
}

/// A curve for each run. They are not averaged, since pruned runs end early.
fn scores_in_training(figures: &mut Figures, design: &Design, ranking: &Ranking) {
    let objective = &ranking.objective;
    let (points, shown) = figures.choose(|_| true, MAX_CURVES, MAX_CURVES);
    let runs =
        points.iter().flat_map(|&index| design.points[index].runs.iter().map(move |&run| (index, run)));
    let read = |(index, run): (usize, &RunRow)| {
        (index, LogColumns::read(&run.file(SCORES), |name| name == "progress" || name == objective.column))
    };
    let logs: Vec<_> = runs.collect_vec().into_par_iter().map(read).collect();
    let curves = logs
        .into_iter()
        .map(|(index, log)| (index, curve(&[figures.unless_damaged(log)], "progress", 0.01, objective)));
    let curves = curves.filter(|(_, marks)| !marks.is_empty()).collect_vec();
    if curves.iter().all(|(_, marks)| marks.len() < 2) {
        return;
    }
    let count = curves.iter().map(|(index, _)| index).dedup().count();
    let best_last = curves.into_iter().sorted_by_key(|(index, _)| *index == ranking.best());
    let series = best_last.flat_map(|(index, marks)| {
        let outcome = design.points[index].outcome;
        let (label, style, stroke) = match UNSCORED.iter().find(|(known, _)| *known == outcome) {
            _ if index == ranking.best() => ("best", BEST, Stroke::Line),
            Some(&(_, style)) => (outcome.name(), style, Stroke::Thin),
            None => ("finished", STYLES[0], Stroke::Thin),
        };
        // The dot shows where a run stopped, even if it was scored only once.
        let end = Series::new("", style, Stroke::Dots, marks.last().copied().into_iter().collect());
        [Series::new(label, SeriesStyle { dashes: "none", ..style }, stroke, marks), end]
    });
    let x = Scale::starting_at_zero("Progress (%)");
    let chart = Chart::new(x, Scale::labelled(objective.axis_label()), series.collect());
    let caption = format!("{} during training, for each run of each trial.", objective.name());
    figures.add_charts(Section::Training, "trials-in-training", caption, vec![chart], shown(count));
}
