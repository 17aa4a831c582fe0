//! The scores that a trial must reach early in its training to go on.
//!
//! Under a falling learning rate, a curve says little about how good trials rank among themselves. At first a high
//! rate leads, and in the middle its noise hides what it will gain at the end. The two effects cancel best between an
//! eighth and a quarter of the way, so only those points are checked, and only for clearly poor scores.

use itertools::Itertools;

use super::observation::Observation;
use crate::record::Check;

/// Each check's progress, and the fraction of the earlier trials that a trial may be behind there.
const CHECKS: [(f64, f64); 2] = [(0.125, 0.5), (0.25, 0.8)];
/// A trial also goes on if it is level with one of this many best finished trials, however slowly those started.
/// Until that many have finished, none is pruned.
const LEADERS: usize = 2;
/// Only the latest trials count, so that a draw takes no longer as the search grows.
const MOST_COMPARED: usize = 400;

/// In the bounds, as in the history, higher is better.
pub fn checks(history: &[&Observation]) -> Vec<Check> {
    let finished = history.iter().filter(|trial| trial.value().is_some());
    let leaders = finished.k_smallest_by(LEADERS, |a, b| a.best_first(b)).collect_vec();
    let bound = |index: usize, fraction: f64| {
        let score = |trial: &&Observation| trial.curve.get(index).copied();
        let of_leaders = leaders.iter().copied().filter_map(score).collect_vec();
        let latest = history.iter().rev().filter_map(score).take(MOST_COMPARED);
        let best_first = latest.sorted_by(|a, b| b.total_cmp(a)).collect_vec();
        let quantile = *best_first.get((fraction * best_first.len() as f64) as usize)?;
        (of_leaders.len() == LEADERS).then(|| of_leaders.into_iter().fold(quantile, f64::min))
    };
    let check = |(index, &(progress, fraction))| Check { progress, bound: bound(index, fraction) };
    CHECKS.iter().enumerate().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::super::observation::Outcome;
    use super::*;

    fn first_bound(trials: &[(f64, Outcome)]) -> Option<f64> {
        let trial = |&(early, outcome)| Observation { point: Vec::new(), curve: vec![early], outcome };
        let history = trials.iter().map(trial).collect_vec();
        checks(&history.iter().collect_vec())[0].bound
    }

    #[test]
    fn the_bound_is_the_median_unless_a_leader_started_below_that() {
        use Outcome::*;
        let trials = [
            (30.0, Finished(50.0)),
            (5.0, Pruned),
            (10.0, Pruned),
            (20.0, Finished(40.0)),
            (40.0, Finished(60.0)),
        ];
        assert_eq!(first_bound(&trials[..3]), None);
        assert_eq!(first_bound(&trials), Some(20.0));
        assert_eq!(first_bound(&[&trials[..], &[(8.0, Finished(70.0))]].concat()), Some(8.0));
    }
}
