//! A rank's workers, each with its own part of the corpus, and the threads that they take turns on.
//!
//! The number of workers is `cluster.threads`, and it decides the result. The number of threads does not.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use itertools::{Itertools, izip};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::partition::WorkerPartition;
use super::pool::run_on_all_threads;
use super::row_model::{AuxState, Loss, RowModel};
use crate::cluster::partition_range;
use crate::math::matrix::Matrix;
use crate::math::random::CounterRng;
use crate::math::row_set::{RowIndex, RowSet};
use crate::math::worker_rows::WorkerRows;
use crate::sync::{RankModel, ThreadPools};
use crate::worker::Job;

/// Where a period of training ends.
#[derive(Clone, Copy)]
pub enum PeriodEnd {
    /// It ends when all ranks together have trained on this many words since the run began.
    Words(u64),
    Time(Instant),
}

struct Worker {
    /// Its number within the rank.
    number: usize,
    partition: WorkerPartition,
    position: u64,
    added_aux: Vec<f32>,
    loss: Loss,
}

/// The consecutive workers that one thread runs. It is aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Thread<Scratch> {
    workers: Vec<Worker>,
    /// How many of them have finished the current period.
    finished: usize,
    finished_at: Instant,
    scratch: Scratch,
}

pub struct Workers<'a, M: RowModel> {
    model: &'a M,
    pub pool: Arc<ThreadPool>,
    /// The model's auxiliary state as of the last sync.
    pub aux: Vec<f32>,
    count: usize,
    threads: Vec<Mutex<Thread<M::Scratch>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the run")
}

