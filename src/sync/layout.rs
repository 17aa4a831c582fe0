//! How many copies of the model a rank keeps, and the memory that this takes.

use super::Workload;
use super::exchange::round_bytes;
use super::schedule::Schedule;
use super::wire::Codec;
use crate::math::matrix::Matrix;
use crate::spec::{Auto, Period, Placement, Settings, Words};

/// The rest is left for the system and for the corpus's pages.
const USABLE_SHARE_OF_MEMORY: f64 = 0.75;
/// The vocabulary, the samplers and the bookkeeping of a full sync.
const OTHER_BYTES_PER_ROW: u64 = 64;

/// Borrowed rows may take this share of a rank's own, or this many bytes if that is more.
const BORROWED_SHARE_OF_SHARD: f64 = 0.6;
const BORROWED_BYTES: f64 = 320e6;

#[derive(Debug)]
pub struct Layout {
    pub replicas: usize,
    pub bytes_per_rank: u64,
    pub sharded: bool,
    /// The longest automatic period, in words a rank, whose rows a sharded model has room to borrow.
    pub longest_period: u64,
}

impl Layout {
    /// `memory` is a rank's share of its host's.
    pub fn choose(settings: &Settings, work: &Workload, threads: usize, memory: u64) -> Self {
        let ranks = settings.cluster.ranks;
        let sharded = ranks > 1 && settings.sync.placement == Placement::Sharded;
        let (rows, row) = (work.rows.iter().sum::<usize>() as u64, Matrix::bytes_for(1, work.dim));
        let (model, record) = (rows * row, Codec::changes(&settings.sync, work.dim).record_bytes() as u64);
        let shard = if sharded { model / ranks as u64 } else { 0 };
        // Each row in hand is in every copy and in the agreed model, and each on its way is in the messages.
        let held = |replicas: usize| (replicas as u64 + u64::from(ranks * replicas > 1)) * row;
        let sent = (u64::from(ranks > 1) * 2 + u64::from(sharded)) * record;
        let with = |replicas: usize| {
            let room =
                BORROWED_BYTES.max(BORROWED_SHARE_OF_SHARD * shard as f64) / (held(replicas) + sent) as f64;
            let unbounded = !sharded || room >= rows as f64;
            let longest_period = if unbounded { u64::MAX } else { (room / work.rows_per_word).ceil() as u64 };
            let layout = Self { replicas, bytes_per_rank: 0, sharded, longest_period };
            let period = match settings.sync.period {
                Auto::Set(Period::Words(Words(words))) if sharded => words,
                _ => longest_period,
            };
            let in_hand = rows.min((period as f64 * work.rows_per_word) as u64);
            let scheduled = Schedule::new(&settings.sync, work, ranks, threads, &layout).most_rows_at_once();
            let in_round = round_bytes(ranks, replicas) as u64 / record;
            let on_the_way = in_hand.min(in_round.max(2 * scheduled as u64));
            let other = OTHER_BYTES_PER_ROW * work.most_rows() as u64;
            Self { bytes_per_rank: shard + in_hand * held(replicas) + on_the_way * sent + other, ..layout }
        };

        let replicas = match settings.cluster.replicas {
            Auto::Set(replicas) => replicas.min(threads),
            Auto::Auto => {
                let fits = |replicas: &usize| {
                    with(*replicas).bytes_per_rank as f64 <= USABLE_SHARE_OF_MEMORY * memory as f64
                };
                // The fewest threads to a copy that fit, and then no more copies than that takes.
                (1..=threads).map(|sharing| threads.div_ceil(sharing)).find(fits).unwrap_or(1)
            }
        };
        with(replicas)
    }

    /// What to do if it does not fit.
    pub fn remedy(&self) -> &'static str {
        match (self.replicas, self.sharded) {
            (2.., _) => "lower cluster.replicas",
            (_, false) => {
                r#"lower the vocabulary or dim, or spread it over hosts with sync.placement = "sharded""#
            }
            (_, true) => "lower the vocabulary, dim or sync.period, or use more hosts",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::RunSpec;

    fn choose(pairs: &[(&str, &str)], threads: usize, gigabytes: u64) -> Layout {
        let run = RunSpec::from_pairs(
            &crate::models::CATALOG,
            "word2vec",
            &[pairs, &[("corpus.path", "text")]].concat(),
        )
        .unwrap();
        let work = Workload {
            rows: [1_000_000; 2],
            dim: 300,
            rows_per_word: 4.0,
            tokens: 1 << 30,
            epochs: 1,
            dots_per_word: 20.0,
            ..Workload::default()
        };
        Layout::choose(&run.settings(), &work, threads, gigabytes * 1_000_000_000)
    }

    #[test]
    fn a_million_words_on_64_threads_fit_128_gigabytes() {
        for ranks in ["1", "16"] {
            let layout = choose(&[("cluster.ranks", ranks)], 64, 128);
            assert_eq!(layout.replicas, 32);
            assert!((80e9..96e9).contains(&(layout.bytes_per_rank as f64)), "{layout:?}");
        }
        assert_eq!(choose(&[], 64, 512).replicas, 64);
        assert_eq!(choose(&[], 64, 4).replicas, 1);
    }

    #[test]
    fn messages_count_for_the_rows_that_travel_at_once() {
        let models = |min_words| {
            let layout = choose(&[("cluster.ranks", "4"), ("sync.min_words", min_words)], 1, 128);
            layout.bytes_per_rank as f64 / Matrix::bytes_for(2_000_000, 300) as f64
        };
        assert!((2.0..2.1).contains(&models("auto")) && (3.0..3.1).contains(&models("all")));
    }

    #[test]
    fn sharding_fits_a_model_larger_than_a_host() {
        let layout = choose(&[("cluster.ranks", "8"), ("sync.placement", "sharded")], 1, 1);
        assert!(
            (3e8..7e8).contains(&(layout.bytes_per_rank as f64)) && layout.longest_period > 10_000,
            "{layout:?}"
        );
    }

    #[test]
    fn what_cannot_fit_is_refused_with_a_remedy() {
        let too_many = choose(&[("cluster.replicas", "64")], 64, 128);
        assert!(
            too_many.bytes_per_rank > 128_000_000_000 && too_many.remedy().contains("lower cluster.replicas")
        );
        assert!(choose(&[], 1, 2).remedy().contains("lower the vocabulary"));
    }
}
