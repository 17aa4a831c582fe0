//! The coordinates that training works in, and the grid of whole numbers on which it adds them up.
//!
//! Points are shifted and scaled without rounding, so that squares neither overflow nor drown in an offset. Sums
//! of whole numbers are the same in any order, which is why ranks and threads cannot change the result.

use fearless_simd::dispatch;
use itertools::{Itertools, izip};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::points::Points;
use super::settings::Metric;
use crate::cluster::Cluster;
use crate::math::simd;

/// Coordinates are scaled to just below 2 to this power.
const COORDINATE_BITS: i32 = 40;
const VALUES_PER_TASK: usize = 1 << 16;
/// Short rows are taken several at a time, as one wide row of at least this many values, to fill the SIMD lanes.
const LEAST_WIDTH: usize = 64;

pub struct Frame {
    pub metric: Metric,
    shifts: Vec<f32>,
    /// A power of two.
    pub scale: f64,
    /// Each column's grid steps to a unit: powers of two.
    pub fineness: Vec<f64>,
    /// Each column's sum of squares on the grid, over all ranks.
    pub squares: Vec<i128>,
}

/// The nearest grid step. Adding 1.5 * 2^52 leaves it in the low bits, and compiles to SIMD as a cast does not.
#[inline(always)]
pub fn on_grid(value: f32, fineness: f64) -> i64 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(value) * fineness + ROUNDER).to_bits() as i64 - ROUNDER.to_bits() as i64
}

/// The greatest power of two that keeps `reach` below 2^`bits`.
fn fit(reach: f64, bits: i32) -> f64 {
    libm::scalbn(1.0, bits - libm::frexp(reach).1)
}

impl Frame {
    /// Moves `points` and `centres`, which may be none, into a frame that suits them.
    pub fn enter(
        cluster: &Cluster,
        pool: &ThreadPool,
        metric: Metric,
        points: &mut Points,
        centres: &mut [f32],
    ) -> Self {
        let dim = points.dim;
        let width = LEAST_WIDTH.next_multiple_of(dim);
        let task = VALUES_PER_TASK.next_multiple_of(width);
        let (lows, highs) = match metric {
            Metric::Cosine => (vec![-1.0; dim], vec![1.0; dim]),
            Metric::Euclidean => {
                let of_task = |rows: &[f32]| extent(width, rows.chunks(width).map(|row| (row, row)));
                let parts = points.values.par_chunks(task).map(of_task);
                let own = pool.install(|| parts.reduce(|| merged(dim, &[]), |a, b| merged(dim, &[a, b])));
                merged(dim, &cluster.all_gather_json(&own))
            }
        };
        // Between numbers within a factor of two, subtraction is exact.
        let shift = |(&low, &high): (&f32, &f32)| {
            let far = (low > 0.0 && high / 2.0 <= low) || (high < 0.0 && low / 2.0 >= high);
            if far { low + (high - low) / 2.0 } else { 0.0 }
        };
        let shifts = lows.iter().zip(&highs).map(shift).collect_vec();
        let from_shift = |value: f32, shift: f32| (f64::from(value) - f64::from(shift)).abs();
        let reaches = izip!(lows, highs, &shifts)
            .map(|(low, high, &by)| from_shift(low, by).max(from_shift(high, by)))
            .collect_vec();
        let centre_reaches =
            centres.iter().zip(shifts.iter().cycle()).map(|(&value, &by)| from_shift(value, by));
        let scale = fit(centre_reaches.chain(reaches.iter().copied()).fold(0.0, f64::max), COORDINATE_BITS);
        // Three times a column's sum must fit 63 bits.
        let grid_bits = (61 - points.total.next_power_of_two().ilog2() as i32).min(50);
        let fineness = reaches.iter().map(|reach| fit(reach * scale, grid_bits)).collect();

        let mut frame = Self { metric, shifts, scale, fineness, squares: Vec::new() };
        frame.move_in(centres, width);
        let mut squares = pool.install(|| {
            let parts = points.values.par_chunks_mut(task).map(|rows| {
                frame.move_in(rows, width);
                frame.square(rows, width)
            });
            parts.reduce(|| vec![0; dim], |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect())
        });
        cluster.tree_all_reduce(0, &mut squares, &mut Vec::new());
        frame.squares = squares;
        frame
    }

