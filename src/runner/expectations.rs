//! Holds a finished sweep to its `[[expect]]` tables.

use itertools::Itertools;

use super::plan::Plan;
use super::planned_run::PlannedRun;
use crate::io::Observer;
use crate::record::{RunState, Status};
use crate::spec::Expectation;

/// Seeds that differ in one of these ran with other settings, and are judged apart.
const RESOLVED_COLUMNS: [&str; 4] = ["threads", "replicas", "period_s", "period_words"];

/// Shows each miss, and tells whether there was none.
pub fn check_expectations(plan: &Plan, runs: &[PlannedRun], observer: &dyn Observer) -> anyhow::Result<bool> {
    if plan.expectations.is_empty() {
        return Ok(true);
    }
    let states = plan.experiment.states_of(runs.iter().map(PlannedRun::entry).collect())?;
    let mut judged = 0;
    let mut misses = 0;
    for expectation in &plan.expectations {
        let mut miss = |message: String| {
            misses += 1;
            observer.note(&expectation.origin.error(message).to_string());
        };
        let held = runs.iter().zip(&states).filter(|(run, _)| run.spec.has(&expectation.only)).collect_vec();
        let points = group_seeds(plan, held);
        judged += points.len().max(1);
        if points.is_empty() {
            miss("missed: no run matches this expectation's `where`".into());
        }
        for (point, seeds) in points {
            let value = |state: &&RunState| {
                state.number(&expectation.column).filter(|_| state.status == Status::Done)
            };
            let mean = seeds.iter().map(value).sum::<Option<f64>>().map(|sum| sum / seeds.len() as f64);
            if !mean.is_some_and(|mean| expectation.is_met_by(mean)) {
                miss(describe_miss(expectation, mean, &point));
            }
        }
    }
    if judged > 0 {
        observer.note(&format!("{}: {} of {judged} expectations met", plan.name, judged - misses));
    }
    Ok(misses == 0)
}

/// The runs that differ only in their seed, each group with its settings as in ` word2vec.dim=24`.
fn group_seeds<'a>(plan: &Plan, runs: Vec<(&PlannedRun, &'a RunState)>) -> Vec<(String, Vec<&'a RunState>)> {
    let written = |run: &PlannedRun| {
        let axes = plan.axes.iter().filter(|key| key.name != "seed");
        axes.map(|key| format!(" {}={}", key.name, run.spec.cell(key.name))).join("")
    };
    let mut groups = Vec::new();
    for (point, seeds) in runs.into_iter().map(|(run, state)| (written(run), state)).into_group_map() {
        let varies = |column: &&str| !seeds.iter().filter_map(|state| state.number(column)).all_equal();
        let varying = RESOLVED_COLUMNS.into_iter().filter(varies).collect_vec();
        let resolved = |state: &RunState| {
            varying.iter().filter_map(|column| Some(format!(" {column}={}", state.number(column)?))).join("")
        };
        groups.extend(
            seeds.iter().map(|&state| (format!("{point}{}", resolved(state)), state)).into_group_map(),
        );
    }
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    groups
}

fn describe_miss(expectation: &Expectation, mean: Option<f64>, point: &str) -> String {
    let bounds = [("at least", expectation.min), ("at most", expectation.max)];
    let wanted =
        bounds.iter().filter_map(|(words, bound)| Some(format!("{words} {}", (*bound)?))).join(" and ");
    let found = mean.map_or("unknown".into(), |mean| (mean as f32).to_string());
    let at = if point.is_empty() { "" } else { " at" };
    format!("missed: {} should be {wanted}, and is {found}{at}{point}", expectation.column)
}
