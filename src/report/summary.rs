//! The tables of a report.

use itertools::Itertools;

use super::baseline::Baseline;
use super::design::{Design, Point};
use super::finding::Ranking;
use super::inference::Estimate;
use super::run_table::RunRow;
use super::stat::rounded;
use super::table::Table;
use super::trainers::{self, MODEL};

/// Starts a table with a row per point: the settings that vary, and the number of finished runs.
fn by_point(design: &Design) -> Table {
    let mut table = Table::default();
    let trial = design.runs.is_search().then_some("trial");
    for key in trial.into_iter().chain(design.varying_keys()) {
        table.push_column(key, design.points.iter().map(|point| point.setting(key).to_owned()));
    }
    table.label_columns = table.header.len();
    table.push_column("n", design.points.iter().map(|point| point.finished().count().to_string()));
    table
}

/// Counts runs by their status, as in "1 failed, 2 pending".
pub fn statuses<'a>(runs: impl Iterator<Item = &'a RunRow>) -> String {
    let states = runs.map(|run| run.text("status")).sorted();
    states.dedup_with_count().map(|(count, state)| format!("{count} {state}")).join(", ")
}

fn not_done(point: &Point) -> String {
    statuses(point.runs.iter().copied().filter(|run| !run.is_done()))
}

/// Adds a column of the estimates' intervals, unless none has one.
pub fn push_intervals(table: &mut Table, estimates: &[Option<Estimate>], format: impl Fn(f64) -> String) {
    let intervals = estimates.iter().map(|&estimate| estimate?.interval).collect_vec();
    if intervals.iter().any(Option::is_some) {
        let text = |interval: &Option<[f64; 2]>| interval.map(|ends| ends.map(&format).join(" to "));
        table
            .push_column("95% interval", intervals.iter().map(|interval| text(interval).unwrap_or_default()));
    }
}

pub fn for_reading(design: &Design, baseline: Option<&Baseline>) -> Table {
    let mut table = results(design, baseline);
    if design.runs.rows.iter().any(|run| !run.is_done()) {
        table.push_column("Not done", design.points.iter().map(not_done));
    }
    table
}

/// Each point's settings and results.
pub fn results(design: &Design, baseline: Option<&Baseline>) -> Table {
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
            push_intervals(&mut table, &baseline.estimates(), |ratio| format!("{ratio:.2}"));
            if baseline.has_efficiency() {
                let percentage = |efficiency| format!("{:.0}", 100.0 * efficiency);
                table.push_numbers("Efficiency (%)", baseline.efficiencies(), percentage);
            }
        }
    }
    table
}

fn number(number: f64) -> String {
    rounded(number).to_string()
}

/// Adds the columns `<name>_low` and `<name>_high`.
fn push_ends(table: &mut Table, name: &str, estimates: &[Option<Estimate>]) {
    for (end, suffix) in ["low", "high"].iter().enumerate() {
        let ends = estimates.iter().map(|&estimate| Some(estimate?.interval?[end]));
        table.push_numbers(&format!("{name}_{suffix}"), ends.collect(), number);
    }
}

pub fn for_programs(design: &Design, baseline: Option<&Baseline>, ranking: Option<&Ranking>) -> Table {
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
        push_ends(&mut table, "speedup", &baseline.estimates());
    }
    if let Some(ranking) = ranking {
        table.push_numbers(
            "rank",
            ranking.places().iter().map(|&place| Some(place? as f64)).collect(),
            number,
        );
        table.push_numbers("gap", ranking.gaps.iter().map(|&gap| Some(gap?.value)).collect(), number);
        push_ends(&mut table, "gap", &ranking.gaps);
    }
    table
}

/// The runs that are not done, where the table says why.
pub fn errors(design: &Design) -> Table {
    let columns = [vec!["run_id"], design.varying_keys(), vec!["seed", "status", "error"]].concat();
    let columns = columns.into_iter().unique().collect_vec();
    let mut table = Table::new(&columns, columns.len());
    let runs = design.runs.rows.iter().filter(|run| !run.is_done() && !run.text("error").is_empty());
    table.rows = runs.map(|run| columns.iter().map(|column| run.text(column).to_owned()).collect()).collect();
    table
}

/// The settings that are no axes, and what the runs ran on.
pub fn fixed_settings(design: &Design) -> Table {
    let mut table = Table::new(&["Setting", "Value"], 2);
    let runs = design.runs;
    let axes = design.varying_keys();
    let values = |key: &str| {
        if runs.values(MODEL).len() == 1 || !trainers::is_part_of_trainer(runs, key) {
            return runs.values(key).join(", ");
        }
        let pairs = runs.rows.iter().map(|run| (run.text(key), run.text(MODEL))).unique();
        pairs
            .filter(|(cell, _)| !cell.is_empty())
            .map(|(cell, trainer)| format!("{cell} ({trainer})"))
            .join(", ")
    };
    let shared = runs.settings().filter(|key| !axes.contains(key)).map(|key| (key, values(key)));
    let environment = ["seed", "hosts", "cpu", "build", "corpus_digest"]
        .map(|column| (column, runs.finished_values(column).join(", ")));
    let rows = shared.chain(environment).map(|(column, values)| vec![column.to_owned(), values]);
    table.rows = rows.filter(|row| !row[1].is_empty()).collect();
    table
}
