//! The loop of local SGD: a period of training and then a sync, on every rank in step.
//!
//! `sync/mod.rs` has a diagram of the calls that this loop makes.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::divergence::{WATCHED_ROWS, largest_norm};
use super::row_model::RowModel;
use super::stats::SyncStats;
use super::workers::{PeriodEnd, Workers};
use crate::math::row_set::RowIndex;
use crate::spec::Period;
use crate::sync::{Replicas, RowBlock, SyncPlan, SyncSchedule, SyncStrategy, Trigger};
use crate::worker::Job;

/// What a checkpoint holds besides the model. The random generator is counter-based, so it has no state to save.
#[derive(Serialize, Deserialize)]
pub struct LoopState {
    /// The words that each worker has trained on, by rank and thread.
    pub positions: Vec<Vec<u64>>,
}

pub struct TrainLoop<'a, 'job, M: RowModel> {
    pub job: &'a mut Job<'job>,
    pub model: &'a M,
    pub schedule: SyncSchedule,
    pub workers: Workers<'a, M>,
    pub replicas: Replicas,
    pub strategy: Box<dyn SyncStrategy>,
    pub sharded: bool,
    pub repeatable: bool,
    /// The figures of the current period and its sync.
    pub stats: SyncStats,
}

/// A sync whose deltas are packed, and will be exchanged while the next period trains.
struct PendingSync {
    plan: SyncPlan,
    stats: SyncStats,
    added_aux: Vec<f32>,
}

impl<M: RowModel> TrainLoop<'_, '_, M> {
    pub fn run(&mut self) -> anyhow::Result<()> {
        let mut number = self.job.start_clock().syncs;
        let mut progress = self.progress(number);
        let mut pending = None;
        while progress < 1.0 {
            number += 1;
            let before = progress;
            let to_prefetch = self.pull_rows(number, before);
            self.train_period(number, pending.take(), to_prefetch)?;
            progress = self.progress(number);
            self.score_if_due(before, progress)?;

            let mut plan = self.schedule.plan(number, before..progress);
            // An extra full sync would change a repeatable run's result, so such a run waits for a scheduled one.
            let may_add_full_sync =
                !self.repeatable && self.replicas.merges() && plan.trigger == Trigger::Turn;
            if may_add_full_sync && self.job.checkpoint_is_due() {
                plan = self.schedule.full_sync(Trigger::Checkpoint);
            }
            let start = Instant::now();
            self.strategy.begin_sync(&mut self.replicas);
            self.stats.add_stall(start, None);
            if self.overlaps(&plan) {
                pending = Some(self.start_overlapped_sync(plan));
            } else {
                self.blocking_sync(&plan)?;
                self.checkpoint_if_due(&plan)?;
            }
        }
        Ok(())
    }

    fn overlaps(&self, plan: &SyncPlan) -> bool {
        self.job.run.settings().sync.overlap && self.job.cluster.size() > 1 && plan.trigger == Trigger::Turn
    }

    /// The fraction of the run that is done at sync `number`. If the period is a time, that sync must be now.
    fn progress(&mut self, number: u64) -> f64 {
        let words = self.schedule.words_by(number).unwrap_or_else(|| {
            let start = Instant::now();
            let by_rank = self.job.cluster.all_gather(self.workers.positions().iter().sum::<u64>());
            self.stats.step.times.wait_s += start.elapsed().as_secs_f64();
            by_rank.iter().sum()
        });
        words as f64 / self.schedule.words as f64
    }

    /// Runs a step of the strategy on the training threads, and counts its time as a stall.
    fn while_paused(&mut self, step: impl FnOnce(&mut dyn SyncStrategy, &mut Replicas) + Send) {
        let start = Instant::now();
        self.workers.pool.install(|| step(&mut *self.strategy, &mut self.replicas));
        self.stats.add_stall(start, None);
    }

    /// Loads a sharded model's rows for the period before sync `number`. If that sync will overlap, it returns the
    /// next period's working set, which has to be found now because the workers will be busy.
    fn pull_rows(&mut self, number: u64, before: f64) -> Option<[RowIndex; 2]> {
        if !self.sharded {
            return None;
        }
        let start = Instant::now();
        // Rows can be known beforehand only if the period is in words, which a sharded model's always is.
        let from = self.schedule.words_by(number - 1)?;
        let to = self.schedule.words_by(number)?;
        let transfer = self.strategy.pull_rows(self.job.cluster, &|| self.workers.working_set(from, to));
        self.workers.pool.install(|| self.strategy.load_rows(&mut self.replicas));
        self.stats.rows_requested =
            self.replicas.working_set.iter().flatten().map(|rows| rows.len as u64).sum();

        let progress = self.progress(number);
        let overlaps = self.overlaps(&self.schedule.plan(number, before..progress));
        let next_end = self.schedule.words_by(number + 1)?;
        let to_prefetch = overlaps.then(|| self.workers.working_set(to, next_end));
        self.stats.add_traffic(transfer);
        self.stats.add_stall(start, transfer.all_arrived);
        to_prefetch
    }

