//! The tables of a report.

use itertools::Itertools;

use super::baseline::{Baseline, Gain};
use super::design::{Design, Point};
use super::numbers::rounded;
use super::table::Table;

/// A row per point, so far with the settings that vary.
fn by_point(design: &Design) -> Table {
    let mut table = Table::default();
    for key in design.varying_keys() {
        table.push_column(key, design.points.iter().map(|point| point.setting(key).to_owned()));
    }
    table.label_columns = table.header.len();
    table.push_column("n", design.points.iter().map(|point| point.finished().count().to_string()));
    table
}

/// As in "1 failed, 2 pending".
fn shortfall(point: &Point) -> String {
    let states = point.runs.iter().filter(|run| !run.is_done()).map(|run| run.text("status")).sorted();
    states.dedup_with_count().map(|(count, state)| format!("{count} {state}")).join(", ")
}

fn gains(baseline: &Baseline, cell: impl Fn(&Gain) -> Option<String>) -> impl Iterator<Item = String> {
    baseline.gains.iter().map(move |gain| gain.as_ref().and_then(&cell).unwrap_or_default())
}

pub fn for_reading(design: &Design, baseline: Option<&Baseline>) -> Table {
    let mut table = by_point(design);
    for (index, metric) in design.metrics.iter().enumerate() {
        let stats = design.points.iter().map(|point| point.stat(&metric.column)).collect_vec();
        let decimals = metric.decimals(stats.iter().flatten().copied());
        table.push_column(&metric.heading(), stats.iter().map(|&stat| metric.format(stat, decimals)));
        if let Some(baseline) = baseline.filter(|_| index == 0) {
            table.push_column("Speed-up", gains(baseline, |gain| Some(format!("{:.2}", gain.speedup.mean))));
            if baseline.has_efficiency() {
                let percentage = |gain: &Gain| Some(format!("{:.0}", 100.0 * gain.efficiency()?));
                table.push_column("Efficiency (%)", gains(baseline, percentage));
            }
        }
    }
    if design.runs.rows.iter().any(|run| !run.is_done()) {
        table.push_column("Not done", design.points.iter().map(shortfall));
    }
    table
}

pub fn for_programs(design: &Design, baseline: Option<&Baseline>) -> Table {
    let number = |number: f64| rounded(number).to_string();
    let mut table = by_point(design);
    table.push_column("not_done", design.points.iter().map(shortfall));
    for metric in &design.metrics {
        for column in [metric.column.clone()].into_iter().chain(metric.coverage_column()) {
            let stats = design.points.iter().map(|point| point.stat(&column)).collect_vec();
            let means = stats.iter().map(|stat| stat.map(|stat| number(stat.mean)).unwrap_or_default());
            table.push_column(&format!("{column}_mean"), means);
            if column == metric.column {
                let spreads = stats.iter().map(|stat| stat.and_then(|stat| stat.spread).map(number));
                table.push_column(&format!("{column}_sd"), spreads.map(Option::unwrap_or_default));
            }
        }
    }
    if let Some(baseline) = baseline {
        table.push_column("speedup", gains(baseline, |gain| Some(number(gain.speedup.mean))));
        table.push_column("efficiency", gains(baseline, |gain| gain.efficiency().map(number)));
    }
    table
}

/// The runs that are not done, those with an error first.
pub fn unfinished(design: &Design) -> Table {
    let columns = [vec!["run_id"], design.varying_keys(), vec!["seed", "status", "error"]].concat();
    let mut table = Table::new(&columns, columns.len());
    let runs = design
        .runs
        .rows
        .iter()
        .filter(|run| !run.is_done())
        .sorted_by_key(|run| run.text("error").is_empty());
    table.rows = runs.map(|run| columns.iter().map(|column| run.text(column).to_owned()).collect()).collect();
    table
}

/// What all runs share, and what they ran on.
pub fn fixed_settings(design: &Design) -> Table {
    let mut table = Table::new(&["Setting", "Value"], 2);
    let runs = design.runs;
    let shared = runs.settings().map(|key| (key, runs.values(key))).filter(|(_, values)| values.len() == 1);
    let surroundings = ["seed", "hosts", "cpu", "build", "corpus_digest"]
        .map(|column| (column, runs.finished_values(column)));
    let rows = shared.chain(surroundings).map(|(column, values)| vec![column.to_owned(), values.join(", ")]);
    table.rows = rows.filter(|row| !row[1].is_empty()).collect();
    table
}
