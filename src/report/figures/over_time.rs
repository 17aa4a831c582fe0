//! The course of training: a curve per point, averaged over its seeds.

use std::sync::LazyLock;

use itertools::Itertools;

use super::curve::curve;
use super::figure::{Figures, TRAINING_SECTION};
use super::thinning::{PointGroup, groups_to_plot, pick_evenly};
use crate::record::{Columns, SyncRow, Totals};
use crate::report::chart::{Chart, MAX_SERIES, Mark, Scale, Series, Stroke, spans};
use crate::report::design::{Design, Point};
use crate::report::logs::{LogColumns, SCORES, SYNCS};
use crate::report::metric::ReportedMetric;
use crate::report::stat::Stat;
use crate::spec::MetricKind;

const COST_SECTION: &str = "Quality against its cost";
/// Enough syncs to show a schedule's pattern, and few enough to tell apart.
const SCHEDULE_SYNCS: usize = 64;
const MAX_SCHEDULES: usize = 4;

/// A point's logs, one of each kind per run.
struct TimeSeries<'a> {
    group: PointGroup,
    point: &'a Point<'a>,
    syncs: Vec<LogColumns>,
    scores: Vec<LogColumns>,
}

struct TimePlots<'a> {
    time_series: Vec<TimeSeries<'a>>,
    /// A sentence for the captions, on the points that are left out.
    omitted: String,
}

pub fn draw(figures: &mut Figures, design: &Design) {
    let has_begun = |point: &Point| point.runs.iter().any(|run| run.text("status") != "pending");
    let (groups, omitted) = groups_to_plot(design, has_begun, None, MAX_SERIES);
    let time_series = groups.into_iter().map(|group| TimeSeries::read(figures, design, group)).collect();
    let plots = TimePlots { time_series, omitted };

    let logs = plots.time_series.iter().flat_map(|logs| logs.syncs.iter().chain(&logs.scores));
    let final_columns = design.metrics.iter().map(|metric| metric.column.as_str());
    let columns = logs.flat_map(LogColumns::names).chain(final_columns);
    let metrics = columns.unique().filter_map(|column| logged_metric(design, column)).collect_vec();
    // Quality has its own plots, against time and against traffic.
    for metric in metrics.iter().filter(|metric| !metric.is_quality() && metric.column != "bytes_sent") {
        plots.over_time(figures, metric);
    }
    let most_syncs = plots.time_series.iter().filter_map(|logs| logs.syncs.first()).map(|log| log.rows).max();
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
    let mut declared = design.runs.models().flat_map(|model| model.metrics);
    let is_known = SHARED_COLUMNS.contains_key(column) || declared.any(|metric| metric.column == column);
    ReportedMetric::named(design.runs, column).or_else(|| (!is_known).then(|| ReportedMetric::plain(column)))
}

impl<'a> TimeSeries<'a> {
    fn read(figures: &mut Figures, design: &'a Design, mut group: PointGroup) -> Self {
        let point = &design.points[group.members[0]];
        // Unfinished logs differ in length and cannot be averaged, so one stands in until a run is done.
        let mut runs = point.finished().collect_vec();
        if let Some(run) = point.runs.iter().find(|run| runs.is_empty() && run.text("status") != "pending") {
            runs.push(run);
            group.label = format!("{} ({})", group.label, run.text("status")).trim().to_owned();
        }
        let wanted = |name: &str| {
            ["elapsed_s", "words", "words_synced"].contains(&name) || logged_metric(design, name).is_some()
        };
        let [mut syncs, scores] = [SYNCS, SCORES].map(|file| {
            let paths = runs.iter().map(|run| run.file(file));
            let logs = paths.map(|path| figures.unless_damaged(LogColumns::read(&path, wanted)));
            logs.filter(|log| log.rows > 0).collect_vec()
        });
        syncs.iter_mut().for_each(|log| log.accumulate("bytes_sent"));
        Self { group, point, syncs, scores }
    }
}

