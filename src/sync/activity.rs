//! How much training a row gets between two of its merges, which tells how far its deltas may be added.
//!
//! A few steps on a row move it only part of the way to where they would bring it to rest. If steps of total size x
//! cover the fraction x / (1 + x) of that way, then one worker that took the steps of t replicas in turn would get
//! (t + X) / (1 + X) times as far as each of them, with X = t x. That is t for a rare row, and 1 for a frequent one.

use std::sync::Arc;

use super::block::BLOCK_ROWS;
use super::schedule::SyncSchedule;

/// The x of one dot product at a learning rate of 1. It stands for the loss's curvature.
const STEP_SIZE_PER_DOT: f32 = 0.012;

/// What stays the same throughout a run. The lists have an entry for each block of rows.
struct Rates {
    rows: [usize; 2],
    touches_per_word: [Vec<f32>; 2],
    dots_per_touch: [f32; 2],
    intervals: Vec<f32>,
}

/// The training in one period, by all whose deltas meet in a merge.
#[derive(Clone)]
pub struct Activity {
    rates: Arc<Rates>,
    pub words: f32,
    pub learning_rate: f32,
    /// These rows wait for their turn in the schedule, and the others are merged after every period.
    scheduled_rows: usize,
}

impl Activity {
    /// `touch_rates` tells how often a word touches each row, and `dots_per_word` how many dot products it takes.
    pub fn new(touch_rates: &[Vec<f32>; 2], dots_per_word: f64, schedule: &SyncSchedule) -> Self {
        let rows = touch_rates.each_ref().map(Vec::len);
        let touches = |rates: &Vec<f32>| rates.iter().copied().map(f64::from).sum::<f64>();
        let rates = Rates {
            rows,
            touches_per_word: touch_rates
                .each_ref()
                .map(|rates| rates.iter().copied().step_by(BLOCK_ROWS).collect()),
            dots_per_touch: touch_rates.each_ref().map(|rates| (dots_per_word / touches(rates)) as f32),
            intervals: (0..rows[0].max(rows[1]))
                .step_by(BLOCK_ROWS)
                .map(|row| schedule.interval_of(row) as f32)
                .collect(),
        };
        Self { rates: Arc::new(rates), words: 0.0, learning_rate: 0.0, scheduled_rows: 0 }
    }

    /// The number of rows in each matrix of the whole model.
    pub fn rows(&self) -> [usize; 2] {
        self.rates.rows
    }

    /// The training of this many ranks like this one, in merges that keep to the schedule for `scheduled_rows`.
    pub fn among(&self, ranks: usize, scheduled_rows: usize) -> Self {
        Self { words: self.words * ranks as f32, scheduled_rows, ..self.clone() }
    }

    /// How many times `count` deltas of a row may be counted, if they agree.
    #[inline(always)]
    pub fn gain(&self, matrix: usize, row: usize, count: f32) -> f32 {
        let Rates { touches_per_word, dots_per_touch, intervals, .. } = &*self.rates;
        let block = row / BLOCK_ROWS;
        let periods = if row < self.scheduled_rows { intervals[block] } else { 1.0 };
        let touches = (touches_per_word[matrix][block] * self.words * periods).max(count);
        let total_size = STEP_SIZE_PER_DOT * self.learning_rate * dots_per_touch[matrix] * touches;
        (count + total_size) / (1.0 + total_size)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A model of one block, each of whose rows gets steps of this total size between merges.
    pub fn with_total_size(size: f32) -> Activity {
        let rates = Rates {
            rows: [BLOCK_ROWS; 2],
            touches_per_word: [vec![1.0], vec![1.0]],
            dots_per_touch: [1.0 / STEP_SIZE_PER_DOT; 2],
            intervals: vec![3.0],
        };
        Activity { rates: Arc::new(rates), words: 100.0, learning_rate: size / 100.0, scheduled_rows: 0 }
    }

    #[test]
    fn the_gain_falls_as_ranks_and_a_longer_wait_add_to_a_row_s_training() {
        let gain = |ranks, scheduled_rows| with_total_size(1.0).among(ranks, scheduled_rows).gain(0, 5, 4.0);
        for (found, expected) in [(gain(1, 0), 2.5), (gain(2, 0), 2.0), (gain(1, BLOCK_ROWS), 1.75)] {
            assert!((found - expected).abs() < 1e-4, "{found} against {expected}");
        }
    }
}
