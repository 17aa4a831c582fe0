//! Lines up the runs of external programs with those of our own models, so that they share axes.

use itertools::Itertools;

use super::condition::Condition;
use super::run_table::RunTable;

pub const MODEL: &str = "model";
const PROGRAM: &str = "external.program";
const OPTIONS: &str = "external.options.";

/// Makes each program a value of `model`, and moves each option to the one key of our models that has its name.
/// So `external.options.dim` and `word2vec.dim` become one axis. Gives a note on the options that moved.
pub fn align(runs: &mut RunTable) -> Option<String> {
    let own_models = runs.values(MODEL);
    let own_key = |option: &str| {
        let name = option.strip_prefix(OPTIONS)?;
        let keys = own_models.iter().map(|model| format!("{model}.{name}"));
        keys.filter(|key| runs.columns.contains(key) && !key.starts_with("external.")).exactly_one().ok()
    };
    let options =
        runs.columns.iter().filter_map(|column| Some((column.clone(), own_key(column)?))).collect_vec();
    let program = (PROGRAM.to_owned(), MODEL.to_owned());
    for (from, to) in options.iter().chain([&program]) {
        for run in &mut runs.rows {
            let cell = run.set(from, String::new());
            if !cell.is_empty() {
                run.set(to, cell);
            }
        }
        runs.columns.retain(|column| column != from);
    }
    for searched in runs.search.iter_mut().flat_map(|search| &mut search.space) {
        if let Some((_, to)) = options.iter().find(|(from, _)| *from == searched.key) {
            searched.key.clone_from(to);
        }
    }
    let moved = options.iter().map(|(from, to)| format!("{from} as {to}")).join(", ");
    (!moved.is_empty()).then(|| format!("The report shows {moved}."))
}

/// The same condition, on runs that are aligned.
pub fn aligned(condition: &Condition) -> Condition {
    let column = if condition.column == PROGRAM { MODEL } else { &condition.column };
    Condition { column: column.into(), value: condition.value.clone() }
}

/// Whether only some trainers have this key, and none of them varies it. It is then no axis.
pub fn is_part_of_trainer(runs: &RunTable, key: &str) -> bool {
    let pairs = runs.rows.iter().map(|run| (run.text(MODEL), run.text(key))).unique().collect_vec();
    pairs.iter().any(|(_, cell)| cell.is_empty()) && pairs.iter().map(|(trainer, _)| trainer).all_unique()
}
