//! Notices divergence, which can stay finite for a long time.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::row_model::{Loss, Workload};
use crate::math::matrix::Matrix;
use crate::math::{padded, simd};

/// Healthy rows stay under about 12.
const MAX_NORM: f64 = 250.0;
const MAX_LOSS_OVER_START: f64 = 4.0;
/// Fewer examples than this can be a healthy model's hard cases.
const ENOUGH_EXAMPLES: u64 = 50;
/// Frequent rows blow up first, so this many are watched at every sync.
pub const WATCHED_ROWS: usize = 64;

/// The greatest norm among the first `rows` of each matrix. It is infinite if any value is not finite.
pub fn largest_norm(matrices: &[Matrix], rows: usize) -> f64 {
    let norm = |row| {
        let squared = dispatch!(simd::level(), simd => padded::dot(simd, row, row));
        if squared.is_nan() { f64::INFINITY } else { f64::from(squared.sqrt()) }
    };
    let largest = matrices.iter().map(|matrix| {
        let rows = (0..matrix.rows().min(rows)).into_par_iter().with_min_len(1024);
        rows.map(|row| norm(matrix.lines(row))).reduce(|| 0.0, f64::max)
    });
    largest.fold(0.0, f64::max)
}

/// Describes the sign of divergence, if there is one.
pub fn check(work: &Workload, loss: Loss, norm: f64) -> Option<String> {
    let max_loss = MAX_LOSS_OVER_START * work.starting_loss * (1.0 + work.starting_norm);
    if !norm.is_finite() || !loss.sum.is_finite() {
        Some("the model is no longer finite".into())
    } else if norm > MAX_NORM.max(10.0 * work.starting_norm) {
        Some(format!("a row's norm reached {norm:.3e}"))
    } else {
        let mean = loss.mean().filter(|&mean| loss.count >= ENOUGH_EXAMPLES && mean > max_loss)?;
        Some(format!("the loss rose from {:.2} to {mean:.2}", work.starting_loss))
    }
}
