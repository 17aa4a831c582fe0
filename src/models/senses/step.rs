//! One step of EM, for one occurrence of a word and its whole window.
//!
//! The step lowers L = -ln Σₛ πₛ p(window | vₛ). The gradient of L is the posterior-weighted sum of the
//! senses' own, so the E step finds the posterior and the M step trains each sense at that fraction of the rate.

use std::ops::Range;

use fearless_simd::Simd;

use super::inventory::priors;
use super::kernel::HsKernel;

/// A sense with less of the posterior than this is not moved, which saves most of the work for clear cases.
const NEGLIGIBLE: f32 = 0.01;

/// Turns logarithms of weights into probabilities, and gives the logarithm of the weights' sum.
#[inline(always)]
pub fn softmax(values: &mut [f32]) -> f32 {
    let most = values.iter().copied().fold(f32::MIN, f32::max);
    values.iter_mut().for_each(|value| *value = libm::expf((*value - most).max(-60.0)));
    let sum = values.iter().sum::<f32>();
    values.iter_mut().for_each(|value| *value /= sum);
    most + libm::logf(sum)
}

pub struct EmStep<'a> {
    /// The rows of the word's senses.
    pub rows: Range<u32>,
    /// Their expected counts so far, and those of this period. Both are empty for a single sense.
    pub counts: &'a [f32],
    pub added: &'a mut [f32],
    pub lr: f32,
}

impl EmStep<'_> {
    /// Trains on the kernel's selected context. Gives L from before the step, if asked to `measure` it.
    #[inline(always)]
    pub fn run<S: Simd>(
        self,
        simd: S,
        kernel: &mut HsKernel,
        posterior: &mut Vec<f32>,
        measure: bool,
    ) -> f32 {
        let measured = measure || self.rows.len() > 1;
        let mut loss = 0.0;
        posterior.clear();
        posterior.extend(priors(self.counts).map(libm::logf));
        posterior.resize(self.rows.len(), 0.0);
        if measured {
            for (sense, (row, joint)) in self.rows.clone().zip(posterior.iter_mut()).enumerate() {
                *joint += kernel.log_likelihood(simd, row, sense);
            }
            loss = -softmax(posterior);
            self.added.iter_mut().zip(posterior.iter()).for_each(|(added, weight)| *added += weight);
        } else {
            posterior[0] = 1.0;
        }
        for (sense, (row, &weight)) in self.rows.zip(posterior.iter()).enumerate() {
            if weight >= NEGLIGIBLE {
                kernel.learn(simd, row, sense, self.lr * weight, measured);
            }
        }
        if measure { loss } else { 0.0 }
    }
}

