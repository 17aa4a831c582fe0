//! What each rank reports at a sync, and the row of `syncs.csv` that the reports add up to.

use std::time::Instant;

use super::divergence;
use super::row_model::{Loss, Workload};
use crate::record::SyncKind;
use crate::sync::{SyncPlan, TransferStats, Trigger};
use crate::worker::{EarlyExit, Job, StepStats};

/// One rank's figures for a period and the sync that ends it.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct SyncStats {
    pub elapsed_s: f64,
    /// The words that the rank has trained on since the run began.
    pub words: u64,
    pub loss: Loss,
    pub largest_norm: f64,
    /// The rows that were merged outside the schedule: those that were pulled, or on one rank those that were pooled.
    pub unscheduled_rows: u64,
    pub rows_sent: u64,
    pub step: StepStats,
}

impl SyncStats {
    pub fn add_traffic(&mut self, transfer: TransferStats) {
        self.rows_sent += transfer.rows;
        self.step.traffic += transfer.traffic;
    }

    /// Counts a pause in training from `since` until now. Any part before `all_arrived` was spent waiting for ranks.
    pub fn add_stall(&mut self, since: Instant, all_arrived: Option<Instant>) {
        self.step.add_stall(since, all_arrived.unwrap_or(since));
    }

    /// Adds up all ranks' figures and logs them. Every rank reaches the same verdict on divergence.
    pub fn gather_and_log(self, plan: &SyncPlan, work: &Workload, job: &mut Job) -> anyhow::Result<()> {
        let mut loss = Loss::default();
        let mut progress = 0.0;
        let ranks = job.end_step(self.step, self, |row, ranks| {
            let sum = |field: fn(&Self) -> u64| ranks.iter().map(field).sum::<u64>();
            let words = sum(|stats| stats.words);
            ranks.iter().for_each(|stats| loss += stats.loss);
            progress = words as f64 / work.words() as f64;
            row.kind = match plan.trigger {
                Trigger::Closing => SyncKind::Closing,
                Trigger::Forced => SyncKind::Forced,
                _ if plan.is_full => SyncKind::Full,
                _ => SyncKind::Partial,
            };
            row.elapsed_s = ranks[0].elapsed_s;
            row.progress = progress;
            row.words = Some(words);
            row.learning_rate = Some(work.learning_rate_at(progress));
            row.loss = loss.mean();
            row.words_synced = Some(plan.rows() as u64 + sum(|stats| stats.unscheduled_rows));
            row.rows_sent = Some(sum(|stats| stats.rows_sent));
        })?;

        let largest_norm = ranks.iter().map(|stats| stats.largest_norm).fold(0.0, f64::max);
        let Some(sign) = divergence::check(work, loss, largest_norm) else { return Ok(()) };
        let remedy = format!("Lower {}.learning_rate, now {}", job.run.model().name, work.learning_rate);
        let message = format!("training diverged {:.0}% into the run: {sign}. {remedy}", 100.0 * progress);
        Err(EarlyExit::Diverged(message).into())
    }
}