impl TimePlots<'_> {
    fn series(&self, stroke: Stroke, marks: impl Fn(&TimeSeries) -> Vec<Mark>) -> Vec<Series> {
        self.time_series.iter().map(|logs| logs.group.series(stroke, marks(logs))).collect()
    }

    fn over_time(&self, figures: &mut Figures, metric: &ReportedMetric) {
        let series = self.series(Stroke::Line, |logs| {
            let marks = curve(&logs.syncs, "elapsed_s", 1.0, metric).into_iter();
            marks.map(|mark| Mark { y: Stat::exact(mark.y.mean), ..mark }).collect()
        });
        let x = Scale::starting_at_zero("Training time (s)");
        let y = Scale { from_zero: metric.is_speed(), ..Scale::labelled(metric.axis_label()) };
        let caption = format!("{} over time, as the mean over seeds.{}", metric.name(), self.omitted);
        let name = format!("{}-over-time", metric.column);
        figures.add_chart(TRAINING_SECTION, &name, caption, Chart { x, y, series });
    }

    /// Shows the first `syncs` syncs. Where they are too many to draw, the largest of each bin stands for it.
    fn schedule(&self, figures: &mut Figures, name: &str, syncs: usize) {
        let bin_size = syncs.div_ceil(SCHEDULE_SYNCS).next_power_of_two();
        let mut series = self.series(Stroke::Line, |logs| {
            let covered = logs.syncs.first().map_or(&[][..], |log| log.column("words_synced"));
            let bins = covered[..syncs.min(covered.len())].chunks(bin_size);
            let largest = bins.map(|rows| rows.iter().copied().fold(f64::NAN, f64::max));
            let numbered = (1..).step_by(bin_size).zip(largest).filter(|(_, rows)| rows.is_finite());
            numbered.map(|(sync, rows)| Mark { x: f64::from(sync), y: Stat::exact(rows) }).collect()
        });
        series.retain(|series| !series.marks.is_empty());
        let schedule = |series: &Series| series.marks.iter().map(|mark| mark.y.mean.to_bits()).collect_vec();
        let count = series.len();
        let mut series =
            pick_evenly(series.into_iter().unique_by(schedule).collect(), MAX_SCHEDULES).collect_vec();
        let remark = match &mut series[..] {
            [only] if count > 1 => {
                only.label.clear();
                " The settings share this schedule."
            }
            shown if shown.len() < count => " Repeated schedules, and any beyond four, are left out.",
            _ => "",
        };
        let logarithmic = spans(20.0, series.iter().flat_map(|series| &series.marks).map(|mark| mark.y.mean));
        let y = Scale { logarithmic, ..Scale::starting_at_zero("Words synced (vocabulary rows)") };
        let step = syncs.div_ceil(8).next_power_of_two();
        let labelled = (1..=syncs).filter(|sync| *sync == 1 || sync % step == 0);
        let ticks = labelled.map(|sync| (sync as f64, sync.to_string()));
        let x = Scale { ticks: ticks.collect(), ..Scale::labelled("Sync") };
        let which = if bin_size == 1 { "each".into() } else { format!("the largest of every {bin_size}") };
        let caption =
            format!("Words covered by {which} of syncs 1 to {syncs}, for one seed.{remark}{}", self.omitted);
        figures.add_chart(TRAINING_SECTION, name, caption, Chart { x, y, series });
    }

    /// Draws curves if the quality was logged during training, and otherwise each point's end.
    fn against_cost(&self, figures: &mut Figures, metric: &ReportedMetric, cost: &ReportedMetric) {
        let logged_cost = if cost.kind == MetricKind::Duration { "elapsed_s" } else { &cost.column };
        let cost_name = if cost.kind == MetricKind::Duration { "time" } else { "bytes" };
        let mut series = self.series(Stroke::Line, |logs| {
            let source = if metric.kind == MetricKind::Score { &logs.scores } else { &logs.syncs };
            curve(source, logged_cost, cost.scale, metric)
        });
        let has_curves = series.iter().any(|series| series.marks.len() > 1);
        let when = if has_curves { "during training" } else { "at the end of training" };
        if !has_curves {
            series = self.series(Stroke::MarkersOnly, |logs| {
                let ends = logs.point.stat(&cost.column).zip(logs.point.stat(&metric.column));
                ends.map(|(spent, y)| Mark { x: spent.mean / cost.scale, y }).into_iter().collect()
            });
        }
        // A run on one rank sends nothing, and has no place on that axis.
        series.retain(|series| series.marks.iter().any(|mark| mark.x > 0.0));
        let logarithmic =
            spans(20.0, series.iter().filter_map(|series| series.marks.last()).map(|mark| mark.x));
        let x = Scale { logarithmic, from_zero: has_curves, ..Scale::labelled(cost.axis_label()) };
        let caption =
            format!("{} against {}, {when}.{}", metric.name(), cost.name().to_lowercase(), self.omitted);
        let chart = Chart { x, y: Scale::labelled(metric.axis_label()), series };
        figures.add_chart(COST_SECTION, &format!("{}-over-{cost_name}", metric.column), caption, chart);
    }
}
