//! The kernel against a naive oracle, and against the slope of the loss.

use fearless_simd::{Level, dispatch};
use itertools::Itertools;

use super::*;
use crate::corpus::LINE_START;
use crate::math::alias::AliasTable;
use crate::math::matrix::Matrix;
use crate::math::random::{CounterRng, unit};
use crate::math::{padded, simd};
use crate::models::passage::{Passage, Subsampler};

/// The input and the output matrix.
type Naive = [Vec<Vec<f64>>; 2];

fn random_model(words: usize, dim: usize) -> [Matrix; 2] {
    [1, 2].map(|seed| {
        let mut matrix = Matrix::zeros(words, dim).unwrap();
        matrix.fill(|row, values| {
            let mut random = CounterRng::new(seed).split(row as u64);
            values.fill_with(|| (unit(random.draw()) - 0.5) * 4.0 / (dim as f32).sqrt());
        });
        matrix
    })
}

fn naive(model: &[Matrix; 2]) -> Naive {
    model
        .each_ref()
        .map(|m| (0..m.rows()).map(|row| m.row(row).iter().map(|&x| x.into()).collect()).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn context(words: &[u32], step: &Step) -> Vec<usize> {
    let place = |place| if place == step.centre { step.first } else { place };
    (step.start..step.end).map(|at| words[place(at) as usize] as usize).collect()
}

/// The centre word and the negatives of step `number`.
fn outputs(sampler: &Sampler, drawn: &Steps, number: usize) -> Vec<u32> {
    drawn.places.iter().map(|place| drawn.records[number * sampler.record_len() + place]).collect()
}

fn naive_step([input, output]: &mut Naive, context: &[usize], outputs: &[u32], rate: f64) {
    let labelled = outputs.iter().enumerate().map(|(k, &word)| (word as usize, f64::from(k == 0)));
    for tile in &labelled.chunks(MAX_OUTPUTS) {
        let tile = tile.filter(|&(word, label)| label == 1.0 || word != outputs[0] as usize).collect_vec();
        let (old_input, old_output) = (input.clone(), output.clone());
        for &x in context {
            let reached = input[x].clone();
            for &(o, label) in &tile {
                let gain = rate * (label - logistic(dot(&old_input[x], &old_output[o])));
                for d in 0..reached.len() {
                    input[x][d] += gain * old_output[o][d];
                    output[o][d] += gain * reached[d];
                }
            }
        }
    }
}

fn train(
    level: Level,
    model: &mut [Matrix; 2],
    words: &[u32],
    drawn: &Steps,
    sampler: &Sampler,
    rate: f32,
) -> Loss {
    let [input, output] = model.each_mut().map(|matrix| matrix.share(None));
    let (task, mut loss) = (Task { words, drawn, input, output, sampler, rate }, Loss::default());
    dispatch!(level, simd => Kernel::default().train(simd, task, &mut loss));
    loss
}

#[test]
fn every_level_and_shape_matches_the_oracle() {
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed);
        let dim = [1, 3, 8, 16, 17, 50, 100, 300][seed as usize % 8];
        let (window, negative) = (random.u32(1..9), 1 + seed as usize % 15);
        // So few words that rows repeat within a step, and negatives hit the centre.
        let vocabulary = random.usize(2..24);
        let mut token =
            || random.u32(0..vocabulary as u32) | if random.u8(0..8) == 0 { LINE_START } else { 0 };
        let tokens = (0..24).map(|_| token()).collect_vec();
        let noise = AliasTable::new(vec![1.0; vocabulary]).unwrap();
        let sampler = Sampler::new(window, random.u32(1..=2 * window), negative, random.usize(1..=8), noise);
        let (mut passage, mut drawn) = (Passage::default(), Steps::default());
        passage.read(&tokens, 2..22, window, &Subsampler::new(&[1], 0.0), CounterRng::new(seed));
        sampler.draw(&passage, passage.centres.start, &mut CounterRng::new(seed), &mut drawn);

        let mut expected = naive(&random_model(vocabulary, dim));
        for (number, step) in drawn.steps.iter().enumerate() {
            let outputs = outputs(&sampler, &drawn, number);
            assert_eq!((outputs[0], outputs.len()), (passage.words[step.centre as usize], 1 + negative));
            naive_step(&mut expected, &context(&passage.words, step), &outputs, 0.01);
        }
        for (name, level) in simd::levels() {
            let mut model = random_model(vocabulary, dim);
            train(level, &mut model, &passage.words, &drawn, &sampler, 0.01);
            for (fast, slow) in naive(&model).concat().concat().into_iter().zip(expected.concat().concat()) {
                assert!((fast - slow).abs() < 2e-5, "{name}, seed {seed}: {fast} against {slow}");
            }
            assert!(padded::floats(model[0].lines(0))[dim..].iter().all(|&padding| padding == 0.0));
        }
    }
}

