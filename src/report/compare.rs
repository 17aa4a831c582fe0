//! A comparison with an earlier `runs.csv`, point by point.

use std::path::Path;

use itertools::Itertools;

use super::design::{Design, Point};
use super::notes::ENVIRONMENT;
use super::quantity::short_form;
use super::run_table::{RUNS_CSV, RunTable};
use super::table::Table;
use crate::spec::Catalog;

/// `place` is the file, its folder, or a results folder that holds an experiment called `name`.
pub fn read_earlier(catalog: &'static Catalog, place: &Path, name: &str) -> anyhow::Result<RunTable> {
    let inside = [place.join(name).join(RUNS_CSV), place.join(RUNS_CSV)];
    RunTable::read(catalog, inside.iter().find(|path| path.is_file()).map_or(place, |path| path))
}

/// Points are matched on what varies on either side, so that a changed default or path does not part them.
fn matching_keys<'a>(design: &Design<'a>, earlier: &RunTable) -> Vec<&'a str> {
    let varying = design.varying_keys();
    let shared = design.runs.settings().filter(|key| earlier.settings().contains(key));
    shared.filter(|key| varying.contains(key) || earlier.values(key).len() > 1).collect()
}

pub fn table(design: &Design, earlier: &RunTable) -> anyhow::Result<Table> {
    let matching = matching_keys(design, earlier);
    let shown = design.varying_keys();
    let earlier_by_settings =
        earlier.rows.iter().into_group_map_by(|run| matching.iter().map(|key| run.text(key)).collect_vec());
    let mut table =
        Table::new(&[&shown[..], &["Result", "Earlier", "Now", "Change (%)"]].concat(), shown.len() + 1);
    let mut matched = false;
    for point in &design.points {
        let settings = matching.iter().map(|key| point.setting(key)).collect_vec();
        let twin = Point {
            levels: Vec::new(),
            runs: earlier_by_settings.get(&settings).cloned().unwrap_or_default(),
        };
        matched |= !twin.runs.is_empty();
        for metric in &design.metrics {
            let [before, now] = [&twin, point].map(|point| point.stat(&metric.column));
            let decimals = metric.decimals(before.into_iter().chain(now));
            let change =
                before.zip(now).map(|(before, now)| 100.0 * (now.mean - before.mean) / before.mean.abs());
            let change = change.filter(|change| change.is_finite()).map(|change| format!("{change:+.1}"));
            let figures =
                [metric.format(before, decimals), metric.format(now, decimals), change.unwrap_or_default()];
            let labels = shown.iter().map(|key| point.setting(key).to_owned()).chain([metric.heading()]);
            table.rows.push(labels.chain(figures).collect());
        }
    }
    anyhow::ensure!(
        matched,
        "--against: no earlier run has the same {} as one of {}",
        matching.join(", "),
        design.runs.name
    );
    Ok(table)
}

/// What else changed since the earlier runs.
pub fn differences(design: &Design, earlier: &RunTable) -> Option<String> {
    let matching = matching_keys(design, earlier);
    let unmatched = design.runs.settings().filter(|key| !matching.contains(key));
    let changes = unmatched.chain(ENVIRONMENT.map(|(column, _)| column)).filter_map(|column| {
        let [before, now] = [earlier, design.runs].map(|runs| runs.finished_values(column));
        let shown = |values: &[&str]| short_form(&values.join(" or "));
        (before != now).then(|| format!("{column} was {} and is {}", shown(&before), shown(&now)))
    });
    let changes = changes.format("; ").to_string();
    (!changes.is_empty()).then(|| format!("Since the earlier runs: {changes}."))
}
