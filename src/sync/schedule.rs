//! When syncs happen and which rows each one covers. Rows are in order of falling frequency.
//!
//! `docs/merging.md` works through an example. The tests are in `train::auto_schedule`, which makes schedules.

use std::ops::Range;

use crate::cluster::partition_range;
use crate::spec::{Period, Words};

/// The `[sync]` keys of the same names, with every `auto` resolved, and the size of the run.
#[derive(Clone, Debug, PartialEq)]
pub struct SyncSchedule {
    pub period: Period,
    pub ramp: bool,
    pub min_words: usize,
    pub min_interval: u64,
    pub cycle: Option<u64>,
    pub full_every: Option<u64>,
    /// The fractions of the run at which a full sync is forced.
    pub forced_at: Vec<f64>,
    pub ranks: u64,
    /// The words that all ranks train on, over all epochs.
    pub words: u64,
    /// The leading rows of each matrix that it applies to. All others are merged at every sync.
    pub rows: usize,
    /// Every so many syncs, one does not overlap with training, so that a checkpoint can follow it.
    pub blocking_every: u64,
}

/// Why a sync covers the rows that it does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// It is their turn. Only such a sync may overlap with training; all others are full and blocking.
    Turn,
    /// `full_every` has come round, or a checkpoint is due.
    Checkpoint,
    /// `full_syncs` or `full_sync_at` asked for it.
    Forced,
    /// The run has ended.
    Closing,
}

/// What one sync is to do.
#[derive(Debug)]
pub struct SyncPlan {
    pub trigger: Trigger,
    /// The rows to merge in each matrix, in ascending and disjoint ranges.
    pub ranges: Vec<Range<usize>>,
    /// Whether those are all rows.
    pub is_full: bool,
}

impl SyncPlan {
    pub fn rows(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }
}

/// Early in a run the learning rate is high and all replicas move the same way, so it pays to merge more often then.
/// In a ramp, the first period is this fraction of the last.
pub const RAMP_START: f64 = 0.1;
/// The mean period of a ramp, as a fraction of the last.
pub const RAMP_MEAN: f64 = ramp_area(1.0);

/// The area under a period that grows linearly to 1, up to this `fraction` of the syncs.
const fn ramp_area(fraction: f64) -> f64 {
    fraction * (RAMP_START + (1.0 - RAMP_START) * fraction / 2.0)
}

impl SyncSchedule {
    /// The words that all ranks have trained on by sync `number`. It is unknown if the period is a time.
    pub fn words_by(&self, number: u64) -> Option<u64> {
        let Period::Words(Words(period)) = self.period else { return None };
        let unramped = period.saturating_mul(number * self.ranks).min(self.words);
        if !self.ramp || unramped == self.words {
            return Some(unramped);
        }
        Some((self.words as f64 * ramp_area(unramped as f64 / self.words as f64) / RAMP_MEAN) as u64)
    }

    /// Plans sync `number`, counted from 1. The period before it takes the run through `progress`.
    pub fn plan(&self, number: u64, progress: Range<f64>) -> SyncPlan {
        if progress.end >= 1.0 {
            self.full_sync(Trigger::Closing)
        } else if self.forced_at.iter().any(|&at| progress.start < at && at <= progress.end) {
            self.full_sync(Trigger::Forced)
        } else if self.full_every.is_some_and(|every| number.is_multiple_of(every)) {
            self.full_sync(Trigger::Checkpoint)
        } else {
            let ranges =
                self.cycle.map_or_else(|| self.doubling(number), |cycle| self.staggered(number, cycle));
            let is_full = ranges.iter().map(Range::len).sum::<usize>() == self.rows;
            SyncPlan { trigger: Trigger::Turn, ranges, is_full }
        }
    }

    pub fn full_sync(&self, trigger: Trigger) -> SyncPlan {
        SyncPlan { trigger, ranges: first_n(self.rows), is_full: true }
    }

    /// About the most rows in a sync whose trigger is `Turn`. Such a sync does not go in rounds.
    pub fn most_rows_in_a_turn(&self) -> usize {
        self.cycle.map_or(self.rows, |cycle| self.staggered(1, cycle).iter().map(Range::len).sum())
    }

    /// The number of syncs from one merge of `row` to the next, if it is one of the scheduled rows.
    pub fn interval_of(&self, row: usize) -> u64 {
        let first = self.cycle.map_or(1, |_| self.min_interval);
        let tiers =
            (row as u64 / (self.min_words as u64).saturating_mul(first).max(1) + 1).next_power_of_two();
        (first * tiers).min(self.cycle.unwrap_or(u64::MAX))
    }

    /// The number of syncs in the run, if a rank trains `period_words` in a period.
    pub fn syncs(&self, period_words: u64) -> u64 {
        self.words.div_ceil(period_words.saturating_mul(self.ranks))
    }

    /// pWord2Vec's schedule: every sync covers `min_words` rows, every second one twice as many, and so on.
    fn doubling(&self, number: u64) -> Vec<Range<usize>> {
        first_n(self.min_words.saturating_mul(1 << number.trailing_zeros()).min(self.rows))
    }

    /// Cuts the rows into tiers. The first is merged every `min_interval` syncs, the next half as often, and the last
    /// once in a `cycle`. A tier with an interval of n is split into n groups, and each sync covers one of them.
    fn staggered(&self, number: u64, cycle: u64) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut start = 0;
        let mut interval = self.min_interval.min(cycle);
        while start < self.rows {
            let tier_end = self.min_words.saturating_mul(interval as usize).min(self.rows);
            let end = if interval == cycle { self.rows } else { tier_end };
            let turn = (number - 1) % interval;
            let group = partition_range((end - start) as u64, interval as usize, turn as usize);
            ranges.push(start + group.start as usize..start + group.end as usize);
            start = end;
            interval = cycle.min(2 * interval);
        }
        ranges
    }
}

fn first_n(rows: usize) -> Vec<Range<usize>> {
    std::iter::once(0..rows).collect()
}
