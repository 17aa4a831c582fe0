//! Holds a finished sweep to its `[[expect]]` tables.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Plan, PlannedRun};
use crate::io::Observer;
use crate::record::{RunState, Status};

/// Shows each miss, and tells whether there was none. A point is judged by the mean over its seeds.
pub fn check_expectations(plan: &Plan, states: &[RunState], observer: &dyn Observer) -> bool {
    let done = states.iter().filter(|state| state.status == Status::Done);
    let results: HashMap<_, _> = done.map(|state| (&state.listing.run_id, &state.results)).collect();
    let point = |run: &PlannedRun| {
        let axes = plan.axes.iter().filter(|key| key.name != "seed");
        axes.map(|key| format!(" {}={}", key.name, run.spec.cell(key.name))).join("")
    };

    let (mut judged, mut misses) = (0, 0);
    for expectation in &plan.expectations {
        let column = &expectation.column;
        let held = plan
            .runs
            .iter()
            .filter(|run| run.spec.has(&expectation.only))
            .into_group_map_by(|run| point(run));
        if held.is_empty() {
            observer.note(&format!(
                "{}",
                expectation.origin.error("no run matches this expectation's `where`, so it was not judged")
            ));
        }
        for (point, runs) in held.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
            let value = |run: &&PlannedRun| results.get(&run.id)?.get(column)?.as_f64();
            let mean = runs.iter().map(value).sum::<Option<f64>>().map(|sum| sum / runs.len() as f64);
            judged += 1;
            if !mean.is_some_and(|mean| expectation.is_met_by(mean)) {
                misses += 1;
                let bounds = [("at least", expectation.min), ("at most", expectation.max)];
                let wanted = bounds
                    .iter()
                    .filter_map(|(words, bound)| Some(format!("{words} {}", (*bound)?)))
                    .join(" and ");
                let found = mean.map_or("unknown".into(), |mean| (mean as f32).to_string());
                let at = if point.is_empty() { "" } else { " at" };
                observer.note(&format!(
                    "{}",
                    expectation
                        .origin
                        .error(format!("missed: {column} should be {wanted}, and is {found}{at}{point}"))
                ));
            }
        }
    }
    if judged > 0 {
        observer.note(&format!("{}: {} of {judged} expectations met", plan.name, judged - misses));
    }
    misses == 0
}
