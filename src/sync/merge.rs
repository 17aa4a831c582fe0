//! How the deltas that several replicas made to one row become one delta.
//!
//! The adaptive rule counts deltas that point the same way about once, and adds independent ones. Let u be the bias
//! direction, and split each delta as dᵢ = aᵢ u + rᵢ, into a parallel and an orthogonal part. With A = Σ aᵢ,
//! R = Σ rᵢ, Q = Σ |rᵢ|² and t deltas:
//!
//! ```text
//! merged = A min(1, 1.25 Σ aᵢ² / A²) u + R min(1, g Q / |R|², max(1, h √(Q / t)) / |R|),  g = max(h, min(2, √(t / 2)))
//! ```
//!
//! The gain h is 1 for a frequent row and up to 2 for a rare one. The `activity` module derives it.
//!
//! It is applied to the deltas of a rank's workers, and then to those of the ranks. If a run has both
//! levels, their gains multiply, so each level takes the square roots of the constants 1.25 and 2.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::activity::Activity;
use crate::math::matrix::Matrix;
use crate::math::padded::{self, CacheLine};
use crate::math::simd;
use crate::spec::Merge;

/// Deltas that agree count up to this many times. From twice on, a row that every replica has already brought
/// to rest would oscillate, which is why two replicas get a gain only on rare rows.
const MAX_GAIN: f32 = 2.0;
const PARALLEL_GAIN: f32 = 1.25;
/// The merged delta is no longer than this, unless the deltas themselves are. That makes high learning rates safe.
const MAX_LENGTH: f32 = 1.0;
/// A shorter delta does not count as one of the t.
const MIN_SQUARED_LENGTH: f32 = 1e-12;
/// The bias direction of a matrix is the mean of this many first rows of the other matrix.
pub const BIAS_ROWS: usize = 256;

/// What the adaptive rule needs besides the sum of the deltas.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    /// Σ aᵢ²
    parallel: f32,
    /// Q
    orthogonal: f32,
    /// t
    count: f32,
}

/// The sum of some deltas of one row.
pub struct DeltaSum {
    pub delta: Vec<CacheLine>,
    moments: Moments,
}

impl DeltaSum {
    pub fn new(dim: usize) -> Self {
        Self { delta: CacheLine::zeros(dim), moments: Moments::default() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.delta.fill(CacheLine::default());
        self.moments = Moments::default();
    }

    /// Adds one replica's delta, which is `row` minus `base`.
    #[inline(always)]
    pub fn add_replica<S: Simd>(&mut self, simd: S, rule: &MergeRule, base: &[CacheLine], row: &[CacheLine]) {
        self.add_lines(
            simd,
            rule,
            base.iter().zip(row).map(
                #[inline(always)]
                |(base, row)| row.get(simd) - base.get(simd),
            ),
        );
    }

    #[inline(always)]
    pub fn add_delta<S: Simd>(&mut self, simd: S, rule: &MergeRule, delta: &[CacheLine]) {
        self.add_lines(
            simd,
            rule,
            delta.iter().map(
                #[inline(always)]
                |line| line.get(simd),
            ),
        );
    }

    #[inline(always)]
    fn add_lines<S: Simd>(&mut self, simd: S, rule: &MergeRule, deltas: impl Iterator<Item = f32x16<S>>) {
        let mut products = f32x16::splat(simd, 0.0);
        let mut squares = f32x16::splat(simd, 0.0);
        for ((sum, bias), delta) in self.delta.iter_mut().zip(&rule.bias).zip(deltas) {
            sum.set(sum.get(simd) + delta);
            products = delta.mul_add(bias.get(simd), products);
            squares = delta.mul_add(delta, squares);
        }
        let parallel = products.reduce_sum();
        let squares = squares.reduce_sum();
        self.moments.parallel += parallel * parallel;
        self.moments.orthogonal += (squares - parallel * parallel).max(0.0);
        // A row can be fetched or sent without having been trained, and then holds only rounding errors.
        self.moments.count += f32::from(u8::from(squares > MIN_SQUARED_LENGTH));
    }
}

/// The rule for one matrix in one sync.
pub struct MergeRule {
    merge: Merge,
    matrix: usize,
    activity: Activity,
    max_gain: f32,
    parallel_gain: f32,
    /// All replicas push a row along this unit vector together. Treating it apart keeps the rest from being damped.
    bias: Vec<CacheLine>,
}

impl MergeRule {
    /// `bias` may have any length. While it is zero, there is no such direction.
    fn new(
        merge: Merge,
        has_two_levels: bool,
        matrix: usize,
        activity: Activity,
        mut bias: Vec<CacheLine>,
    ) -> Self {
        let values = padded::floats_mut(&mut bias);
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        values.iter_mut().for_each(|value| *value = if length > 0.0 { *value / length } else { 0.0 });
        let for_one_level = |gain: f32| if has_two_levels { gain.sqrt() } else { gain };
        Self {
            merge,
            matrix,
            activity,
            max_gain: for_one_level(MAX_GAIN),
            parallel_gain: for_one_level(PARALLEL_GAIN),
            bias,
        }
    }

