//! Trains copies of a model side by side and keeps them together: which rows, when, merged how.

mod buffer;
mod changes;
mod crew;
mod deal;
mod exchange;
mod health;
mod inert;
mod layout;
mod lockstep;
mod replicas;
mod route;
mod rule;
mod schedule;
mod setup;
mod shards;
mod tally;
mod team;
mod whole;
mod wire;

use std::ops::AddAssign;

pub use deal::Stretch;
pub use inert::inert;
pub use setup::train;
pub use tally::learning_rate;
pub use whole::Reader;

use crate::math::matrix::SharedRows;
use crate::math::row_set::RowSet;
use crate::record::Columns;

/// A model of two matrices whose rows, most frequent first, meet in dot products.
pub trait RowModel: Sync {
    /// One thread's working space. No result may depend on what it holds between calls.
    type Scratch: Default + Send;

    fn workload(&self) -> &Workload;
    /// Sets a row's starting values, alike on every rank. They come zeroed.
    fn start_row(&self, matrix: usize, row: usize, values: &mut [f32]);

    fn train(
        &self,
        scratch: &mut Self::Scratch,
        rows: [SharedRows; 2],
        counts: Counts,
        stretch: &Stretch,
    ) -> Loss;

    /// Adds every row that `train` could touch in `stretch`, for a sharded model to request.
    fn visit(&self, scratch: &mut Self::Scratch, stretch: &Stretch, rows: &mut [RowSet; 2]);

    /// The `[eval]` columns of a model in training.
    fn score(&self, model: &Reader, counts: &[f32]) -> Columns;

    /// A small table beside the matrices, which every rank holds whole and every sync brings up to date.
    fn start_counts(&self) -> Vec<f32> {
        Vec::new()
    }

    /// Takes in the sum of what all workers added in one period.
    fn update_counts(&self, _counts: &mut [f32], _added: &[f32]) {}
}

pub struct Counts<'a> {
    pub agreed: &'a [f32],
    /// This thread's own, zero at the start of each period.
    pub added: &'a mut [f32],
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
    /// The most rows that an average token can touch.
    pub rows_per_word: f64,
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
