//! How the changes that several copies made to one row become one change.
//!
//! The adaptive rule counts changes that point the same way once, and adds independent ones. Let u be the bias
//! direction, and split each change as dᵢ = aᵢ u + rᵢ. With A = Σ aᵢ, R = Σ rᵢ, Q = Σ |rᵢ|² and t changes:
//!
//! ```text
//! merged = A min(1, 1.25 Σ aᵢ² / A²) u + R min(1, g Q / |R|², max(1, √(Q / t)) / |R|),  g = min(2, √(t / 2))
//! ```
//!
//! It needs only sums, so threads and ranks add up theirs and the rule is applied once.

use std::ops::AddAssign;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use crate::math::matrix::Matrix;
use crate::math::padded::{self, CacheLine};
use crate::math::simd;
use crate::spec::Merge;

/// Changes that agree count up to this many times. From twice on, a row that every copy has already brought
/// to rest would swing about it, which is why two copies get no gain at all.
const MAX_GAIN: f32 = 2.0;
const GAIN_ALONG_BIAS: f32 = 1.25;
/// The longest merged change, unless the changes themselves are longer. It makes high rates safe.
const CAP: f32 = 1.0;
/// The rows of the other matrix whose mean is the bias direction.
pub const BIAS_ROWS: usize = 256;

/// What the adaptive rule needs besides the sum of the changes.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Moments {
    /// Σ aᵢ²
    along: f32,
    /// Q
    across: f32,
    /// t
    count: f32,
}

impl AddAssign for Moments {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.along += other.along;
        self.across += other.across;
        self.count += other.count;
    }
}

/// The changes to one row so far.
pub struct Sums {
    pub change: Vec<CacheLine>,
    pub moments: Moments,
}

impl Sums {
    pub fn new(dim: usize) -> Self {
        Self { change: CacheLine::zeros(dim), moments: Moments::default() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.change.fill(CacheLine::default());
        self.moments = Moments::default();
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, change: &[CacheLine], moments: Moments) {
        padded::add(simd, &mut self.change, change);
        self.moments += moments;
    }

    /// Adds one copy's change, from `agreed` to `copy`.
    #[inline(always)]
    pub fn add_copy<S: Simd>(&mut self, simd: S, rule: &Rule, agreed: &[CacheLine], copy: &[CacheLine]) {
        let mut parts = Parts::new(simd);
        for (((sum, agreed), copy), bias) in self.change.iter_mut().zip(agreed).zip(copy).zip(&rule.bias) {
            let change = copy.get(simd) - agreed.get(simd);
            sum.set(sum.get(simd) + change);
            parts.add(change, bias.get(simd));
        }
        let (along, across) = parts.finish();
        self.moments += Moments { along: along * along, across, count: 1.0 };
    }
}

/// Splits a change, a line at a time, into its part along the bias and the squared length of the rest.
struct Parts<S: Simd> {
    along: f32x16<S>,
    squares: f32x16<S>,
}

impl<S: Simd> Parts<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { along: f32x16::splat(simd, 0.0), squares: f32x16::splat(simd, 0.0) }
    }

    #[inline(always)]
    fn add(&mut self, change: f32x16<S>, bias: f32x16<S>) {
        self.along = change.mul_add(bias, self.along);
        self.squares = change.mul_add(change, self.squares);
    }

    #[inline(always)]
    fn finish(self) -> (f32, f32) {
        let along = self.along.reduce_sum();
        (along, (self.squares.reduce_sum() - along * along).max(0.0))
    }
}

/// The rule for one matrix in one sync.
pub struct Rule {
    merge: Merge,
    /// Every copy pushes a row along this unit vector together, which would otherwise damp the whole row.
    bias: Vec<CacheLine>,
}

impl Rule {
    /// `bias` may have any length. While it is zero, there is no such direction.
    pub fn new(merge: Merge, mut bias: Vec<CacheLine>) -> Self {
        let values = padded::floats_mut(&mut bias);
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        values.iter_mut().for_each(|value| *value = if length > 0.0 { *value / length } else { 0.0 });
        Self { merge, bias }
    }