impl<'a, M: RowModel> Workers<'a, M> {
    pub fn new(model: &'a M, job: &Job, pool: Arc<ThreadPool>) -> Self {
        let work = model.workload();
        let aux = model.init_aux();
        let rng = CounterRng::new(job.run.settings().seed).split(u64::MAX);
        let ranks = job.cluster.size();
        let worker = |number: usize| {
            // Numbering by worker first spreads the parts that are one token longer over the ranks.
            let in_all_ranks = number * ranks + job.cluster.rank();
            let partition =
                WorkerPartition::new(work.tokens, work.epochs, ranks * job.threads, in_all_ranks, rng);
            Worker { number, partition, position: 0, added_aux: vec![0.0; aux.len()], loss: Loss::default() }
        };
        let threads = (0..pool.current_num_threads()).map(|thread| {
            let numbers = partition_range(job.threads as u64, pool.current_num_threads(), thread);
            let workers = numbers.map(|number| worker(number as usize)).collect();
            Mutex::new(Thread {
                workers,
                finished: 0,
                finished_at: Instant::now(),
                scratch: Default::default(),
            })
        });
        Self { model, count: job.threads, threads: threads.collect(), pool, aux }
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Worker> {
        self.threads
            .iter_mut()
            .flat_map(|thread| &mut thread.get_mut().expect("a panic ends the run").workers)
    }

    /// The words that each worker has trained on.
    pub fn positions(&mut self) -> Vec<u64> {
        self.iter_mut().map(|worker| worker.position).collect()
    }

    /// The words that they have trained on together.
    pub fn words(&mut self) -> u64 {
        self.positions().iter().sum()
    }

    pub fn seek(&mut self, positions: &[u64]) {
        self.iter_mut().zip(positions).for_each(|(worker, &position)| worker.position = position);
    }

    /// What the workers have added to the auxiliary state since the last call, summed in a fixed order.
    pub fn take_added_aux(&mut self) -> Vec<f32> {
        const PIECE: usize = 1024;
        let mut sums = vec![0.0; self.aux.len()];
        let pool = self.pool.clone();
        let mut by_worker = self.iter_mut().map(|worker| worker.added_aux.chunks_mut(PIECE)).collect_vec();
        let pieces = sums
            .chunks_mut(PIECE)
            .map(|sums| (sums, by_worker.iter_mut().filter_map(Iterator::next).collect_vec()));
        let pieces = pieces.collect_vec();
        if !pieces.is_empty() {
            pool.install(|| {
                pieces.into_par_iter().for_each(|(sums, parts)| {
                    for part in parts {
                        izip!(&mut *sums, part).for_each(|(sum, added)| *sum += std::mem::take(added));
                    }
                })
            });
        }
        sums
    }

    /// A worker's position when all ranks together have trained on `words`.
    fn position_at(&self, partition: &WorkerPartition, words: u64) -> u64 {
        let total = self.model.workload().words();
        (u128::from(partition.words()) * u128::from(words) / u128::from(total)) as u64
    }

    /// The `leading` rows, and all that this rank will use between two points of the run, each given as in
    /// `PeriodEnd::Words`.
    pub fn working_set(&self, leading: usize, from_words: u64, to_words: u64) -> [RowIndex; 2] {
        let row_counts = self.model.workload().rows();
        let sets = self.threads.par_iter().map(|thread| {
            let Thread { workers, scratch, .. } = &mut *lock(thread);
            let mut rows = row_counts.map(RowSet::empty);
            for Worker { partition, .. } in workers {
                let mut position = self.position_at(partition, from_words);
                let end = self.position_at(partition, to_words);
                while let Some(span) = partition.next_span(position, end) {
                    self.model.collect_rows(scratch, &span, &mut rows);
                    position += span.tokens.len() as u64;
                }
            }
            rows
        });
        let union = |[a, b]: [RowSet; 2], [c, d]: [RowSet; 2]| [a.union(&c), b.union(&d)];
        let mut all = self.pool.install(|| sets.reduce_with(union)).expect("a rank has a thread");
        izip!(&mut all, row_counts).for_each(|(rows, count)| rows.insert_leading(leading, count));
        all.map(|rows| rows.index())
    }

    /// Has each thread write to its workers' replicas before any other does, which puts them in its socket's memory.
    pub fn first_touch(&self, rank: &mut RankModel) {
        let replicas = rank.replicas.iter_mut().map(Mutex::new).collect_vec();
        self.pool.broadcast(|thread| {
            let workers = &lock(&self.threads[thread.index()]).workers;
            let own = workers.iter().map(|worker| self.replica_of(worker, replicas.len())).dedup();
            for replica in own.filter_map(|number| replicas.get(number)) {
                lock(replica).iter_mut().for_each(Matrix::fault_in);
            }
        });
    }

    fn replica_of(&self, worker: &Worker, replicas: usize) -> usize {
        worker.number * replicas / self.count
    }

    /// Trains for one period, while the calling thread runs `meanwhile`.
    pub fn train<T>(&self, rank: &mut RankModel, end: PeriodEnd, meanwhile: impl FnOnce() -> T) -> T {
        let index = |matrix: usize| rank.working_set.as_ref().map(|rows| &rows[matrix]);
        let model = rank.model.each_mut().map(Matrix::shared_rows);
        let replicas =
            rank.replicas.iter_mut().map(|replica| replica.each_mut().map(Matrix::shared_rows)).collect_vec();
        let pools = rank.pools.iter_mut().flat_map(|pools| &mut pools.threads).map(Mutex::new).collect_vec();
        let train_one_span = |number: usize| {
            let thread = &mut *lock(&self.threads[number]);
            let mut pools = pools.get(number).map(lock);
            let private = replicas
                .get(self.replica_of(&thread.workers[thread.finished], replicas.len()))
                .unwrap_or(&model);
            let cells = pools.as_mut().map(|pools| pools.pools.each_mut().map(Cell::from_mut));
            let rows = [0, 1].map(|matrix| WorkerRows {
                index: index(matrix),
                private: private[matrix],
                pool: cells.as_ref().map(|cells| (cells[matrix], model[matrix])),
            });
            self.train_span(thread, rows, end)
                || thread.next_worker(pools.as_deref_mut().map(|pools| &mut **pools))
        };
        run_on_all_threads(&self.pool, &train_one_span, meanwhile)
    }

    /// Trains the thread's current worker on its next span, and tells whether that worker goes on.
    fn train_span(&self, thread: &mut Thread<M::Scratch>, rows: [WorkerRows; 2], end: PeriodEnd) -> bool {
        let worker = &mut thread.workers[thread.finished];
        let end_position = match end {
            PeriodEnd::Words(words) => self.position_at(&worker.partition, words),
            PeriodEnd::Time(_) => worker.partition.words(),
        };
        let Some(span) = worker.partition.next_span(worker.position, end_position) else { return false };
        let aux = AuxState { base: &self.aux, added: &mut worker.added_aux };
        worker.loss += self.model.train(&mut thread.scratch, rows, aux, &span);
        worker.position += span.tokens.len() as u64;
        crate::io::heartbeat();
        !matches!(end, PeriodEnd::Time(deadline) if Instant::now() >= deadline)
    }

    /// Adds the period's loss to `loss`, and tells when the last worker finished.
    pub fn finish_period(&mut self, loss: &mut Loss) -> Instant {
        self.iter_mut().for_each(|worker| *loss += std::mem::take(&mut worker.loss));
        self.threads.iter().map(|thread| lock(thread).finished_at).max().expect("a rank has a thread")
    }
}

impl<Scratch> Thread<Scratch> {
    /// Ends the current worker's period, and tells whether another worker is waiting for this thread.
    fn next_worker(&mut self, pools: Option<&mut ThreadPools>) -> bool {
        self.finished = (self.finished + 1) % self.workers.len();
        let is_last = self.finished == 0;
        match pools {
            Some(pools) if is_last => pools.fill_buckets(),
            Some(pools) => pools.pools.iter_mut().for_each(|pool| pool.start_worker()),
            None => {}
        }
        self.finished_at = Instant::now();
        !is_last
    }
}
