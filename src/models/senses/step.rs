//! One step of EM, for one occurrence of a word and its whole window.
//!
//! The step lowers L = -ln Σₛ πₛ p(window | vₛ). The gradient of L is the posterior-weighted sum of the
//! senses' own, so the E step finds the posterior and the M step trains each sense at that share of the rate.

use std::ops::Range;

use fearless_simd::Simd;

use super::inventory::priors;
use super::kernel::Kernel;

/// A sense with less of the posterior than this is not moved, which saves most of the work for clear cases.
const NEGLIGIBLE: f32 = 0.01;

/// Turns logarithms of weights into shares, and gives the logarithm of the weights' sum.
#[inline(always)]
pub fn softmax(values: &mut [f32]) -> f32 {
    let most = values.iter().copied().fold(f32::MIN, f32::max);
    values.iter_mut().for_each(|value| *value = libm::expf((*value - most).max(-60.0)));
    let sum = values.iter().sum::<f32>();
    values.iter_mut().for_each(|value| *value /= sum);
    most + libm::logf(sum)
}

pub struct Step<'a> {
    /// The word's senses.
    pub rows: Range<u32>,
    /// Their expected counts so far, and those of this period; empty for a single sense.
    pub counts: &'a [f32],
    pub added: &'a mut [f32],
    pub rate: f32,
}

impl Step<'_> {
    /// Trains on the kernel's selected context. Gives L from before the step, if asked to `measure` it.
    #[inline(always)]
    pub fn take<S: Simd>(self, simd: S, kernel: &mut Kernel, posterior: &mut Vec<f32>, measure: bool) -> f32 {
        let (measured, mut loss) = (measure || self.rows.len() > 1, 0.0);
        posterior.clear();
        posterior.extend(priors(self.counts).map(libm::logf));
        posterior.resize(self.rows.len(), 0.0);
        if measured {
            for (sense, (row, joint)) in self.rows.clone().zip(posterior.iter_mut()).enumerate() {
                *joint += kernel.log_likelihood(simd, row, sense);
            }
            loss = -softmax(posterior);
            self.added.iter_mut().zip(posterior.iter()).for_each(|(added, share)| *added += share);
        } else {
            posterior[0] = 1.0;
        }
        for (sense, (row, &share)) in self.rows.zip(posterior.iter()).enumerate() {
            if share >= NEGLIGIBLE {
                kernel.learn(simd, row, sense, self.rate * share, measured);
            }
        }
        if measure { loss } else { 0.0 }
    }
}

#[cfg(test)]
mod tests;
