//! A comparison with an earlier `runs.csv`, point by point.

use std::path::Path;

use itertools::Itertools;

use super::design::{Design, Point};
use super::metric::ReportedMetric;
use super::notes::ENVIRONMENT;
use super::quantity::short_form;
use super::run_table::{RUNS_CSV, RunTable};
use super::stat::Stat;
use super::table::Table;
use super::unlike::RESOLVED;
use crate::spec::Catalog;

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

/// The earlier points that have the settings of `point`. If they are unlike each other, those that agree with
/// `point` on the `dividing` columns are preferred.
fn counterparts<'a>(
    point: &Point,
    earlier: &'a Design,
    matching: &[&str],
    dividing: &[&str],
) -> Vec<&'a Point<'a>> {
    let agrees = |other: &Point, key: &str| other.setting(key) == point.setting(key);
    let mut found = earlier.points.iter().collect_vec();
    found.retain(|other| matching.iter().all(|key| agrees(other, key)));
    for key in dividing {
        if found.iter().any(|other| other.has_results() && agrees(other, key)) {
            found.retain(|other| agrees(other, key));
        }
    }
    found
}

/// Has a row for each result of each pair of points. Unlike earlier runs get rows of their own.
pub fn table(design: &Design, earlier: &RunTable) -> anyhow::Result<Table> {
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
    let mut table = Table::new(&header, header.len() - 3);
    let mut matched = false;
    for point in &design.points {
        let found = counterparts(point, &earlier, &matching, &dividing);
        matched |= !found.is_empty();
        // A point without a counterpart is still listed.
        for other in found.into_iter().map(Some).pad_using(1, |_| None) {
            let mut labels = shown.iter().map(|key| point.setting(key).to_owned()).collect_vec();
            if which_earlier.is_some() {
                labels.push(other.map(|other| earlier.label(other, divides)).unwrap_or_default());
            }
            for metric in &metrics {
                let before = other.and_then(|other| other.stat(&metric.column));
                table.rows.push([&labels[..], &change(metric, before, point.stat(&metric.column))].concat());
            }
        }
    }
    let keys = matching.join(", ");
    anyhow::ensure!(matched, "--against: no earlier run has the same {keys} as one of {}", design.runs.name);
    Ok(table)
}

fn change(metric: &ReportedMetric, before: Option<Stat>, now: Option<Stat>) -> [String; 4] {
    let decimals = metric.decimals(before.into_iter().chain(now));
    let percent = before.zip(now).map(|(before, now)| 100.0 * (now.mean - before.mean) / before.mean.abs());
    let percent = percent.filter(|percent| percent.is_finite()).map(|percent| format!("{percent:+.1}"));
    let [before, now] = [before, now].map(|stat| metric.format(stat, decimals));
    [metric.heading(), before, now, percent.unwrap_or_default()]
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
