//! Trains minibatches on the model: finds their rows, prefetches those of later ones, and cuts each into tiles.
#![allow(unsafe_code)]

use fearless_simd::Simd;

use super::batch::{BatchSampler, Minibatch, Minibatches};
use super::tile::SgnsTile;
use crate::math::fused::{DotTile, MAX_OUTPUTS};
use crate::math::padded::{CacheLine, rows_ahead};
use crate::math::worker_rows::{TouchedRows, WorkerRows};
use crate::train::Loss;

/// The loss costs more than the step, so only one batch in this many measures it.
const BATCHES_PER_LOSS: u32 = 256;
/// Output rows are prefetched about this many numbers ahead, to outlast a trip to main memory.
const NUMBERS_AHEAD: usize = 2400;

/// One thread's working space for skip-gram with negative sampling (SGNS).
#[derive(Default)]
pub struct SgnsKernel {
    inputs: TouchedRows,
    outputs: TouchedRows,
    grads: Vec<DotTile>,
    batches_to_loss: u32,
}

// SAFETY: `train` overwrites every pointer before it uses any.
unsafe impl Send for SgnsKernel {}

/// What all batches of one call share.
#[derive(Clone, Copy)]
pub struct SgnsTask<'a> {
    pub words: &'a [u32],
    pub drawn: &'a Minibatches,
    pub rows: [WorkerRows<'a>; 2],
    pub sampler: &'a BatchSampler,
    pub lr: f32,
}

impl SgnsKernel {
    /// Makes the next batch one that measures the loss.
    pub fn measure_next(&mut self) {
        self.batches_to_loss = 0;
    }

    #[inline(always)]
    pub fn train<S: Simd>(&mut self, simd: S, task: SgnsTask, loss: &mut Loss) {
        let SgnsTask { words, drawn, rows: [input, output], sampler, lr } = task;
        let Minibatches { batches, output_ids, offsets, .. } = drawn;
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return };
        let window = sampler.window;
        let ids_per_batch = sampler.ids_per_batch();
        let dim = input.dim();
        assert_eq!(output.dim(), dim);
        let batches_ahead = NUMBERS_AHEAD.div_ceil(dim * offsets.len()).clamp(2, 8);
        let prefetched_per_tile = ids_per_batch.div_ceil(offsets.len().div_ceil(MAX_OUTPUTS));

        // Only the words that these batches can reach count as touched.
        let base = first.centre.saturating_sub(window);
        let reached = &words[base as usize..words.len().min((last.centre + window + 1) as usize)];
        input.touch_all(reached, &mut self.inputs);
        output.touch_all(output_ids, &mut self.outputs);
        let any_output = self.outputs.addresses[0];
        self.outputs.addresses.resize(output_ids.len() + batches_ahead * ids_per_batch, any_output);
        self.grads.resize(window as usize, DotTile::default());
        // A batch brings about two new output rows, and no more should be copied at once than were prefetched.
        let readied_at_once = rows_ahead(CacheLine::count_for(dim)).div_ceil(2);
        let mut ready = 0;
        let grads = &mut self.grads[..];

        for (number, &Minibatch { first, centre, start, end }) in batches.iter().enumerate() {
            let [first, centre, start, end] = [first, centre, start, end].map(|at| (at - base) as usize);
            if number == ready {
                ready = batches.len().min(ready + readied_at_once);
                input.make_ready(
                    simd,
                    &self.inputs,
                    (batches[ready - 1].centre - base + window + 1) as usize,
                );
                output.make_ready(simd, &self.outputs, offsets[0] + ready * ids_per_batch);
            }
            let inputs = &mut self.inputs.addresses[..];
            let input_ahead = inputs[(centre + window as usize + batches_ahead).min(inputs.len() - 1)];
            let stand_in = inputs[first];
            let centre_row = std::mem::replace(&mut inputs[centre], stand_in);
            let measured = self.batches_to_loss == 0;
            self.batches_to_loss = if measured { BATCHES_PER_LOSS } else { self.batches_to_loss } - 1;

            let outputs = &self.outputs.addresses[number * ids_per_batch..];
            let mut outputs_ahead = &outputs[offsets[0] + batches_ahead * ids_per_batch..][..ids_per_batch];
            let mut done = 0;
            while done < offsets.len() {
                let (prefetched, left) = outputs_ahead.split_at(prefetched_per_tile.min(outputs_ahead.len()));
                outputs_ahead = left;
                let tile = SgnsTile {
                    inputs: &inputs[start..end],
                    outputs,
                    offsets: &offsets[done..],
                    target: outputs[offsets[0]],
                    has_target: done == 0,
                    ahead: (input_ahead, prefetched),
                    grads,
                    loss: measured.then_some(&mut loss.sum),
                    lr,
                    dim,
                };
                // SAFETY: all pointers come from `touch` on matrices of this `dim`, which the task keeps borrowed.
                done += unsafe {
                    match offsets.len() - done {
                        1 => tile.train::<S, 1>(simd),
                        2 => tile.train::<S, 2>(simd),
                        3 => tile.train::<S, 3>(simd),
                        4 => tile.train::<S, 4>(simd),
                        5 => tile.train::<S, 5>(simd),
                        _ => tile.train::<S, MAX_OUTPUTS>(simd),
                    }
                };
            }
            loss.count += if measured { (end - start) as u64 } else { 0 };
            inputs[centre] = centre_row;
        }
    }
}

