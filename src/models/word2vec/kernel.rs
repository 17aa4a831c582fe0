//! Skip-gram with shared negatives: one fused step for each centre word.
//!
//! With context rows x, the centre's output row o₀ and negatives o₁..oₖ, a step lowers
//!
//! ```text
//! L = Σₓ [ -ln σ(x·o₀) - Σⱼ ln σ(-x·oⱼ) ]
//! ```
//!
//! For a label y (1 for the centre, 0 for a negative), ∂L/∂(x·o) = σ(x·o) - y. So with the gain
//! g = rate (y - σ(x·o)), x moves by Σ g o and o by Σ g x. More than six outputs are taken six at a time.
#![allow(unsafe_code)]

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::steps::{Step, Steps};
use crate::math::fused::{self, MAX_OUTPUTS, Pair};
use crate::math::matrix::SharedRows;
use crate::math::simd::sigmoid;
use crate::sync::Loss;

/// The loss costs more than the step, so only one step in this many measures it.
pub const STEPS_PER_LOSS: u32 = 256;
/// How far ahead rows are fetched, to outlast a trip to main memory.
const STEPS_AHEAD: usize = 3;
const OUTPUTS_AHEAD: usize = STEPS_AHEAD * MAX_OUTPUTS;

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
    pub window: u32,
    pub rate: f32,
}

impl Kernel {
    /// Makes the next step one that measures the loss.
    pub fn measure_next(&mut self) {
        self.steps_to_loss = 0;
    }

    #[inline(always)]
    pub fn train<S: Simd>(&mut self, simd: S, task: Task, loss: &mut Loss) {
        let Steps { steps, outputs, .. } = task.drawn;
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return };
        let (dim, per_step) = (task.input.dim(), outputs.len() / steps.len());
        assert_eq!(task.output.dim(), dim);

        // Only the words that these steps can reach count as touched.
        let base = first.centre.saturating_sub(task.window);
        let reached =
            &task.words[base as usize..task.words.len().min((last.centre + task.window + 1) as usize)];
        self.inputs.clear();
        self.inputs.extend(reached.iter().map(move |&word| task.input.touch(word)));
        self.outputs.clear();
        self.outputs.extend(outputs.iter().map(move |&word| task.output.touch(word)));
        self.outputs.extend([self.outputs[0]; OUTPUTS_AHEAD]);
        self.gains.resize(task.window as usize, Pair::default());

        for (number, step) in steps.iter().enumerate() {
            let Step { first, centre, start, end } = *step;
            let [first, centre, start, end] =
                [first, centre, start, end].map(|place| (place - base) as usize);
            let input_ahead =
                self.inputs[(centre + task.window as usize + STEPS_AHEAD).min(self.inputs.len() - 1)];
            let stand_in = self.inputs[first];
            let centre_row = std::mem::replace(&mut self.inputs[centre], stand_in);
            let measured = self.steps_to_loss == 0;
            self.steps_to_loss = if measured { STEPS_PER_LOSS } else { self.steps_to_loss } - 1;

            let outputs = &self.outputs[number * per_step..];
            let mut done = 0;
            while done < per_step {
                let tile = Tile {
                    inputs: &self.inputs[start..end],
                    outputs: &outputs[done..],
                    target: outputs[0],
                    has_target: done == 0,
                    input_ahead,
                    gains: &mut self.gains,
                    loss: measured.then_some(&mut loss.sum),
                    rate: task.rate,
                    dim,
                };
                done += match per_step - done {
                    1 => tile.train::<S, 1>(simd),
                    2 => tile.train::<S, 2>(simd),
                    3 => tile.train::<S, 3>(simd),
                    4 => tile.train::<S, 4>(simd),
                    5 => tile.train::<S, 5>(simd),
                    _ => tile.train::<S, MAX_OUTPUTS>(simd),
                };
            }
            loss.count += if measured { (end - start) as u64 } else { 0 };
            self.inputs[centre] = centre_row;
        }
    }
}

/// A step's context against its next few outputs.
struct Tile<'a> {
    inputs: &'a [*mut f32],
    /// Goes on into later steps' outputs, to fetch them ahead.
    outputs: &'a [*mut f32],
    target: *mut f32,
    has_target: bool,
    input_ahead: *mut f32,
    gains: &'a mut [Pair],
    loss: Option<&'a mut f64>,
    rate: f32,
    dim: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn train<S: Simd, const N: usize>(self, simd: S) -> usize {
        let outputs: &[_; N] = self.outputs.first_chunk().expect("the step has N more outputs");
        let ahead: &[_; N] = self.outputs[OUTPUTS_AHEAD..].first_chunk().expect("the outputs are padded");
        let gains = &mut self.gains[..self.inputs.len().div_ceil(2)];

        let pair =
            |pair: usize| [self.inputs[2 * pair], self.inputs[(2 * pair + 1).min(self.inputs.len() - 1)]];
        let mut done = 0;
        // SAFETY: all pointers come from `touch` on matrices of this `dim`, which `Task` keeps borrowed.
        unsafe {
            while fused::is_roomy::<S>() && done + 1 < gains.len() {
                let [first, second] = fused::dots(simd, [pair(done), pair(done + 1)], outputs, self.dim);
                gains[done].set(first);
                gains[done + 1].set(second);
                done += 2;
            }
            while done < gains.len() {
                let [dots] = fused::dots(simd, [pair(done)], outputs, self.dim);
                gains[done].set(dots);
                done += 1;
            }
        }

        let label = f32::from(self.has_target);
        let labels = f32x16::from_fn(simd, |lane| if lane % 8 == 0 { 1.0 } else { 0.0 }) * label;
        // A negative that is the centre word itself is discarded.
        let counts = |k: usize| outputs[k] != self.target || (k == 0 && self.has_target);
        let mut rates = f32x16::splat(simd, self.rate);
        if !(0..N).fold(true, |all, k| all & counts(k)) {
            rates =
                f32x16::from_fn(simd, |lane| if lane % 8 < N && counts(lane % 8) { self.rate } else { 0.0 });
        }
        if let Some(loss) = self.loss {
            let signs: [f32; N] = std::array::from_fn(|k| f32::from(counts(k)) * (1.0 - 2.0 * labels[k]));
            *loss += measure(&Pair::per_input(gains)[..self.inputs.len()], &signs);
        }
        for gain in gains.iter_mut() {
            gain.set((labels - sigmoid(gain.get(simd))) * rates);
        }

        // SAFETY: as above.
        unsafe { fused::update(simd, self.inputs, outputs, gains, self.dim, (ahead, self.input_ahead)) };
        N
    }
}

/// Σ -ln σ(-sign · dot), leaving out the outputs whose sign is zero.
#[cold]
fn measure(dots: &[[f32; 8]], signs: &[f32]) -> f64 {
    let margins = dots.iter().flat_map(|dots| dots.iter().zip(signs).filter(|(_, sign)| **sign != 0.0));
    margins
        .map(|(dot, sign)| dot * sign)
        .map(|x| f64::from((x + x.abs()) / 2.0 + (-x.abs()).exp().ln_1p()))
        .sum()
}

#[cfg(test)]
#[path = "kernel_tests.rs"]
mod tests;
