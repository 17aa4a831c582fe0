//! The course of training: a curve per point, averaged over its seeds.

use itertools::Itertools;

use super::curve::curve;
use super::selection::{Family, families, spread_evenly};
use super::{COURSE, Gallery, spans};
use crate::report::chart::{Chart, MAX_SERIES, Mark, Scale, Series, Stroke};
use crate::report::design::{Design, Point};
use crate::report::logs::{Log, SCORES, SYNCS};
use crate::report::metric::Metric;
use crate::report::numbers::Stat;
use crate::spec::MetricKind as Kind;

const COST: &str = "Quality against its cost";
/// Enough syncs to show a schedule's pattern, and few enough to tell apart.
const SCHEDULE_SYNCS: usize = 64;
const MAX_SCHEDULES: usize = 4;

/// A point's logs, one of each kind per run.
struct Course<'a> {
    label: String,
    point: &'a Point<'a>,
    syncs: Vec<Log>,
    scores: Vec<Log>,
}

struct Plots<'a> {
    courses: Vec<Course<'a>>,
    thinned: String,
}

pub fn draw(gallery: &mut Gallery, design: &Design) {
    let has_begun = |point: &Point| point.runs.iter().any(|run| run.text("status") != "pending");
    let (families, thinned) = families(design, has_begun, None, MAX_SERIES);
    let courses = families.into_iter().map(|family| Course::read(gallery, design, family)).collect();
    let plots = Plots { courses, thinned };

    let logs = plots.courses.iter().flat_map(|course| course.syncs.iter().chain(&course.scores));
    let logged = logs.flat_map(Log::names).chain(design.metrics.iter().map(|metric| metric.column.as_str()));
    let metrics = logged.unique().filter_map(|column| Metric::named(design.runs, column)).collect_vec();
    for metric in &metrics {
        if metric.column == "words_per_s" || metric.kind == Kind::Loss {
            plots.over_time(gallery, metric);
        }
    }
    let most_syncs = plots.courses.iter().filter_map(|course| course.syncs.first()).map(|log| log.rows).max();
    plots.schedule(gallery, "words_synced-per-sync", most_syncs.unwrap_or(0).min(SCHEDULE_SYNCS));
    if let Some(syncs) = most_syncs.filter(|&syncs| syncs > SCHEDULE_SYNCS) {
        plots.schedule(gallery, "words_synced-whole-run", syncs);
    }
    for (cost, name) in [("train_s", "time"), ("bytes_sent", "bytes")] {
        for (metric, cost) in metrics
            .iter()
            .filter(|metric| metric.is_quality())
            .cartesian_product(Metric::named(design.runs, cost))
        {
            plots.against_cost(gallery, metric, &cost, name);
        }
    }
}

impl<'a> Course<'a> {
    fn read(gallery: &mut Gallery, design: &'a Design, Family { mut label, members }: Family) -> Self {
        let point = &design.points[members[0]];
        // Unfinished logs differ in length and cannot be averaged, so one stands in until a run is done.
        let mut runs = point.finished().collect_vec();

        if let Some(run) = point.runs.iter().find(|run| runs.is_empty() && run.text("status") != "pending") {
            runs.push(run);
            label = format!("{label} ({})", run.text("status")).trim().to_owned();
        }
        let wanted = |name: &str| {
            ["elapsed_s", "words", "words_synced"].contains(&name)
                || Metric::named(design.runs, name).is_some()
        };
        let [mut syncs, scores] = [SYNCS, SCORES].map(|file| {
            let logs =
                runs.iter().map(|run| gallery.or_fault(Log::read(&design.runs.file_of(run, file), wanted)));
            logs.filter(|log| log.rows > 0).collect_vec()
        });
        syncs.iter_mut().for_each(|log| log.accumulate("bytes_sent"));
        Self { label, point, syncs, scores }
    }
}

