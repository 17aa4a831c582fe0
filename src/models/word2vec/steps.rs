//! Draws the steps of skip-gram ahead of the kernel: each centre word's reach and its negatives.

use crate::math::alias::AliasTable;
use crate::math::random::{Stream, below};
use crate::models::passage::Passage;

/// One centre word against a batch of its context.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// Places in the passage. The window runs from `first`, and the word there stands in at `centre`, so
    /// that the context is the one unbroken run after `first`. The batch is `start..end` of that run.
    pub first: u32,
    pub centre: u32,
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub struct Steps {
    pub steps: Vec<Step>,
    /// For each step its centre word, then its negatives.
    pub outputs: Vec<u32>,
    bits: Vec<u64>,
}

pub struct Sampler {
    pub window: u32,
    pub batch_size: u32,
    pub negative: usize,
    pub noise: AliasTable,
}

/// Output rows drawn at a time: enough to overlap the table's cache misses, and few enough to stay in cache.
const DRAWN_AHEAD: usize = 2048;

impl Sampler {
    /// Replaces `drawn` by the steps of some centres from `centre` on, and returns the first centre left.
    #[inline(always)]
    pub fn draw(&self, passage: &Passage, centre: u32, random: &mut Stream, drawn: &mut Steps) -> u32 {
        let per_step = 1 + self.negative;
        let Steps { steps, outputs, bits } = drawn;
        let most = DRAWN_AHEAD.div_ceil(per_step * (2 * self.window).div_ceil(self.batch_size) as usize);
        let centres = centre..passage.centres.end.min(centre + most as u32);

        steps.clear();
        random.fill(bits, centres.len());
        for (centre, &bits) in centres.clone().zip(bits.iter()) {
            let window = passage.window(centre, 1 + below(bits, self.window.into()) as u32);
            let mut start = window.start + 1;
            while start < window.end {
                let end = window.end.min(start + self.batch_size);
                steps.push(Step { first: window.start, centre, start, end });
                start = end;
            }
        }

        random.fill(bits, steps.len() * per_step);
        self.noise.sample(bits, outputs);
        for (step, target) in steps.iter().zip(outputs.iter_mut().step_by(per_step)) {
            *target = passage.words[step.centre as usize];
        }
        centres.end
    }
}
