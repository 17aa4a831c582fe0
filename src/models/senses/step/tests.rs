//! The kernel and the step against a naive likelihood, and against its slope.

use fearless_simd::{Level, dispatch};
use itertools::{Itertools, iproduct};

use super::*;
use crate::math::matrix::Matrix;
use crate::math::random::CounterRng;
use crate::math::{padded, simd};
use crate::models::senses::kernel::Space;
use crate::models::senses::tree::Tree;

const WORDS: u32 = 40;

fn tree() -> Tree {
    Tree::new(&(1..=WORDS).map(|rank| 100_000 / u64::from(rank * rank)).collect_vec())
}

/// Senses and nodes.
fn model(senses: usize, dim: usize, scale: f32) -> [Matrix; 2] {
    [senses, WORDS as usize - 1].map(|rows| {
        let mut matrix = Matrix::zeros(rows, dim).unwrap();
        let range = scale / (dim as f32).powf(0.25);
        matrix.fill(|row, values| CounterRng::new(rows as u64).split(row as u64).fill_uniform(values, range));
        matrix
    })
}

fn naive_joints([senses, nodes]: &[Matrix; 2], priors: &[f32], context: &[u32]) -> Vec<f64> {
    let tree = tree();
    let likelihood = |sense: usize| {
        let turns = context.iter().flat_map(|&word| tree.path(word)).map(|turn| {
            let pairs = senses.row(sense).iter().zip(nodes.row(turn.row() as usize));
            let left = 1.0 / (1.0 + (-pairs.map(|(&v, &u)| f64::from(v) * f64::from(u)).sum::<f64>()).exp());
            if turn.bit() == 0 { left } else { 1.0 - left }
        });
        turns.product::<f64>()
    };
    priors.iter().enumerate().map(|(sense, &prior)| f64::from(prior) * likelihood(sense)).collect()
}

/// Gives the loss and the added counts.
fn step(
    level: Level,
    model: &mut [Matrix; 2],
    counts: &[f32],
    context: &[u32],
    rate: f32,
    measure: bool,
) -> (f32, Vec<f32>) {
    let (rows, mut added, mut space) = (0..model[0].rows() as u32, vec![0.0; counts.len()], Space::default());
    let mut kernel =
        Kernel::new(&mut space, model.each_mut().map(|matrix| matrix.share(None)), &tree(), context);
    kernel.select(&[0..1, 1..context.len() as u32]);
    let step = Step { rows, counts, added: &mut added, rate };
    (dispatch!(level, simd => step.take(simd, &mut kernel, &mut Vec::new(), measure)), added)
}

#[test]
fn the_probabilities_of_all_leaves_sum_to_one() {
    for ((name, level), counts) in iproduct!(simd::levels(), [&[][..], &[90.0, 0.0, 10.0]]) {
        let mut model = model(counts.len().max(1), 20, 1.5);
        let each = (0..WORDS).map(|word| (-step(level, &mut model, counts, &[word], 0.0, true).0).exp());
        let sum = each.sum::<f32>();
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
        let shares = if counts.is_empty() { vec![1.0] } else { priors(counts).collect() };
        let start = || model(shares.len(), dim, 0.5);
        let loss = |model: &[Matrix; 2]| -naive_joints(model, &shares, &context).iter().sum::<f64>().ln();

        let mut before = start();
        let posterior = naive_joints(&before, &shares, &context)
            .iter()
            .map(|joint| joint * loss(&before).exp())
            .collect_vec();
        assert!(posterior.iter().all(|&share| share > NEGLIGIBLE.into()), "dim {dim}: {posterior:?}");
        let rows = (0..shares.len()).map(|row| (0, row)).chain((0..WORDS as usize - 1).map(|row| (1, row)));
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
            step(level, &mut reversed, counts, &context, -RATE, measure);
            let (reported, added) = step(level, &mut after, counts, &context, RATE, measure);
            assert!(!measure || (f64::from(reported) - loss(&before)).abs() < 1e-3, "{name}, dim {dim}");
            assert!(
                added.iter().zip(&posterior).all(|(&added, share)| (f64::from(added) - share).abs() < 1e-4)
            );
            for &(matrix, row, d, slope) in &slopes {
                let moved =
                    f64::from((after[matrix].row(row)[d] - reversed[matrix].row(row)[d]) / RATE / 2.0);
                assert!(
                    (moved + slope).abs() < 2e-3 + 2e-3 * slope.abs(),
                    "{name}, dim {dim}, matrix {matrix}, row {row}: moved {moved} on a slope of {slope}"
                );
            }
            assert!(padded::floats(after[1].lines(0))[dim..].iter().all(|&padding| padding == 0.0));
        }
    }
}

#[test]
fn a_long_and_unlikely_window_does_not_underflow() {
    let (context, mut model) = ((0..2000).map(|n| n % WORDS).collect_vec(), model(2, 8, 30.0));
    let (loss, added) = step(simd::level(), &mut model, &[1.0, 1.0], &context, 0.0, true);
    assert!(loss.is_finite() && loss > 1e4 && (added[0] + added[1] - 1.0).abs() < 1e-6, "{loss} {added:?}");
}
