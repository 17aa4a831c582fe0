//! Draws a topic in proportion to a weight for every topic, without a branch.
//!
//! The weights stand sixteen to a line. A draw picks a column by the running sum across them, and then a line by
//! the running sum down that column. Its steps are separate so that several draws can take each in turn, and overlap.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::math::padded::CacheLine;

#[derive(Default)]
pub struct Categorical {
    topics: usize,
    /// The running sums down the columns.
    down: Vec<CacheLine>,
    /// The sums of the columns, and the running sum of those.
    columns: CacheLine,
    across: CacheLine,
    /// For each column, the topic that the draw would give there, and a bit for each column that ends beyond it.
    candidates: [u32; CacheLine::LEN],
    beyond: u16,
}

impl Categorical {
    pub fn new(topics: usize) -> Self {
        Self { topics, down: CacheLine::zeros(topics), ..Self::default() }
    }

    /// Takes all steps at once, with the uniform number `draw`.
    #[inline(always)]
    pub fn fill_and_sample<S: Simd>(
        &mut self,
        simd: S,
        weights: impl Iterator<Item = f32x16<S>>,
        draw: f32,
    ) -> usize {
        self.fill(simd, weights);
        self.add_up(simd);
        self.locate(simd, draw);
        self.sample()
    }

    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, weights: impl Iterator<Item = f32x16<S>>) {
        let mut sums = f32x16::splat(simd, 0.0);
        for (line, weights) in self.down.iter_mut().zip(weights) {
            sums += weights;
            line.set(sums);
        }
        self.columns.set(sums);
    }

    #[inline(always)]
    pub fn add_up<S: Simd>(&mut self, simd: S) {
        let mut across = self.columns.get(simd);
        across += across.shift_elements_right::<1>(0.0);
        across += across.shift_elements_right::<2>(0.0);
        across += across.shift_elements_right::<4>(0.0);
        across += across.shift_elements_right::<8>(0.0);
        self.across.set(across);
    }

    #[inline(always)]
    pub fn total(&self) -> f32 {
        self.across.0[CacheLine::LEN - 1]
    }

    #[inline(always)]
    pub fn locate<S: Simd>(&mut self, simd: S, draw: f32) {
        let across = self.across.get(simd);
        let target = f32x16::splat(simd, draw * self.total());
        let rest = target - (across - self.columns.get(simd));
        let mut candidates = u32x16::from_fn(simd, |column| column as u32);
        for sums in &self.down[..self.down.len() - 1] {
            candidates = sums.get(simd).simd_le(rest).select(candidates + CacheLine::LEN as u32, candidates);
        }
        candidates.store_array(&mut self.candidates);
        self.beyond = across.simd_gt(target).to_bitmask() as u16;
    }

    #[inline(always)]
    pub fn sample(&self) -> usize {
        // Rounding may carry a draw into the padding.
        let column = self.beyond.trailing_zeros() as usize % CacheLine::LEN;
        (self.candidates[column] as usize).min(self.topics - 1)
    }
}
