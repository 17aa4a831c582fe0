//! Joins the runs of several tables into one experiment, without looking at their inputs.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use super::run_table::{RunRow, RunTable};
use super::table::Table;
use crate::spec::{Catalog, Role, ValueType};

/// Adds the rows of `other`, and the columns that only it has.
pub fn append(runs: &mut RunTable, other: RunTable) {
    runs.columns = runs.columns.drain(..).chain(other.columns).unique().collect();
    runs.models = runs.models.drain(..).chain(other.models).unique_by(|model| model.name).collect();
    runs.rows.extend(other.rows);
}

/// Keeps one row of each run: the first that is finished, or else the first that has begun. If `auto` resolved
/// differently on two machines, one id stands for two results, and both are kept.
pub fn drop_repeats(runs: &mut RunTable) {
    const RESOLVED_FROM_AUTO: [&str; 3] = ["threads", "replicas", "period_words"];
    let progress = |run: &RunRow| (run.is_done(), run.text("status") != "pending");
    let differ =
        |a: &RunRow, b: &RunRow| RESOLVED_FROM_AUTO.iter().any(|column| a.text(column) != b.text(column));
    let mut places: HashMap<String, Vec<usize>> = HashMap::new();
    for run in std::mem::take(&mut runs.rows) {
        let with_its_id = places.entry(run.text("run_id").to_owned()).or_default();
        let is_repeat_of = |kept: &RunRow| !(kept.is_done() && run.is_done() && differ(kept, &run));
        match with_its_id.iter().copied().find(|&place| is_repeat_of(&runs.rows[place])) {
            Some(place) if progress(&run) > progress(&runs.rows[place]) => runs.rows[place] = run,
            Some(_) => {}
            None => {
                with_its_id.push(runs.rows.len());
                runs.rows.push(run);
            }
        }
    }
}

/// Gives one spelling to paths that led to the same content, as they do on two machines.
pub fn unify_paths(catalog: &Catalog, mut runs: Vec<&mut RunRow>) {
    for key in &catalog.keys {
        // Runs that agree in one of these columns read the same content. Older tables lack `input_digest`.
        let proofs: &[&str] = match (key.role, key.split().0) {
            (Role::Input, "corpus") => &["input_digest", "run_id", "corpus_digest"],
            (Role::Input, _) => &["input_digest", "run_id"],
            (_, "eval") => &["eval_digest"],
            _ => &[],
        };
        let mut with_paths = runs.iter_mut().map(|run| &mut **run).collect_vec();
        with_paths.retain(|run| !proofs.is_empty() && is_path(key.value_type, run.text(key.name)));
        for proof in proofs {
            unify(&mut with_paths, key.name, proof);
        }
    }
}

fn is_path(value_type: ValueType, cell: &str) -> bool {
    match value_type {
        ValueType::Path => !cell.is_empty(),
        ValueType::List(item) => is_path(*item, cell),
        ValueType::Either(names, other) => {
            names.canonical(&cell.into(), Path::new("")).is_none() && is_path(*other, cell)
        }
        _ => false,
    }
}

fn unify(runs: &mut [&mut RunRow], key: &str, proof: &str) {
    let mut first_with = HashMap::new();
    for index in 0..runs.len() {
        let content = runs[index].text(proof);
        let first = *first_with.entry(content.to_owned()).or_insert(index);
        let [kept, other] = [first, index].map(|index| runs[index].text(key).to_owned());
        if !content.is_empty() && kept != other {
            // Every use of the path changes, so that runs without a digest yet follow the others.
            for run in runs.iter_mut().filter(|run| run.text(key) == other) {
                run.set(key, kept.clone());
            }
        }
    }
}

/// The joined table, in the form of `runs.csv`.
pub fn table(runs: &RunTable) -> Table {
    let mut table = Table::default();
    for column in &runs.columns {
        table.push_column(column, runs.rows.iter().map(|run| run.text(column).to_owned()));
    }
    table
}
