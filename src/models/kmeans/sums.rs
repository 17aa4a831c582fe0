//! Each cluster's size and sum, kept up by the points that move, and the centres that follow from them.

use std::sync::Mutex;

use fearless_simd::dispatch;
use itertools::izip;

use super::block::Move;
use super::frame::{Frame, on_grid};
use super::points::Points;
use super::search::UNLABELLED;
use super::settings::Metric;
use crate::math::simd;

/// Threads share copies beyond this. With so many centres, adding is a small part of a pass.
const COPIES_BYTES: usize = 16 << 20;

/// A rank's part of the table, which has a row for each cluster: its sum on the grid, then its size.
pub struct Sums<'a> {
    points: &'a Points,
    frame: &'a Frame,
    /// A point may join in one copy and leave in another, so a copy may wrap; their total does not.
    copies: Vec<Mutex<Vec<i64>>>,
}

impl<'a> Sums<'a> {
    pub fn new(points: &'a Points, frame: &'a Frame, clusters: usize, threads: usize) -> Self {
        let length = clusters * (points.dim + 1);
        let copies = (COPIES_BYTES / size_of::<i64>() / length).clamp(1, threads);
        Self { points, frame, copies: (0..copies).map(|_| Mutex::new(vec![0; length])).collect() }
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
        for ((sum, &value), &fineness) in sums.iter_mut().zip(self.points.row(row)).zip(&self.frame.fineness)
        {
            *sum = sum.wrapping_add(SIGN * on_grid(value, fineness));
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
/// Σ (x - c)² = Σ x² - c (2 Σ x - n c), which in whole numbers loses nothing by cancelling.
pub fn recentre(table: &[i64], frame: &Frame, centres: &mut [f32]) -> f64 {
    let dim = frame.fineness.len();
    let mut scatter = frame.squares.clone();
    for (row, centre) in
        table.chunks_exact(dim + 1).zip(centres.chunks_mut(dim)).filter(|(row, _)| row[dim] > 0)
    {
        let size = row[dim];
        for (value, &sum, fineness) in izip!(&mut *centre, row, &frame.fineness) {
            *value = (sum as f64 / (size as f64 * fineness)) as f32;
        }
        if frame.metric == Metric::Cosine {
            crate::vectors::normalize(centre);
            centre.iter_mut().for_each(|value| *value *= frame.scale as f32);
        }
        for (scatter, &value, &sum, &fineness) in izip!(&mut scatter, &*centre, row, &frame.fineness) {
            let centre = on_grid(value, fineness);
            *scatter -= i128::from(centre) * i128::from(2 * sum - size * centre);
        }
    }
    izip!(scatter, &frame.fineness)
        .map(|(scatter, fineness)| scatter as f64 / (fineness * frame.scale).powi(2))
        .sum()
}
