//! Trains minibatches on the model: finds their rows, prefetches those of later ones, and cuts each into tiles.
//!
//! A context word is its input row, or with subwords a row that `composer` makes. Skip-gram trains those rows
//! themselves. CBOW trains their mean, and gives each the mean's whole change, as word2vec.c and gensim do.
#![allow(unsafe_code)]

use fearless_simd::Simd;

use super::batch::{BatchSampler, Minibatch, Minibatches};
use super::composer::Composer;
use super::objective::BatchOutputs;
use super::settings::Architecture;
use super::subword_rows::SubwordRows;
use super::tile::Tile;
use crate::math::fused::{DotTile, MAX_OUTPUTS};
use crate::math::padded::{CacheLine, rows_ahead};
use crate::math::row_mean::RowMean;
use crate::math::worker_rows::{TouchedRows, WorkerRows};
use crate::models::windows::ContextWindows;
use crate::train::Loss;

/// The loss costs more than the step, so only one batch in this many measures it.
const BATCHES_PER_LOSS: u32 = 256;
/// Output rows are prefetched about this many numbers ahead, to outlast a trip to main memory.
const NUMBERS_AHEAD: usize = 2400;

/// One thread's working space.
#[derive(Default)]
pub struct Kernel {
    inputs: TouchedRows,
    outputs: TouchedRows,
    composer: Composer,
    mean: Vec<CacheLine>,
    grads: Vec<DotTile>,
    batches_to_loss: u32,
}

// SAFETY: `train` overwrites every pointer before it uses any.
unsafe impl Send for Kernel {}

/// What all batches of one call share.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub text: &'a ContextWindows,
    pub drawn: &'a Minibatches,
    pub rows: [WorkerRows<'a>; 2],
    pub sampler: &'a BatchSampler,
    pub subwords: Option<&'a SubwordRows>,
    pub lr: f32,
}

impl Kernel {
    /// Makes the next batch one that measures the loss.
    pub fn measure_next(&mut self) {
        self.batches_to_loss = 0;
    }

    #[inline(always)]
    pub fn train<S: Simd>(&mut self, simd: S, task: Task, loss: &mut Loss) {
        match task.sampler.architecture {
            Architecture::Skipgram => simd.vectorize(
                #[inline(always)]
                || self.train_batches::<S, false>(simd, task, loss),
            ),
            Architecture::Cbow => simd.vectorize(
                #[inline(always)]
                || self.train_batches::<S, true>(simd, task, loss),
            ),
        }
    }

    #[inline(always)]
    fn train_batches<S: Simd, const IS_CBOW: bool>(&mut self, simd: S, task: Task, loss: &mut Loss) {
        let Task { text, drawn, rows: [input, output], sampler, subwords, lr } = task;
        let Minibatches { batches, shares, outputs: drawn_outputs, .. } = drawn;
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return };
        let offsets = &drawn_outputs.offsets[..];
        let of_batch = &drawn_outputs.of_batch[..batches.len()];
        let radius = sampler.reach.most;
        let new_rows = sampler.objective.new_rows_per_batch();
        let dim = input.dim();
        assert_eq!(output.dim(), dim);
        let batches_ahead = NUMBERS_AHEAD.div_ceil(dim * offsets.len()).clamp(2, 8);
        let prefetched_per_tile = new_rows.div_ceil(offsets.len().div_ceil(MAX_OUTPUTS));

        // Only the words that these batches can reach count as touched.
        let base = first.centre.saturating_sub(radius);
        let reached = &text.words[base as usize..text.words.len().min((last.centre + radius + 1) as usize)];
        let width = 2 * radius as usize + 1;
        match subwords {
            Some(subwords) => {
                self.composer.start(subwords, input, reached, width, &mut self.inputs.addresses)
            }
            None => input.touch_all(reached, &mut self.inputs),
        }
        output.touch_all(&drawn_outputs.ids, &mut self.outputs);
        let any_output = self.outputs.addresses[0];
        self.outputs.addresses.resize(drawn_outputs.ids.len() + new_rows, any_output);
        self.grads.resize(radius as usize, DotTile::default());
        self.mean.resize(RowMean::lines_for(dim), CacheLine::default());
        let mean = RowMean::at(self.mean.as_mut_ptr(), dim);
        // A batch brings about two new output rows, and no more should be copied at once than were prefetched.
        let readied_at_once = rows_ahead(CacheLine::count_for(dim)).div_ceil(2);
        let mut ready = 0;
        let grads = &mut self.grads[..];

