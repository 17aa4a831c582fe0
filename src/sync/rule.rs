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

use fearless_simd::{Simd, dispatch};

use crate::math::line::{self, Line};
use crate::math::matrix::Matrix;
use crate::math::simd;
use crate::spec::Merge;

/// Changes that agree count up to this many times. From twice on, a row that every copy has already brought
/// to rest would swing about it, which is why two copies get no gain at all.
const MAX_GAIN: f32 = 2.0;
const GAIN_ALONG_BIAS: f32 = 1.25;
/// The longest merged change, unless the changes themselves are longer. It makes high rates safe.
const CAP: f32 = 1.0;
/// The rows of the other matrix whose mean is the bias direction.
pub const BIAS_ROWS: usize = 1024;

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

/// The changes to one row so far.
pub struct Sums {
    pub change: Vec<Line>,
    pub moments: Moments,
}

impl Sums {
    pub fn new(dim: usize) -> Self {
        Self { change: Line::zeros(dim), moments: Moments::default() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.change.fill(Line::default());
        self.moments = Moments::default();
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, change: &[Line], moments: Moments) {
        line::add(simd, &mut self.change, change);
        self.moments.along += moments.along;
        self.moments.across += moments.across;
        self.moments.count += moments.count;
    }
}

/// The rule for one matrix in one sync.
pub enum Rule {
    Average,
    /// Every copy pushes a row along `bias` together, which would otherwise damp the whole row.
    Adaptive {
        bias: Vec<Line>,
    },
}

impl Rule {
    /// `other` is the matrix that this one's rows are multiplied with, as last agreed.
    pub fn new(merge: Merge, other: &Matrix) -> Self {
        match merge {
            Merge::Average => Self::Average,
            Merge::Adaptive => Self::adaptive(leading_sum(other, BIAS_ROWS)),
        }
    }

    /// `bias` may have any length. While it is zero, there is no such direction.
    pub fn adaptive(mut bias: Vec<Line>) -> Self {
        let values = line::floats_mut(&mut bias);
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        values.iter_mut().for_each(|value| *value = if length > 0.0 { *value / length } else { 0.0 });
        Self::Adaptive { bias }
    }

    /// The moments of one copy's change.
    #[inline(always)]
    pub fn measure<S: Simd>(&self, simd: S, change: &[Line]) -> Moments {
        let Self::Adaptive { bias } = self else { return Moments::default() };
        let along = line::dot(simd, change, bias).powi(2);
        Moments { along, across: (line::dot(simd, change, change) - along).max(0.0), count: 1.0 }
    }

    /// Turns `sums.change` into the merged change. `copies` counts those that left the row alone too.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, sums: &mut Sums, copies: usize) {
        let Sums { change, moments } = sums;
        match self {
            Self::Average => line::floats_mut(change).iter_mut().for_each(|value| *value /= copies as f32),
            Self::Adaptive { .. } if moments.count <= 1.0 => {}
            Self::Adaptive { bias } => {
                let along = line::dot(simd, change, bias);
                let across = (line::dot(simd, change, change) - along * along).max(0.0);
                let gain = (moments.count / 2.0).sqrt().min(MAX_GAIN);
                let longest = CAP.max((moments.across / moments.count).sqrt());
                // `min` passes over the NaN of a zero divided by zero.
                let along_scale = (GAIN_ALONG_BIAS * moments.along / (along * along)).min(1.0);
                let across_scale = (gain * moments.across / across).min(longest / across.sqrt()).min(1.0);
                line::blend(simd, change, across_scale, bias, along * (along_scale - across_scale));
            }
        }
    }
}

pub fn leading_sum(matrix: &Matrix, rows: usize) -> Vec<Line> {
    let mut sum = Line::zeros(matrix.dim());
    dispatch!(simd::level(), simd => for row in 0..matrix.rows().min(rows) {
        line::add(simd, &mut sum, matrix.lines(row));
    });
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Merges with the first axis as the bias direction.
    fn merged(merge: Merge, changes: &[[f32; 3]]) -> [f32; 3] {
        let mut other = Matrix::zeros(2, 3).unwrap();
        other.fill(|_, row| row[0] = 7.0);
        let (rule, mut sums) = (Rule::new(merge, &other), Sums::new(3));
        dispatch!(simd::level(), simd => {
            for change in changes {
                let mut row = Line::zeros(3);
                row[0].0[..3].copy_from_slice(change);
                sums.add(simd, &row, rule.measure(simd, &row));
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
