//! Times an all-reduce, to show from which message size a network delivers its bandwidth.

use std::time::Instant;

use anyhow::ensure;
use serde_json::json;

use super::{Input, Trainer};
use crate::cluster::{Cluster, Traffic};
use crate::job::Job;
use crate::record::{Columns, SyncRow, Times};
use crate::spec::{Algorithm, Settings};

pub struct AllReduce;

impl Trainer for AllReduce {
    fn revision(&self) -> u32 {
        1
    }

    fn input(&self, settings: &Settings) -> anyhow::Result<Input> {
        let size = settings.allreduce.size;
        ensure!(size.0 >= size_of::<f32>() as u64, "allreduce.size = {size} holds no number: use 4B or more");
        Ok(Input::default())
    }

    fn outputs(&self, _: &Settings) -> Vec<String> {
        vec!["syncs.csv".into()]
    }

    fn columns(&self) -> &'static [&'static str] {
        &["allreduce_s", "bytes_per_s"]
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Columns> {
        let (cluster, settings) = (job.cluster, job.run.settings.allreduce.clone());
        ensure!(
            settings.size.0.saturating_mul(3) <= job.hosts.memory_per_rank(),
            "three buffers of allreduce.size = {} do not fit a rank's share of its host's memory",
            settings.size
        );
        if job.hosts.cores_per_rank() > 0 {
            cluster.spin_when_waiting();
        }
        let mut buffers = Buffers::new(cluster, settings.size.0 as usize / size_of::<f32>());
        // The first call also sets up connections and faults in pages.
        buffers.sum(cluster, settings.algorithm)?;

        let mut times: Vec<f64> = job.open()?.map(|(times, _)| times).unwrap_or_default();
        job.begin();
        while (times.len() as u64) < settings.repeats {
            let (own, traffic) = buffers.sum(cluster, settings.algorithm)?;
            let all =
                cluster.all_describe(&(own.wait_s, own.transfer_s, traffic.map(|t| [t.messages, t.bytes])));
            times.push(all.iter().map(|rank| rank.1).fold(0.0, f64::max));
            let sum = |index: usize| all.iter().map(|rank| Some(rank.2?[index])).sum();
            job.journal.log(SyncRow {
                elapsed_s: job.journal.elapsed_s(),
                progress: times.len() as f64 / settings.repeats as f64,
                messages: sum(0),
                bytes_sent: sum(1),
                times: Times::mean(all.iter().map(|&(wait_s, transfer_s, _)| Times {
                    compute_s: 0.0,
                    wait_s,
                    transfer_s,
                })),
                ..SyncRow::default()
            })?;
            let requests = cluster.all_gather(job.journal.requests())[0];
            if requests.any() {
                job.checkpoint(requests, &times, |_| Ok(()))?;
            }
        }

        times.sort_by(f64::total_cmp);
        let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0;
        job.describe(json!({
            "message_bytes": settings.size.0,
            "allreduce_s": median,
            "bytes_per_s": settings.size.0 as f64 / median,
        }));
        Ok(Columns::new())
    }
}

struct Buffers {
    values: Vec<f32>,
    sums: Vec<f32>,
    scratch: Vec<f32>,
}

/// Small whole numbers, whose sum is exact in any order.
fn term(rank: usize, index: usize) -> f32 {
    (rank % 7 + index % 5) as f32
}

impl Buffers {
    fn new(cluster: &Cluster, length: usize) -> Self {
        let values: Vec<_> = (0..length).map(|index| term(cluster.rank(), index)).collect();
        Self { sums: values.clone(), values, scratch: Vec::new() }
    }

    /// One checked all-reduce. What MPI's own algorithm sends is not known.
    fn sum(&mut self, cluster: &Cluster, algorithm: Algorithm) -> anyhow::Result<(Times, Option<Traffic>)> {
        self.sums.copy_from_slice(&self.values);
        let wait_s = cluster.barrier().as_secs_f64();
        let start = Instant::now();
        let traffic = match algorithm {
            Algorithm::Tree => Some(cluster.tree_sum(0, &mut self.sums, &mut self.scratch)),
            Algorithm::Mpi => {
                cluster.library_sum(&self.values, &mut self.sums);
                None
            }
        };
        let transfer_s = start.elapsed().as_secs_f64();
        let expected: [f32; 5] =
            std::array::from_fn(|index| (0..cluster.size()).map(|rank| term(rank, index)).sum());
        ensure!(
            self.sums.chunks(5).all(|sums| expected.starts_with(sums)),
            "the all-reduce gave a wrong sum"
        );
        Ok((Times { compute_s: 0.0, wait_s, transfer_s }, traffic))
    }
}
