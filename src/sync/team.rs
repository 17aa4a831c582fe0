//! A rank's training threads.

use std::sync::Mutex;
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::deal::Hand;
use super::{Loss, RowModel};
use crate::cluster::Cluster;
use crate::math::matrix::Matrix;
use crate::math::random::Stream;
use crate::record;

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

struct Worker<Scratch> {
    hand: Hand,
    position: u64,
    scratch: Scratch,
    loss: Loss,
    finished_at: Instant,
}

pub struct Team<'a, M: RowModel> {
    model: &'a M,
    /// It also runs the merges between periods, so that the same threads keep the same cores.
    pub pool: ThreadPool,
    workers: Vec<Mutex<Worker<M::Scratch>>>,
}

impl<'a, M: RowModel> Team<'a, M> {
    pub fn new(model: &'a M, cluster: &Cluster, threads: usize, random: Stream) -> anyhow::Result<Self> {
        let (work, ranks) = (model.workload(), cluster.size());
        let worker = |thread| {
            // Counting by thread first spreads the shares that are one token longer over the ranks.
            let hand =
                Hand::new(work.tokens, work.epochs, ranks * threads, thread * ranks + cluster.rank(), random);
            let (scratch, loss) = Default::default();
            Mutex::new(Worker { hand, position: 0, scratch, loss, finished_at: Instant::now() })
        };
        let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
        Ok(Self { model, pool, workers: (0..threads).map(worker).collect() })
    }

    fn workers(&mut self) -> impl Iterator<Item = &mut Worker<M::Scratch>> {
        self.workers.iter_mut().map(|worker| worker.get_mut().expect("a panic ends the process"))
    }

    /// The words that each thread has trained on.
    pub fn positions(&mut self) -> Vec<u64> {
        self.workers().map(|worker| worker.position).collect()
    }

    pub fn seek(&mut self, positions: &[u64]) {
        self.workers().zip(positions).for_each(|(worker, &position)| worker.position = position);
    }

    /// Trains while the calling thread does `meanwhile`. Gives the loss and when the last thread finished.
    pub fn train<T>(
        &mut self,
        copies: &mut [[Matrix; 2]],
        until: Until,
        meanwhile: impl FnOnce() -> T,
    ) -> (Loss, Instant, T) {
        let shared: Vec<_> = copies.iter_mut().map(|copy| copy.each_mut().map(Matrix::share)).collect();
        let (model, workers) = (self.model, &self.workers);
        let result = self.pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| {
                let worker = &mut *workers[thread.index()].lock().expect("a panic ends the process");
                let rows = shared[thread.index() * shared.len() / workers.len()];
                let limit = match until {
                    Until::Share { done, total } => {
                        (u128::from(worker.hand.words()) * u128::from(done) / u128::from(total)) as u64
                    }
                    Until::Time(_) => worker.hand.words(),
                };
                while worker.position < limit {
                    let stretch = worker.hand.stretch(worker.position, limit);
                    worker.loss += model.train(&mut worker.scratch, rows, &stretch);
                    worker.position += stretch.tokens.len() as u64;
                    record::pulse();
                    if matches!(until, Until::Time(deadline) if Instant::now() >= deadline) {
                        break;
                    }
                }
                worker.finished_at = Instant::now();
            });
            meanwhile()
        });
        let mut loss = Loss::default();
        self.workers().for_each(|worker| loss += std::mem::take(&mut worker.loss));
        (loss, self.workers().map(|worker| worker.finished_at).max().expect("a rank has a thread"), result)
    }
}