        for (number, &Minibatch { first, centre, start, end }) in batches.iter().enumerate() {
            if number == ready {
                ready = batches.len().min(ready + readied_at_once);
                let next_start = of_batch.get(ready).map(|next| offsets[0] + next.start as usize);
                output.make_ready(simd, &self.outputs, next_start.unwrap_or(usize::MAX));
                if subwords.is_none() {
                    input.make_ready(
                        simd,
                        &self.inputs,
                        (batches[ready - 1].centre - base + radius + 1) as usize,
                    );
                }
            }
            if subwords.is_some() {
                let widest = text.window(centre, radius);
                self.composer.slide_to(
                    simd,
                    input,
                    (widest.start - base) as usize..(widest.end - base) as usize,
                );
            }
            let [first, centre, start, end] = [first, centre, start, end].map(|at| (at - base) as usize);
            let words = &mut self.inputs.addresses[..];
            let input_ahead = words[(centre + radius as usize + batches_ahead).min(words.len() - 1)];
            let stand_in = words[first];
            let centre_row = std::mem::replace(&mut words[centre], stand_in);
            let context = &words[start..end];
            if IS_CBOW {
                let weight = 1.0 / context.len() as f32;
                // SAFETY: the mean has its lines, and the rows are those of a matrix of this `dim`, or composed ones.
                unsafe { mean.gather(simd, context, |_| weight, |_| None) };
            }
            let inputs = if IS_CBOW { &[mean.row()] } else { context };
            let measured = self.batches_to_loss == 0;
            self.batches_to_loss = if measured { BATCHES_PER_LOSS } else { self.batches_to_loss } - 1;

            let BatchOutputs { start: first_output, count, first_label } = of_batch[number];
            let count = count as usize;
            let outputs = &self.outputs.addresses[first_output as usize..];
            let start_ahead = of_batch[(number + batches_ahead).min(of_batch.len() - 1)].start as usize;
            let mut outputs_ahead = &self.outputs.addresses[offsets[0] + start_ahead..][..new_rows];
            let mut done = 0;
            while done < count {
                let (prefetched, left) = outputs_ahead.split_at(prefetched_per_tile.min(outputs_ahead.len()));
                outputs_ahead = left;
                let labels = &drawn_outputs.labels[first_label as usize + done..];
                let tile = Tile {
                    inputs,
                    outputs,
                    offsets: &offsets[done..],
                    labels: labels.first_chunk().expect("the labels are padded"),
                    target: outputs[offsets[0]],
                    has_target: done == 0,
                    ahead: (input_ahead, prefetched),
                    grads,
                    loss: measured.then_some(&mut loss.sum),
                    lr,
                    dim,
                };
                // SAFETY: all rows are means or come from `touch` on matrices of this `dim`, which stay borrowed.
                done += unsafe {
                    match count - done {
                        1 => tile.train::<S, 1>(simd),
                        2 => tile.train::<S, 2>(simd),
                        3 => tile.train::<S, 3>(simd),
                        4 => tile.train::<S, 4>(simd),
                        5 => tile.train::<S, 5>(simd),
                        _ => tile.train::<S, MAX_OUTPUTS>(simd),
                    }
                };
            }
            loss.count += if measured { inputs.len() as u64 } else { 0 };
            if IS_CBOW {
                // SAFETY: as for `gather`.
                unsafe { mean.scatter(simd, context, shares[number]) };
            }
            words[centre] = centre_row;
        }
        if subwords.is_some() {
            self.composer.slide_to(simd, input, reached.len()..reached.len());
        }
    }
}

