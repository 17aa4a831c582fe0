//! A rank's workers. There is one for each thread, with its own part of the corpus.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use itertools::izip;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::partition::WorkerPartition;
use super::pool::{run_on_all_threads, train_pool};
use super::row_model::{AuxState, Loss, RowModel};
use crate::math::matrix::SharedRows;
use crate::math::random::CounterRng;
use crate::math::row_set::{RowIndex, RowSet};
use crate::worker::Job;

/// Where a period of training ends.
#[derive(Clone, Copy)]
pub enum PeriodEnd {
    /// It ends when all ranks together have trained on this many words since the run began.
    Words(u64),
    Time(Instant),
}

/// It is aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Worker<Scratch> {
    partition: WorkerPartition,
    position: u64,
    scratch: Scratch,
    added_aux: Vec<f32>,
    loss: Loss,
    finished_at: Instant,
}

pub struct Workers<'a, M: RowModel> {
    model: &'a M,
    pub pool: Arc<ThreadPool>,
    /// The model's auxiliary state as of the last sync.
    pub aux: Vec<f32>,
    workers: Vec<Mutex<Worker<M::Scratch>>>,
}

fn lock<T>(worker: &Mutex<T>) -> MutexGuard<'_, T> {
    worker.lock().expect("a panic ends the run")
}

impl<'a, M: RowModel> Workers<'a, M> {
    pub fn new(model: &'a M, job: &Job) -> anyhow::Result<Self> {
        let work = model.workload();
        let aux = model.init_aux();
        let rng = CounterRng::new(job.run.settings().seed).split(u64::MAX);
        let in_all_ranks = job.cluster.size() * job.threads;
        let workers = (0..job.threads).map(|thread| {
            // Numbering by thread first spreads the parts that are one token longer over the ranks.
            let number = thread * job.cluster.size() + job.cluster.rank();
            Mutex::new(Worker {
                partition: WorkerPartition::new(work.tokens, work.epochs, in_all_ranks, number, rng),
                position: 0,
                scratch: Default::default(),
                added_aux: vec![0.0; aux.len()],
                loss: Loss::default(),
                finished_at: Instant::now(),
            })
        });
        Ok(Self { model, pool: train_pool(job)?, workers: workers.collect(), aux })
    }

    fn iter(&self) -> impl Iterator<Item = MutexGuard<'_, Worker<M::Scratch>>> {
        self.workers.iter().map(lock)
    }

    /// The words that each worker has trained on.
    pub fn positions(&self) -> Vec<u64> {
        self.iter().map(|worker| worker.position).collect()
    }

    pub fn seek(&mut self, positions: &[u64]) {
        self.iter().zip(positions).for_each(|(mut worker, &position)| worker.position = position);
    }

    /// What the workers have added to the auxiliary state since the last call, summed in a fixed order.
    pub fn take_added_aux(&mut self) -> Vec<f32> {
        let mut sums = vec![0.0; self.aux.len()];
        for mut worker in self.iter() {
            izip!(&mut sums, &mut worker.added_aux).for_each(|(sum, added)| *sum += std::mem::take(added));
        }
        sums
    }

    /// A worker's position when all ranks together have trained on `words`.
    fn position_at(&self, partition: &WorkerPartition, words: u64) -> u64 {
        let total = self.model.workload().words();
        (u128::from(partition.words()) * u128::from(words) / u128::from(total)) as u64
    }

    /// The rows that this rank will use between two points of the run, each given as in `PeriodEnd::Words`.
    pub fn working_set(&self, from_words: u64, to_words: u64) -> [RowIndex; 2] {
        let sets = self.workers.par_iter().map(|worker| {
            let worker = &mut *lock(worker);
            let mut rows = self.model.workload().rows.map(RowSet::empty);
            let mut position = self.position_at(&worker.partition, from_words);
            let end = self.position_at(&worker.partition, to_words);
            while let Some(span) = worker.partition.next_span(position, end) {
                self.model.collect_rows(&mut worker.scratch, &span, &mut rows);
                position += span.tokens.len() as u64;
            }
            rows
        });
        let union = |[a, b]: [RowSet; 2], [c, d]: [RowSet; 2]| [a.union(&c), b.union(&d)];
        let all = self.pool.install(|| sets.reduce_with(union)).expect("a rank has a thread");
        all.map(|rows| rows.index())
    }

    /// Trains for one period, while the calling thread runs `meanwhile`.
    pub fn train<T>(&self, replicas: &[[SharedRows; 2]], end: PeriodEnd, meanwhile: impl FnOnce() -> T) -> T {
        let train_one_span = |thread: usize| {
            let worker = &mut *lock(&self.workers[thread]);
            let end_position = match end {
                PeriodEnd::Words(words) => self.position_at(&worker.partition, words),
                PeriodEnd::Time(_) => worker.partition.words(),
            };
            let span = worker.partition.next_span(worker.position, end_position);
            if let Some(span) = &span {
                let rows = replicas[thread * replicas.len() / self.workers.len()];
                let aux = AuxState { base: &self.aux, added: &mut worker.added_aux };
                worker.loss += self.model.train(&mut worker.scratch, rows, aux, span);
                worker.position += span.tokens.len() as u64;
                crate::io::heartbeat();
            }
            worker.finished_at = Instant::now();
            span.is_some() && !matches!(end, PeriodEnd::Time(deadline) if worker.finished_at >= deadline)
        };
        run_on_all_threads(&self.pool, &train_one_span, meanwhile)
    }

    /// Adds the period's loss to `loss`, and tells when the last worker finished.
    pub fn finish_period(&self, loss: &mut Loss) -> Instant {
        self.iter().for_each(|mut worker| *loss += std::mem::take(&mut worker.loss));
        self.iter().map(|worker| worker.finished_at).max().expect("a rank has a thread")
    }
}
