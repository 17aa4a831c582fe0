//! The runs that a folder on the command line stands for.

use std::path::Path;

use super::output::refusal;
use crate::record::{Experiment, RunState};
use crate::spec::SpecError;

/// The experiment that `folder` is, or those directly in it.
pub fn experiments(folder: &Path) -> Result<Vec<Experiment>, SpecError> {
    let found = Experiment::find(folder).map_err(refusal)?;
    if found.is_empty() {
        return Err(SpecError(format!(
            "{} is not a results folder or an experiment's folder in one",
            folder.display()
        )));
    }
    Ok(found)
}

/// All runs at or below `folder`, superseded ones included. It may also be one run's folder.
pub fn runs(folder: &Path) -> anyhow::Result<Vec<(Experiment, Vec<RunState>)>> {
    if let Some((experiment, state)) = Experiment::of_run_folder(folder)? {
        return Ok(vec![(experiment, vec![state])]);
    }
    let with_runs = |experiment: Experiment| {
        let (mut runs, superseded) = experiment.states()?;
        runs.extend(superseded);
        Ok((experiment, runs))
    };
    experiments(folder)?.into_iter().map(with_runs).collect()
}
