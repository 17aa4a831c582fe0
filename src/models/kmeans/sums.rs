//! Each cluster's size and sum, kept up by the points that move, and the centres that follow from them.

use std::sync::Mutex;

use fearless_simd::dispatch;
use itertools::izip;

use super::block::{Move, UNLABELLED};
use super::fixed_point::{FixedPoint, to_fixed};
use super::points::Points;
use super::settings::DistanceMetric;
use crate::math::simd;

/// Each thread has its own copy of the table until the copies take this much, and then threads share them.
/// With so many centres, adding is a small part of a pass.
pub const COPIES_BYTES: usize = 16 << 20;

/// A rank's part of the table, which has a row for each cluster: its sum in fixed point, then its size.
pub struct ClusterSums<'a> {
    points: &'a Points,
    fixed: &'a FixedPoint,
    /// A point may join in one copy and leave in another, so a copy may wrap; their total does not.
    copies: Vec<Mutex<Vec<i64>>>,
}

impl<'a> ClusterSums<'a> {
    pub fn new(points: &'a Points, fixed: &'a FixedPoint, clusters: usize) -> Self {
        let length = clusters * (points.dim + 1);
        let copies = (COPIES_BYTES / size_of::<i64>() / length).clamp(1, rayon::current_num_threads());
        Self { points, fixed, copies: (0..copies).map(|_| Mutex::new(vec![0; length])).collect() }
    }

    pub fn apply(&self, moves: &[Move]) {
        let copy = rayon::current_thread_index().unwrap_or(0) % self.copies.len();
        let mut table = self.copies[copy].lock().expect("a panic ends the process");
        dispatch!(simd::level(), _simd => {
            for &Move { row, from, to } in moves {
                self.add::<1>(&mut table, row, to);
                if from != UNLABELLED {
                    self.add::<-1>(&mut table, row, from);
                }
            }
        });
    }

    #[inline(always)]
    fn add<const SIGN: i64>(&self, table: &mut [i64], row: usize, cluster: u32) {
        let dim = self.points.dim;
        let (sums, size) = table[cluster as usize * (dim + 1)..].split_at_mut(dim);
        for (sum, &value, &scale) in izip!(sums, self.points.row(row), &self.fixed.scales) {
            *sum = sum.wrapping_add(SIGN * to_fixed(value, scale));
        }
        size[0] += SIGN;
    }

    /// Sets `table` to this rank's part.
    pub fn total(&mut self, table: &mut Vec<i64>) {
        table.clear();
        for copy in &mut self.copies {
            let copy = copy.get_mut().expect("a panic ends the process");
            table.resize(copy.len(), 0);
            table.iter_mut().zip(copy).for_each(|(total, sum)| *total = total.wrapping_add(*sum));
        }
    }
}

pub fn sizes(table: &[i64], dim: usize) -> Vec<u64> {
    table.chunks_exact(dim + 1).map(|row| row[dim] as u64).collect()
}

/// Moves each centre that has points to their mean, and gives the inertia about the new centres.
///
/// Σ (x - c)² = Σ x² - c (2 Σ x - n c), which in integers loses nothing by cancelling.
pub fn recentre(table: &[i64], fixed: &FixedPoint, centres: &mut [f32]) -> f64 {
    let dim = fixed.scales.len();
    let mut scatter = fixed.squares.clone();
    let clusters = table.chunks_exact(dim + 1).zip(centres.chunks_mut(dim));
    for (row, centre) in clusters.filter(|(row, _)| row[dim] > 0) {
        let size = row[dim];
        for (value, &sum, scale) in izip!(&mut *centre, row, &fixed.scales) {
            *value = (sum as f64 / (size as f64 * scale)) as f32;
        }
        if fixed.metric == DistanceMetric::Cosine {
            crate::vectors::normalize(centre);
            centre.iter_mut().for_each(|value| *value *= fixed.factor as f32);
        }
        for (scatter, &value, &sum, &scale) in izip!(&mut scatter, &*centre, row, &fixed.scales) {
            let centre = to_fixed(value, scale);
            *scatter -= i128::from(centre) * i128::from(2 * sum - size * centre);
        }
    }
    let columns = izip!(scatter, &fixed.scales);
    columns.map(|(scatter, scale)| scatter as f64 / (scale * fixed.factor).powi(2)).sum()
}