    fn move_in(&self, rows: &mut [f32], width: usize) {
        let dim = self.shifts.len();
        if self.metric == Metric::Cosine {
            rows.chunks_mut(dim).for_each(crate::vectors::normalize);
        }
        let (shifts, scale) = (self.shifts.repeat(width / dim), self.scale);
        dispatch!(simd::level(), _simd => for row in rows.chunks_mut(width) {
            for (value, &shift) in row.iter_mut().zip(&shifts) {
                *value = ((f64::from(*value) - f64::from(shift)) * scale) as f32;
            }
        });
    }

    /// Each column's sum of squares on the grid, over one task's rows.
    fn square(&self, rows: &[f32], width: usize) -> Vec<i128> {
        // A square is summed in three parts, from the two halves of its root, which SIMD can multiply.
        const HALF_BITS: u32 = 25;
        let dim = self.shifts.len();
        let (fineness, [mut highs, mut mixed, mut lows]) =
            (self.fineness.repeat(width / dim), [(); 3].map(|()| vec![0i64; width]));
        dispatch!(simd::level(), _simd => for row in rows.chunks(width) {
            let sums = izip!(&mut highs, &mut mixed, &mut lows);
            for (&value, &fineness, (highs, mixed, lows)) in izip!(row, &fineness, sums) {
                let steps = on_grid(value, fineness);
                let (high, low) = (i64::from((steps >> HALF_BITS) as i32), steps & ((1 << HALF_BITS) - 1));
                *highs += high * high;
                *mixed += high * low;
                *lows += low * low;
            }
        });
        crate::io::heartbeat();
        let mut squares = vec![0; dim];
        for (column, high, mixed, low) in izip!((0..dim).cycle(), highs, mixed, lows) {
            squares[column] += (i128::from(high) << (2 * HALF_BITS))
                + (i128::from(mixed) << (HALF_BITS + 1))
                + i128::from(low);
        }
        squares
    }

    /// The rows in the file's coordinates.
    pub fn leave(&self, rows: &[f32]) -> Vec<f32> {
        let values = rows.iter().zip(self.shifts.iter().cycle());
        values.map(|(&value, &shift)| (f64::from(value) / self.scale + f64::from(shift)) as f32).collect()
    }

    /// A squared distance that the grid cannot tell from zero.
    pub fn grain(&self) -> f32 {
        let used = self.fineness.iter().zip(&self.squares).filter(|(_, squares)| **squares > 0);
        used.map(|(fineness, _)| fineness.powi(-2)).sum::<f64>() as f32
    }

    /// A warning if an outlier stretches a column's grid so far that most of its values keep under three digits.
    pub fn too_coarse(&self, points: &Points) -> Option<String> {
        let sample = points.rows().min(100);
        let blurred = |column: &usize| {
            let values = (0..sample).map(|row| points.row(row)[*column]);
            values
                .filter(|&value| value != 0.0 && on_grid(value, self.fineness[*column]).abs() < 1000)
                .count()
                > sample / 2
        };
        let column = (0..points.dim).find(blurred).filter(|_| self.metric == Metric::Euclidean)? + 1;
        Some(format!(
            "warning: the largest value of coordinate {column} dwarfs the others, whose means lose their digits; \
             if it stands for a missing value, remove its row"
        ))
    }
}

/// Each column's least and greatest value.
type Extent = (Vec<f32>, Vec<f32>);

fn extent<'a>(dim: usize, parts: impl Iterator<Item = (&'a [f32], &'a [f32])>) -> Extent {
    let (mut lows, mut highs) = (vec![f32::MAX; dim], vec![f32::MIN; dim]);
    dispatch!(simd::level(), _simd => for (their_lows, their_highs) in parts {
        lows.iter_mut().zip(their_lows).for_each(|(low, &value)| *low = low.min(value));
        highs.iter_mut().zip(their_highs).for_each(|(high, &value)| *high = high.max(value));
    });
    crate::io::heartbeat();
    (lows, highs)
}

fn merged(dim: usize, parts: &[Extent]) -> Extent {
    extent(dim, parts.iter().flat_map(|(lows, highs)| lows.chunks(dim).zip(highs.chunks(dim))))
}
