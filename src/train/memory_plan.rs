//! Which rows a rank and its replicas keep, the schedule that goes with that, and the memory that it takes.

use super::auto_schedule::{self, period_words};
use super::cost_model::{Holders, rows_touched, rows_worth_keeping};
use super::row_model::Workload;
use crate::math::huge_vec::HUGE_PAGE;
use crate::math::matrix::Matrix;
use crate::spec::{Auto, MinWords, Period, Placement, Settings};
use crate::sync::{BIAS_ROWS, BLOCK_ROWS, Codec, RAMP_MEAN, Residency, SyncSchedule, round_bytes};

/// The rest is left for the system and for the corpus's pages.
const USABLE_FRACTION_OF_MEMORY: f64 = 0.75;
/// This covers the vocabulary, the samplers and the bookkeeping of a full sync.
const OTHER_BYTES_PER_ROW: f64 = 64.0;
/// `auto` keeps no more than this in all of a rank's replicas, or on two ranks.
const MAX_KEPT_BYTES: f64 = 512e6;
/// A checkpoint holds the deltas that are not yet merged, unless they are larger than this. Then it waits for a full sync.
const MAX_UNMERGED_BYTES: f64 = 2e9;
/// An automatic period is cut until a rank's pools take no more than this much of the model's size, or than the
/// floor for each worker or for the rank.
const POOLS_FRACTION_OF_MODEL: f64 = 0.08;
const POOL_BYTES_PER_WORKER: f64 = 2e6;
const POOL_BYTES_PER_RANK: f64 = 96e6;
/// With several ranks a period must outlast an exchange over the network, so it may take more.
const POOL_BYTES_PER_WORKER_AMONG_RANKS: f64 = 16e6;
/// It is also cut until the pulled rows take no more than this much of the shard's size, or than this many bytes.
const PULLED_FRACTION_OF_SHARD: f64 = 0.6;
const PULLED_BYTES: f64 = 320e6;

/// A pulled row is sent to a rank and back. A pooled one is also looked up, which a replica's rows are not.
const PULL_COST: f64 = 2.0;
const POOL_COST: f64 = 2.5;

#[derive(Debug)]
pub struct MemoryPlan {
    pub residency: Residency,
    pub schedule: SyncSchedule,
    pub bytes_per_rank: u64,
    /// Whether a checkpoint may follow a sync that was not a full one.
    pub saves_unmerged: bool,
    /// Whether a shorter period would be needed to keep the pools and the pulled rows within their bounds.
    period_is_too_long: bool,
}

/// A rank's memory, by what it is for.
#[derive(Default)]
struct RankBytes {
    replicas: f64,
    pools: f64,
    shard: f64,
    pulled: f64,
    rest: f64,
}

/// What is given before the plan is chosen.
pub struct MemoryPlanner<'a> {
    pub settings: &'a Settings,
    pub work: &'a Workload,
    /// The workers of one rank, and the threads that run them.
    pub workers: usize,
    pub threads: usize,
}

