//! The other end of a launch: what each rank runs.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use rustix::process::Signal;

use super::process::die_with_parent;
use super::{Launch, Launcher, PlannedRun};
use crate::cluster::Cluster;
use crate::job::Job;
use crate::models;
use crate::record::{Audience, Event, Halt, Journal, RunFolder, Status};
use crate::spec::{RunSpec, Sweep};

/// The command that has each rank `train` in `folder`.
pub fn launch(launcher: &Launcher, run: &PlannedRun, folder: &RunFolder) -> anyhow::Result<Launch> {
    let (path, shape) = (std::path::absolute(&folder.0)?, &run.spec.settings.cluster);
    let path = path.to_str().context("the results folder's path is not UTF-8")?;
    let input = format!("--input={}", run.input.fingerprint);
    launcher.launch(shape, &["worker", path, &run.id, &shape.ranks.to_string(), &input])
}

/// Runs `work` as one of `ranks` ranks, and reports any failure to the runner.
pub fn as_rank(ranks: usize, work: impl FnOnce(&Cluster) -> anyhow::Result<()>) -> ExitCode {
    // Exiting without finalising makes the launcher end the other ranks.
    fn fail(error: String) -> ! {
        Event::Ended { status: Status::Failed, error }.send().ok();
        std::process::exit(1)
    }
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        fail(format!("vecsweep has a bug: {panic}"))
    }));

    let cluster = join(ranks).unwrap_or_else(|error| fail(format!("{error:#}")));
    match work(&cluster).map_err(anyhow::Error::downcast::<Halt>) {
        Ok(()) => {}
        Err(Ok(halt)) if cluster.is_root() => {
            drop(Event::Ended { status: halt.status(), error: halt.to_string() }.send())
        }
        Err(Ok(_)) => {}
        Err(Err(error)) => fail(format!("{error:#}")),
    }
    cluster.leave();
    ExitCode::SUCCESS
}

fn join(ranks: usize) -> anyhow::Result<Cluster> {
    die_with_parent(Signal::KILL)?;
    Cluster::join(ranks)
}

/// The first run of a spec that only rank 0 needs to see.
pub fn first_run(cluster: &Cluster, spec: &Path) -> anyhow::Result<RunSpec> {
    let sweep = cluster.is_root().then(|| Sweep::load(spec, &[])).transpose()?;
    Ok(cluster.follow_root(sweep.map(|mut sweep| sweep.runs.swap_remove(0))).expect("rank 0 read it"))
}

/// Trains the run whose spec is in `folder`.
pub fn train(cluster: &Cluster, folder: RunFolder, run_id: &str, input: String) -> anyhow::Result<()> {
    let run = first_run(cluster, &folder.spec())?;
    let journal = match cluster.is_root() {
        true => Journal::in_folder(run_id, folder, &run.settings),
        false => Journal::new(Audience::Nobody),
    };
    let mut job = Job::new(run, cluster, journal);
    job.expected_input = Some(input);
    let scores = models::trainer(job.run.model).train(&mut job)?;
    if job.run.settings.eval.during > 0 && !scores.is_empty() {
        job.journal.log_scores(job.journal.totals().train_s, 1.0, &scores)?;
    }
    job.finish(scores);
    Ok(())
}
