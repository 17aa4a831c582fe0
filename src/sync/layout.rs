//! How many copies of the model a rank keeps, and the memory that this takes.

use anyhow::ensure;
use indicatif::HumanBytes;

use super::Workload;
use super::wire::Codec;
use crate::math::matrix::Matrix;
use crate::spec::{Auto, Settings};

/// The rest is left for the system and for the corpus's pages.
const USABLE_SHARE_OF_MEMORY: f64 = 0.75;
/// The vocabulary, the samplers and the bookkeeping of a full sync.
const OTHER_BYTES_PER_ROW: u64 = 64;

#[derive(Debug)]
pub struct Layout {
    pub replicas: usize,
    pub bytes_per_rank: u64,
}

impl Layout {
    /// Refuses what cannot fit in `memory`, a rank's share of its host's.
    pub fn choose(settings: &Settings, work: &Workload, threads: usize, memory: u64) -> anyhow::Result<Self> {
        let ranks = settings.cluster.ranks;
        let model: u64 = work.rows.iter().map(|&rows| Matrix::bytes_for(rows, work.dim)).sum();
        let message = Codec::changes(&settings.sync, work.dim).largest_message(work.rows.iter().sum(), ranks);
        let buffers = if ranks > 1 { 2 * ranks as u64 * message } else { 0 };
        let need = |replicas: usize| {
            let agreed = u64::from(ranks * replicas > 1);
            (replicas as u64 + agreed) * model + buffers + OTHER_BYTES_PER_ROW * work.most_rows() as u64
        };

        let replicas = match settings.cluster.replicas {
            Auto::Set(replicas) => replicas.min(threads),
            Auto::Auto => {
                let fits =
                    |replicas: &usize| need(*replicas) as f64 <= USABLE_SHARE_OF_MEMORY * memory as f64;
                // The fewest threads to a copy that fit, and then no more copies than that takes.
                (1..=threads).map(|sharing| threads.div_ceil(sharing)).find(fits).unwrap_or(1)
            }
        };
        let remedy =
            if replicas > 1 { "cluster.replicas" } else { "the vocabulary, dim or the ranks on a host" };
        ensure!(
            need(replicas) <= memory,
            "the run needs {} a rank ({replicas} of the model's copies at {} each, and the merge's own), \
             and a rank's share of its host is {}: lower {remedy}",
            HumanBytes(need(replicas)),
            HumanBytes(model),
            HumanBytes(memory),
        );
        Ok(Self { replicas, bytes_per_rank: need(replicas) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Model, RunSpec};

    fn choose(pairs: &[(&str, &str)], threads: usize, gigabytes: u64) -> anyhow::Result<Layout> {
        let run = RunSpec::from_pairs(Model::Word2Vec, &[pairs, &[("corpus.path", "text")]].concat())?;
        let work = Workload { rows: [1_000_000; 2], dim: 300, ..Workload::default() };
        Layout::choose(&run.settings, &work, threads, gigabytes * 1_000_000_000)
    }

    #[test]
    fn a_million_words_on_64_threads_fit_128_gigabytes() {
        for ranks in ["1", "16"] {
            let layout = choose(&[("cluster.ranks", ranks)], 64, 128).unwrap();
            assert_eq!(layout.replicas, 32);
            assert!((80e9..96e9).contains(&(layout.bytes_per_rank as f64)), "{layout:?}");
        }
        assert_eq!(choose(&[], 64, 512).unwrap().replicas, 64);
        assert_eq!(choose(&[], 64, 4).unwrap().replicas, 1);
    }

    #[test]
    fn what_cannot_fit_is_refused_with_a_remedy() {
        let too_many = choose(&[("cluster.replicas", "64")], 64, 128).unwrap_err().to_string();
        assert!(too_many.contains("lower cluster.replicas"), "{too_many}");
        assert!(choose(&[], 1, 2).unwrap_err().to_string().contains("lower the vocabulary"));
    }
}