    /// The rules for both matrices of a model.
    pub fn for_model(
        merge: Merge,
        has_two_levels: bool,
        model: &[Matrix; 2],
        activity: Activity,
    ) -> [Self; 2] {
        let bias_rows = if merge == Merge::Adaptive { BIAS_ROWS } else { 0 };
        [0, 1].map(|matrix| {
            let bias = sum_of_first_rows(&model[1 - matrix], bias_rows);
            Self::new(merge, has_two_levels, matrix, activity.clone(), bias)
        })
    }

    /// Whether a row that only one replica touched takes that replica's values.
    pub fn keeps_a_lone_delta(&self) -> bool {
        self.merge == Merge::Adaptive
    }

    /// Turns `sum.delta` into the merged delta of `row`. `replicas` also counts those that did not touch it.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, sum: &mut DeltaSum, row: usize, replicas: usize) {
        let DeltaSum { delta, moments } = sum;
        match self.merge {
            Merge::Average => padded::floats_mut(delta).iter_mut().for_each(|x| *x /= replicas as f32),
            Merge::Adaptive if moments.count <= 1.0 => {}
            Merge::Adaptive => {
                // These are A and |R|².
                let parallel = padded::dot(simd, delta, &self.bias);
                let orthogonal = (padded::dot(simd, delta, delta) - parallel * parallel).max(0.0);
                // Many deltas of a rare row still overshoot if they are all added, so this gain is bounded too.
                let rare_gain = self.activity.gain(self.matrix, row, moments.count).min(self.max_gain);
                let gain = (moments.count / self.max_gain).sqrt().min(self.max_gain).max(rare_gain);
                let max_length = MAX_LENGTH.max(rare_gain * (moments.orthogonal / moments.count).sqrt());
                // `min` passes over the NaN of a zero divided by zero.
                let parallel_scale = (self.parallel_gain * moments.parallel / (parallel * parallel)).min(1.0);
                let scale =
                    (gain * moments.orthogonal / orthogonal).min(max_length / orthogonal.sqrt()).min(1.0);
                padded::blend(simd, delta, scale, &self.bias, parallel * (parallel_scale - scale));
            }
        }
    }
}

fn sum_of_first_rows(matrix: &Matrix, rows: usize) -> Vec<CacheLine> {
    let mut sum = CacheLine::zeros(matrix.dim());
    dispatch!(simd::level(), simd => for row in 0..matrix.rows().min(rows) {
        padded::add(simd, &mut sum, matrix.lines(row));
    });
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::activity::tests::with_total_size;

    /// Merges the deltas of a frequent row.
    fn merged(merge: Merge, deltas: &[[f32; 3]]) -> [f32; 3] {
        merged_after(with_total_size(1e12), merge, deltas)
    }

    /// Merges with the first axis as the bias direction.
    fn merged_after(activity: Activity, merge: Merge, deltas: &[[f32; 3]]) -> [f32; 3] {
        let padded = |values: [f32; 3]| [CacheLine(std::array::from_fn(|i| *values.get(i).unwrap_or(&0.0)))];
        let rule = MergeRule::new(merge, false, 0, activity, padded([7.0, 0.0, 0.0]).into());
        let mut sum = DeltaSum::new(3);
        dispatch!(simd::level(), simd => {
            deltas.iter().for_each(|&delta| sum.add_replica(simd, &rule, &padded([0.0; 3]), &padded(delta)));
            rule.apply(simd, &mut sum, 0, 4);
        });
        std::array::from_fn(|axis| (sum.delta[0].0[axis] * 1e5).round() / 1e5)
    }

    #[test]
    fn one_delta_passes_unchanged_and_independent_ones_add() {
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
    fn long_deltas_merge_to_no_more_than_their_own_length() {
        let merged = merged(Merge::Adaptive, &[[0.0, 9.0, 0.0], [0.0, 0.0, 9.0]]);
        assert!((merged[1].hypot(merged[2]) - 9.0).abs() < 1e-3);
    }

    #[test]
    fn long_deltas_of_a_rare_row_count_twice_and_no_more() {
        for count in [2, 32] {
            let merged = merged_after(with_total_size(0.0), Merge::Adaptive, &vec![[0.0, 3.0, 0.0]; count]);
            assert_eq!(merged, [0.0, 6.0, 0.0]);
        }
    }

    #[test]
    fn averaging_divides_by_every_replica() {
        assert_eq!(merged(Merge::Average, &[[4.0, 8.0, 0.0], [4.0, 0.0, 2.0]]), [2.0, 2.0, 0.5]);
    }
}
