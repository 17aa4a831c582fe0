//! Divides the corpus among the workers. Every epoch shuffles its segments, and each worker takes an equal part.

use std::ops::Range;

use crate::cluster::partition_range;
use crate::math::random::CounterRng;

/// Consecutive tokens to train on.
#[derive(Clone, Debug)]
pub struct TokenSpan {
    pub epoch: u64,
    pub tokens: Range<usize>,
    /// How far through its run the worker is, from 0 to 1.
    pub progress: f64,
}

/// One worker's tokens for the whole run. A *position* is the number of tokens that the worker has trained on.
pub struct WorkerPartition {
    tokens: u64,
    epochs: u64,
    segment_len: u64,
    /// The worker's part of each epoch's shuffled order.
    part: Range<u64>,
    rng: CounterRng,
}

impl WorkerPartition {
    pub fn new(tokens: u64, epochs: u64, workers: usize, worker: usize, rng: CounterRng) -> Self {
        // More workers have shorter periods, and each period should still mix text from many places.
        let segment_len = (tokens / 512).clamp(64, (8192 / workers as u64).clamp(512, 4096));
        Self { tokens, epochs, segment_len, part: partition_range(tokens, workers, worker), rng }
    }

    pub fn words(&self) -> u64 {
        (self.part.end - self.part.start) * self.epochs
    }

    /// The tokens from `position` to the end of their segment, or to the position `end` if that comes first.
    pub fn next_span(&self, position: u64, end: u64) -> Option<TokenSpan> {
        if position >= end {
            return None;
        }
        let per_epoch = self.part.end - self.part.start;
        let epoch = position / per_epoch;
        let index = self.part.start + position % per_epoch;
        let offset = index % self.segment_len;
        let mut segment = index / self.segment_len;
        let full_segments = self.tokens / self.segment_len;
        // The short last segment stays last, so that every other one starts at a multiple of the length.
        if segment < full_segments {
            segment = self.rng.split(epoch).shuffled(segment, full_segments);
        }
        let start = segment * self.segment_len + offset;
        let length = (self.segment_len - offset).min(self.part.end - index).min(end - position);
        let progress = (position as f64 + length as f64 / 2.0) / self.words() as f64;
        Some(TokenSpan { epoch, tokens: start as usize..(start + length) as usize, progress })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_is_trained_once_an_epoch_in_equal_parts() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let tokens = rng.u64(1..if seed % 2 == 0 { 20 } else { 5000 });
            let workers = rng.usize(1..40);
            let mut seen = vec![[0; 3]; tokens as usize];
            for worker in 0..workers {
                let part = WorkerPartition::new(tokens, 3, workers, worker, CounterRng::new(seed));
                assert!((part.words() / 3).abs_diff(tokens / workers as u64) <= 1);
                let mut position = 0;
                while let Some(span) = part.next_span(position, part.words().min(position + rng.u64(1..200)))
                {
                    position += span.tokens.len() as u64;
                    seen[span.tokens].iter_mut().for_each(|counts| counts[span.epoch as usize] += 1);
                }
            }
            assert!(seen.iter().all(|counts| *counts == [1; 3]), "seed {seed}");
        }
    }

    #[test]
    fn positions_pass_two_to_the_32() {
        let part = WorkerPartition::new(10_000_000_000, 5, 1, 0, CounterRng::new(1));
        let last = part.next_span(part.words() - 1, part.words()).unwrap();
        assert_eq!((part.words(), last.epoch, last.tokens.end), (50_000_000_000, 4, 10_000_000_000));
    }
}
