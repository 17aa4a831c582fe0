//! Turns squared distances into 16-bit bounds on the distance, rounded to the safe side.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::kernel;
use crate::math::padded::CacheLine;

#[derive(Clone, Copy)]
pub struct Ruler {
    marks_per_unit: f32,
    pub slack: f32,
}

impl Ruler {
    pub fn new(typical_distance: f32, dim: usize) -> Self {
        // The floor keeps what squares lose to underflow well below one mark.
        Self { marks_per_unit: 16_384.0 / typical_distance.max(1e-9), slack: kernel::slack(dim) }
    }

    /// `u16::MAX` stands for any greater distance too, since no lower bound exceeds it.
    #[inline(always)]
    pub fn above<S: Simd>(self, squared: f32x16<S>) -> [u16; CacheLine::LEN] {
        whole((squared * (1.0 + self.slack)).sqrt() * self.marks_per_unit + 1.0)
    }

    #[inline(always)]
    pub fn below<S: Simd>(self, squared: f32x16<S>) -> [u16; CacheLine::LEN] {
        whole((squared * (1.0 - self.slack)).sqrt() * self.marks_per_unit)
    }

    #[inline(always)]
    pub fn above_one(self, squared: f32) -> u16 {
        ((squared * (1.0 + self.slack)).sqrt() * self.marks_per_unit + 1.0) as u16
    }

    #[inline(always)]
    pub fn below_one(self, squared: f32) -> u16 {
        ((squared * (1.0 - self.slack)).sqrt() * self.marks_per_unit) as u16
    }

    pub fn drift(self, squared: f32) -> u16 {
        if squared > 0.0 { self.above_one(squared) } else { 0 }
    }
}

#[inline(always)]
fn whole<S: Simd>(marks: f32x16<S>) -> [u16; CacheLine::LEN] {
    let marks: i32x16<S> = marks.min(f32::from(u16::MAX)).to_int();
    let mut whole = [0; CacheLine::LEN];
    for (whole, marks) in whole.iter_mut().zip(marks.to_array()) {
        *whole = marks as u16;
    }
    whole
}