/// The kernel and the step against a naive likelihood, and against its slope.
#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use itertools::{Itertools, iproduct, izip};

    use super::*;
    use crate::math::matrix::Matrix;
    use crate::math::random::CounterRng;
    use crate::math::{padded, simd};
    use crate::models::huffman::HuffmanTree;
    use crate::models::senses::kernel::HsScratch;

    const WORDS: u32 = 40;

    fn tree() -> HuffmanTree {
        HuffmanTree::new(&(1..=WORDS).map(|rank| 100_000 / u64::from(rank * rank)).collect_vec())
    }

    /// The matrices of the senses and of the nodes.
    fn model(senses: usize, dim: usize, scale: f32) -> [Matrix; 2] {
        [senses, WORDS as usize - 1].map(|rows| {
            let mut matrix = Matrix::zeros(rows, dim).unwrap();
            let range = scale / (dim as f32).powf(0.25);
            let rng = CounterRng::new(rows as u64);
            matrix.fill(|row, values| rng.split(row as u64).fill_uniform(values, range));
            matrix
        })
    }

    fn naive_joints([senses, nodes]: &[Matrix; 2], priors: &[f32], context: &[u32]) -> Vec<f64> {
        let tree = tree();
        let likelihood = |sense: usize| {
            let steps = context.iter().flat_map(|&word| tree.path(word)).map(|step| {
                let pairs = senses.row(sense).iter().zip(nodes.row(step.row() as usize));
                let dot = pairs.map(|(&v, &u)| f64::from(v) * f64::from(u)).sum::<f64>();
                1.0 / (1.0 + if step.bit() == 0 { -dot } else { dot }.exp())
            });
            steps.product::<f64>()
        };
        priors.iter().enumerate().map(|(sense, &prior)| f64::from(prior) * likelihood(sense)).collect()
    }

    /// A word with these expected counts, in this context.
    struct Occurrence<'a>(&'a [f32], &'a [u32]);

    impl Occurrence<'_> {
        /// Gives the loss and the added counts.
        fn step(&self, level: Level, model: &mut [Matrix; 2], lr: f32, measure: bool) -> (f32, Vec<f32>) {
            let Self(counts, context) = *self;
            let mut added = vec![0.0; counts.len()];
            let step = EmStep { rows: 0..model[0].rows() as u32, counts, added: &mut added, lr };
            let scratch = &mut HsScratch::default();
            let rows = model.each_mut().map(|matrix| matrix.shared_rows().into());
            let mut kernel = HsKernel::new(scratch, rows, &tree(), context);
            kernel.select(&[0..1, 1..context.len() as u32]);
            let loss = dispatch!(level, simd => step.run(simd, &mut kernel, &mut Vec::new(), measure));
            (loss, added)
        }
    }

    #[test]
    fn the_probabilities_of_all_leaves_sum_to_one() {
        for ((name, level), counts) in iproduct!(simd::levels(), [&[][..], &[90.0, 0.0, 10.0]]) {
            let mut model = model(counts.len().max(1), 20, 1.5);
            let losses =
                (0..WORDS).map(|word| Occurrence(counts, &[word]).step(level, &mut model, 0.0, true).0);
            let sum = losses.map(|loss| (-loss).exp()).sum::<f32>();
            assert!((sum - 1.0).abs() < 1e-5, "{name}: {sum}");
        }
    }

    #[test]
    fn a_step_goes_down_the_gradient_of_the_loss_that_it_reports() {
        const RATE: f32 = 5e-4;
        const NUDGE: f32 = 1.0 / 1024.0;
        // Every width of update, and windows from part of a block to several batches.
        for (case, dim) in [1, 16, 17, 40, 50, 70, 90, 100, 128, 300].into_iter().enumerate() {
            let mut random = fastrand::Rng::with_seed(case as u64);
            let context = (0..[1, 4, 10, 30][case % 4]).map(|_| random.u32(0..WORDS)).collect_vec();
            let counts = [&[30.0, 10.0, 20.0][..], &[], &[5.0; 7]][case % 3];
            let priors = if counts.is_empty() { vec![1.0] } else { priors(counts).collect() };
            let start = || model(priors.len(), dim, 0.5);
            let loss = |model: &[Matrix; 2]| -naive_joints(model, &priors, &context).iter().sum::<f64>().ln();

            let mut before = start();
            let joints = naive_joints(&before, &priors, &context);
            let posterior = joints.iter().map(|joint| joint / joints.iter().sum::<f64>()).collect_vec();
            assert!(posterior.iter().all(|&p| p > NEGLIGIBLE.into()), "dim {dim}: {posterior:?}");
            let rows = iproduct!([0], 0..priors.len()).chain(iproduct!([1], 0..WORDS as usize - 1));
            let slopes = iproduct!(rows, [0, dim / 3, dim / 2, dim - 1]).map(|((matrix, row), d)| {
                let value = before[matrix].row(row)[d];
                let [up, down, _] = [NUDGE, -NUDGE, 0.0].map(|by| {
                    before[matrix].row_mut(row)[d] = value + by;
                    loss(&before)
                });
                (matrix, row, d, (up - down) / f64::from(2.0 * NUDGE))
            });
            let slopes = slopes.collect_vec();

            for ((name, level), measure) in iproduct!(simd::levels(), [true, false]) {
                // Half the gap between a step and its reverse is free of what one batch does to the next.
                let (mut after, mut reversed) = (start(), start());
                Occurrence(counts, &context).step(level, &mut reversed, -RATE, measure);
                let (reported, added) = Occurrence(counts, &context).step(level, &mut after, RATE, measure);
                assert!(!measure || (f64::from(reported) - loss(&before)).abs() < 1e-3, "{name}, {dim}");
                assert!(izip!(added, &posterior).all(|(added, p)| (f64::from(added) - p).abs() < 1e-4));
                for &(matrix, row, d, slope) in &slopes {
                    let moved = (after[matrix].row(row)[d] - reversed[matrix].row(row)[d]) / RATE / 2.0;
                    let error = (f64::from(moved) + slope).abs() / (1.0 + slope.abs());
                    assert!(
                        error < 2e-3,
                        "{name}, dim {dim}, row {row} of {matrix}: {moved} against {slope}"
                    );
                }
                assert!(padded::floats(after[1].lines(0))[dim..].iter().all(|&padding| padding == 0.0));
            }
        }
    }

    #[test]
    fn a_long_and_unlikely_window_does_not_underflow() {
        let context = (0..2000).map(|n| n % WORDS).collect_vec();
        let (loss, added) =
            Occurrence(&[1.0; 2], &context).step(simd::level(), &mut model(2, 8, 30.0), 0.0, true);
        assert!(loss.is_finite() && loss > 1e4, "{loss}");
        assert!((added[0] + added[1] - 1.0).abs() < 1e-6, "{added:?}");
    }
}
