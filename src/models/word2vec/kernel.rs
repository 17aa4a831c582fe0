//! Runs drawn steps on the model: finds their rows, fetches those ahead, and cuts each step into tiles.
#![allow(unsafe_code)]

use fearless_simd::Simd;

use super::steps::{Sampler, Step, Steps};
use super::tile::Tile;
use crate::math::fused::{MAX_OUTPUTS, Pair};
use crate::math::matrix::SharedRows;
use crate::sync::Loss;

/// The loss costs more than the step, so only one step in this many measures it.
const STEPS_PER_LOSS: u32 = 256;
/// How far ahead rows are fetched, to outlast a trip to main memory: in numbers of the steps' output rows.
const NUMBERS_AHEAD: usize = 2400;

/// One thread's working space.
#[derive(Default)]
pub struct Kernel {
    inputs: Vec<*mut f32>,
    outputs: Vec<*mut f32>,
    gains: Vec<Pair>,
    steps_to_loss: u32,
}

// SAFETY: `train` overwrites every pointer before it uses any.
unsafe impl Send for Kernel {}

/// What all steps of one call share.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub words: &'a [u32],
    pub drawn: &'a Steps,
    pub input: SharedRows<'a>,
    pub output: SharedRows<'a>,
    pub sampler: &'a Sampler,
    pub rate: f32,
}

impl Kernel {
    /// Makes the next step one that measures the loss.
    pub fn measure_next(&mut self) {
        self.steps_to_loss = 0;
    }

    #[inline(always)]
    pub fn train<S: Simd>(&mut self, simd: S, task: Task, loss: &mut Loss) {
        let Steps { steps, records, places, .. } = task.drawn;
        let (window, record_len) = (task.sampler.window, task.sampler.record_len());
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return };
        let dim = task.input.dim();
        assert_eq!(task.output.dim(), dim);

        let steps_ahead = NUMBERS_AHEAD.div_ceil(dim * places.len()).clamp(2, 8);

        // Only the words that these steps can reach count as touched.
        let base = first.centre.saturating_sub(window);
        let reached = &task.words[base as usize..task.words.len().min((last.centre + window + 1) as usize)];
        self.inputs.clear();
        self.inputs.extend(reached.iter().map(move |&word| task.input.touch(word)));
        self.outputs.clear();
        self.outputs.extend(records.iter().map(move |&word| task.output.touch(word)));
        self.outputs.resize(records.len() + steps_ahead * record_len, self.outputs[0]);
        self.gains.resize(window as usize, Pair::default());
        let (inputs, gains) = (&mut self.inputs[..], &mut self.gains[..]);
        let fetched_per_tile = record_len.div_ceil(places.len().div_ceil(MAX_OUTPUTS));

        for (number, step) in steps.iter().enumerate() {
            let Step { first, centre, start, end } = *step;
            let [first, centre, start, end] =
                [first, centre, start, end].map(|place| (place - base) as usize);
            let input_ahead = inputs[(centre + window as usize + steps_ahead).min(inputs.len() - 1)];
            let stand_in = inputs[first];
            let centre_row = std::mem::replace(&mut inputs[centre], stand_in);
            let measured = self.steps_to_loss == 0;
            self.steps_to_loss = if measured { STEPS_PER_LOSS } else { self.steps_to_loss } - 1;

            let outputs = &self.outputs[number * record_len..];
            let mut outputs_ahead = &outputs[places[0] + steps_ahead * record_len..][..record_len];
            let mut done = 0;
            while done < places.len() {
                let (fetched, left) = outputs_ahead.split_at(fetched_per_tile.min(outputs_ahead.len()));
                outputs_ahead = left;
                let tile = Tile {
                    inputs: &inputs[start..end],
                    outputs,
                    places: &places[done..],
                    target: outputs[places[0]],
                    has_target: done == 0,
                    ahead: (input_ahead, fetched),
                    gains,
                    loss: measured.then_some(&mut loss.sum),
                    rate: task.rate,
                    dim,
                };
                // SAFETY: all pointers come from `touch` on matrices of this `dim`, which `Task` keeps borrowed.
                done += unsafe {
                    match places.len() - done {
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

#[cfg(test)]
#[path = "kernel_tests.rs"]
mod tests;
