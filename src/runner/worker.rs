//! The other end of a launch: what each rank runs.

use std::process::ExitCode;

use rustix::process::Signal;

use super::process::die_with_parent;
use crate::cluster::Cluster;
use crate::job::Job;
use crate::models;
use crate::record::{Audience, Event, Halt, Journal, RunFolder, Status};
use crate::spec::Sweep;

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

/// Trains the run whose spec is in `folder`. Only rank 0 needs to see that folder.
pub fn train(cluster: &Cluster, folder: RunFolder, run_id: &str, input: String) -> anyhow::Result<()> {
    let spec = cluster.is_root().then(|| Sweep::load(&folder.spec(), &[])).transpose()?;
    let run = cluster.follow_root(spec.map(|mut sweep| sweep.runs.swap_remove(0))).expect("rank 0 read it");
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