/// Every input with every objective, against a naive oracle and against the slope of the loss.
#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use itertools::{Itertools, iproduct, izip};

    use super::*;
    use crate::corpus::LINE_START;
    use crate::math::matrix::Matrix;
    use crate::math::random::CounterRng;
    use crate::math::{padded, simd};
    use crate::models::huffman::HuffmanTree;
    use crate::models::windows::tests::read_all;
    use crate::models::word2vec::batch::tests::{context, draw_once, skip_gram};
    use crate::models::word2vec::composer::MAX_GAIN;
    use crate::models::word2vec::objective::Objective;
    use crate::models::word2vec::objective::tests::{labelled, uniform_noise};
    use crate::vectors::NGrams;

    type Rows = Vec<Vec<f64>>;

    /// A small model of one kind, and some batches for it.
    struct Case {
        dim: usize,
        words: usize,
        text: ContextWindows,
        sampler: BatchSampler,
        subwords: Option<SubwordRows>,
        drawn: Minibatches,
    }

    /// Whether it is CBOW, hierarchical, and has subwords.
    fn kinds() -> impl Iterator<Item = (bool, bool, bool)> + Clone {
        iproduct!([false, true], [false, true], [false, true])
    }

    impl Case {
        fn new(kind: (bool, bool, bool), dim: usize, centres: std::ops::Range<usize>, seed: u64) -> Self {
            let (is_cbow, is_hierarchical, has_subwords) = kind;
            let mut rng = fastrand::Rng::with_seed(seed);
            let window = rng.u32(1..9);
            // There are so few words that rows repeat within a batch, and negatives hit the centre.
            let words = rng.usize(2..24);
            let mut token = || rng.u32(0..words as u32) | if rng.u8(0..8) == 0 { LINE_START } else { 0 };
            let text = read_all(&(0..24).map(|_| token()).collect_vec(), centres, window);
            let objective = match is_hierarchical {
                // Halving counts give paths of every length.
                true => {
                    Objective::Hierarchical(HuffmanTree::new(&(0..words).rev().map(|n| 1 << n).collect_vec()))
                }
                false => uniform_noise(words, rng.usize(1..=15), rng.usize(1..=8)),
            };
            let mut sampler = skip_gram(window, rng.u32(1..=2 * window), objective);
            if is_cbow {
                sampler.architecture = Architecture::Cbow;
            }
            // Words share most of their n-grams, or just one.
            let spell = |word: usize| match seed % 2 {
                0 => format!("{word:b}"),
                _ => format!("{0}{0}s", char::from(b'A' + word as u8)),
            };
            let spellings = (0..words).map(spell).collect_vec();
            let ngrams = NGrams { shortest: 2, longest: 4, buckets: [50, 5000][seed as usize % 2] };
            let subwords =
                has_subwords.then(|| SubwordRows::new(ngrams, &|word| &spellings[word], &vec![1.0; words]));
            let drawn = draw_once(&sampler, &text, seed);
            Self { dim, words, text, sampler, subwords, drawn }
        }

        fn model(&self) -> [Matrix; 2] {
            let input_rows = self.subwords.as_ref().map_or(self.words, |subwords| subwords.rates.len());
            [(input_rows, 1), (self.words, 2)].map(|(rows, seed)| {
                let mut matrix = Matrix::zeros(rows, self.dim).unwrap();
                let range = 2.0 / (self.dim as f32).sqrt();
                matrix
                    .fill(|row, values| CounterRng::new(seed).split(row as u64).fill_uniform(values, range));
                matrix
            })
        }

        fn train(&self, level: Level, lr: f32) -> ([Rows; 2], Loss) {
            let Self { text, drawn, sampler, .. } = self;
            let mut model = self.model();
            let rows = model.each_mut().map(|matrix| matrix.shared_rows().into());
            let task = Task { text, drawn, rows, sampler, subwords: self.subwords.as_ref(), lr };
            let mut loss = Loss::default();
            dispatch!(level, simd => Kernel::default().train(simd, task, &mut loss));
            assert!(padded::floats(model[0].lines(0))[self.dim..].iter().all(|&padding| padding == 0.0));
            (naive(&model), loss)
        }

        /// The input rows of a word, with their weights.
        fn parts(&self, word: usize) -> Vec<(usize, f64)> {
            let Some(subwords) = &self.subwords else { return vec![(word, 1.0)] };
            subwords.parts(word as u32).iter().map(|part| (part.row as usize, part.weight.into())).collect()
        }

        fn compose(&self, input: &Rows, word: usize) -> Vec<f64> {
            weighted_sum(input, self.parts(word))
        }

        /// The outputs of a batch in tiles, without the negatives that are its centre word.
        fn tiles(&self, number: usize) -> Vec<Vec<(usize, f64)>> {
            let all = labelled(&self.drawn.outputs, number);
            let counts = |&(k, output): &(usize, (usize, f64))| k == 0 || output.0 != all[0].0;
            let numbered = all.iter().copied().enumerate().collect_vec();
            let tile = |tile: &[(usize, _)]| tile.iter().copied().filter(counts).map(|it| it.1).collect();
            numbered.chunks(MAX_OUTPUTS).map(tile).collect()
        }

        /// Trains batch `number`, whose context words are these rows of `input`.
        fn naive_batch(
            &self,
            input: &mut Rows,
            context: &[usize],
            output: &mut Rows,
            number: usize,
            lr: f64,
        ) {
            if self.sampler.architecture == Architecture::Skipgram {
                return self
                    .tiles(number)
                    .iter()
                    .for_each(|tile| naive_tile(input, context, output, tile, lr));
            }
            let before = mean(input, context);
            let mut hidden = vec![before.clone()];
            self.tiles(number).iter().for_each(|tile| naive_tile(&mut hidden, &[0], output, tile, lr));
            for (&row, d) in iproduct!(context, 0..self.dim) {
                input[row][d] += f64::from(self.drawn.shares[number]) * (hidden[0][d] - before[d]);
            }
        }

        fn naive_training(&self, lr: f64) -> [Rows; 2] {
            let [mut input, mut output] = naive(&self.model());
            let words = self.text.words.iter().map(|&word| word as usize).collect_vec();
            let positions = (0..words.len() as u32).collect_vec();
            if self.subwords.is_none() {
                for (number, batch) in self.drawn.batches.iter().enumerate() {
                    self.naive_batch(&mut input, &context(&self.text.words, batch), &mut output, number, lr);
                }
                return [input, output];
            }
            let mut composed = vec![Vec::new(); words.len()];
            // These are the positions in the widest window, each with its vector as it was composed.
            let mut live: Vec<(usize, Vec<f64>)> = Vec::new();
            for number in 0..=self.drawn.batches.len() {
                let batch = self.drawn.batches.get(number);
                let widest =
                    batch.map_or(0..0, |batch| self.text.window(batch.centre, self.sampler.reach.most));
                while live.first().is_some_and(|(at, _)| !widest.contains(&(*at as u32))) {
                    let sharers =
                        live.iter().flat_map(|(at, _)| self.parts(words[*at])).map(|it| it.0).counts();
                    let (at, before) = live.remove(0);
                    let parts = self.parts(words[at]);
                    let gain: f64 = parts.iter().map(|(row, weight)| weight * sharers[row] as f64).sum();
                    for ((row, _), d) in iproduct!(parts, 0..self.dim) {
                        input[row][d] +=
                            (composed[at][d] - before[d]) * (f64::from(MAX_GAIN) / gain).min(1.0);
                    }
                }
                for at in widest.map(|at| at as usize) {
                    if live.iter().all(|(other, _)| *other != at) {
                        composed[at] = self.compose(&input, words[at]);
                        live.push((at, composed[at].clone()));
                    }
                }
                if let Some(batch) = batch {
                    self.naive_batch(&mut composed, &context(&positions, batch), &mut output, number, lr);
                }
            }
            [input, output]
        }
    }

    fn naive(model: &[Matrix; 2]) -> [Rows; 2] {
        let widen = |row: &[f32]| row.iter().map(|&value| value.into()).collect();
        model.each_ref().map(|matrix| (0..matrix.rows()).map(|row| widen(matrix.row(row))).collect())
    }

    fn weighted_sum(rows: &Rows, terms: Vec<(usize, f64)>) -> Vec<f64> {
        let number = |d: usize| terms.iter().map(|&(row, weight)| weight * rows[row][d]).sum();
        (0..rows[terms[0].0].len()).map(number).collect()
    }

    fn mean(rows: &Rows, chosen: &[usize]) -> Vec<f64> {
        weighted_sum(rows, chosen.iter().map(|&row| (row, 1.0 / chosen.len() as f64)).collect())
    }

    /// σ(a·b)
    fn probability(a: &[f64], b: &[f64]) -> f64 {
        1.0 / (1.0 + (-izip!(a, b).map(|(a, b)| a * b).sum::<f64>()).exp())
    }

    fn naive_tile(input: &mut Rows, inputs: &[usize], output: &mut Rows, tile: &[(usize, f64)], lr: f64) {
        let old_input = input.clone();
        let old_output = output.clone();
        for &x in inputs {
            let reached = input[x].clone();
            for &(o, label) in tile {
                let grad = lr * (label - probability(&old_input[x], &old_output[o]));
                for d in 0..reached.len() {
                    input[x][d] += grad * old_output[o][d];
                    output[o][d] += grad * reached[d];
                }
            }
        }
    }

    #[test]
    fn every_kind_level_and_shape_matches_the_oracle() {
        let dims = [1, 3, 8, 16, 17, 40, 50, 70, 100, 128, 300];
        for (seed, (kind, _, dim)) in (0..).zip(iproduct!(kinds(), 0..3, dims)) {
            let case = Case::new(kind, dim, 2..22, seed);
            let expected = case.naive_training(0.01).concat().concat();
            for (name, level) in simd::levels() {
                for (fast, slow) in case.train(level, 0.01).0.concat().concat().into_iter().zip_eq(&expected)
                {
                    assert!(
                        (fast - slow).abs() < 3e-5,
                        "{name}, {kind:?}, seed {seed}: {fast} against {slow}"
                    );
                }
            }
        }
    }

    /// Where the input is a mean, each row takes the mean's whole step, which is its own gradient over its weight.
    #[test]
    fn a_step_goes_down_the_gradient_of_the_loss_that_it_reports() {
        const RATE: f32 = 1e-3;
        let mut checked = Vec::new();
        for (kind, seed) in iproduct!(kinds(), 0..40) {
            let case = Case::new(kind, 5, 10..11, seed);
            let [batch] = case.drawn.batches[..] else { continue };
            let words = context(&case.text.words, &batch);
            let loss = |[input, output]: &[Rows; 2]| -> f64 {
                let mut inputs = words.iter().map(|&word| case.compose(input, word)).collect_vec();
                if kind.0 {
                    inputs = vec![mean(&inputs, &(0..words.len()).collect_vec())];
                }
                let pairs = iproduct!(&inputs, case.tiles(0).concat());
                pairs.map(|(x, (o, label))| -(1.0 - label - probability(x, &output[o])).abs().ln()).sum()
            };
            let before = naive(&case.model());
            let reported = case.train(simd::level(), 0.0).1;
            assert_eq!(reported.count as usize, if kind.0 { 1 } else { words.len() });
            assert!((reported.sum - loss(&before)).abs() < 1e-3, "{kind:?}, seed {seed}");

            let widest = case.text.window(batch.centre, case.sampler.reach.most);
            let parts_at = |at: u32| case.parts(case.text.words[at as usize] as usize);
            let sharers = widest.flat_map(parts_at).map(|part| part.0).counts();
            let gain =
                |&word: &usize| case.parts(word).iter().map(|it| it.1 * sharers[&it.0] as f64).sum::<f64>();
            // Words that share most of their rows take less than their whole steps, as the oracle checks.
            let is_damped = kind.2 && words.iter().any(|word| gain(word) > MAX_GAIN.into());
            let weights = words.iter().flat_map(|&word| case.parts(word)).into_group_map();
            // Half the gap between a step and its reverse is free of what one tile does to the next.
            let [after, reversed] = [RATE, -RATE].map(|rate| case.train(simd::level(), rate).0);
            let rows = (0..2).flat_map(|matrix| (0..before[matrix].len()).map(move |row| (matrix, row)));
            for ((matrix, row), d) in iproduct!(rows, 0..5) {
                let mut weight = 1.0;
                if let Some(own) = weights.get(&row).filter(|_| matrix == 0) {
                    if is_damped || !own.iter().all_equal() {
                        continue;
                    }
                    weight = own[0] / if kind.0 { words.len() as f64 } else { 1.0 };
                    checked.push(kind);
                }
                let nudged = |by: f64| {
                    let mut model = before.clone();
                    model[matrix][row][d] += by;
                    loss(&model)
                };
                let slope = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
                let moved = (after[matrix][row][d] - reversed[matrix][row][d]) / f64::from(2.0 * RATE);
                assert!(
                    (moved * weight + slope).abs() < 3e-3,
                    "{kind:?}, seed {seed}, row {row} of {matrix}"
                );
            }
        }
        itertools::assert_equal(checked.into_iter().dedup(), kinds());
    }
}
