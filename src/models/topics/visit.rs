//! What a sampler is given when a worker visits a block of the vocabulary, and what it gives back.

use std::ops::Range;

use super::counts::{Change, Rows, Totals};
use super::priors::Priors;
use super::seating::Seating;
use super::tree::Tree;

/// What all workers read during a step.
pub struct Shared {
    pub tree: Tree,
    pub rows: Rows,
    pub priors: Priors,
    pub document_seating: Seating,
    pub level_seatings: Vec<Seating>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Seats each token at the topic that it starts with.
    Seat,
    Sample,
}

pub struct Tokens<'a> {
    /// The block's words, each with the places of its tokens.
    pub words: &'a [(u32, Range<usize>)],
    /// Each token's document and topic.
    pub owners: &'a [u32],
    pub topics: &'a mut [u16],
}

pub struct Visit {
    /// The worker's copy, which misses what others are doing just now.
    pub totals: Totals,
    /// `None` when there is no other rank to tell.
    pub changes: Option<Vec<Change>>,
    /// Of each token, given all others.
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
            self.logarithm += std::mem::replace(&mut self.rest, 1.0).ln();
        }
    }

    pub fn ln(&self) -> f64 {
        self.logarithm + self.rest.ln()
    }
}