    /// Turns `sums.change` into the merged change. `copies` counts those that left the row alone too.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, sums: &mut Sums, copies: usize) {
        let Sums { change, moments } = sums;
        match self.merge {
            Merge::Average => padded::floats_mut(change).iter_mut().for_each(|value| *value /= copies as f32),
            Merge::Adaptive if moments.count <= 1.0 => {}
            Merge::Adaptive => {
                let mut parts = Parts::new(simd);
                for (change, bias) in change.iter().zip(&self.bias) {
                    parts.add(change.get(simd), bias.get(simd));
                }
                let (along, across) = parts.finish();
                let gain = (moments.count / 2.0).sqrt().min(MAX_GAIN);
                let longest = CAP.max((moments.across / moments.count).sqrt());
                // `min` passes over the NaN of a zero divided by zero.
                let along_scale = (GAIN_ALONG_BIAS * moments.along / (along * along)).min(1.0);
                let across_scale = (gain * moments.across / across).min(longest / across.sqrt()).min(1.0);
                padded::blend(simd, change, across_scale, &self.bias, along * (along_scale - across_scale));
            }
        }
    }
}

pub fn leading_sum(matrix: &Matrix, rows: usize) -> Vec<CacheLine> {
    let mut sum = CacheLine::zeros(matrix.dim());
    dispatch!(simd::level(), simd => for row in 0..matrix.rows().min(rows) {
        padded::add(simd, &mut sum, matrix.lines(row));
    });
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Merges with the first axis as the bias direction.
    fn merged(merge: Merge, changes: &[[f32; 3]]) -> [f32; 3] {
        let mut bias = CacheLine::zeros(3);
        bias[0].0[0] = 7.0;
        let (rule, mut sums) = (Rule::new(merge, bias), Sums::new(3));
        dispatch!(simd::level(), simd => {
            for change in changes {
                let mut row = CacheLine::zeros(3);
                row[0].0[..3].copy_from_slice(change);
                sums.add_copy(simd, &rule, &CacheLine::zeros(3), &row);
            }
            rule.apply(simd, &mut sums, 4);
        });
        std::array::from_fn(|axis| (sums.change[0].0[axis] * 1e5).round() / 1e5)
    }

    #[test]
    fn one_change_passes_unchanged_and_independent_ones_add() {
        assert_eq!(merged(Merge::Adaptive, &[[3.0, -40.0, 5.0]]), [3.0, -40.0, 5.0]);
        assert_eq!(merged(Merge::Adaptive, &[[0.0, 0.1, 0.0], [0.0, 0.0, 0.2]]), [0.0, 0.1, 0.2]);
        assert_eq!(merged(Merge::Adaptive, &[[0.0; 3]; 2]), [0.0; 3]);
    }

    #[test]
    fn a_shared_push_is_damped_and_does_not_damp_the_rest() {
        assert_eq!(merged(Merge::Adaptive, &[[5.0, 0.5, 0.0], [5.0, 0.0, 0.25]]), [6.25, 0.5, 0.25]);
        assert_eq!(merged(Merge::Adaptive, &[[0.0, 0.1, 0.0]; 2]), [0.0, 0.1, 0.0]);
        assert_eq!(merged(Merge::Adaptive, &[[0.0, 0.1, 0.0]; 32]), [0.0, 0.2, 0.0]);
    }

    #[test]
    fn long_changes_merge_to_no_more_than_their_own_length() {
        let merged = merged(Merge::Adaptive, &[[0.0, 9.0, 0.0], [0.0, 0.0, 9.0]]);
        assert!((merged[1].hypot(merged[2]) - 9.0).abs() < 1e-3);
    }

    #[test]
    fn averaging_divides_by_every_copy() {
        assert_eq!(merged(Merge::Average, &[[4.0, 8.0, 0.0], [4.0, 0.0, 2.0]]), [2.0, 2.0, 0.5]);
    }
}
