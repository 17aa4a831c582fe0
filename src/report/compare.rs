//! A comparison with an earlier `runs.csv`, point by point.

use std::path::Path;

use itertools::Itertools;

use super::design::{Design, Point};
use super::inference::Estimate;
use super::metric::ReportedMetric;
use super::notes::ENVIRONMENT;
use super::quantity::short_form;
use super::run_table::{RUNS_CSV, RunTable};
use super::table::Table;
use super::unlike::RESOLVED;
use crate::spec::{Catalog, MetricKind};

/// `place` is the file, its folder, or a results folder that holds an experiment called `name`.
pub fn read_earlier(catalog: &'static Catalog, place: &Path, name: &str) -> anyhow::Result<RunTable> {
    let inside = [place.join(name).join(RUNS_CSV), place.join(RUNS_CSV)];
    RunTable::read(catalog, inside.iter().find(|path| path.is_file()).map_or(place, |path| path))
}

/// Points are matched on what varies on either side, so that a changed default or path does not part them.
fn matching_keys<'a>(design: &Design<'a>, earlier: &RunTable) -> Vec<&'a str> {
    let varying = design.varying_keys();
    let shared = design.runs.decisive_settings().filter(|key| earlier.settings().contains(key));
    shared.filter(|key| varying.contains(key) || earlier.values(key).len() > 1).collect()
}

/// Of the earlier points that have the settings of `point`, prefers those that also agree on the `dividing` columns.
fn counterparts<'a>(point: &Point, mut found: Vec<&'a Point<'a>>, dividing: &[&str]) -> Vec<&'a Point<'a>> {
    let agrees = |other: &Point, key: &str| other.setting(key) == point.setting(key);
    for key in dividing {
        if found.iter().any(|other| other.has_results() && agrees(other, key)) {
            found.retain(|other| agrees(other, key));
        }
    }
    found
}

/// Each table has a row for each result of each pair of points. Unlike earlier runs get rows of their own.
pub struct Comparison {
    /// It gives a change only where that is more than noise.
    pub for_reading: Table,
    /// It gives every change as a number, beside its verdict.
    pub for_programs: Table,
}

pub fn tables(design: &Design, earlier: &RunTable) -> anyhow::Result<Comparison> {
    let matching = matching_keys(design, earlier);
    let earlier = Design::of(earlier);
    let divides = |axis: usize| earlier.axes[axis].keys.iter().all(|key| !matching.contains(key));
    let dividing = (0..earlier.axes.len()).filter(|&axis| divides(axis));
    let dividing = dividing.map(|axis| earlier.axes[axis].keys[0]).collect_vec();
    let metrics = design.metrics_with_coverage(|column| {
        ![design.runs, earlier.runs].iter().flat_map(|runs| runs.finished_values(column)).all_equal()
    });

    let shown = design.varying_keys();
    let which_earlier = (!dividing.is_empty()).then_some("Earlier runs");
    let header = [&shown, which_earlier.as_slice(), &["Result", "Earlier", "Now", "Change (%)"]].concat();
    let table = |more: &[&str]| Table::new(&[&header, more].concat(), header.len() - 3);
    let mut for_reading = table(&["95% interval (%)"]);
    let mut for_programs = table(&["Low (%)", "High (%)", "Verdict"]);
    let settings = |point: &Point| matching.iter().map(|key| point.setting(key).to_owned()).collect_vec();
    let by_settings = earlier.points.iter().into_group_map_by(|point| settings(point));
    let mut matched = false;
    for point in &design.points {
        let found = by_settings.get(&settings(point)).cloned().unwrap_or_default();
        let found = counterparts(point, found, &dividing);
        matched |= !found.is_empty();
        // A point without a counterpart is still listed.
        for other in found.into_iter().map(Some).pad_using(1, |_| None) {
            let mut labels = shown.iter().map(|key| point.setting(key).to_owned()).collect_vec();
            if which_earlier.is_some() {
                labels.push(other.map(|other| earlier.label(other, divides)).unwrap_or_default());
            }
            for metric in &metrics {
                let stats = [other, Some(point)].map(|point| point?.stat(&metric.column));
                let decimals = metric.decimals(stats.into_iter().flatten());
                let [before, now] = stats.map(|stat| metric.format(stat, decimals));
                let start = [&labels[..], &[metric.heading(), before, now]].concat();
                let change = other.and_then(|other| Change::of(metric, other, point));
                for_reading
                    .rows
                    .push([&start[..], &change.map(Change::for_reading).unwrap_or_default()].concat());
                for_programs
                    .rows
                    .push([&start[..], &change.map(Change::for_programs).unwrap_or_default()].concat());
            }
        }
    }
    let keys = matching.join(", ");
    anyhow::ensure!(matched, "--against: no earlier run has the same {keys} as one of {}", design.runs.name);
    Ok(Comparison { for_reading, for_programs })
}

