//! Draws the steps of skip-gram ahead of the kernel: each centre word's reach and its negatives.
//!
//! A draw serves as a negative in a few steps, a window apart so that their contexts differ, and so near that
//! its row stays in cache. Each step still sees independent draws from the noise distribution.

use crate::math::alias::AliasTable;
use crate::math::random::{CounterRng, below};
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
    /// Where a step finds its centre word and then each negative, past `record_len` times its number.
    pub places: Vec<usize>,
    bits: Vec<u64>,
}

pub struct Sampler {
    pub window: u32,
    batch_size: u32,
    noise: AliasTable,
    negative: usize,
    /// The steps that a draw serves.
    uses: usize,
}

/// Words drawn at a time: enough to overlap the table's cache misses, and few enough to stay in cache.
const DRAWN_AHEAD: usize = 4096;
/// In steps, between two uses of a draw. After many more its row would have left the cache.
const LONGEST_GAP: usize = 128;

/// The fewest uses of each draw that take no more draws than `reuse` would.
pub fn uses_of_a_draw(negative: usize, reuse: usize) -> usize {
    negative.div_ceil(negative.div_ceil(reuse))
}

impl Sampler {
    pub fn new(window: u32, batch_size: u32, negative: usize, reuse: usize, noise: AliasTable) -> Self {
        Self { window, batch_size, noise, negative, uses: uses_of_a_draw(negative, reuse) }
    }

    pub fn record_len(&self) -> usize {
        1 + self.negative.div_ceil(self.uses)
    }

    pub fn steps_per_centre(&self) -> usize {
        (2 * self.window).div_ceil(self.batch_size) as usize
    }

    /// Replaces `drawn` by the steps of some centres from `centre` on, and returns the first centre left.
    #[inline(always)]
    pub fn draw(&self, passage: &Passage, centre: u32, random: &mut CounterRng, drawn: &mut Steps) -> u32 {
        let (Steps { steps, records, places, bits }, record_len) = (drawn, self.record_len());
        let gap = LONGEST_GAP.min((2 * self.window as usize + 1) * self.steps_per_centre());
        let most = (DRAWN_AHEAD / record_len).max(4 * self.uses * gap).div_ceil(self.steps_per_centre());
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

        // With fewer steps than the gap nothing is reused, and no more records are needed than that takes.
        let gap = gap.min(steps.len()) * record_len;
        let lead = (self.uses - 1) * gap;
        places.clear();
        places.push(lead);
        places.extend((0..self.negative).map(|k| lead - k % self.uses * gap + 1 + k / self.uses));

        random.fill(bits, lead + steps.len() * record_len);
        self.noise.sample(bits, records);
        // Nothing trains on the leading records' first places, so those must not name further rows.
        for record in records[..lead].chunks_exact_mut(record_len) {
            record[0] = record[1];
        }
        for (step, record) in steps.iter().zip(records[lead..].chunks_exact_mut(record_len)) {
            record[0] = passage.words[step.centre as usize];
        }
        centres.end
    }
}
