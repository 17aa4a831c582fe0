//! The mathematics of one step, for any objective.
//!
//! With input rows x, and output rows o that have labels y of 1 or 0, a step lowers
//!
//! ```text
//! L = -Σₓ Σₒ [ y ln σ(x·o) + (1 - y) ln σ(-x·o) ]
//! ```
//!
//! ∂L/∂(x·o) = σ(x·o) - y. So with the scaled gradient g = lr (y - σ(x·o)), x moves by Σ g o and o by Σ g x. More
//! than six outputs are taken six at a time.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

use super::objective::LABELS_PER_TILE;
use crate::math::fused::{self, DotTile, Prefetch};
use crate::math::simd::sigmoid;

/// A minibatch's inputs against its next few outputs.
pub struct Tile<'a> {
    pub inputs: &'a [*mut f32],
    pub outputs: &'a [*mut f32],
    /// The tile trains the rows at these offsets in `outputs`.
    pub offsets: &'a [usize],
    pub labels: &'a [f32; LABELS_PER_TILE],
    /// The batch's first output, which must not also serve as a negative.
    pub target: *mut f32,
    /// Whether that is the tile's first output.
    pub has_target: bool,
    pub ahead: Prefetch<'a>,
    pub grads: &'a mut [DotTile],
    pub loss: Option<&'a mut f64>,
    pub lr: f32,
    pub dim: usize,
}

impl Tile<'_> {
    /// Trains `N` outputs, and returns that number.
    ///
    /// # Safety
    /// `dim` must be at least 1. Every row but those `ahead` must be valid for `dim` numbers, rounded up to whole
    /// cache lines.
    #[inline(always)]
    pub unsafe fn train<S: Simd, const N: usize>(self, simd: S) -> usize {
        let Self { inputs, target, has_target, dim, .. } = self;
        let mut outputs = [target; N];
        for (output, &offset) in outputs.iter_mut().zip(&self.offsets[..N]) {
            *output = self.outputs[offset];
        }
        let mut repeats = false;
        for k in 0..N {
            repeats |= !has_target & (outputs[k] == target);
            for earlier in 0..k {
                repeats |= outputs[k] == outputs[earlier];
            }
        }
        let ones = f32x16::splat(simd, 1.0);
        let weights = if repeats { output_weights(outputs, target, has_target).get(simd) } else { ones };
        let labels = f32x8::load_array_ref(simd, self.labels);
        let labels = labels.combine(labels);
        let rates = weights * self.lr;

        let grads = &mut self.grads[..inputs.len().div_ceil(2)];
        let pair = |pair: usize| [inputs[2 * pair], inputs[(2 * pair + 1).min(inputs.len() - 1)]];
        let mut done = 0;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(loss) = self.loss {
                for (number, dots) in grads.iter_mut().enumerate() {
                    dots.set(fused::dots(simd, [pair(number)], &outputs, dim)[0]);
                }
                let dots = &fused::per_input(grads)[..inputs.len()];
                *loss += tile_loss(dots, &weights.to_array()[..N], self.labels);
            }
            while fused::has_32_registers::<S>() && done + 1 < grads.len() {
                let [first, second] = fused::dots(simd, [pair(done), pair(done + 1)], &outputs, dim);
                grads[done].set((labels - sigmoid(first)) * rates);
                grads[done + 1].set((labels - sigmoid(second)) * rates);
                done += 2;
            }
            while done < grads.len() {
                let [dots] = fused::dots(simd, [pair(done)], &outputs, dim);
                grads[done].set((labels - sigmoid(dots)) * rates);
                done += 1;
            }
            fused::update(simd, inputs, &outputs, grads, dim, self.ahead);
        }
        N
    }
}

/// How often each output counts. A row's first occurrence stands for its later ones, and a negative that is the
/// centre word itself is discarded.
#[cold]
fn output_weights<const N: usize>(outputs: [*mut f32; N], target: *mut f32, has_target: bool) -> DotTile {
    let mut weights = [0.0; 8];
    for (k, &row) in outputs.iter().enumerate() {
        let first = outputs.iter().position(|&other| other == row).unwrap_or(k);
        weights[first] += f32::from(row != target || (k == 0 && has_target));
    }
    bytemuck::cast([weights; 2])
}

/// Σ -ln σ(±dot), each output by its weight.
#[cold]
fn tile_loss(dots: &[[f32; 8]], weights: &[f32], labels: &[f32]) -> f64 {
    let of_input = |dots: &[f32; 8]| {
        // -ln σ(-x) = max(x, 0) + ln(1 + e^-|x|). The logarithms are taken as one, of a product.
        let mut sum = 0.0;
        let mut product = 1.0;
        for (k, &weight) in weights.iter().enumerate() {
            let x = if labels[k] == 1.0 { -dots[k] } else { dots[k] };
            sum += weight * (x + x.abs()) / 2.0;
            for _ in 0..weight as u32 {
                product *= 1.0 + libm::expf(-x.abs());
            }
        }
        f64::from(sum + libm::logf(product))
    };
    dots.iter().map(of_input).sum()
}
