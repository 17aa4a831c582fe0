//! `best.toml`, a spec that repeats a search's best trial.

use anyhow::Context;
use itertools::Itertools;

use super::objective::Objective;
use super::trials::Trial;
use crate::record::{Experiment, Manifest, unless_damaged};

/// It has what every `auto` became, so it gives the trial's bytes with any `--jobs` and on any host.
pub fn best_spec(
    experiment: &Experiment,
    trial: &Trial,
    value: f64,
    objective: &Objective,
) -> anyhow::Result<String> {
    let first = &trial.runs[0];
    let manifest = unless_damaged(Manifest::read(&experiment.folder(&first.id)))?.unwrap_or_default();
    let folder =
        experiment.0.canonicalize().with_context(|| format!("cannot find {}", experiment.0.display()))?;
    let ids = trial.runs.iter().map(|run| &run.id).join(", ");
    let mut text = format!(
        "# The best trial of the search, with {:?} = {}. It ran as {ids}.\n",
        objective.column,
        objective.cell(value)
    );
    text += &first.pinned_spec(&manifest).to_toml_saved_in(&folder);
    if trial.runs.len() > 1 {
        let seeds = trial.runs.iter().map(|run| run.spec.settings().seed).join(", ");
        text += &format!("\n[sweep.grid]\nseed = [{seeds}]\n");
    }
    Ok(text)
}
