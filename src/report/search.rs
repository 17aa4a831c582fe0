//! What a report must know of a search, beyond its rows.

use std::path::Path;

use itertools::Itertools;

use super::run_table::RunTable;
use crate::record::SearchRecord;

/// Gives a search's runs its record, and empties each searched key in the trials that it did not apply to.
/// They hold the spec's own value there, which would look like a draw. It returns `false` if the record is missing.
pub fn attach_record(runs: &mut RunTable, experiment_dir: &Path) -> bool {
    if !runs.is_search() {
        return true;
    }
    runs.search = SearchRecord::read(experiment_dir).ok().flatten();
    let Some(search) = &runs.search else { return false };
    let conditions = search
        .space
        .iter()
        .filter_map(|searched| Some((&searched.key, runs.catalog.key(&searched.key)?.condition?)));
    let conditions = conditions.collect_vec();
    for run in runs.rows.iter_mut().filter(|run| run.is_trial()) {
        let idle =
            conditions.iter().filter(|(_, condition)| !(condition.holds)(&|key| run.text(key).to_owned()));
        for (key, _) in idle.collect_vec() {
            run.set(key, String::new());
        }
    }
    true
}
