//! What a sampler is given when a worker sweeps a block of the vocabulary, and what it gives back.

use std::ops::Range;

use super::backoff::BackoffTree;
use super::counts::{Change, TopicTotals, WordRows};
use super::priors::Priors;
use super::seating::Seating;

/// What all workers read during a step.
pub struct SharedState {
    pub tree: BackoffTree,
    pub rows: WordRows,
    pub priors: Priors,
    pub document_seating: Seating,
    pub level_seatings: Vec<Seating>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SweepKind {
    /// Seats each token at the topic that it starts with.
    Seat,
    /// Draws each token's topic anew.
    Sample,
}

/// A word, and the places of its tokens among a worker's.
pub type WordTokens = (u32, Range<usize>);

pub struct BlockTokens<'a> {
    pub words: &'a [WordTokens],
    /// Each token's document and topic.
    pub owners: &'a [u32],
    pub topics: &'a mut [u16],
}

/// One worker's sweep over one block.
pub struct BlockSweep {
    pub kind: SweepKind,
    /// The worker's copy, which misses what others are doing just now.
    pub totals: TopicTotals,
    /// It is `None` when there is no other rank to tell.
    pub changes: Option<Vec<Change>>,
    /// The product of each token's probability, given all others.
    pub likelihood: Likelihood,
}

/// A product of probabilities, in which one logarithm serves dozens of them.
pub struct Likelihood {
    logarithm: f64,
    rest: f64,
}

impl Likelihood {
    pub const ONE: Self = Self { logarithm: 0.0, rest: 1.0 };

    #[inline(always)]
    pub fn add(&mut self, probability: f32) {
        self.rest *= f64::from(probability.max(f32::MIN_POSITIVE));
        if self.rest < 1e-250 {
            self.logarithm += libm::log(self.rest);
            self.rest = 1.0;
        }
    }

    pub fn ln(&self) -> f64 {
        self.logarithm + libm::log(self.rest)
    }
}