#[test]
fn a_step_goes_down_the_gradient_of_the_loss_that_it_reports() {
    let (words, dim, rate) = ([0, 1, 2, 3], 20, 0.5);
    let step = Step { first: 0, centre: 1, start: 1, end: 4 };
    let mut drawn = Steps::default();
    (drawn.steps, drawn.records) = (vec![step], vec![1, 4, 5, 5, 1, 6]);
    drawn.places = (0..6).collect();
    let loss = |[input, output]: &Naive| -> f64 {
        let term = |x: usize, o: usize, sign: f64| -logistic(sign * dot(&input[x], &output[o])).ln();
        [0, 2, 3]
            .iter()
            .map(|&x| term(x, 1, 1.0) + [4, 5, 5, 6].map(|o| term(x, o, -1.0)).iter().sum::<f64>())
            .sum()
    };

    let mut model = random_model(7, dim);
    let before = naive(&model);
    let sampler = Sampler::new(2, 4, 5, 1, AliasTable::new(vec![1.0]).unwrap());
    let reported = train(simd::level(), &mut model, &words, &drawn, &sampler, rate);
    assert_eq!(reported.count, 3);
    assert!((reported.sum - loss(&before)).abs() < 1e-4);

    let after = naive(&model);
    for (matrix, row, d) in itertools::iproduct!(0..2, 0..7, 0..dim) {
        let nudged = |by: f64| {
            let mut model = before.clone();
            model[matrix][row][d] += by;
            loss(&model)
        };
        let slope = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
        let moved = after[matrix][row][d] - before[matrix][row][d];
        assert!((moved + f64::from(rate) * slope).abs() < 1e-5, "matrix {matrix}, row {row}");
    }
}

#[test]
fn batches_cover_each_window_once_and_reaches_are_uniform() {
    let tokens = (0..20_000).collect_vec();
    let sampler = Sampler::new(4, 3, 1, 1, AliasTable::new(vec![1.0]).unwrap());
    let (mut passage, mut drawn, mut random) = (Passage::default(), Steps::default(), CounterRng::new(3));
    passage.read(&tokens, 10..19_990, 4, &Subsampler::new(&[1], 0.0), random);
    let (mut centre, mut reaches) = (passage.centres.start, [0; 5]);
    while centre < passage.centres.end {
        centre = sampler.draw(&passage, centre, &mut random, &mut drawn);
        for batches in drawn.steps.chunk_by(|a, b| a.centre == b.centre) {
            assert!(batches.iter().all(|step| step.end - step.start <= 3));
            let seen = batches.iter().flat_map(|step| context(&passage.words, step)).sorted().collect_vec();
            let (word, reach) = (passage.words[batches[0].centre as usize] as usize, seen.len() / 2);
            assert_eq!(seen, (word - reach..=word + reach).filter(|&other| other != word).collect_vec());
            reaches[reach] += 1;
        }
    }
    assert_eq!(reaches.iter().sum::<i32>(), 19_980);
    assert!(reaches[1..].iter().all(|count| (count - 4995).abs() < 250), "{reaches:?}");
}

#[test]
fn a_draw_serves_only_steps_that_share_no_context_and_no_more_than_asked() {
    let mut passage = Passage::default();
    passage.read(&(0..400).collect_vec(), 0..400, 3, &Subsampler::new(&[1], 0.0), CounterRng::new(1));
    for (negative, reuse, batch_size) in itertools::iproduct!([1, 2, 5, 7, 15], [1, 2, 5, 8], [2, 6]) {
        let sampler = Sampler::new(3, batch_size, negative, reuse, AliasTable::new(vec![1.0]).unwrap());
        let mut drawn = Steps::default();
        sampler.draw(&passage, 0, &mut CounterRng::new(2), &mut drawn);
        // Each place in the records now names itself.
        drawn.records = (0..drawn.records.len() as u32).collect();
        let uses = drawn.steps.iter().enumerate().flat_map(|(number, step)| {
            outputs(&sampler, &drawn, number).into_iter().map(|place| (place, step.centre))
        });
        let uses = uses.into_group_map();
        for (place, centres) in &uses {
            assert!(
                centres.len()
                    <= if (*place as usize).is_multiple_of(sampler.record_len()) { 1 } else { reuse }
            );
            assert!(centres.iter().tuple_windows().all(|(a, b)| b - a > 6), "{centres:?}");
        }
        let most = uses.values().map(Vec::len).max();
        assert_eq!(most, Some(negative.div_ceil(negative.div_ceil(reuse))));
    }
}

#[test]
fn a_few_steps_name_no_row_that_they_leave_alone() {
    let sampler = Sampler::new(10, 20, 15, 5, AliasTable::new(vec![1.0; 100_000]).unwrap());
    for centres in [0, 1, 5, 21, 60] {
        let (mut passage, mut drawn) = (Passage::default(), Steps::default());
        passage.read(&(0..99).collect_vec(), 0..centres, 10, &Subsampler::new(&[1], 0.0), CounterRng::new(1));
        sampler.draw(&passage, 0, &mut CounterRng::new(2), &mut drawn);
        let used = (0..centres).flat_map(|number| outputs(&sampler, &drawn, number)).sorted().dedup();
        assert!(used.eq(drawn.records.iter().copied().sorted().dedup()), "{centres} centres");
    }
}
