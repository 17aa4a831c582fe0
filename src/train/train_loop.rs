//! The loop of local SGD: a period of training and then a sync, on every rank in step.
//!
//! The page of the `sync` module has a diagram of the calls that this loop makes.

use std::time::Instant;

use super::checkpoint::{self, LoopState, base_shard};
use super::divergence::{WATCHED_ROWS, largest_norm};
use super::row_model::RowModel;
use super::stats::SyncStats;
use super::workers::{PeriodEnd, Workers};
use crate::math::row_set::RowIndex;
use crate::spec::Period;
use crate::sync::{LocalShard, RankModel, RankSync, RowBlock, SyncPlan, SyncSchedule, Trigger};
use crate::worker::Job;

pub struct TrainLoop<'a, 'job, M: RowModel> {
    pub job: &'a mut Job<'job>,
    pub model: &'a M,
    pub schedule: SyncSchedule,
    pub workers: Workers<'a, M>,
    pub rank: RankModel,
    /// A run on one rank has none.
    pub sync: Option<RankSync>,
    pub repeatable: bool,
    /// Whether a checkpoint may follow a sync that was not a full one.
    pub saves_unmerged: bool,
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
            // A change of plan would change a repeatable run's result, so only other runs make way for a checkpoint.
            let makes_way = !self.repeatable && self.job.checkpoint_is_due();
            if makes_way && !self.saves_unmerged && plan.trigger == Trigger::Turn {
                plan = self.schedule.full_sync(Trigger::Checkpoint);
            }
            let blocks = self.blocks(&plan);
            self.while_paused(|rank, sync| {
                rank.merge_replicas(&blocks);
                sync.iter_mut().for_each(|sync| sync.begin(rank));
            });
            if self.overlaps(number, &plan) && !makes_way {
                pending = Some(self.start_overlapped_sync(plan, &blocks));
            } else {
                self.blocking_sync(&plan, &blocks)?;
                self.checkpoint_if_due(&plan)?;
            }
        }
        Ok(())
    }

    fn overlaps(&self, number: u64, plan: &SyncPlan) -> bool {
        let may_overlap = self.job.run.settings().sync.overlap && self.sync.is_some();
        may_overlap && plan.trigger == Trigger::Turn && !number.is_multiple_of(self.schedule.blocking_every)
    }

    /// The fraction of the run that is done at sync `number`. If the period is a time, that sync must be now.
    fn progress(&mut self, number: u64) -> f64 {
        let words = self.schedule.words_by(number).unwrap_or_else(|| {
            let start = Instant::now();
            let by_rank = self.job.cluster.all_gather(self.workers.words());
            self.stats.step.times.wait_s += start.elapsed().as_secs_f64();
            by_rank.iter().sum()
        });
        words as f64 / self.schedule.words as f64
    }

    /// Runs a step of the sync on the training threads, and counts its time as a stall.
    fn while_paused<T: Send>(
        &mut self,
        step: impl FnOnce(&mut RankModel, &mut Option<RankSync>) -> T + Send,
    ) -> T {
        let start = Instant::now();
        let result = self.workers.pool.install(|| step(&mut self.rank, &mut self.sync));
        self.stats.add_stall(start, None);
        result
    }

    /// Loads the pulled rows for the period before sync `number`. If that sync will overlap, it returns the next
    /// period's working set, which has to be found now because the workers will be busy.
    fn pull_rows(&mut self, number: u64, before: f64) -> Option<[RowIndex; 2]> {
        let RankSync { sharded: Some(sharded), max_message_bytes, .. } = self.sync.as_mut()? else {
            return None;
        };
        let start = Instant::now();
        // Rows are pulled only if the period is in words, since only then can they be known beforehand.
        let [from, to, next] = [number - 1, number, number + 1]
            .map(|sync| self.schedule.words_by(sync).expect("it is in words"));
        let kept = self.rank.residency.rank_rows;
        let mut all_arrived = None;
        if !sharded.has_prefetched() {
            let transfer = sharded.pull_rows(
                self.job.cluster,
                self.workers.working_set(kept, from, to),
                *max_message_bytes,
            );
            all_arrived = transfer.all_arrived;
            self.stats.add_traffic(transfer);
        }
        self.stats.unscheduled_rows = self.workers.pool.install(|| sharded.load_rows(&mut self.rank)) as u64;

        let plan = self.schedule.plan(number, before..to as f64 / self.schedule.words as f64);
        let to_prefetch = self.overlaps(number, &plan).then(|| self.workers.working_set(kept, to, next));
        self.stats.add_stall(start, all_arrived);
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
        let words_before = self.workers.words();
        let mut all_arrived = None;
        self.workers.train(&mut self.rank, end, || {
            let Some(sync) = &mut self.sync else { return Ok(()) };
            if let Some(PendingSync { plan, stats, added_aux }) = &mut pending {
                let transfer = sync.exchange(cluster);
                all_arrived = transfer.all_arrived;
                stats.add_traffic(transfer);
                stats.step.traffic += cluster.tree_all_reduce(0, added_aux, &mut Vec::new());
                stats.gather_and_log(plan, self.model.workload(), self.job)?;
            }
            if let Some((working_set, sharded)) = to_prefetch.zip(sync.sharded.as_mut()) {
                self.stats.add_traffic(sharded.pull_rows(cluster, working_set, sync.max_message_bytes));
            }
            anyhow::Ok(())
        })?;
        let trained_at = self.workers.finish_period(&mut self.stats.loss);
        self.stats.step.times.compute_s += (trained_at - start).as_secs_f64();
        self.stats.add_stall(trained_at, all_arrived);

        let progress_before = (words_before * self.schedule.ranks) as f64 / self.schedule.words as f64;
        self.rank.activity.learning_rate = self.model.workload().learning_rate_at(progress_before) as f32;
        self.rank.activity.words = (self.workers.words() - words_before) as f32;
        // The pooled copies were made from the rank's model as it is now, so they are merged before it changes.
        let pooled_rows = self.while_paused(|rank, _| rank.merge_pools());
        if self.sync.is_none() {
            self.stats.unscheduled_rows = pooled_rows as u64;
        }
        if let Some(pending) = pending {
            self.while_paused(|rank, sync| sync.iter_mut().for_each(|sync| sync.apply_merged(rank)));
            self.model.update_aux(&mut self.workers.aux, &pending.added_aux);
        }
        Ok(())
    }

    fn blocks(&self, plan: &SyncPlan) -> Vec<RowBlock> {
        let work = self.model.workload();
        let matrices = if plan.trigger == Trigger::Closing && !work.needs_output_matrix { 1 } else { 2 };
        RowBlock::split_all(&plan.ranges, &work.rows()[..matrices])
    }

    fn start_overlapped_sync(&mut self, plan: SyncPlan, blocks: &[RowBlock]) -> PendingSync {
        self.while_paused(|rank, sync| sync.iter_mut().for_each(|sync| sync.pack_deltas(rank, blocks)));
        PendingSync { stats: self.take_stats(&plan), added_aux: self.workers.take_added_aux(), plan }
    }

    fn blocking_sync(&mut self, plan: &SyncPlan, blocks: &[RowBlock]) -> anyhow::Result<()> {
        let cluster = self.job.cluster;
        if let Some(sync) = &mut self.sync {
            let pool = &self.workers.pool;
            let per_round = sync.replicated.blocks_per_round(self.rank.residency.replicas);
            // There is a round even without any block, for the pulled rows.
            for round in 0..blocks.len().div_ceil(per_round).max(1) {
                let start = Instant::now();
                let blocks = &blocks[round * per_round..blocks.len().min((round + 1) * per_round)];
                pool.install(|| sync.pack_deltas(&mut self.rank, blocks));
                self.stats.add_stall(start, None);
                let start = Instant::now();
                let transfer = sync.exchange(cluster);
                pool.install(|| sync.apply_merged(&mut self.rank));
                self.stats.add_traffic(transfer);
                self.stats.add_stall(start, transfer.all_arrived);
            }
            // The ranks' models keep rounding errors, which a checkpoint of the base model alone would not hold.
            if plan.is_full && plan.trigger != Trigger::Closing {
                self.while_paused(|rank, _| rank.reset());
            }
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
        self.stats.words = self.workers.words();
        self.stats.largest_norm = largest_norm(&self.rank.model, WATCHED_ROWS);
        if plan.trigger == Trigger::Closing {
            let LocalShard { matrices, leading, .. } = base_shard(&mut self.rank, &mut self.sync);
            let leading = leading.map_or(0.0, |(model, rows)| largest_norm(model, rows));
            self.stats.largest_norm =
                largest_norm(matrices, usize::MAX).max(leading).max(self.stats.largest_norm);
        }
        std::mem::take(&mut self.stats)
    }

    /// Logs scores if the period from `before` to `progress` has made any due.
    fn score_if_due(&mut self, before: f64, progress: f64) -> anyhow::Result<()> {
        let Some(due) = self.job.scores_due(before, progress) else { return Ok(()) };
        let elapsed_s = self.job.logger.elapsed_s();
        // A replica has the newest leading rows that can be had without a sync.
        let RankModel { model, replicas, residency, .. } = &mut self.rank;
        let shard = match self.sync.as_mut().and_then(|sync| sync.sharded.as_mut()) {
            Some(sharded) => LocalShard {
                matrices: &mut sharded.shard,
                ownership: sharded.ownership,
                leading: Some((model, residency.rank_rows)),
            },
            None => LocalShard {
                leading: replicas.first_mut().map(|first| (first, residency.replica_rows)),
                ..LocalShard::whole(model)
            },
        };
        self.job.untimed(|job| {
            let scores = shard.read_at_root(job.cluster, |model| {
                Ok(self.model.score(model, &self.workers.aux, due.only()))
            })?;
            job.take_scores(elapsed_s, before, progress, scores)
        })
    }

    fn checkpoint_if_due(&mut self, blocking_sync: &SyncPlan) -> anyhow::Result<()> {
        if !self.job.checkpoint_is_due() || !(blocking_sync.is_full || self.saves_unmerged) {
            return Ok(());
        }
        let state = LoopState {
            positions: self.job.cluster.all_gather_json(&self.workers.positions()),
            unmerged: (!blocking_sync.is_full).then_some(self.rank.residency),
        };
        self.job.checkpoint_together_if_due(|job| {
            checkpoint::save(job, &state, &self.workers.aux, &mut self.rank, &mut self.sync)
        })
    }
}
