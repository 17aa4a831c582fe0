//! What the training loop asks of a model.

use std::ops::AddAssign;

use super::partition::TokenSpan;
use crate::math::row_set::RowSet;
use crate::math::worker_rows::WorkerRows;
use crate::record::Columns;
use crate::sync::ModelReader;

/// A model whose input matrix (0) and output matrix (1) meet in dot products. The most used rows must come first.
pub trait RowModel: Sync {
    /// One thread's working space. No result may depend on what it holds between calls.
    type Scratch: Default + Send;

    fn workload(&self) -> &Workload;

    /// Sets a row's starting values, which must be equal on every rank. `values` starts as zeros.
    fn init_row(&self, matrix: usize, row: usize, values: &mut [f32]);

    /// Trains one replica on `span`.
    fn train(&self, _: &mut Self::Scratch, rows: [WorkerRows; 2], aux: AuxState, span: &TokenSpan) -> Loss;

    /// Adds every row that `train` could touch in `span`, so that a sharded model can request them beforehand.
    fn collect_rows(&self, scratch: &mut Self::Scratch, span: &TokenSpan, rows: &mut [RowSet; 2]);

    /// The `[eval]` columns of the model as it stands. With `only`, those of other sets are left out.
    fn score(&self, model: &ModelReader, aux: &[f32], only: Option<&str>) -> Columns;

    /// The auxiliary state is a small table beside the matrices. Every rank holds all of it, and every sync updates it.
    fn init_aux(&self) -> Vec<f32> {
        Vec::new()
    }

    /// Takes in the sum of what all workers added in one period.
    fn update_aux(&self, _aux: &mut [f32], _added: &[f32]) {}
}

/// The auxiliary state, as one worker sees it.
pub struct AuxState<'a> {
    /// The state as of the last sync.
    pub base: &'a [f32],
    /// What this worker has added. It is zero at the start of each period.
    pub added: &'a mut [f32],
}

/// What the loop needs to know of a run.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub dim: usize,
    pub tokens: u64,
    pub epochs: u64,
    pub learning_rate: f64,
    /// The dot products that an average token takes. It weighs the cost of training against that of syncing.
    pub dots_per_word: f64,
    /// For each row of each matrix, how often an average token touches it. It decides where the row is kept.
    pub touch_rates: [Vec<f32>; 2],
    /// The loss and the greatest row norm before any training.
    pub starting_loss: f64,
    pub starting_norm: f64,
    /// Whether the output matrix is read once training has ended.
    pub needs_output_matrix: bool,
    /// The memory that a rank needs for the model's own large tables.
    pub other_bytes: u64,
}

impl Workload {
    pub fn words(&self) -> u64 {
        self.tokens * self.epochs
    }

    pub fn rows(&self) -> [usize; 2] {
        self.touch_rates.each_ref().map(Vec::len)
    }

    pub fn most_rows(&self) -> usize {
        self.rows()[0].max(self.rows()[1])
    }

    /// The learning rate falls linearly, to a floor that keeps the last words from being ignored.
    pub fn learning_rate_at(&self, progress: f64) -> f64 {
        self.learning_rate * (1.0 - progress).max(1e-4)
    }
}

/// The sum of the loss over `count` measured examples.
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
