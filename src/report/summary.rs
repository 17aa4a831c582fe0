//! The tables of a report.

use itertools::Itertools;

use super::baseline::Baseline;
use super::design::{Design, Point};
use super::stat::rounded;
use super::table::Table;

/// Starts a table with a row per point: the settings that vary, and the number of finished runs.
fn by_point(design: &Design) -> Table {
    let mut table = Table::default();
    for key in design.varying_keys() {
        table.push_column(key, design.points.iter().map(|point| point.setting(key).to_owned()));
    }
    table.label_columns = table.header.len();
    table.push_column("n", design.points.iter().map(|point| point.finished().count().to_string()));
    table
}

/// Counts the runs that are not done, as in "1 failed, 2 pending".
fn not_done(point: &Point) -> String {
    let states = point.runs.iter().filter(|run| !run.is_done()).map(|run| run.text("status")).sorted();
    states.dedup_with_count().map(|(count, state)| format!("{count} {state}")).join(", ")
}

pub fn for_reading(design: &Design, baseline: Option<&Baseline>) -> Table {
    let mut table = by_point(design);
    // A coverage that is an axis has its column already.
    let differs = |column: &str| {
        design.runs.finished_values(column).len() > 1 && !design.varying_keys().contains(&column)
    };
    for (index, metric) in design.metrics_with_coverage(differs).iter().enumerate() {
        let stats = design.points.iter().map(|point| point.stat(&metric.column)).collect_vec();
        let decimals = metric.decimals(stats.iter().flatten().copied());
        table.push_column(&metric.heading(), stats.iter().map(|&stat| metric.format(stat, decimals)));
        // The first metric is the speed that speed-ups compare.
        if let Some(baseline) = baseline.filter(|_| index == 0) {
            table.push_numbers("Speed-up", baseline.ratios(), |ratio| format!("{ratio:.2}"));
            if baseline.has_efficiency() {
                let percentage = |efficiency| format!("{:.0}", 100.0 * efficiency);
                table.push_numbers("Efficiency (%)", baseline.efficiencies(), percentage);
            }
        }
    }
    if design.runs.rows.iter().any(|run| !run.is_done()) {
        table.push_column("Not done", design.points.iter().map(not_done));
    }
    table
}

pub fn for_programs(design: &Design, baseline: Option<&Baseline>) -> Table {
    let number = |number: f64| rounded(number).to_string();
    let mut table = by_point(design);
    table.push_column("not_done", design.points.iter().map(not_done));
    let stats = |column: &str| design.points.iter().map(|point| point.stat(column)).collect_vec();
    let means = |column: &str| stats(column).into_iter().map(|stat| Some(stat?.mean)).collect();
    for metric in &design.metrics {
        table.push_numbers(&format!("{}_mean", metric.column), means(&metric.column), number);
        let std_devs = stats(&metric.column).into_iter().map(|stat| stat?.std_dev).collect();
        table.push_numbers(&format!("{}_sd", metric.column), std_devs, number);
        if let Some(coverage) = metric.coverage().map(|coverage| coverage.column) {
            table.push_numbers(&format!("{coverage}_mean"), means(&coverage), number);
        }
    }
    if let Some(baseline) = baseline {
        table.push_numbers("speedup", baseline.ratios(), number);
        table.push_numbers("efficiency", baseline.efficiencies(), number);
    }
    table
}

/// The runs that are not done, those with an error first.
pub fn unfinished(design: &Design) -> Table {
    let columns = [vec!["run_id"], design.varying_keys(), vec!["seed", "status", "error"]].concat();
    let columns = columns.into_iter().unique().collect_vec();
    let mut table = Table::new(&columns, columns.len());
    let runs = design.runs.rows.iter().filter(|run| !run.is_done());
    let runs = runs.sorted_by_key(|run| run.text("error").is_empty());
    table.rows = runs.map(|run| columns.iter().map(|column| run.text(column).to_owned()).collect()).collect();
    table
}

/// The settings that are no axes, and what the runs ran on.
pub fn fixed_settings(design: &Design) -> Table {
    let mut table = Table::new(&["Setting", "Value"], 2);
    let runs = design.runs;
    let axes = design.varying_keys();
    let shared = runs.settings().filter(|key| !axes.contains(key)).map(|key| (key, runs.values(key)));
    let environment = ["seed", "hosts", "cpu", "build", "corpus_digest"]
        .map(|column| (column, runs.finished_values(column)));
    let rows = shared.chain(environment).map(|(column, values)| vec![column.to_owned(), values.join(", ")]);
    table.rows = rows.filter(|row| !row[1].is_empty()).collect();
    table
}