#[derive(Clone, Copy)]
struct Change {
    /// The difference, in percent of the earlier mean. There is none if that was zero and this one is not.
    percent: Option<Estimate>,
    verdict: &'static str,
    is_real: bool,
}

impl Change {
    fn of(metric: &ReportedMetric, before: &Point, now: &Point) -> Option<Self> {
        let size = before.stat(&metric.column)?.mean.abs();
        let mut difference = now.sample(&metric.column).minus(&before.sample(&metric.column))?;
        // A coverage is counted, and has no noise.
        let is_exact = metric.kind == MetricKind::Detail;
        difference.interval = difference.interval.filter(|_| !is_exact);
        let (verdict, is_real) = match difference.differs_from_zero() {
            _ if difference.value == 0.0 => ("same", false),
            _ if is_exact => ("changed", true),
            None => ("too few runs", false),
            Some(false) => ("within noise", false),
            Some(true) if metric.gain(difference.value) > 0.0 => ("better", true),
            Some(true) => ("worse", true),
        };
        let percent = difference.map(|amount| if amount == 0.0 { 0.0 } else { 100.0 * amount / size });
        Some(Self { percent, verdict, is_real })
    }

    /// The change and the ends of its interval.
    fn numbers(self) -> [Option<String>; 3] {
        let interval = self.percent.and_then(|percent| percent.interval);
        let numbers = [
            self.percent.map(|percent| percent.value),
            interval.map(|ends| ends[0]),
            interval.map(|ends| ends[1]),
        ];
        numbers.map(|number| number.map(|number| format!("{number:+.1}")))
    }

    fn for_reading(self) -> [String; 2] {
        let [change, low, high] = self.numbers();
        let change = change.filter(|_| self.is_real).unwrap_or(self.verdict.into());
        [change, low.zip(high).map(|(low, high)| format!("{low} to {high}")).unwrap_or_default()]
    }

    fn for_programs(self) -> [String; 4] {
        let [change, low, high] = self.numbers().map(Option::unwrap_or_default);
        [change, low, high, self.verdict.into()]
    }
}

/// Says what else changed since the earlier runs.
pub fn differences(design: &Design, earlier: &RunTable) -> Option<String> {
    let matching = matching_keys(design, earlier);
    let unmatched = design.runs.settings().filter(|key| !matching.contains(key));
    // An empty result is unknown, where an empty setting is unset.
    let is_known =
        |column: &&str| [earlier, design.runs].iter().all(|runs| !runs.finished_values(column).is_empty());
    let results =
        ENVIRONMENT.map(|(column, ..)| column).into_iter().chain(RESOLVED).unique().filter(is_known);
    let changes = unmatched.chain(results).filter_map(|column| {
        let [before, now] = [earlier, design.runs].map(|runs| runs.finished_values(column));
        let shown = |values: &[&str]| short_form(&values.join(" or "));
        let is_same = before.iter().sorted().eq(now.iter().sorted());
        (!is_same).then(|| format!("{column} was {} and is {}", shown(&before), shown(&now)))
    });
    let changes = changes.format("; ").to_string();
    (!changes.is_empty()).then(|| format!("Since the earlier runs: {changes}."))
}
