//! Draws the steps of skip-gram ahead of the kernel: each centre word's reach and its negatives.
//!
//! A draw serves as a negative in a few steps, far enough apart to share no context and near enough that its
//! row stays in cache. Each step still sees independent draws from the noise distribution.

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
    /// A record for each step: its centre word, then the draws that it is the first to use. Records that
    /// belong to no step come first, for the early steps to reuse.
    pub records: Vec<u32>,
    bits: Vec<u64>,
}

pub struct Sampler {
    pub window: u32,
    batch_size: u32,
    noise: AliasTable,
    pub record_len: usize,
    /// Where a step finds its centre word and then each negative, past `record_len` times its number.
    pub places: Vec<usize>,
}

/// Words drawn at a time: enough to overlap the table's cache misses, and few enough to stay in cache.
const DRAWN_AHEAD: usize = 4096;
const LONGEST_GAP: u32 = 128;

impl Sampler {
    pub fn new(window: u32, batch_size: u32, negative: usize, reuse: usize, noise: AliasTable) -> Self {
        let record_len = 1 + negative.div_ceil(reuse);
        let uses = negative.div_ceil(record_len - 1);
        // A window's worth of steps, within what the cache could hold.
        let gap =
            record_len * ((2 * window + 1) * (2 * window).div_ceil(batch_size)).min(LONGEST_GAP) as usize;
        let own = (uses - 1) * gap;
        let negatives = (0..negative).map(|k| own - k % uses * gap + 1 + k / uses);
        Self { window, batch_size, noise, record_len, places: [own].into_iter().chain(negatives).collect() }
    }

    pub fn steps_per_centre(&self) -> usize {
        (2 * self.window).div_ceil(self.batch_size) as usize
    }

    /// Replaces `drawn` by the steps of some centres from `centre` on, and returns the first centre left.
    #[inline(always)]
    pub fn draw(&self, passage: &Passage, centre: u32, random: &mut Stream, drawn: &mut Steps) -> u32 {
        let Steps { steps, records, bits } = drawn;
        let most = DRAWN_AHEAD.div_ceil(self.record_len * self.steps_per_centre());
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

        let lead = self.places[0];
        random.fill(bits, lead + steps.len() * self.record_len);
        self.noise.sample(bits, records);
        // Nothing trains on the leading records' first places, so those must not name further rows.
        for record in records[..lead].chunks_exact_mut(self.record_len) {
            record[0] = record[1];
        }
        for (step, record) in steps.iter().zip(records[lead..].chunks_exact_mut(self.record_len)) {
            record[0] = passage.words[step.centre as usize];
        }
        centres.end
    }

    /// The centre word and the negatives of step `number`.
    #[cfg(test)]
    pub fn outputs(&self, drawn: &Steps, number: usize) -> Vec<u32> {
        self.places.iter().map(|place| drawn.records[number * self.record_len + place]).collect()
    }
}
