//! A rank's training threads.

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use rayon::prelude::*;

use super::crew::Crew;
use super::deal::Hand;
use super::{Counts, Loss, RowModel};
use crate::cluster::Cluster;
use crate::math::matrix::SharedRows;
use crate::math::random::CounterRng;
use crate::math::row_set::RowSet;

/// Where a period of training ends.
#[derive(Clone, Copy)]
pub enum Until {
    /// When `done` of the run's `total` words are trained, over all ranks.
    Share {
        done: u64,
        total: u64,
    },
    Time(Instant),
}

impl Until {
    fn position(self, hand: &Hand) -> u64 {
        match self {
            Self::Share { done, total } => {
                (u128::from(hand.words()) * u128::from(done) / u128::from(total)) as u64
            }
            Self::Time(_) => hand.words(),
        }
    }
}

/// Aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Worker<Scratch> {
    hand: Hand,
    position: u64,
    scratch: Scratch,
    added_counts: Vec<f32>,
    loss: Loss,
    finished_at: Instant,
}

pub struct Team<'a, M: RowModel> {
    model: &'a M,
    pub crew: Crew,
    pub counts: Vec<f32>,
    workers: Vec<Mutex<Worker<M::Scratch>>>,
}

fn locked<T>(worker: &Mutex<T>) -> MutexGuard<'_, T> {
    worker.lock().expect("a panic ends the run")
}

impl<'a, M: RowModel> Team<'a, M> {
    pub fn new(model: &'a M, cluster: &Cluster, threads: usize, random: CounterRng) -> anyhow::Result<Self> {
        let (work, ranks, counts) = (model.workload(), cluster.size(), model.start_counts());
        let worker = |thread| {
            // Counting by thread first spreads the shares that are one token longer over the ranks.
            let hand =
                Hand::new(work.tokens, work.epochs, ranks * threads, thread * ranks + cluster.rank(), random);
            let ((scratch, loss), added_counts) = (Default::default(), vec![0.0; counts.len()]);
            Mutex::new(Worker { hand, position: 0, scratch, added_counts, loss, finished_at: Instant::now() })
        };
        let workers = (0..threads).map(worker).collect();
        Ok(Self { model, crew: Crew::new(cluster, threads)?, counts, workers })
    }

    fn workers(&self) -> impl Iterator<Item = MutexGuard<'_, Worker<M::Scratch>>> {
        self.workers.iter().map(locked)
    }

    /// The words that each thread has trained on.
    pub fn positions(&self) -> Vec<u64> {
        self.workers().map(|worker| worker.position).collect()
    }

    pub fn seek(&mut self, positions: &[u64]) {
        self.workers().zip(positions).for_each(|(mut worker, &position)| worker.position = position);
    }

    /// What the threads have added since the last call, summed in thread order.
    pub fn take_added_counts(&mut self) -> Vec<f32> {
        let mut sums = vec![0.0; self.counts.len()];
        for mut worker in self.workers() {
            sums.iter_mut()
                .zip(&mut worker.added_counts)
                .for_each(|(sum, added)| *sum += std::mem::take(added));
        }
        sums
    }

    /// The rows that training between two marks will use.
    pub fn needs(&self, from: Until, until: Until) -> [RowSet; 2] {
        let of_worker = |worker| {
            let worker: &mut Worker<_> = &mut locked(worker);
            let mut rows = self.model.workload().rows.map(RowSet::empty);
            for stretch in worker.hand.stretches(from.position(&worker.hand)..until.position(&worker.hand)) {
                self.model.visit(&mut worker.scratch, &stretch, &mut rows);
            }
            rows
        };
        let union = |mut all: [RowSet; 2], more: [RowSet; 2]| {
            all.iter_mut().zip(&more).for_each(|(all, more)| all.add_all(more));
            all
        };
        self.crew
            .install(|| self.workers.par_iter().map(of_worker).reduce_with(union))
            .expect("a rank has a thread")
    }

    /// Trains while the calling thread does `meanwhile`. Gives the loss and when the last thread finished.
    pub fn train<T>(
        &self,
        copies: &[[SharedRows; 2]],
        until: Until,
        meanwhile: impl FnOnce() -> T,
    ) -> (Loss, Instant, T) {
        let step = |thread: usize| {
            let worker = &mut *locked(&self.workers[thread]);
            let stretch = worker.hand.stretches(worker.position..until.position(&worker.hand)).next();
            if let Some(stretch) = &stretch {
                let rows = copies[thread * copies.len() / self.workers.len()];
                let counts = Counts { agreed: &self.counts, added: &mut worker.added_counts };
                worker.loss += self.model.train(&mut worker.scratch, rows, counts, stretch);
                worker.position += stretch.tokens.len() as u64;
                crate::io::heartbeat();
            }
            worker.finished_at = Instant::now();
            stretch.is_some() && !matches!(until, Until::Time(deadline) if worker.finished_at >= deadline)
        };
        let result = self.crew.repeat(&step, meanwhile);
        let mut loss = Loss::default();
        self.workers().for_each(|mut worker| loss += std::mem::take(&mut worker.loss));
        (loss, self.workers().map(|worker| worker.finished_at).max().expect("a rank has a thread"), result)
    }
}
