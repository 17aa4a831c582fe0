//! How Slurm's commands are called, and how an experiment's jobs are found again.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::record::Experiment;

/// When the queue is full, `sbatch` says this and tries again for two minutes.
const RETRYING: &str = "sleeping and retrying";
/// What `sbatch` says of an array above `MaxArraySize`, of a limit such as `QOSMaxSubmitJobPerUserLimit`, and of
/// `MaxJobCount`. The words "submit limit" would not do: it also says them of a job that is too long or too large.
const LIMIT_WORDS: [&str; 3] = ["job array specification", "SubmitJob", RETRYING];

/// A refusal that a smaller array might not meet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OverLimit(String);

/// An array that Slurm has accepted.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub job_id: String,
    /// It is known only if `--clusters` or its variable chose it.
    pub cluster: Option<String>,
}

pub fn arrays_folder(experiment: &Experiment) -> PathBuf {
    experiment.0.join("slurm")
}

/// Tells this results folder's jobs from all others in the queue.
pub fn job_name(experiment: &Experiment) -> String {
    let path = experiment.0.canonicalize().unwrap_or_else(|_| experiment.0.clone());
    format!("vecsweep-{}", &blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..8])
}

/// `words` is the whole command, which runs in `folder`.
pub fn sbatch(words: &[String], folder: &Path) -> anyhow::Result<Receipt> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(folder);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start sbatch")?;
    let mut said = Vec::new();
    for line in BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let is_retrying = line.contains(RETRYING);
        said.push(line);
        if is_retrying {
            child.kill()?;
            break;
        }
    }
    let output = child.wait_with_output()?;
    let said = said.join("; ");
    if !output.status.success() {
        ensure!(LIMIT_WORDS.iter().any(|words| said.contains(words)), "sbatch failed: {said}");
        bail!(OverLimit(said));
    }
    // A site's wrapper may print lines of its own first.
    let answer = String::from_utf8_lossy(&output.stdout);
    let mut fields = answer.trim().lines().last().unwrap_or_default().split(';').map(String::from);
    Ok(Receipt { job_id: fields.next().unwrap_or_default(), cluster: fields.next() })
}

/// A task, as its array's folder name and its index.
pub type Task = (String, usize);

/// The experiment's tasks in a cluster's queue, each with whether it is still waiting.
pub fn squeue(experiment: &Experiment, cluster: Option<&str>) -> anyhow::Result<Vec<(Task, bool)>> {
    let mut command = Command::new("squeue");
    command.args(["--noheader", "--all", "--array", "--format=%K %t %Z"]);
    command.arg(format!("--name={}", job_name(experiment)));
    command.args(cluster.map(|cluster| format!("--clusters={cluster}")));
    // These are the user's filters, which would hide jobs.
    command.env_remove("SLURM_CLUSTERS");
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        command.env_remove(name);
    }
    let output = command.stdin(Stdio::null()).output().context("cannot start squeue")?;
    ensure!(output.status.success(), "squeue failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    let task = |line: &str| {
        let (index, state, folder) = line.trim().splitn(3, ' ').collect_tuple()?;
        let task = (Path::new(folder).file_name()?.to_str()?.to_owned(), index.parse().ok()?);
        Some((task, state == "PD"))
    };
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(task).collect())
}
