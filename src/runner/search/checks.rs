//! What can be checked of a search's space before any trial starts.

use super::trials::{Planning, Trials};
use crate::runner::plan::check_nothing_is_ignored;

/// Enough random points to meet every combination of choices that a search could hope to tune.
const POINTS_TRIED: usize = 1000;

/// Plans every choice and both ends of every range, so that a missing file or a refused value is found now.
pub fn check_extremes(trials: &Trials, planning: &mut Planning) -> anyhow::Result<()> {
    let space = &trials.study.space;
    for (index, dimension) in space.iter().enumerate() {
        for value in dimension.domain.extremes() {
            let mut values = vec![None; space.len()];
            values[index] = Some(value);
            if let Some(runs) = trials.study.runs_with(&values) {
                let planned = check_nothing_is_ignored(&runs[0])
                    .and_then(|()| planning.planner.plan_run(&runs[0], String::new(), planning.observer));
                planned.map_err(|error| dimension.origin.error(format!("{error:#}")))?;
            }
        }
    }
    Ok(())
}

/// Whether some trial of the study could have a value for this key.
pub fn can_draw(trials: &Trials, key: &str) -> bool {
    let Some(index) = trials.study.space.iter().position(|dimension| dimension.key.name == key) else {
        return false;
    };
    let proposer = trials.proposer();
    let mut points = proposer.proposals(&[], &[], |_| Vec::new()).take(POINTS_TRIED);
    points.any(|positions| trials.snap(&positions).1[index].is_some())
}
