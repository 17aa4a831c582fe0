//! Trains copies of a model side by side and keeps them together: which rows, when, merged how.

mod deal;
mod exchange;
mod health;
mod inert;
mod layout;
mod lockstep;
mod replicas;
mod rule;
mod schedule;
mod tally;
mod team;
mod wire;

use std::ops::AddAssign;

pub use deal::Stretch;
pub use inert::inert;
pub use lockstep::train;
pub use tally::learning_rate;

use crate::math::matrix::{Matrix, SharedRows};
use crate::record::Columns;

/// A model of two matrices whose rows, most frequent first, meet in dot products.
pub trait RowModel: Sync {
    /// One thread's working space. No result may depend on what it holds between calls.
    type Scratch: Default + Send;

    fn workload(&self) -> &Workload;
    /// Sets the starting values, alike on every rank. The matrices come zeroed.
    fn initialize(&self, matrices: &mut [Matrix; 2]);
    fn train(&self, scratch: &mut Self::Scratch, rows: [SharedRows; 2], stretch: &Stretch) -> Loss;
    /// The `[eval]` columns of a model in training.
    fn score(&self, matrices: &[Matrix; 2]) -> Columns;
}

/// What the sync layer needs to know of a run.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// The model's table in the spec, for messages.
    pub table: &'static str,
    pub rows: [usize; 2],
    pub dim: usize,
    pub tokens: u64,
    pub epochs: u64,
    pub learning_rate: f64,
    /// Dot products for an average token, which weighs training against syncing.
    pub dots_per_word: f64,
    /// The loss and the greatest row norm before any training.
    pub starting_loss: f64,
    pub starting_norm: f64,
    /// Whether the second matrix is wanted once training has ended.
    pub keeps_second: bool,
}

impl Workload {
    pub fn words(&self) -> u64 {
        self.tokens * self.epochs
    }

    pub fn most_rows(&self) -> usize {
        self.rows[0].max(self.rows[1])
    }
}

/// A sum over `count` measured examples.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Loss {
    pub sum: f64,
    pub count: u64,
}

impl Loss {
    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

impl AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }
}
