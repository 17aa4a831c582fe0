//! One Slurm array: runs of one shape, with frozen copies of their specs and of the binary.

use std::fs;
use std::path::Path;
use std::slice::Chunks;

use anyhow::Context;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::commands::{Receipt, arrays_folder, job_name, sbatch};
use crate::io::atomic;
use crate::record::Experiment;
use crate::runner::launch::{own_program, shell_words};
use crate::runner::planned_run::PlannedRun;
use crate::runner::site::{Site, Slurm};
use crate::spec::ClusterSettings;

/// Slurm's default `MaxArraySize` allows no more.
const MAX_TASKS: usize = 1000;
const DEFAULT_WARNING_S: u32 = 120;
const TASKS: &str = "tasks.json";
const RECEIPT: &str = "job.json";

/// Everything that an array's tasks need, as it was at submission.
#[derive(Serialize, Deserialize)]
pub struct Array {
    pub site: Site,
    pub runs: Vec<PlannedRun>,
}

/// What a run asks of the cluster.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    ranks: usize,
    ranks_per_host: usize,
    threads: Option<usize>,
}

impl Shape {
    fn of(run: &PlannedRun) -> Self {
        let ClusterSettings { ranks, threads, ranks_per_host, .. } = run.spec.settings().cluster;
        Self { ranks, ranks_per_host: ranks_per_host.unwrap_or(1).min(ranks), threads: threads.get() }
    }
}

fn runs_per_task(site: &Site) -> usize {
    site.slurm.as_ref().and_then(|slurm| slurm.runs_per_task).unwrap_or(1)
}

impl Array {
    pub fn split(site: &Site, runs: Vec<PlannedRun>) -> Vec<Self> {
        let sorted = runs.into_iter().sorted_by_key(Shape::of).collect_vec();
        let parts = sorted
            .chunk_by(|a, b| Shape::of(a) == Shape::of(b))
            .flat_map(|alike| alike.chunks(MAX_TASKS * runs_per_task(site)));
        parts.map(|runs| Self { site: site.clone(), runs: runs.to_vec() }).collect()
    }