/// The kernel against a naive oracle, and against the slope of the loss.
#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use itertools::{Itertools, iproduct, izip};

    use super::*;
    use crate::corpus::LINE_START;
    use crate::math::matrix::Matrix;
    use crate::math::random::CounterRng;
    use crate::math::{padded, simd};
    use crate::models::windows::tests::read_all;
    use crate::models::word2vec::batch::tests::{context, draw_once, outputs, uniform};

    /// The input and the output matrix.
    type Naive = [Vec<Vec<f64>>; 2];

    fn random_model(words: usize, dim: usize) -> [Matrix; 2] {
        [1, 2].map(CounterRng::new).map(|rng| {
            let mut matrix = Matrix::zeros(words, dim).unwrap();
            matrix.fill(|row, values| rng.split(row as u64).fill_uniform(values, 2.0 / (dim as f32).sqrt()));
            matrix
        })
    }

    fn naive(model: &[Matrix; 2]) -> Naive {
        let widen = |row: &[f32]| row.iter().map(|&value| value.into()).collect();
        model.each_ref().map(|matrix| (0..matrix.rows()).map(|row| widen(matrix.row(row))).collect())
    }

    /// σ(a·b)
    fn probability(a: &[f64], b: &[f64]) -> f64 {
        1.0 / (1.0 + (-izip!(a, b).map(|(a, b)| a * b).sum::<f64>()).exp())
    }

    fn naive_step([input, output]: &mut Naive, context: &[usize], outputs: &[u32], lr: f64) {
        let labelled = outputs.iter().enumerate().map(|(k, &word)| (word as usize, f64::from(k == 0)));
        for tile in &labelled.chunks(MAX_OUTPUTS) {
            let tile = tile.filter(|&(o, label)| label == 1.0 || o != outputs[0] as usize).collect_vec();
            let (old_input, old_output) = (input.clone(), output.clone());
            for &x in context {
                let reached = input[x].clone();
                for (&(o, label), d) in iproduct!(&tile, 0..reached.len()) {
                    let grad = lr * (label - probability(&old_input[x], &old_output[o]));
                    input[x][d] += grad * old_output[o][d];
                    output[o][d] += grad * reached[d];
                }
            }
        }
    }

    fn train(level: Level, task: SgnsTask) -> Loss {
        let mut loss = Loss::default();
        dispatch!(level, simd => SgnsKernel::default().train(simd, task, &mut loss));
        loss
    }

    #[test]
    fn every_level_and_shape_matches_the_oracle() {
        for seed in 0..120 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let dim = [1, 3, 8, 16, 17, 50, 100, 300][seed as usize % 8];
            let window = rng.u32(1..9);
            let negative = 1 + seed as usize % 15;
            // There are so few words that rows repeat within a batch, and negatives hit the centre.
            let words = rng.usize(2..24);
            let mut token = || rng.u32(0..words as u32) | if rng.u8(0..8) == 0 { LINE_START } else { 0 };
            let text = read_all(&(0..24).map(|_| token()).collect_vec(), 2..22, window);
            let batch_size = rng.u32(1..=2 * window);
            let sampler = &BatchSampler::new(window, batch_size, negative, rng.usize(1..=8), uniform(words));
            let drawn = &draw_once(sampler, &text, seed);

            let mut expected = naive(&random_model(words, dim));
            for (number, batch) in drawn.batches.iter().enumerate() {
                let outputs = outputs(sampler, drawn, number);
                assert_eq!((outputs[0], outputs.len()), (text.words[batch.centre as usize], 1 + negative));
                naive_step(&mut expected, &context(&text.words, batch), &outputs, 0.01);
            }
            for (name, level) in simd::levels() {
                let mut model = random_model(words, dim);
                let rows = model.each_mut().map(|matrix| matrix.shared_rows().into());
                train(level, SgnsTask { words: &text.words, drawn, rows, sampler, lr: 0.01 });
                for (fast, slow) in izip!(naive(&model).concat().concat(), expected.concat().concat()) {
                    assert!((fast - slow).abs() < 2e-5, "{name}, seed {seed}: {fast} against {slow}");
                }
                assert!(padded::floats(model[0].lines(0))[dim..].iter().all(|&padding| padding == 0.0));
            }
        }
    }

    #[test]
    fn a_step_goes_down_the_gradient_of_the_loss_that_it_reports() {
        let drawn = &mut Minibatches::default();
        drawn.batches = vec![Minibatch { first: 0, centre: 1, start: 1, end: 4 }];
        drawn.output_ids = vec![1, 4, 5, 5, 1, 6];
        drawn.offsets = (0..6).collect();
        let loss = |[input, output]: &Naive| -> f64 {
            let p = |x: usize, o: usize| probability(&input[x], &output[o]);
            let pairs = iproduct!([0, 2, 3], [1, 4, 5, 5, 6]);
            pairs.map(|(x, o)| if o == 1 { -p(x, o).ln() } else { -(1.0 - p(x, o)).ln() }).sum()
        };

        let mut model = random_model(7, 20);
        let before = naive(&model);
        let sampler = &BatchSampler::new(2, 4, 5, 1, uniform(1));
        let rows = model.each_mut().map(|matrix| matrix.shared_rows().into());
        let reported = train(simd::level(), SgnsTask { words: &[0, 1, 2, 3], drawn, rows, sampler, lr: 0.5 });
        assert_eq!(reported.count, 3);
        assert!((reported.sum - loss(&before)).abs() < 1e-4);

        let after = naive(&model);
        for (matrix, row, d) in iproduct!(0..2, 0..7, 0..20) {
            let nudged = |by: f64| {
                let mut model = before.clone();
                model[matrix][row][d] += by;
                loss(&model)
            };
            let slope = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
            let moved = after[matrix][row][d] - before[matrix][row][d];
            assert!((moved + 0.5 * slope).abs() < 1e-5, "matrix {matrix}, row {row}");
        }
    }
}