impl MemoryPlanner<'_> {
    /// `memory` is a rank's part of its host's, in bytes. If it is short, replicas keep fewer rows.
    pub fn choose(&self, memory: u64) -> MemoryPlan {
        let may_shrink = self.settings.sync.replica_rows == Auto::Auto;
        let smaller = |plan: &MemoryPlan| {
            let Residency { replicas, replica_rows, .. } = plan.residency;
            (may_shrink && replicas > 1 && replica_rows > 0)
                .then(|| self.with_bounded_period(replica_rows / 2))
        };
        // Pools can take more than the kept rows did, so the last plan need not be the smallest.
        let plans = std::iter::successors(Some(self.with_bounded_period(usize::MAX)), smaller);
        let usable = (USABLE_FRACTION_OF_MEMORY * memory as f64) as u64;
        plans.min_by_key(|plan| plan.bytes_per_rank.max(usable)).expect("there is a first plan")
    }

    fn with_bounded_period(&self, max_replica_rows: usize) -> MemoryPlan {
        let mut plan = self.plan(max_replica_rows, u64::MAX);
        loop {
            let longest = self.longest_period(&plan.schedule);
            if !plan.period_is_too_long
                || self.settings.sync.period != Auto::Auto
                || longest < 64.0 * self.workers as f64
            {
                return plan;
            }
            plan = self.plan(max_replica_rows, (0.8 * longest) as u64);
        }
    }

    /// The most words that a rank trains in one period.
    fn longest_period(&self, schedule: &SyncSchedule) -> f64 {
        let mean = period_words(schedule.period, self.work, self.workers) as f64;
        if schedule.ramp { mean / RAMP_MEAN } else { mean }
    }

    /// The bytes of the first `rows` of both matrices.
    fn bytes_of(&self, rows: usize) -> f64 {
        self.work.rows().map(|all| all.min(rows)).iter().sum::<usize>() as f64
            * Matrix::row_bytes(self.work.dim) as f64
    }

    fn residency(&self, schedule: &SyncSchedule, replicas: usize, max_replica_rows: usize) -> Residency {
        let Self { settings, work, .. } = *self;
        let ranks = settings.cluster.ranks;
        let all = work.most_rows();
        let syncs = schedule.syncs(period_words(schedule.period, work, self.workers));
        let most_rows_for = |holders: usize| (MAX_KEPT_BYTES / holders as f64 / self.bytes_of(1)) as usize;
        // pWord2Vec's schedule is meant for all rows, and only a period in words lets rows be pulled ahead of it.
        let keeps_all = schedule.cycle.is_none();
        let words = work.words() as f64;
        let rank_rows = match settings.sync.placement {
            _ if ranks == 1 => all,
            Placement::Replicated => all,
            Placement::Sharded => 0,
            Placement::Tiered if keeps_all || matches!(schedule.period, Period::Time(_)) => all,
            Placement::Tiered => {
                let holders = Holders { count: ranks, words, fetch_cost: PULL_COST };
                rows_worth_keeping(work, schedule, syncs, &holders, most_rows_for(2))
            }
        };
        // Every rank needs the rows that give the bias direction.
        let rank_rows = rank_rows.max(BIAS_ROWS).min(all);

        let replica_rows = match settings.sync.replica_rows {
            _ if replicas == 1 => all,
            Auto::Set(MinWords::All) => all,
            Auto::Set(MinWords::Count(rows)) => rows,
            Auto::Auto if keeps_all => max_replica_rows,
            Auto::Auto => {
                let holders = Holders { count: replicas, words: words / ranks as f64, fetch_cost: POOL_COST };
                rows_worth_keeping(
                    work,
                    schedule,
                    syncs,
                    &holders,
                    max_replica_rows.min(most_rows_for(replicas)),
                )
            }
        };
        let replica_rows =
            if replica_rows >= rank_rows { rank_rows } else { replica_rows / BLOCK_ROWS * BLOCK_ROWS };
        Residency { rank_rows, replica_rows, replicas }
    }

    fn plan(&self, max_replica_rows: usize, max_period: u64) -> MemoryPlan {
        let Self { settings, work, workers, .. } = *self;
        let ranks = settings.cluster.ranks;
        let replicas = settings.cluster.replicas.or_else(|| workers).min(workers);
        let mut schedule = auto_schedule::resolve(settings, work, workers, replicas, max_period);
        let residency = self.residency(&schedule, replicas, max_replica_rows);
        schedule.rows = if ranks > 1 { residency.rank_rows } else { residency.replica_rows };

        let bytes = self.estimate(residency, &schedule);
        let rank_copy = if ranks > 1 { self.bytes_of(residency.rank_rows) } else { 0.0 };
        let saves_unmerged = ranks as f64 * (bytes.replicas + rank_copy) <= MAX_UNMERGED_BYTES;
        if !saves_unmerged && settings.sync.full_every == Auto::Auto {
            schedule.full_every = Some(auto_schedule::auto_full_every(&schedule, work, workers));
        }
        let per_worker = if ranks > 1 { POOL_BYTES_PER_WORKER_AMONG_RANKS } else { POOL_BYTES_PER_WORKER };
        let for_workers = per_worker * workers as f64;
        let for_model = POOLS_FRACTION_OF_MODEL * self.bytes_of(usize::MAX);
        let pools_are_too_large = bytes.pools > POOL_BYTES_PER_RANK.max(for_workers).max(for_model);
        let pulls_are_too_large = bytes.pulled > PULLED_BYTES.max(PULLED_FRACTION_OF_SHARD * bytes.shard);
        MemoryPlan {
            residency,
            schedule,
            bytes_per_rank: (bytes.replicas + bytes.pools + bytes.shard + bytes.pulled + bytes.rest) as u64,
            saves_unmerged,
            period_is_too_long: pools_are_too_large || pulls_are_too_large,
        }
    }

    fn estimate(
        &self,
        Residency { rank_rows, replica_rows, replicas }: Residency,
        schedule: &SyncSchedule,
    ) -> RankBytes {
        let Self { settings, work, workers, threads } = *self;
        let ranks = settings.cluster.ranks;
        let all = work.most_rows();
        let row_bytes = Matrix::row_bytes(work.dim) as f64;
        let record_bytes = Codec::for_deltas(&settings.sync, work.dim).for_rows().record_bytes() as f64;
        let period = self.longest_period(schedule);
        let mut bytes = RankBytes {
            rest: self.bytes_of(rank_rows) + OTHER_BYTES_PER_ROW * all as f64 + work.other_bytes as f64,
            ..RankBytes::default()
        };
        if replicas > 1 {
            bytes.replicas = replicas as f64 * self.bytes_of(replica_rows);
        }
        if replicas > 1 && replica_rows < all {
            // A pooled row is also in the lists that group it, and each thread has a stamp for every row.
            bytes.pools = workers as f64
                * rows_touched(work, replica_rows, period / workers as f64)
                * (row_bytes + 32.0);
            bytes.rest += (threads * 2 * size_of::<u32>() * all) as f64;
            // A pool grows by a huge page at a time.
            bytes.rest += (threads * 2 * HUGE_PAGE) as f64;
        }
        if ranks > 1 {
            // There is also the agreed model, and a row in flight is in a sent and a received message.
            let in_a_turn = 2.0 * schedule.most_rows_in_a_turn() as f64 * record_bytes;
            let in_flight =
                in_a_turn.max(round_bytes(ranks, replicas) as f64).min(2.0 * rank_rows as f64 * record_bytes);
            bytes.rest += self.bytes_of(rank_rows) + 2.0 * in_flight;
        }
        if rank_rows < all {
            bytes.shard = self.bytes_of(all) / ranks as f64;
            // A pulled row is in the rank's model and the agreed one, and in three messages.
            bytes.pulled = rows_touched(work, rank_rows, period) * (2.0 * row_bytes + 3.0 * record_bytes);
        }
        bytes
    }

    /// What the user can do if the run does not fit.
    pub fn remedy(&self) -> &'static str {
        let sync = &self.settings.sync;
        match sync.placement {
            _ if sync.replica_rows != Auto::Auto && self.workers > 1 => {
                "lower sync.replica_rows, the vocabulary or dim"
            }
            Placement::Replicated => {
                r#"lower the vocabulary or dim, or spread it over hosts with sync.placement = "tiered""#
            }
            _ => "lower the vocabulary, dim or sync.period, or use more hosts",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::auto_schedule::tests::{run_with, zipf_workload};

    /// A million words at dim 300 make a model of 2.4 GB.
    fn choose(settings: &str, workers: usize, gigabytes: f64) -> MemoryPlan {
        let work = zipf_workload(1_000_000, 1 << 30, 300);
        let run = run_with(settings);
        let planner = MemoryPlanner { settings: run.settings(), work: &work, workers, threads: workers };
        let plan = planner.choose((gigabytes * 1e9) as u64);

        // The saved spec has no `auto` left, and must give the same plan in any memory.
        let rows = [("sync.replica_rows", (plan.residency.replica_rows as i64).into())];
        let pinned = run.with(auto_schedule::resolved_keys(&plan.schedule)).with(rows);
        let again = MemoryPlanner { settings: pinned.settings(), threads: 1, ..planner }.choose(u64::MAX);
        assert_eq!((again.residency, &again.schedule), (plan.residency, &plan.schedule));
        plan
    }

    #[test]
    fn memory_hardly_grows_with_the_workers() {
        for workers in [2, 8, 64, 256] {
            let plan = choose("", workers, 128.0);
            assert!(plan.residency.replicas == workers && plan.saves_unmerged, "{plan:?}");
            assert!(
                (2.4e9..if workers > 64 { 7e9 } else { 4e9 }).contains(&(plan.bytes_per_rank as f64)),
                "{plan:?}"
            );
        }
    }

    #[test]
    fn replicas_keep_fewer_rows_when_there_are_more_of_them_or_memory_is_short() {
        let kept = |workers, gigabytes| choose("", workers, gigabytes).residency.replica_rows;
        assert!(kept(2, 128.0) > kept(8, 128.0) && kept(8, 128.0) > kept(64, 128.0));
        assert!(kept(2, 3.8) < kept(2, 128.0));
    }

    #[test]
    fn ranks_spread_a_model_that_is_larger_than_a_host() {
        for placement in ["tiered", "sharded"] {
            let plan = choose(&format!("cluster.ranks=16, sync.placement={placement}"), 1, 1.0);
            assert!((1.5e8..1e9).contains(&(plan.bytes_per_rank as f64)), "{plan:?}");
        }
    }

    #[test]
    fn large_replicas_take_their_checkpoints_at_full_syncs() {
        for (settings, workers) in
            [("cluster.ranks=4, sync.placement=replicated", 1), ("sync.replica_rows=all", 4)]
        {
            let plan = choose(settings, workers, 128.0);
            assert!(
                !plan.saves_unmerged
                    && plan.schedule.full_every.is_some()
                    && plan.bytes_per_rank > 4_800_000_000,
                "{plan:?}"
            );
        }
    }
}
