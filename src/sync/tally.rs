//! What each rank reports at a sync, and the row of `syncs.csv` that the reports add up to.

use std::time::Instant;

use super::changes::Journey;
use super::schedule::Plan;
use super::{Loss, Workload, health};
use crate::cluster::{Cluster, Traffic};
use crate::record::{Halt, Journal, Requests, SyncRow, Times};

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
    pub messages: u64,
    pub bytes_sent: u64,
    pub times: Times,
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
        self.messages += traffic.messages;
        self.bytes_sent += traffic.bytes;
    }

    /// Training has stood still `since`: waiting until all ranks had joined the `journey`, then for the sync.
    pub fn add_standstill(&mut self, since: Instant, journey: Option<Journey>) {
        let all_arrived = journey.map_or(since, |journey| journey.all_arrived.max(since));
        self.times.wait_s += (all_arrived - since).as_secs_f64();
        self.times.transfer_s += all_arrived.elapsed().as_secs_f64();
    }

    /// Adds up all ranks' tallies and logs them. Every rank reaches the same verdict and the same requests.
    pub fn publish(
        self,
        plan: &Plan,
        work: &Workload,
        cluster: &Cluster,
        journal: &mut Journal,
    ) -> anyhow::Result<Requests> {
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        struct Report(Tally, Requests);

        let reports = cluster.all_gather(Report(self, journal.requests()));
        let all = || reports.iter().map(|report| &report.0);
        let sum = |field: fn(&Tally) -> u64| Some(all().map(field).sum::<u64>());
        let mut loss = Loss::default();
        all().for_each(|tally| loss += tally.loss);
        let words = sum(|tally| tally.words);
        let progress = words.unwrap_or(0) as f64 / work.words() as f64;
        journal.log(SyncRow {
            kind: plan.kind,
            elapsed_s: reports[0].0.elapsed_s,
            progress,
            words,
            learning_rate: Some(learning_rate(work, progress)),
            loss: loss.mean(),
            words_synced: sum(|tally| tally.rows_requested)
                .filter(|&rows| rows > 0)
                .or(Some(plan.rows() as u64)),
            rows_sent: sum(|tally| tally.rows_sent),
            messages: sum(|tally| tally.messages),
            bytes_sent: sum(|tally| tally.bytes_sent),
            times: Times::mean(all().map(|tally| tally.times)),
            own: Vec::new(),
        })?;

        match health::symptom(work, loss, all().map(|tally| tally.largest_norm).fold(0.0, f64::max)) {
            Some(symptom) => Err(Halt::Diverged(format!(
                "training diverged {:.0}% into the run: {symptom}. Lower {}.learning_rate, now {}",
                100.0 * progress,
                work.table,
                work.learning_rate
            ))
            .into()),
            None => Ok(reports[0].1),
        }
    }
}
