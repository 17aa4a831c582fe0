//! How many replicas a rank keeps, and the memory that this takes.

use super::auto_schedule::{self, is_sharded};
use super::row_model::Workload;
use crate::math::matrix::Matrix;
use crate::spec::{Auto, Period, Settings, Words};
use crate::sync::{Codec, SyncSchedule, round_bytes};

/// The rest is left for the system and for the corpus's pages.
const USABLE_FRACTION_OF_MEMORY: f64 = 0.75;
/// This covers the vocabulary, the samplers and the bookkeeping of a full sync.
const OTHER_BYTES_PER_ROW: u64 = 64;
/// A sharded model's working set may take this fraction of the shard's memory, or this many bytes if that is more.
const WORKING_SET_FRACTION_OF_SHARD: f64 = 0.6;
const WORKING_SET_BYTES: f64 = 320e6;

#[derive(Debug)]
pub struct MemoryPlan {
    pub replicas: usize,
    pub bytes_per_rank: u64,
    pub sharded: bool,
    /// The schedule depends on the replicas and decides the size of messages, so the two are chosen together.
    pub schedule: SyncSchedule,
}

impl MemoryPlan {
    /// `memory` is a rank's part of its host's, in bytes.
    pub fn choose(settings: &Settings, work: &Workload, threads: usize, memory: u64) -> Self {
        let with = |replicas| Self::with_replicas(settings, work, threads, replicas);
        if let Auto::Set(replicas) = settings.cluster.replicas {
            return with(replicas.min(threads));
        }
        // As few threads as possible use each replica, and there are no more replicas than that takes.
        (1..=threads)
            .map(|threads_per_replica| with(threads.div_ceil(threads_per_replica)))
            .find(|plan| plan.bytes_per_rank as f64 <= USABLE_FRACTION_OF_MEMORY * memory as f64)
            .unwrap_or_else(|| with(1))
    }

    fn with_replicas(settings: &Settings, work: &Workload, threads: usize, replicas: usize) -> Self {
        let ranks = settings.cluster.ranks;
        let sharded = is_sharded(settings);
        let rows = work.rows.iter().sum::<usize>() as u64;
        let row_bytes = Matrix::row_bytes(work.dim);
        let record_bytes = Codec::for_deltas(&settings.sync, work.dim).record_bytes() as u64;
        let shard_bytes = if sharded { rows * row_bytes / ranks as u64 } else { 0 };
        // A row that the rank holds is in every replica and in the base model.
        let bytes_per_held_row = (replicas as u64 + u64::from(ranks * replicas > 1)) * row_bytes;
        // A row in flight is in a sent and a received message, and in a response if the model is sharded.
        let bytes_per_sent_row = (u64::from(ranks > 1) * 2 + u64::from(sharded)) * record_bytes;

        let working_set_bytes = WORKING_SET_BYTES.max(WORKING_SET_FRACTION_OF_SHARD * shard_bytes as f64);
        let working_set_rows = working_set_bytes / (bytes_per_held_row + bytes_per_sent_row) as f64;
        let holds_all = !sharded || working_set_rows >= rows as f64;
        let max_period =
            if holds_all { u64::MAX } else { (working_set_rows / work.rows_per_word).ceil() as u64 };
        let schedule = auto_schedule::resolve(settings, work, threads, replicas, max_period);

        let period = match settings.sync.period {
            Auto::Set(Period::Words(Words(words))) if sharded => words,
            _ => max_period,
        };
        let held_rows = rows.min((period as f64 * work.rows_per_word) as u64);
        let rows_in_a_round = round_bytes(ranks, replicas) as u64 / record_bytes;
        let sent_rows = held_rows.min(rows_in_a_round.max(2 * schedule.most_rows_in_a_turn() as u64));
        let model_bytes = shard_bytes + held_rows * bytes_per_held_row + sent_rows * bytes_per_sent_row;
        let bytes_per_rank = model_bytes + OTHER_BYTES_PER_ROW * work.most_rows() as u64;
        Self { replicas, bytes_per_rank, sharded, schedule }
    }

    /// What the user can do if the run does not fit.
    pub fn remedy(&self) -> &'static str {
        match self.replicas {
            2.. => "lower cluster.replicas",
            _ if self.sharded => "lower the vocabulary, dim or sync.period, or use more hosts",
            _ => r#"lower the vocabulary or dim, or spread it over hosts with sync.placement = "sharded""#,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::auto_schedule::tests::run_with;

    fn choose(settings: &str, threads: usize, gigabytes: u64) -> MemoryPlan {
        let model = Workload { rows: [1_000_000; 2], dim: 300, rows_per_word: 4.0, ..Workload::default() };
        let work = Workload { tokens: 1 << 30, epochs: 1, dots_per_word: 20.0, ..model };
        MemoryPlan::choose(run_with(settings).settings(), &work, threads, gigabytes * 1_000_000_000)
    }

    #[test]
    fn a_million_words_on_64_threads_fit_128_gigabytes() {
        for ranks in ["cluster.ranks=1", "cluster.ranks=16"] {
            let plan = choose(ranks, 64, 128);
            assert_eq!(plan.replicas, 32);
            assert!((80e9..96e9).contains(&(plan.bytes_per_rank as f64)), "{plan:?}");
        }
        assert_eq!(choose("", 64, 512).replicas, 64);
        assert_eq!(choose("", 64, 4).replicas, 1);
    }

    #[test]
    fn messages_count_for_the_rows_that_are_in_flight_at_once() {
        for (min_words, models) in [("auto", 2.0..2.1), ("all", 3.0..3.1)] {
            let plan = choose(&format!("cluster.ranks=4, sync.min_words={min_words}"), 1, 128);
            assert!(models.contains(&(plan.bytes_per_rank as f64 / 2e6 / Matrix::row_bytes(300) as f64)));
        }
    }

    #[test]
    fn sharding_fits_a_model_larger_than_a_host() {
        let plan = choose("cluster.ranks=8, sync.placement=sharded", 1, 1);
        assert!((3e8..7e8).contains(&(plan.bytes_per_rank as f64)), "{plan:?}");
        assert!(matches!(plan.schedule.period, Period::Words(Words(10_001..))), "{plan:?}");
    }

    #[test]
    fn what_cannot_fit_is_refused_with_a_remedy() {
        let too_many = choose("cluster.replicas=64", 64, 128);
        assert!(too_many.bytes_per_rank > 128_000_000_000);
        assert!(too_many.remedy().contains("lower cluster.replicas"));
        assert!(choose("", 1, 2).remedy().contains("lower the vocabulary"));
    }
}
