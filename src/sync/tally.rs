//! What each rank reports at a sync, and the row of `syncs.csv` that the reports add up to.

use std::time::Instant;

use super::changes::Journey;
use super::schedule::Plan;
use super::{Loss, Workload, health};
use crate::cluster::Traffic;
use crate::worker::{EarlyExit, Job, StepStats};

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tally {
    pub elapsed_s: f64,
    pub words: u64,
    pub loss: Loss,
    pub largest_norm: f64,
    /// Of a sharded model.
    pub rows_requested: u64,
    pub rows_sent: u64,
    pub step: StepStats,
}

/// The rate falls linearly, to a floor that keeps the last words from being ignored.
pub fn learning_rate(work: &Workload, progress: f64) -> f64 {
    work.learning_rate * (1.0 - progress).max(1e-4)
}

impl Tally {
    pub fn add_traffic(&mut self, journey: Option<Journey>) {
        let Some(Journey { traffic, rows, .. }) = journey else { return };
        self.rows_sent += rows;
        self.add_sent(traffic);
    }

    pub fn add_sent(&mut self, traffic: Traffic) {
        self.step.traffic += traffic;
    }

    /// Training has stood still `since`: waiting until all ranks had joined the `journey`, then for the sync.
    pub fn add_standstill(&mut self, since: Instant, journey: Option<Journey>) {
        self.step.add_stall(since, journey.map_or(since, |journey| journey.all_arrived));
    }

    /// Adds up all ranks' tallies and logs them. Every rank reaches the same verdict on divergence.
    pub fn publish(self, plan: &Plan, work: &Workload, job: &mut Job) -> anyhow::Result<()> {
        let mut loss = Loss::default();
        let mut progress = 0.0;
        let ranks = job.end_step(self.step, self, |row, ranks| {
            let sum = |field: fn(&Tally) -> u64| ranks.iter().map(field).sum::<u64>();
            let words = sum(|tally| tally.words);
            let requested = sum(|tally| tally.rows_requested);
            ranks.iter().for_each(|tally| loss += tally.loss);
            progress = words as f64 / work.words() as f64;
            row.kind = plan.kind;
            row.elapsed_s = ranks[0].elapsed_s;
            row.progress = progress;
            row.words = Some(words);
            row.learning_rate = Some(learning_rate(work, progress));
            row.loss = loss.mean();
            row.words_synced = Some(if requested > 0 { requested } else { plan.rows() as u64 });
            row.rows_sent = Some(sum(|tally| tally.rows_sent));
        })?;

        match health::symptom(work, loss, ranks.iter().map(|tally| tally.largest_norm).fold(0.0, f64::max)) {
            Some(symptom) => Err(EarlyExit::Diverged(format!(
                "training diverged {:.0}% into the run: {symptom}. Lower {}.learning_rate, now {}",
                100.0 * progress,
                work.table,
                work.learning_rate
            ))
            .into()),
            None => Ok(()),
        }
    }
}
