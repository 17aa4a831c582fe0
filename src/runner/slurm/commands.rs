//! How Slurm's commands are called, and how an experiment's jobs are found again.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::record::Experiment;

pub fn arrays_folder(experiment: &Experiment) -> PathBuf {
    experiment.0.join("slurm")
}

/// Tells this results folder's jobs from all others in the queue.
pub fn job_name(experiment: &Experiment) -> String {
    let path = experiment.0.canonicalize().unwrap_or_else(|_| experiment.0.clone());
    format!("vecsweep-{}", &blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..8])
}

pub fn ask(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
