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
    pub fn draw(&self, passage: &Passage, mut centre: u32, random: &mut Stream, drawn: &mut Steps) -> u32 {
        let per_step = 1 + self.negative;
        let most = DRAWN_AHEAD.div_ceil(per_step);
        drawn.steps.clear();
        while centre < passage.centres.end && drawn.steps.len() < most {
            let reach = 1 + below(random.draw(), self.window.into()) as u32;
            let window = passage.window(centre, reach);
            let mut start = window.start + 1;
            while start < window.end {
                let end = window.end.min(start + self.batch_size);
                drawn.steps.push(Step { first: window.start, centre, start, end });
                start = end;
            }
            centre += 1;
        }

        drawn.outputs.resize(drawn.steps.len() * per_step, 0);
        for (step, outputs) in drawn.steps.iter().zip(drawn.outputs.chunks_exact_mut(per_step)) {
            outputs[0] = passage.words[step.centre as usize];
            for negative in &mut outputs[1..] {
                *negative = self.noise.sample(random.draw());
            }
        }
        centre
    }
}
