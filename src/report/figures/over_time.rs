//! The course of training: a curve per point, averaged over its seeds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;

use super::curve::curve;
use super::figure::{Figures, Section, Shown};
use super::layout::{CAPACITY, Layout};
use crate::record::{Columns, SyncRow, Totals};
use crate::report::chart::{Chart, MAX_SERIES, Mark, STYLES, Scale, Series, Stroke, spans};
use crate::report::design::{Design, Point};
use crate::report::logs::{LogColumns, SCORES, SYNCS};
use crate::report::metric::ReportedMetric;
use crate::report::run_table::RunRow;
use crate::report::stat::Stat;
use crate::spec::MetricKind;

/// Enough syncs to show a schedule's pattern, and few enough to tell apart.
const SCHEDULE_SYNCS: usize = 64;

/// A point's logs, one of each kind per run.
struct TimeSeries<'a> {
    syncs: Vec<LogColumns>,
    scores: Vec<LogColumns>,
    /// The status of the unfinished run that stands in for the point, if one does.
    stand_in: Option<&'a str>,
}

/// The marks of each point's curve, by the point's index.
type Curves = BTreeMap<usize, Vec<Mark>>;

struct TimePlots<'a> {
    design: &'a Design<'a>,
    time_series: BTreeMap<usize, TimeSeries<'a>>,
    shown: fn(usize) -> Shown,
}

pub fn draw(figures: &mut Figures, design: &Design) {
    let limit = if design.runs.is_search() { MAX_SERIES } else { CAPACITY };
    let (points, shown) = figures.choose(|point| !runs_to_plot(point).is_empty(), limit, MAX_SERIES);
    let read = |index: usize| (index, TimeSeries::read(figures, design, &design.points[index]));
    let plots = TimePlots { design, time_series: points.into_iter().map(read).collect(), shown };

    let logs = plots.time_series.values().flat_map(|logs| logs.syncs.iter().chain(&logs.scores));
    let columns = logs.flat_map(LogColumns::names).unique();
    let metrics = columns.filter_map(|column| logged_metric(design, column)).collect_vec();
    // Quality has its own plots, against time and against traffic.
    for metric in metrics.iter().filter(|metric| !metric.is_quality() && metric.column != "bytes_sent") {
        plots.over_time(figures, metric);
    }
    let most_syncs =
        plots.time_series.values().filter_map(|logs| logs.syncs.first()).map(|log| log.rows).max();
    plots.schedule(figures, "words_synced-per-sync", most_syncs.unwrap_or(0).min(SCHEDULE_SYNCS));
    if let Some(syncs) = most_syncs.filter(|&syncs| syncs > SCHEDULE_SYNCS) {
        plots.schedule(figures, "words_synced-whole-run", syncs);
    }
    for cost in ["train_s", "bytes_sent"].iter().filter_map(|cost| ReportedMetric::named(design.runs, cost)) {
        for metric in metrics.iter().filter(|metric| metric.is_quality()) {
            plots.against_cost(figures, metric, &cost);
        }
    }
}

/// The columns of `syncs.csv` that every model has.
static SHARED_COLUMNS: LazyLock<Columns> = LazyLock::new(|| Totals::default().add("", &SyncRow::default()));

/// A model's own column is plotted under its name, unless the model declares it as a metric or as a detail.
fn logged_metric(design: &Design, column: &str) -> Option<ReportedMetric> {
    let mut declared = design.runs.models.iter().flat_map(|model| model.metrics);
    let is_known = SHARED_COLUMNS.contains_key(column) || declared.any(|metric| metric.column == column);
    ReportedMetric::named(design.runs, column).or_else(|| (!is_known).then(|| ReportedMetric::plain(column)))
}

/// Unfinished logs differ in length and cannot be averaged, so one stands in until a run is done.
fn runs_to_plot<'a>(point: &Point<'a>) -> Vec<&'a RunRow> {
    let timed = point.runs.iter().copied().filter(|run| run.is_timed);
    match point.has_results() {
        true => timed.filter(|run| run.is_done()).collect(),
        false => timed.filter(|run| run.text("status") != "pending").take(1).collect(),
    }
}

impl<'a> TimeSeries<'a> {
    fn read(figures: &mut Figures, design: &Design, point: &Point<'a>) -> Self {
        let runs = runs_to_plot(point);
        let wanted = |name: &str| {
            ["elapsed_s", "words", "words_synced"].contains(&name) || logged_metric(design, name).is_some()
        };
        let [mut syncs, scores] = [SYNCS, SCORES].map(|file| {
            let logs: Vec<_> = runs.par_iter().map(|run| LogColumns::read(&run.file(file), wanted)).collect();
            logs.into_iter().map(|log| figures.unless_damaged(log)).filter(|log| log.rows > 0).collect_vec()
        });
        syncs.iter_mut().for_each(|log| log.accumulate("bytes_sent"));
        let stand_in = runs.iter().find(|run| !run.is_done()).map(|run| run.text("status"));
        Self { syncs, scores, stand_in }
    }
}

