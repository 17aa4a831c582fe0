//! Deals the corpus to workers: every epoch its blocks are shuffled, and each worker takes an equal share.

use std::ops::Range;

use crate::cluster::partition_range;
use crate::math::random::CounterRng;

/// Consecutive tokens to train on.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub epoch: u64,
    pub tokens: Range<usize>,
    /// How far through its run the worker is, from 0 to 1.
    pub progress: f64,
}

/// One worker's tokens for the whole run. A position counts the tokens that it has trained on.
pub struct Hand {
    tokens: u64,
    epochs: u64,
    block: u64,
    /// Its part of each epoch's shuffled order.
    share: Range<u64>,
    random: CounterRng,
}

impl Hand {
    pub fn new(tokens: u64, epochs: u64, workers: usize, worker: usize, random: CounterRng) -> Self {
        // More workers have shorter periods, and each period should still mix text from many places.
        let block = (tokens / 512).clamp(64, (8192 / workers as u64).clamp(512, 4096));
        Self { tokens, epochs, block, share: partition_range(tokens, workers, worker), random }
    }

    pub fn words(&self) -> u64 {
        (self.share.end - self.share.start) * self.epochs
    }

    pub fn stretches(&self, mut positions: Range<u64>) -> impl Iterator<Item = Stretch> {
        std::iter::from_fn(move || {
            let stretch = (!positions.is_empty()).then(|| self.stretch(positions.start, positions.end))?;
            positions.start += stretch.tokens.len() as u64;
            Some(stretch)
        })
    }

    /// The tokens from `position` to the end of their block, or to `limit`.
    fn stretch(&self, position: u64, limit: u64) -> Stretch {
        let per_epoch = self.share.end - self.share.start;
        let (epoch, place) = (position / per_epoch, self.share.start + position % per_epoch);
        let (block, within) = (place / self.block, place % self.block);
        let whole_blocks = self.tokens / self.block;
        // The short last block stays last, so that every other block starts at a multiple of the size.
        let block =
            if block < whole_blocks { self.random.split(epoch).shuffled(block, whole_blocks) } else { block };
        let start = block * self.block + within;
        let length = (self.block - within).min(self.share.end - place).min(limit - position);
        let progress = (position as f64 + length as f64 / 2.0) / self.words() as f64;
        Stretch { epoch, tokens: start as usize..(start + length) as usize, progress }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_token_is_dealt_once_an_epoch_in_equal_shares() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (tokens, workers) =
                (random.u64(1..if seed % 2 == 0 { 20 } else { 5000 }), random.usize(1..40));
            let hands =
                (0..workers).map(|w| Hand::new(tokens, 3, workers, w, CounterRng::new(seed))).collect_vec();
            let mut seen = vec![[0; 3]; tokens as usize];
            for hand in &hands {
                let mut position = 0;
                while position < hand.words() {
                    let stretch = hand.stretch(position, hand.words().min(position + random.u64(1..200)));
                    position += stretch.tokens.len() as u64;
                    seen[stretch.tokens].iter_mut().for_each(|counts| counts[stretch.epoch as usize] += 1);
                }
            }
            assert!(seen.iter().all(|counts| *counts == [1; 3]), "seed {seed}");
            assert!(hands.iter().all(|hand| (hand.words() / 3).abs_diff(tokens / workers as u64) <= 1));
        }
    }

    #[test]
    fn positions_pass_two_to_the_32() {
        let hand = Hand::new(10_000_000_000, 5, 1, 0, CounterRng::new(1));
        let last = hand.stretch(hand.words() - 1, hand.words());
        assert_eq!((hand.words(), last.epoch, last.tokens.end), (50_000_000_000, 4, 10_000_000_000));
    }
}
