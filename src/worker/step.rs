//! The end of a step of any model: one row of `syncs.csv`, and one decision on checkpoints that all ranks share.

use std::io::{self, Write};
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use serde::Serialize;

use super::job::Job;
use super::logger::ControlFlags;
use crate::cluster::Traffic;
use crate::io::Cancelled;
use crate::record::{SyncRow, Times};

/// What one rank spent on a step.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct StepStats {
    pub times: Times,
    pub traffic: Traffic,
}

impl StepStats {
    /// Counts a pause in training from `since` until now. It is waiting until `all_arrived`, and transfer after that.
    pub fn add_stall(&mut self, since: Instant, all_arrived: Instant) {
        let all_arrived = all_arrived.max(since);
        self.times.wait_s += (all_arrived - since).as_secs_f64();
        self.times.transfer_s += all_arrived.elapsed().as_secs_f64();
    }
}

/// An early end that all ranks have agreed on, so that they can leave in good order.
#[derive(Debug, thiserror::Error)]
pub enum EarlyExit {
    #[error("{0}")]
    Diverged(String),
    #[error("{0}")]
    Pruned(String),
    #[error("stopped at a checkpoint")]
    Interrupted,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Report<Own>(StepStats, ControlFlags, Own);

impl Job<'_> {
    /// Logs a step, and gives every rank's `own` value. Use `()` if the model needs none.
    ///
    /// `fill` gets the row with its times and traffic set, and adds at least the `progress`.
    pub fn end_step<Own: Pod>(
        &mut self,
        stats: StepStats,
        own: Own,
        fill: impl FnOnce(&mut SyncRow, &[Own]),
    ) -> anyhow::Result<Vec<Own>> {
        let reports = self.cluster.all_gather(Report(stats, self.logger.poll_flags(), own));
        let all_stats = reports.iter().map(|report| report.0);
        let mut row = SyncRow {
            elapsed_s: self.logger.elapsed_s(),
            messages: Some(all_stats.clone().map(|stats| stats.traffic.messages).sum()),
            bytes_sent: Some(all_stats.clone().map(|stats| stats.traffic.bytes).sum()),
            times: Times::mean(all_stats.map(|stats| stats.times)),
            ..SyncRow::default()
        };
        let all_own: Vec<_> = reports.iter().map(|report| report.2).collect();
        fill(&mut row, &all_own);
        // A finished run has no use for a checkpoint or a stop.
        self.logger.agreed_flags = if row.progress < 1.0 { reports[0].1 } else { ControlFlags::default() };
        self.logger.log(row)?;
        if self.logger.agreed_flags.cancel() { Err(Cancelled.into()) } else { Ok(all_own) }
    }

    /// Whether the last step ended with a request for a checkpoint. All ranks get the same answer.
    pub fn checkpoint_is_due(&self) -> bool {
        self.logger.agreed_flags.checkpoint()
    }

    /// Saves a checkpoint if one is due, and then ends the run if that was asked for. Only rank 0 calls `payload`.
    pub fn checkpoint_if_due(
        &mut self,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.checkpoint_together_if_due(|job| job.logger.save_checkpoint(state, payload))
    }

    /// As `checkpoint_if_due`, for a model whose ranks all have a part in `save`.
    pub fn checkpoint_together_if_due(
        &mut self,
        save: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let flags = std::mem::take(&mut self.logger.agreed_flags);
        if flags.checkpoint() {
            self.untimed(save)?;
        }
        if flags.stop() { Err(EarlyExit::Interrupted.into()) } else { Ok(()) }
    }
}
