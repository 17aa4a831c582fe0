//! Notices divergence, which can stay finite for a long time.

use rayon::prelude::*;

use super::{Loss, Workload};
use crate::math::matrix::Matrix;

/// Healthy rows stay under about 12.
const MAX_NORM: f64 = 250.0;
const MAX_LOSS_OVER_START: f64 = 4.0;
/// Fewer examples than this can be a healthy model's hard cases.
const ENOUGH_EXAMPLES: u64 = 50;
/// Frequent rows blow up first, so these are watched at every sync.
pub const WATCHED_ROWS: usize = 64;

/// The greatest norm among the leading `rows` of each matrix; infinite if any value is not finite.
pub fn largest_norm(matrices: &[Matrix], rows: usize) -> f64 {
    let norm = |row: &[f32]| {
        let (chunks, rest) = row.as_chunks::<8>();
        let sums = chunks
            .iter()
            .fold([0.0; 8], |sums, chunk| std::array::from_fn(|i| sums[i] + chunk[i] * chunk[i]));
        let squared = sums.iter().sum::<f32>() + rest.iter().map(|x| x * x).sum::<f32>();
        if squared.is_nan() { f64::INFINITY } else { f64::from(squared.sqrt()) }
    };
    let largest = |matrix: &Matrix| {
        let rows = (0..matrix.rows().min(rows)).into_par_iter().with_min_len(1024);
        rows.map(|row| norm(matrix.row(row))).reduce(|| 0.0, f64::max)
    };
    matrices.iter().map(largest).fold(0.0, f64::max)
}

/// The sign of divergence, if there is one.
pub fn symptom(work: &Workload, loss: Loss, norm: f64) -> Option<String> {
    let limit = MAX_LOSS_OVER_START * work.starting_loss * (1.0 + work.starting_norm);
    if !norm.is_finite() || !loss.sum.is_finite() {
        Some("the model is no longer finite".into())
    } else if norm > MAX_NORM.max(10.0 * work.starting_norm) {
        Some(format!("a row's norm reached {norm:.3e}"))
    } else {
        let mean = loss.mean().filter(|&mean| loss.count >= ENOUGH_EXAMPLES && mean > limit)?;
        Some(format!("the loss rose from {:.2} to {mean:.2}", work.starting_loss))
    }
}