impl Plots<'_> {
    fn series(&self, stroke: Stroke, marks: impl Fn(&Course) -> Vec<Mark>) -> Vec<Series> {
        let courses = self.courses.iter().enumerate();
        courses
            .map(|(rank, course)| Series { label: course.label.clone(), rank, stroke, marks: marks(course) })
            .collect()
    }

    fn over_time(&self, gallery: &mut Gallery, metric: &Metric) {
        let series = self.series(Stroke::Line, |course| {
            let marks = curve(&course.syncs, "elapsed_s", 1.0, metric).into_iter();
            marks.map(|mark| Mark { y: Stat::exact(mark.y.mean), ..mark }).collect()
        });
        let x = Scale::starting_at_zero("Training time (s)");
        let y = Scale { from_zero: metric.is_speed(), ..Scale::labelled(metric.axis_label()) };
        let caption = format!("{} over time, as the mean over seeds.{}", metric.name(), self.thinned);
        gallery.add_chart(COURSE, &format!("{}-over-time", metric.column), caption, Chart { x, y, series });
    }

    /// Shows the first `syncs` syncs. Where they are too many to draw, the largest of each few stands for them.
    fn schedule(&self, gallery: &mut Gallery, name: &str, syncs: usize) {
        let few = syncs.div_ceil(SCHEDULE_SYNCS).next_power_of_two();
        let mut series = self.series(Stroke::Line, |course| {
            let covered = course.syncs.first().map_or(&[][..], |log| log.column("words_synced"));
            let largest = covered[..syncs.min(covered.len())]
                .chunks(few)
                .map(|rows| rows.iter().copied().fold(f64::NAN, f64::max));
            let numbered = (1..).step_by(few).zip(largest).filter(|(_, rows)| rows.is_finite());
            numbered.map(|(sync, rows)| Mark { x: f64::from(sync), y: Stat::exact(rows) }).collect()
        });
        series.retain(|series| !series.marks.is_empty());
        let schedule = |series: &Series| series.marks.iter().map(|mark| mark.y.mean.to_bits()).collect_vec();
        let count = series.len();
        let mut series =
            spread_evenly(series.into_iter().unique_by(schedule).collect(), MAX_SCHEDULES).collect_vec();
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
        let ticks = (1..=syncs)
            .filter(|sync| *sync == 1 || sync % step == 0)
            .map(|sync| (sync as f64, sync.to_string()));
        let x = Scale { ticks: ticks.collect(), ..Scale::labelled("Sync") };
        let which = if few == 1 { "each".into() } else { format!("the largest of every {few}") };
        let caption =
            format!("Words covered by {which} of syncs 1 to {syncs}, for one seed.{remark}{}", self.thinned);
        gallery.add_chart(COURSE, name, caption, Chart { x, y, series });
    }

    /// Curves if the quality was logged during training, and otherwise each point's end.
    fn against_cost(&self, gallery: &mut Gallery, metric: &Metric, cost: &Metric, cost_name: &str) {
        let logged_cost = if cost.kind == Kind::Duration { "elapsed_s" } else { &cost.column };
        let mut series = self.series(Stroke::Line, |course| {
            let logs = if metric.kind == Kind::Score { &course.scores } else { &course.syncs };
            curve(logs, logged_cost, cost.scale, metric)
        });
        let has_curves = series.iter().any(|series| series.marks.len() > 1);
        let when = if has_curves { "during training" } else { "at the end of training" };
        if !has_curves {
            series = self.series(Stroke::MarkersOnly, |course| {
                let ends = course.point.stat(&cost.column).zip(course.point.stat(&metric.column));
                ends.map(|(spent, y)| Mark { x: spent.mean / cost.scale, y }).into_iter().collect()
            });
        }
        // A run on one rank sends nothing, and has no place on that axis.
        series.retain(|series| series.marks.iter().any(|mark| mark.x > 0.0));
        let logarithmic =
            spans(20.0, series.iter().filter_map(|series| series.marks.last()).map(|mark| mark.x));
        let x = Scale { logarithmic, from_zero: has_curves, ..Scale::labelled(cost.axis_label()) };
        let caption =
            format!("{} against {}, {when}.{}", metric.name(), cost.name().to_lowercase(), self.thinned);
        let chart = Chart { x, y: Scale::labelled(metric.axis_label()), series };
        gallery.add_chart(COST, &format!("{}-over-{cost_name}", metric.column), caption, chart);
    }
}