    /// Trains up to sync `number`. Meanwhile the main thread completes the previous sync and prefetches rows.
    fn train_period(
        &mut self,
        number: u64,
        mut pending: Option<PendingSync>,
        to_prefetch: Option<[RowIndex; 2]>,
    ) -> anyhow::Result<()> {
        let start = Instant::now();
        let cluster = self.job.cluster;
        let end = match self.schedule.period {
            Period::Words(_) => PeriodEnd::Words(self.schedule.words_by(number).expect("it is in words")),
            Period::Time(time) => PeriodEnd::Time(start + time.0),
        };
        let mut all_arrived = None;
        self.workers.train(&self.replicas.shared_rows(), end, || {
            if let Some(PendingSync { plan, stats, added_aux }) = &mut pending {
                let transfer = self.strategy.exchange(cluster);
                all_arrived = transfer.all_arrived;
                stats.add_traffic(transfer);
                stats.step.traffic += cluster.tree_all_reduce(0, added_aux, &mut Vec::new());
                stats.gather_and_log(plan, self.model.workload(), self.job)?;
            }
            if let Some(working_set) = to_prefetch {
                let transfer = self.strategy.prefetch_rows(cluster, working_set);
                self.stats.add_traffic(transfer);
            }
            anyhow::Ok(())
        })?;
        let trained_at = self.workers.finish_period(&mut self.stats.loss);
        self.stats.step.times.compute_s += (trained_at - start).as_secs_f64();
        if let Some(pending) = pending {
            self.workers.pool.install(|| self.strategy.apply_merged(&mut self.replicas));
            self.model.update_aux(&mut self.workers.aux, &pending.added_aux);
        }
        self.stats.add_stall(trained_at, all_arrived);
        Ok(())
    }

    fn blocks(&self, plan: &SyncPlan) -> Vec<RowBlock> {
        let work = self.model.workload();
        let matrices = if plan.trigger == Trigger::Closing && !work.needs_output_matrix { 1 } else { 2 };
        RowBlock::split_all(&plan.ranges, &work.rows[..matrices])
    }

    fn start_overlapped_sync(&mut self, plan: SyncPlan) -> PendingSync {
        let blocks = self.blocks(&plan);
        self.while_paused(|strategy, replicas| strategy.pack_deltas(replicas, &blocks));
        PendingSync { stats: self.take_stats(&plan), added_aux: self.workers.take_added_aux(), plan }
    }

    fn blocking_sync(&mut self, plan: &SyncPlan) -> anyhow::Result<()> {
        let cluster = self.job.cluster;
        let per_round =
            if plan.trigger == Trigger::Turn { usize::MAX } else { self.strategy.blocks_per_round() };
        for blocks in self.blocks(plan).chunks(per_round) {
            self.while_paused(|strategy, replicas| strategy.pack_deltas(replicas, blocks));
            let start = Instant::now();
            let transfer = self.strategy.exchange(cluster);
            self.stats.add_traffic(transfer);
            self.stats.add_stall(start, transfer.all_arrived);
            self.while_paused(|strategy, replicas| strategy.apply_merged(replicas));
        }
        if plan.is_full && plan.trigger != Trigger::Closing {
            self.while_paused(|strategy, replicas| strategy.reset_replicas(replicas));
        }
        let start = Instant::now();
        let mut added_aux = self.workers.take_added_aux();
        self.stats.step.traffic += cluster.tree_all_reduce(0, &mut added_aux, &mut Vec::new());
        self.model.update_aux(&mut self.workers.aux, &added_aux);
        self.stats.add_stall(start, None);
        self.take_stats(plan).gather_and_log(plan, self.model.workload(), self.job)
    }

    /// Completes the current figures and starts new ones. The closing sync checks the norm of every row.
    fn take_stats(&mut self, plan: &SyncPlan) -> SyncStats {
        self.stats.elapsed_s = self.job.logger.elapsed_s();
        self.stats.words = self.workers.positions().iter().sum();
        self.stats.largest_norm = match plan.trigger {
            Trigger::Closing => {
                largest_norm(self.strategy.local_shard(self.replicas.base()).matrices, usize::MAX)
            }
            _ => largest_norm(&self.replicas.models[0], WATCHED_ROWS),
        };
        std::mem::take(&mut self.stats)
    }

    /// Logs scores if the period from `before` to `progress` has passed one of the points of `eval.during`.
    fn score_if_due(&mut self, before: f64, progress: f64) -> anyhow::Result<()> {
        let parts = self.job.run.settings().eval.during as f64 + 1.0;
        if progress >= 1.0 || (progress * parts).floor() <= (before * parts).floor() {
            return Ok(());
        }
        let elapsed_s = self.job.logger.elapsed_s();
        // A replica is the newest model that can be had without a sync.
        let shard = self.strategy.local_shard(&mut self.replicas.models[0]);
        self.job.untimed(|job| {
            let scores =
                shard.read_at_root(job.cluster, |model| Ok(self.model.score(model, &self.workers.aux)))?;
            scores.map_or(Ok(()), |scores| job.logger.log_scores(elapsed_s, progress, &scores))
        })
    }

    /// A checkpoint holds one copy of the model, so it can be written only when all replicas are equal.
    fn checkpoint_if_due(&mut self, blocking_sync: &SyncPlan) -> anyhow::Result<()> {
        if !self.job.checkpoint_is_due() || (self.replicas.merges() && !blocking_sync.is_full) {
            return Ok(());
        }
        let state = LoopState { positions: self.job.cluster.all_gather_json(&self.workers.positions()) };
        let aux = bytemuck::cast_slice(&self.workers.aux);
        let shard = self.strategy.local_shard(self.replicas.base());
        self.job.checkpoint_together_if_due(|job| {
            let saved = shard.read_at_root(job.cluster, |model| {
                job.logger.save_checkpoint(&state, |out| out.write_all(aux).and_then(|()| model.save(out)))
            });
            saved.map(drop)
        })
    }
}
