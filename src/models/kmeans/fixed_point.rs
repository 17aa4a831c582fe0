//! The coordinates that training works in, and the fixed-point numbers in which it adds them up.
//!
//! Points are shifted and scaled without rounding, so that squares neither overflow nor drown in an offset. Sums
//! of integers are the same in any order, which is why ranks and threads cannot change the result.

use fearless_simd::dispatch;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::points::Points;
use super::settings::DistanceMetric;
use crate::cluster::Cluster;
use crate::math::simd;

/// Coordinates are scaled to just below 2 to this power.
const COORDINATE_BITS: i32 = 40;
const VALUES_PER_TASK: usize = 1 << 16;
/// Short rows are taken several at a time, as one wide row of at least this many values, to fill the SIMD lanes.
const LEAST_WIDTH: usize = 64;

pub struct FixedPoint {
    pub metric: DistanceMetric,
    shifts: Vec<f32>,
    /// The power of two that all coordinates are multiplied by, after their shift.
    pub factor: f64,
    /// For each column, the power of two that turns a transformed coordinate into a fixed-point number.
    pub scales: Vec<f64>,
    /// Each column's sum of squares in fixed point, over all ranks.
    pub squares: Vec<i128>,
}

/// Rounds to fixed point. Adding 1.5 * 2^52 leaves it in the low bits, and compiles to SIMD as a cast does not.
#[inline(always)]
pub fn to_fixed(value: f32, scale: f64) -> i64 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(value) * scale + ROUNDER).to_bits() as i64 - ROUNDER.to_bits() as i64
}

/// The greatest power of two that keeps `radius` below 2^`bits`.
fn scale_for(radius: f64, bits: i32) -> f64 {
    libm::scalbn(1.0, bits - libm::frexp(radius).1)
}

impl FixedPoint {
    /// Chooses the shifts and scales, and transforms `points` and `centres` by them. There may be no centres.
    pub fn fit_transform(
        cluster: &Cluster,
        metric: DistanceMetric,
        points: &mut Points,
        centres: &mut [f32],
    ) -> Self {
        let dim = points.dim;
        let width = LEAST_WIDTH.next_multiple_of(dim);
        let task = VALUES_PER_TASK.next_multiple_of(width);
        let (lows, highs) = match metric {
            DistanceMetric::Cosine => (vec![-1.0; dim], vec![1.0; dim]),
            DistanceMetric::Euclidean => {
                let of_task = |rows: &[f32]| extent(width, rows.chunks(width).map(|row| (row, row)));
                let parts = points.values.par_chunks(task).map(of_task);
                let own = parts.reduce(|| merged(dim, &[]), |a, b| merged(dim, &[a, b]));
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
        let radius = |(low, high, &by)| from_shift(low, by).max(from_shift(high, by));
        let radii = izip!(lows, highs, &shifts).map(radius).collect_vec();
        let of_centres = centres.iter().zip(shifts.iter().cycle()).map(|(&value, &by)| from_shift(value, by));
        let factor = scale_for(of_centres.chain(radii.iter().copied()).fold(0.0, f64::max), COORDINATE_BITS);
        // Three times a column's sum must fit 63 bits.
        let bits = (61 - points.total.next_power_of_two().ilog2() as i32).min(50);
        let scales = radii.iter().map(|radius| scale_for(radius * factor, bits)).collect();

        let mut fixed = Self { metric, shifts, factor, scales, squares: Vec::new() };
        fixed.transform(centres, width);
        let parts = points.values.par_chunks_mut(task).map(|rows| {
            fixed.transform(rows, width);
            fixed.sum_squares(rows, width)
        });
        fixed.squares = parts.reduce(|| vec![0; dim], |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        cluster.tree_all_reduce(0, &mut fixed.squares, &mut Vec::new());
        fixed
    }

    fn transform(&self, rows: &mut [f32], width: usize) {
        let dim = self.shifts.len();
        if self.metric == DistanceMetric::Cosine {
            rows.chunks_mut(dim).for_each(crate::vectors::normalize);
        }
        let shifts = self.shifts.repeat(width / dim);
        let factor = self.factor;
        dispatch!(simd::level(), _simd => for row in rows.chunks_mut(width) {
            for (value, &shift) in row.iter_mut().zip(&shifts) {
                *value = ((f64::from(*value) - f64::from(shift)) * factor) as f32;
            }
        });
    }

    /// Each column's sum of squares in fixed point, over one task's rows.
    fn sum_squares(&self, rows: &[f32], width: usize) -> Vec<i128> {
        // A square is summed in three parts, from the two halves of its root, which SIMD can multiply.
        const HALF_BITS: u32 = 25;
        let dim = self.shifts.len();
        let scales = self.scales.repeat(width / dim);
        let [mut highs, mut mixed, mut lows] = [(); 3].map(|()| vec![0i64; width]);
        dispatch!(simd::level(), _simd => for row in rows.chunks(width) {
            let sums = izip!(&mut highs, &mut mixed, &mut lows);
            for (&value, &scale, (highs, mixed, lows)) in izip!(row, &scales, sums) {
                let steps = to_fixed(value, scale);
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
    pub fn untransform(&self, rows: &[f32]) -> Vec<f32> {
        let values = rows.iter().zip(self.shifts.iter().cycle());
        values.map(|(&value, &shift)| (f64::from(value) / self.factor + f64::from(shift)) as f32).collect()
    }

    /// A squared distance that fixed point cannot tell from zero.
    pub fn resolution(&self) -> f32 {
        let used = self.scales.iter().zip(&self.squares).filter(|(_, squares)| **squares > 0);
        used.map(|(scale, _)| scale.powi(-2)).sum::<f64>() as f32
    }

    /// A warning if an outlier stretches a column's range so far that most of its values keep under three digits.
    pub fn precision_warning(&self, points: &Points) -> Option<String> {
        let sample = points.rows().min(100);
        let blurred = |&column: &usize| {
            let values = (0..sample).map(|row| points.row(row)[column]).filter(|&value| value != 0.0);
            values.filter(|&value| to_fixed(value, self.scales[column]).abs() < 1000).count() > sample / 2
        };
        let column = (0..points.dim).find(blurred).filter(|_| self.metric == DistanceMetric::Euclidean)? + 1;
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
