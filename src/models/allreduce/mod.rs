//! Times an all-reduce, to show from which message size a network delivers its bandwidth.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings` | The `[allreduce]` table |

mod settings;

use std::time::Instant;

use anyhow::ensure;
use serde_json::json;
use settings::{Algorithm, AllReduceSettings};

use super::{Input, Scores, Trainer, register};
use crate::cluster::Cluster;
use crate::io::Observer;
use crate::spec::{Metric, MetricKind, Model, RunSpec};
use crate::worker::{Job, StepStats};

pub static MODEL: Model = Model {
    name: "allreduce",
    revision: 1,
    keys: settings::KEYS,
    metrics: &[
        Metric::new("allreduce_s", MetricKind::Latency, "All-reduce time").in_unit("ms", 1e-3),
        Metric::new("bytes_per_s", MetricKind::Rate, "Bandwidth").in_unit("MB/s", 1_048_576.0),
    ],
    ..Model::BASE
};

struct AllReduce;

register!(AllReduce);

impl Trainer for AllReduce {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, _: &dyn Observer) -> anyhow::Result<Input> {
        let AllReduceSettings { size, .. } = run.model_settings();
        ensure!(size.0 >= size_of::<f32>() as u64, "allreduce.size = {size} holds no number: use 4B or more");
        Ok(Input::default())
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let cluster = job.cluster;
        let settings: AllReduceSettings = job.run.model_settings();
        let bytes = settings.size.0;
        job.reserve_memory(bytes.saturating_mul(3), "lower allreduce.size, which is held three times")?;
        if job.hosts.cores_per_rank() > 0 {
            cluster.spin_when_waiting();
        }
        let mut buffers = Buffers::new(cluster, bytes as usize / size_of::<f32>());
        // The first call also sets up connections and faults in pages.
        buffers.all_reduce(cluster, settings.algorithm)?;

        let mut times: Vec<f64> = job.open()?.map(|(times, _)| times).unwrap_or_default();
        job.start_clock();
        while (times.len() as u64) < settings.repeats {
            let stats = buffers.all_reduce(cluster, settings.algorithm)?;
            let transfers_s = job.end_step(stats, stats.times.transfer_s, |row, _| {
                row.progress = (times.len() + 1) as f64 / settings.repeats as f64;
                if settings.algorithm == Algorithm::Mpi {
                    // MPI does not tell what its own algorithm sends.
                    row.messages = None;
                    row.bytes_sent = None;
                }
            })?;
            times.push(transfers_s.into_iter().fold(0.0, f64::max));
            job.checkpoint_if_due(&times, |_| Ok(()))?;
        }

        times.sort_by(f64::total_cmp);
        let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0;
        let bytes_per_s = bytes as f64 / median;
        job.add_results(json!({ "message_bytes": bytes, "allreduce_s": median, "bytes_per_s": bytes_per_s }));
        Ok(Scores::default())
    }
}

struct Buffers {
    values: Vec<f32>,
    sums: Vec<f32>,
    scratch: Vec<f32>,
}

/// The terms are small integers, so their sum is exact in any order. They repeat after five indexes.
fn term(rank: usize, index: usize) -> f32 {
    (rank % 7 + index % 5) as f32
}

impl Buffers {
    fn new(cluster: &Cluster, length: usize) -> Self {
        let values: Vec<_> = (0..length).map(|index| term(cluster.rank(), index)).collect();
        Self { sums: values.clone(), values, scratch: Vec::new() }
    }

    /// Times one all-reduce, and checks its result.
    fn all_reduce(&mut self, cluster: &Cluster, algorithm: Algorithm) -> anyhow::Result<StepStats> {
        self.sums.copy_from_slice(&self.values);
        let mut stats = StepStats::default();
        stats.times.wait_s = cluster.barrier().as_secs_f64();
        let start = Instant::now();
        match algorithm {
            Algorithm::Tree => stats.traffic = cluster.tree_all_reduce(0, &mut self.sums, &mut self.scratch),
            Algorithm::Mpi => cluster.mpi_all_reduce(&self.values, &mut self.sums),
        }
        stats.times.transfer_s = start.elapsed().as_secs_f64();
        let expected = [0, 1, 2, 3, 4].map(|index| (0..cluster.size()).map(|rank| term(rank, index)).sum());
        let is_right = self.sums.chunks(expected.len()).all(|sums| expected.starts_with(sums));
        ensure!(is_right, "the all-reduce gave a wrong sum");
        Ok(stats)
    }
}