    /// The runs of each task.
    pub fn tasks(&self) -> Chunks<'_, PlannedRun> {
        self.runs.chunks(runs_per_task(&self.site))
    }

    pub(super) fn halves(&self) -> [Self; 2] {
        let (first, second) = self.runs.split_at(self.tasks().len().div_ceil(2) * runs_per_task(&self.site));
        [first, second].map(|runs| Self { site: self.site.clone(), runs: runs.to_vec() })
    }

    pub fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        crate::record::read_json(&folder.join(TASKS))
    }

    /// Each run's task and id. Unlike the rest, they read the same whichever release submitted the array.
    pub(super) fn run_ids(folder: &Path) -> anyhow::Result<Vec<(usize, String)>> {
        let array: serde_json::Value = crate::record::read_json(&folder.join(TASKS))?.unwrap_or_default();
        let per_task = array["site"]["slurm"]["runs_per_task"].as_u64().unwrap_or(1).max(1) as usize;
        let runs = array["runs"].as_array().into_iter().flatten();
        let ids = runs.map(|run| run["id"].as_str().unwrap_or_default().to_owned());
        Ok(ids.enumerate().map(|(place, id)| (place / per_task, id)).collect())
    }

    pub(super) fn receipt(folder: &Path) -> anyhow::Result<Option<Receipt>> {
        crate::record::unless_damaged(crate::record::read_json(&folder.join(RECEIPT)))
    }

    /// The experiment that an array's folder lies in.
    pub fn experiment(folder: &Path) -> Experiment {
        Experiment(folder.ancestors().nth(2).unwrap_or(folder).to_owned())
    }

    fn slurm(&self) -> &Slurm {
        self.site.slurm.as_ref().expect("only a Slurm site submits")
    }

    /// Options go on the command line and not into the script, so that no value is ever parsed.
    fn command(&self, experiment: &Experiment, earlier_jobs: &[String]) -> Vec<String> {
        let slurm = self.slurm();
        let Shape { ranks, ranks_per_host, threads } = Shape::of(&self.runs[0]);
        let nodes = ranks.div_ceil(ranks_per_host);
        let throttle = slurm.max_running.map(|tasks| format!("%{tasks}"));
        // Slurm throttles each array by itself, so throttled arrays take turns.
        let takes_turns = throttle.is_some() && !earlier_jobs.is_empty();
        let options = [
            ("array", Some(format!("0-{}{}", self.tasks().len() - 1, throttle.unwrap_or_default()))),
            ("dependency", takes_turns.then(|| format!("afterany:{}", earlier_jobs.join(":")))),
            ("nodes", Some(nodes.to_string())),
            // With fewer tasks than fill the nodes, Slurm would be free to spread them in another way.
            ("ntasks", Some((nodes * ranks_per_host).to_string())),
            ("ntasks-per-node", Some(ranks_per_host.to_string())),
            ("cpus-per-task", threads.map(|threads| threads.to_string())),
            ("signal", Some(format!("B:USR1@{}", slurm.warning_s.unwrap_or(DEFAULT_WARNING_S)))),
            // Otherwise a requeued job empties the log that tells why it was stopped.
            ("open-mode", Some("append".into())),
            ("account", slurm.account.clone()),
            ("partition", slurm.partition.clone()),
            ("time", slurm.time.clone()),
            ("mem", slurm.memory.clone()),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let exclusive = slurm.exclusive.unwrap_or(true).then(|| "--exclusive".into());
        // Last, so that no raw option can hide the job from `squeue`.
        let own = [format!("--job-name={}", job_name(experiment)), "--chdir=.".into(), "job.sh".into()];
        let fixed = ["sbatch", "--parsable"].map(String::from);
        fixed.into_iter().chain(options).chain(exclusive).chain(slurm.options.clone()).chain(own).collect()
    }

    pub fn submit_line(&self, experiment: &Experiment) -> String {
        shell_words(self.command(experiment, &[]).iter().map(String::as_str))
    }

    fn script(&self, folder: &str) -> String {
        let modules = &self.slurm().modules;
        let loads =
            modules.iter().map(|module| format!("{} || exit\n", shell_words(["module", "load", module])));
        // Only a login shell has `module`. `exec` lets Slurm's warning reach the runner.
        let login = if modules.is_empty() { "" } else { " -l" };
        let task = shell_words(["exec", &format!("{folder}/vecsweep"), "task", folder]);
        format!("#!/bin/bash{login}\n{}{task} \"$SLURM_ARRAY_TASK_ID\"\n", loads.format(""))
    }

    /// Gives the array's job id. `earlier_jobs` are the experiment's arrays that are in the queue.
    pub(super) fn submit(&self, experiment: &Experiment, earlier_jobs: &[String]) -> anyhow::Result<String> {
        let arrays = std::path::absolute(arrays_folder(experiment))?;
        atomic::create_folder(&arrays)?;
        let mut numbered = (1..).map(|number| arrays.join(format!("array-{number}")));
        let folder = numbered.find(|folder| !folder.exists()).expect("numbers do not run out");
        fs::create_dir(&folder).with_context(|| atomic::cannot_write(&folder))?;
        let submitted =
            self.freeze(&folder).and_then(|()| sbatch(&self.command(experiment, earlier_jobs), &folder));
        let receipt = submitted.inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;
        crate::record::write_json(&folder.join(RECEIPT), &receipt)?;
        Ok(receipt.job_id)
    }

    fn freeze(&self, folder: &Path) -> anyhow::Result<()> {
        fs::copy(own_program()?, folder.join("vecsweep")).context("cannot copy the binary")?;
        crate::record::write_json(&folder.join(TASKS), self)?;
        let script = self.script(folder.to_str().context("the results folder's path is not UTF-8")?);
        atomic::write(&folder.join("job.sh"), |out| out.write_all(script.as_bytes()))
    }
}