impl TimePlots<'_> {
    fn curves(&self, marks: impl Fn(&TimeSeries) -> Vec<Mark>) -> Curves {
        let curves = self.time_series.iter().map(|(&index, logs)| (index, marks(logs)));
        curves.filter(|(_, marks)| !marks.is_empty()).collect()
    }

    fn charts(&self, x: Scale, y: Scale, curves: &Curves) -> Vec<Chart> {
        // Laying out all the points gives each the same look in every figure.
        let layout = Layout::of(self.design, &self.time_series.keys().copied().collect_vec(), None);
        let charts = layout.map(|layout| {
            layout.charts(&x, &y, |group| {
                let index = group.members[0];
                let mut series = group.series(Stroke::Line, curves.get(&index).cloned().unwrap_or_default());
                if let Some(status) = self.time_series[&index].stand_in {
                    series.label = format!("{} ({status})", series.label).trim().to_owned();
                }
                series
            })
        });
        charts.unwrap_or_default()
    }

    fn over_time(&self, figures: &mut Figures, metric: &ReportedMetric) {
        let curves = self.curves(|logs| {
            let marks = curve(&logs.syncs, "elapsed_s", 1.0, metric).into_iter();
            marks.map(|mark| Mark { y: Stat::exact(mark.y.mean), ..mark }).collect()
        });
        let x = Scale::starting_at_zero("Training time (s)");
        let y = Scale { from_zero: metric.is_speed(), ..Scale::labelled(metric.axis_label()) };
        let caption = format!("{} over time, as the mean over seeds.", metric.name());
        let name = format!("{}-over-time", metric.column);
        figures.add_charts(
            Section::Training,
            &name,
            caption,
            self.charts(x, y, &curves),
            (self.shown)(curves.len()),
        );
    }

    /// Shows the first `syncs` syncs. Where they are too many to draw, the largest of each bin stands for it.
    fn schedule(&self, figures: &mut Figures, name: &str, syncs: usize) {
        let bin_size = syncs.div_ceil(SCHEDULE_SYNCS).next_power_of_two();
        let curves = self.curves(|logs| {
            let covered = logs.syncs.first().map_or(&[][..], |log| log.column("words_synced"));
            let bins = covered[..syncs.min(covered.len())].chunks(bin_size);
            let largest = bins.map(|rows| rows.iter().copied().fold(f64::NAN, f64::max));
            let numbered = (1..).step_by(bin_size).zip(largest).filter(|(_, rows)| rows.is_finite());
            numbered.map(|(sync, rows)| Mark { x: f64::from(sync), y: Stat::exact(rows) }).collect()
        });
        let logarithmic = spans(20.0, curves.values().flatten().map(|mark| mark.y.mean));
        let y = Scale { logarithmic, ..Scale::starting_at_zero("Words synced (vocabulary rows)") };
        let step = syncs.div_ceil(8).next_power_of_two();
        let labelled = (1..=syncs).filter(|sync| *sync == 1 || sync % step == 0);
        let ticks = labelled.map(|sync| (sync as f64, sync.to_string()));
        let x = Scale { ticks: ticks.collect(), ..Scale::labelled("Sync") };

        let schedules = curves.values().map(|marks| marks.iter().map(|mark| mark.y.mean).collect_vec());
        let charts =
            match curves.values().next().filter(|_| curves.len() > 1 && schedules.clone().all_equal()) {
                Some(shared) => {
                    let label = format!("the same in {} {}", curves.len(), self.design.noun());
                    vec![Chart::new(x, y, vec![Series::new(&label, STYLES[0], Stroke::Line, shared.clone())])]
                }
                None => self.charts(x, y, &curves),
            };
        let which = if bin_size == 1 { "each".into() } else { format!("the largest of every {bin_size}") };
        let caption = format!("Words covered by {which} of syncs 1 to {syncs}, for one seed.");
        figures.add_charts(Section::Training, name, caption, charts, (self.shown)(curves.len()));
    }

    /// Draws nothing unless the quality was logged during training.
    fn against_cost(&self, figures: &mut Figures, metric: &ReportedMetric, cost: &ReportedMetric) {
        let logged_cost = if cost.kind == MetricKind::Duration { "elapsed_s" } else { &cost.column };
        let cost_name = if cost.kind == MetricKind::Duration { "time" } else { "bytes" };
        let mut curves = self.curves(|logs| {
            let source = if metric.kind == MetricKind::Score { &logs.scores } else { &logs.syncs };
            curve(source, logged_cost, cost.scale, metric)
        });
        // A run on one rank sends nothing, and has no place on that axis.
        curves.retain(|_, marks| marks.iter().any(|mark| mark.x > 0.0));
        if curves.values().all(|marks| marks.len() < 2) {
            return;
        }
        let logarithmic = spans(20.0, curves.values().filter_map(|marks| marks.last()).map(|mark| mark.x));
        let x = Scale { logarithmic, ..Scale::starting_at_zero(cost.axis_label()) };
        let charts = self.charts(x, Scale::labelled(metric.axis_label()), &curves);
        let caption = format!("{} against {}, during training.", metric.name(), cost.name_in_a_sentence());
        let name = format!("{}-over-{cost_name}", metric.column);
        figures.add_charts(Section::Cost, &name, caption, charts, (self.shown)(curves.len()));
    }
}
