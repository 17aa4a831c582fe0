//! Tells apart runs whose written settings agree, but which differ in more than their seed.

use itertools::Itertools;

use super::run_table::{RunRow, RunTable};

/// What `auto` came to, and which release and content a run used. The order is that in which they are tried.
pub const RESOLVED: [&str; 8] = [
    "threads",
    "replicas",
    "period_s",
    "period_words",
    "revision",
    "input_digest",
    "corpus_digest",
    "eval_digest",
];
/// These separate two runs only when nothing else does, and both have the same seed.
const LAST_RESORTS: [&str; 2] = ["build", "run_id"];

pub fn dividing_columns(runs: &RunTable) -> impl Iterator<Item = &str> {
    let coverages = runs.columns.iter().map(String::as_str).filter(|name| name.starts_with("coverage."));
    RESOLVED.into_iter().chain(coverages).chain(LAST_RESORTS)
}

/// The cell that all of the runs have, where they have one. It is empty if they disagree.
pub fn shared_cell<'a>(runs: &[&'a RunRow], column: &str) -> &'a str {
    let known = runs.iter().map(|run| run.text(column)).filter(|cell| !cell.is_empty());
    known.dedup().exactly_one().unwrap_or_default()
}

/// Divides runs that are alike so far by their cells in `column`. Gives each part with its cell.
pub fn divide<'a>(runs: &[&'a RunRow], column: &str) -> Vec<(&'a str, Vec<&'a RunRow>)> {
    let known =
        runs.iter().map(|run| run.text(column)).filter(|cell| !cell.is_empty()).unique().collect_vec();
    if known.len() < 2 || LAST_RESORTS.contains(&column) && !repeats_a_seed(runs) {
        // An id that separates nothing is left out, or each point would be a series of its own in plots.
        let cell = if column == "run_id" { "" } else { shared_cell(runs, column) };
        return vec![(cell, runs.to_vec())];
    }
    // An unfinished run enters no mean, so it may stand anywhere. A finished one must not be guessed at.
    let cell_of = |run: &&'a RunRow| match run.text(column) {
        "" if !run.is_done() => known[0],
        cell => cell,
    };
    let cells = runs.iter().map(cell_of).unique();
    cells.map(|cell| (cell, runs.iter().copied().filter(|run| cell_of(run) == cell).collect())).collect()
}

fn repeats_a_seed(runs: &[&RunRow]) -> bool {
    let seeds = runs.iter().filter(|run| run.is_done()).map(|run| run.text("seed"));
    !seeds.filter(|seed| !seed.is_empty()).all_unique()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::run_table::places;

    /// Each run is its id, status, seed and threads. Gives each part as its cell and its ids.
    fn parts(runs: &[[&str; 4]], column: &str) -> String {
        let row = |cells: &[&str; 4]| {
            let names = ["run_id", "status", "seed", "threads"].map(String::from);
            RunRow::new(places(&names), cells.map(String::from).into(), "".into())
        };
        let rows = runs.iter().map(row).collect_vec();
        let ids = |runs: Vec<&RunRow>| runs.iter().map(|run| run.text("run_id")).join("");
        let parts = divide(&rows.iter().collect_vec(), column).into_iter();
        parts.map(|(cell, runs)| format!("{cell}:{}", ids(runs))).join(" ")
    }

    #[test]
    fn an_unknown_cell_divides_nothing_and_is_not_guessed() {
        let runs = [
            ["a", "done", "1", "4"],
            ["b", "done", "2", ""],
            ["c", "pending", "3", ""],
            ["d", "done", "4", "8"],
        ];
        assert_eq!(parts(&runs[..3], "threads"), "4:abc");
        assert_eq!(parts(&runs, "threads"), "4:ac :b 8:d");
    }

    #[test]
    fn ids_part_only_finished_runs_of_one_seed() {
        let runs = [["a", "done", "1", "4"], ["b", "failed", "1", "4"], ["c", "done", "1", "4"]];
        assert_eq!(parts(&runs[..2], "run_id"), ":ab");
        assert_eq!(parts(&runs, "run_id"), "a:a b:b c:c");
    }
}
