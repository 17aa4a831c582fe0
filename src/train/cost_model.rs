//! Decides how many leading rows are worth keeping from one sync to the next.
//!
//! The question is the same for a rank's workers and for the ranks, and both are called *holders* here. A row that
//! is kept is merged only on its turn in the schedule, but the result then goes to every holder. Any other row is
//! fetched and merged in every period in which a holder touches it, but only for that holder. So keeping pays for
//! frequent rows, and pays less the more holders there are.

use super::row_model::Workload;
use crate::sync::{BLOCK_ROWS, SyncSchedule};

/// Fetching any rows at all costs this for each word, to find out which they are. Costs count moves of one row.
const OVERHEAD_PER_WORD: f64 = 0.1;

pub struct Holders {
    pub count: usize,
    /// The words that they train on together, over the run.
    pub words: f64,
    /// The cost of fetching a row for a period and merging it afterwards.
    pub fetch_cost: f64,
}

/// The chance that a row is touched at all, if it is expected to be touched this many times.
fn chance_of_any(touches: f64) -> f64 {
    -libm::expm1(-touches)
}

/// For each block of `rows` in both matrices, its number of rows and the touch rate of its first.
fn blocks(work: &Workload, rows: std::ops::Range<usize>) -> impl Iterator<Item = (f64, f64)> {
    let of_both = |row| {
        work.touch_rates.iter().filter_map(move |rates| {
            Some(((rates.len().checked_sub(row)?).min(BLOCK_ROWS) as f64, f64::from(*rates.get(row)?)))
        })
    };
    rows.step_by(BLOCK_ROWS).flat_map(of_both)
}

/// The number of leading rows with the least cost, among the multiples of 64 up to `limit`, and all rows if it allows.
pub fn rows_worth_keeping(
    work: &Workload,
    schedule: &SyncSchedule,
    syncs: u64,
    holders: &Holders,
    limit: usize,
) -> usize {
    let count = holders.count as f64;
    let copies = |touches: f64, periods: f64| count * periods * chance_of_any(touches / count / periods);
    let mut saving = 0.0;
    let mut best = (0.0, 0);
    let all = work.most_rows();
    let end = if limit >= all { all } else { limit / BLOCK_ROWS * BLOCK_ROWS };
    for first in (0..end).step_by(BLOCK_ROWS) {
        let merges = (syncs as f64 / schedule.interval_of(first) as f64).max(1.0);
        for (rows, rate) in blocks(work, first..first + 1) {
            let touches = rate * holders.words;
            let kept = copies(touches, merges) + count * merges * chance_of_any(touches / merges);
            saving += rows * (holders.fetch_cost * copies(touches, syncs as f64) - kept);
        }
        let rows = end.min(first + BLOCK_ROWS);
        let total = saving + if rows == all { OVERHEAD_PER_WORD * holders.words } else { 0.0 };
        if total >= best.0 {
            best = (total, rows);
        }
    }
    best.1
}

/// How many distinct rows from `first_row` on, in both matrices, this many words are expected to touch.
pub fn rows_touched(work: &Workload, first_row: usize, words: f64) -> f64 {
    blocks(work, first_row..work.most_rows()).map(|(rows, rate)| rows * chance_of_any(rate * words)).sum()
}
