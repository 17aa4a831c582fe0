//! Turns squared distances into 16-bit bounds on the distance, rounded to the safe side.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::math::padded::CacheLine;

/// Covers the rounding of any kernel's sum, relative to the squared lengths that went into it.
pub fn slack(dim: usize) -> f32 {
    (dim + 4) as f32 * 1.5 * f32::EPSILON
}

#[derive(Clone, Copy)]
pub struct BoundQuantizer {
    steps_per_unit: f32,
    pub slack: f32,
}

impl BoundQuantizer {
    pub fn new(typical_distance: f32, dim: usize) -> Self {
        // The floor keeps what squares lose to underflow well below one step.
        Self { steps_per_unit: 16_384.0 / typical_distance.max(1e-9), slack: slack(dim) }
    }

    /// `u16::MAX` stands for any greater distance too, since no lower bound exceeds it.
    #[inline(always)]
    pub fn upper<S: Simd>(self, squared: f32x16<S>) -> [u16; CacheLine::LEN] {
        to_u16((squared * (1.0 + self.slack)).sqrt() * self.steps_per_unit + 1.0)
    }

    #[inline(always)]
    pub fn lower<S: Simd>(self, squared: f32x16<S>) -> [u16; CacheLine::LEN] {
        to_u16((squared * (1.0 - self.slack)).sqrt() * self.steps_per_unit)
    }

    #[inline(always)]
    pub fn upper_one(self, squared: f32) -> u16 {
        ((squared * (1.0 + self.slack)).sqrt() * self.steps_per_unit + 1.0) as u16
    }

    #[inline(always)]
    pub fn lower_one(self, squared: f32) -> u16 {
        ((squared * (1.0 - self.slack)).sqrt() * self.steps_per_unit) as u16
    }
}

#[inline(always)]
fn to_u16<S: Simd>(steps: f32x16<S>) -> [u16; CacheLine::LEN] {
    let steps: i32x16<S> = steps.min(f32::from(u16::MAX)).to_int();
    let mut bounds = [0; CacheLine::LEN];
    for (bound, steps) in bounds.iter_mut().zip(steps.to_array()) {
        *bound = steps as u16;
    }
    bounds
}
