//! The mathematics of one step of skip-gram with shared negatives.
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

use crate::math::fused::{self, Ahead, Pair};
use crate::math::simd::sigmoid;

/// A step's context against its next few outputs.
pub struct Tile<'a> {
    pub inputs: &'a [*mut f32],
    pub outputs: &'a [*mut f32],
    /// In `outputs`.
    pub places: &'a [usize],
    pub target: *mut f32,
    pub has_target: bool,
    pub ahead: Ahead<'a>,
    pub gains: &'a mut [Pair],
    pub loss: Option<&'a mut f64>,
    pub rate: f32,
    pub dim: usize,
}

impl Tile<'_> {
    /// Trains `N` outputs, and returns that number.
    ///
    /// # Safety
    /// Every row but those `ahead` must be valid for `dim` numbers, rounded up to whole lines.
    #[inline(always)]
    pub unsafe fn train<S: Simd, const N: usize>(self, simd: S) -> usize {
        let mut outputs = [self.target; N];
        for (output, &place) in outputs.iter_mut().zip(&self.places[..N]) {
            *output = self.outputs[place];
        }
        let mut repeats = false;
        for k in 0..N {
            repeats |= !self.has_target & (outputs[k] == self.target);
            for earlier in 0..k {
                repeats |= outputs[k] == outputs[earlier];
            }
        }
        let weights = if repeats {
            weigh(outputs, self.target, self.has_target).get(simd)
        } else {
            f32x16::splat(simd, 1.0)
        };
        let labels =
            f32x16::from_fn(simd, |lane| if lane % 8 == 0 { 1.0 } else { 0.0 }) * f32::from(self.has_target);
        let rates = weights * self.rate;

        let gains = &mut self.gains[..self.inputs.len().div_ceil(2)];
        let pair =
            |pair: usize| [self.inputs[2 * pair], self.inputs[(2 * pair + 1).min(self.inputs.len() - 1)]];
        let mut done = 0;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(loss) = self.loss {
                for (number, dots) in gains.iter_mut().enumerate() {
                    dots.set(fused::dots(simd, [pair(number)], &outputs, self.dim)[0]);
                }
                let dots = &Pair::per_input(gains)[..self.inputs.len()];
                *loss += measure(dots, &weights.to_array()[..N], self.has_target);
            }
            while fused::is_roomy::<S>() && done + 1 < gains.len() {
                let [first, second] = fused::dots(simd, [pair(done), pair(done + 1)], &outputs, self.dim);
                gains[done].set((labels - sigmoid(first)) * rates);
                gains[done + 1].set((labels - sigmoid(second)) * rates);
                done += 2;
            }
            while done < gains.len() {
                let [dots] = fused::dots(simd, [pair(done)], &outputs, self.dim);
                gains[done].set((labels - sigmoid(dots)) * rates);
                done += 1;
            }
            fused::update(simd, self.inputs, &outputs, gains, self.dim, self.ahead);
        }
        N
    }
}

/// How often each output counts. A row's first place stands for its later ones, and a negative that is the
/// centre word itself is discarded.
#[cold]
fn weigh<const N: usize>(outputs: [*mut f32; N], target: *mut f32, has_target: bool) -> Pair {
    let mut weights = [0.0; 8];
    for (k, &row) in outputs.iter().enumerate() {
        let first = outputs.iter().position(|&other| other == row).unwrap_or(k);
        weights[first] += f32::from(row != target || (k == 0 && has_target));
    }
    bytemuck::cast([weights; 2])
}

/// Σ -ln σ(±dot), each output by its weight.
#[cold]
fn measure(dots: &[[f32; 8]], weights: &[f32], has_target: bool) -> f64 {
    let term = |(dots, (k, weight)): (&[f32; 8], (usize, &f32))| {
        let x = if k == 0 && has_target { -dots[k] } else { dots[k] };
        f64::from(weight * ((x + x.abs()) / 2.0 + (-x.abs()).exp().ln_1p()))
    };
    dots.iter().flat_map(|dots| std::iter::repeat(dots).zip(weights.iter().enumerate())).map(term).sum()
}
