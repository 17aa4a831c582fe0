//! When syncs happen and which rows each covers.

use std::ops::Range;

use toml::Value;

use super::Workload;
use super::layout::Layout;
use crate::record::SyncKind;
use crate::spec::{Auto, MinWords, Never, Period, SyncSettings, Words};

#[derive(Debug)]
pub struct Schedule {
    pub period: Period,
    ramp: bool,
    ranks: u64,
    words: u64,
    rows: usize,
    min_words: usize,
    min_interval: u64,
    cycle: Option<u64>,
    full_every: Option<u64>,
    /// Shares of the run at which a full sync is forced.
    forced_at: Vec<f64>,
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub kind: SyncKind,
    /// Ascending and disjoint.
    pub ranges: Vec<Range<usize>>,
    /// Training waits for it, so that afterwards one copy of the model is the run's whole state.
    pub settles: bool,
}

impl Plan {
    pub fn rows(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }
}

/// What `auto` aims for. More copies drift apart sooner, and so merge more.
struct Pace {
    syncs: u64,
    min_words: usize,
    min_interval: u64,
    /// In a run. The last slice's last turn can be the closing sync itself.
    cycles: u64,
    ramp: bool,
}

impl Pace {
    fn of(ranks: usize, layout: &Layout) -> Self {
        let copies = ranks * layout.replicas;
        let merging = Self { syncs: 320, min_words: 1280, min_interval: 1, cycles: 4, ramp: true };
        match (copies, layout.sharded) {
            // Every sync of a sharded model moves every row in use.
            (_, true) => Self { syncs: 24 * copies.min(8) as u64, cycles: 1, ramp: false, ..merging },
            (1, _) => Self { syncs: 256, ramp: false, ..merging },
            // Between ranks a merge arrives a period late, which should be a small part of any row's wait.
            (2, _) if ranks == 2 => {
                Self { syncs: 512, min_words: 384, min_interval: 6, cycles: 3, ..merging }
            }
            (2, _) => Self { syncs: 96, min_words: 2048, cycles: 3, ..merging },
            _ => merging,
        }
    }
}

/// Early in a run the rate is high and all copies move the same way, so it pays to merge more often then.
/// The first period is this share of the last.
const RAMP_START: f64 = 0.1;
/// The most that a thread trains between automatic syncs, however long the run.
const MAX_WORDS_PER_THREAD: u64 = 1_000_000;
/// Training between two automatic full syncs, in dot products a row. It keeps their cost near 1%.
const DOTS_PER_ROW_BETWEEN_FULL_SYNCS: f64 = 6000.0;

impl Schedule {
    /// Resolves every `auto`.
    pub fn new(
        settings: &SyncSettings,
        work: &Workload,
        ranks: usize,
        threads: usize,
        layout: &Layout,
    ) -> Self {
        let rows = work.most_rows();
        let words_per_rank = work.words().div_ceil(ranks as u64);
        let pace = Pace::of(ranks, layout);
        let longest = layout.longest_period.min(MAX_WORDS_PER_THREAD * threads as u64);
        let ramp = settings.ramp.or_else(|| pace.ramp && settings.period == Auto::Auto);
        let longest_mean = if ramp { (longest as f64 * ramp_area(1.0)).ceil() as u64 } else { longest };
        let automatic = words_per_rank.div_ceil(pace.syncs).min(longest_mean);
        let period = settings.period.or_else(|| Period::Words(Words(automatic)));
        let period_words = match period {
            Period::Words(Words(words)) => words,
            // Only a guess, which the rest of the schedule can bear.
            Period::Time(time) => {
                (time.0.as_secs_f64() * 1e8 * threads as f64 / work.dots_per_word) as u64 + 1
            }
        };
        let syncs = words_per_rank.div_ceil(period_words);

        let min_words = match settings.min_words.or_else(|| MinWords::Count(pace.min_words)) {
            _ if layout.sharded => rows,
            MinWords::All => rows,
            MinWords::Count(count) => count.min(rows),
        };
        let cycle = cycle_or(settings, (syncs / pace.cycles).max(1));
        let min_interval = match (settings.min_interval, settings.period, settings.min_words) {
            _ if layout.sharded => 1,
            (Auto::Set(syncs), ..) => syncs,
            (Auto::Auto, Auto::Auto, Auto::Auto) => pace.min_interval,
            _ => 1,
        };
        let words_between =
            DOTS_PER_ROW_BETWEEN_FULL_SYNCS * rows as f64 / work.dots_per_word * threads as f64;
        let full_every =
            settings.full_every.or_else(|| Never::Set((words_between as u64 / period_words).max(8)));
        let evenly = (1..=settings.full_syncs).map(|n| n as f64 / (settings.full_syncs + 1) as f64);
        let forced_at = evenly.chain(settings.full_sync_at.iter().copied()).collect();
        let full_every = full_every.get();
        Self {
            period,
            ramp,
            ranks: ranks as u64,
            words: work.words(),
            rows,
            min_words,
            min_interval,
            cycle,
            full_every,
            forced_at,
        }
    }

    /// The words trained, over all ranks, by sync `number`; unknown if the period is a time.
    pub fn words_by(&self, number: u64) -> Option<u64> {
        let Period::Words(Words(period)) = self.period else { return None };
        let even = period.saturating_mul(number * self.ranks).min(self.words);
        if !self.ramp || even == self.words {
            return Some(even);
        }
        Some((self.words as f64 * ramp_area(even as f64 / self.words as f64) / ramp_area(1.0)) as u64)
    }

    /// The settings that give this schedule with no `auto`.
    pub fn pins(&self) -> [(&'static str, Value); 6] {
        let count = |count: Option<u64>| count.map_or("never".into(), |count| Value::Integer(count as i64));
        [
            ("sync.period", self.period.to_string().into()),
            ("sync.ramp", self.ramp.into()),
            ("sync.min_words", Value::Integer(self.min_words as i64)),
            ("sync.min_interval", Value::Integer(self.min_interval as i64)),
            ("sync.cycle", count(self.cycle)),
            ("sync.full_every", count(self.full_every)),
        ]
    }

    /// Sync `number`, from 1, which ends the training that took the run through `progress`.
    pub fn plan(&self, number: u64, progress: Range<f64>) -> Plan {
        if progress.end >= 1.0 {
            self.settling(SyncKind::Closing)
        } else if self.forced_at.iter().any(|&at| progress.start < at && at <= progress.end) {
            self.settling(SyncKind::Forced)
        } else if self.full_every.is_some_and(|every| number.is_multiple_of(every)) {
            self.settling(SyncKind::Full)
        } else {
            let ranges = self.cycle.map_or_else(|| self.burst(number), |cycle| self.spread(number, cycle));
            let whole = ranges.iter().map(Range::len).sum::<usize>() == self.rows;
            Plan { kind: if whole { SyncKind::Full } else { SyncKind::Partial }, ranges, settles: false }
        }
    }

    /// About the most rows in one sync, of those that do not settle and so cannot go in rounds.
    pub fn most_rows_at_once(&self) -> usize {
        self.cycle.map_or(self.rows, |cycle| self.spread(1, cycle).iter().map(Range::len).sum())
    }

    pub fn settling(&self, kind: SyncKind) -> Plan {
        Plan { kind, ranges: leading(self.rows), settles: true }
    }

    /// pWord2Vec's schedule.
    fn burst(&self, number: u64) -> Vec<Range<usize>> {
        leading(self.min_words.saturating_mul(1 << number.trailing_zeros()).min(self.rows))
    }

    /// Covers each row as often as `burst`, within `min_interval` and `cycle`, but a slice of each tier at a time.
    fn spread(&self, number: u64, cycle: u64) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let (mut start, mut interval) = (0, self.min_interval);
        while start < self.rows {
            let end = if interval < cycle {
                self.rows.min(self.min_words.saturating_mul(interval as usize))
            } else {
                self.rows
            };
            let slices = interval.min(cycle);
            let slice = crate::cluster::partition_range(
                (end - start) as u64,
                slices as usize,
                ((number - 1) % slices) as usize,
            );
            ranges.push(start + slice.start as usize..start + slice.end as usize);
            (start, interval) = (end, 2 * interval);
        }
        ranges
    }
}

/// The cycle, if there is one, where `auto` would choose `automatic`. Setting `min_words` alone asks for bursts.
pub fn cycle_or(settings: &SyncSettings, automatic: u64) -> Option<u64> {
    let unset = if settings.min_words == Auto::Auto { Never::Set(automatic) } else { Never::Never };
    settings.cycle.or_else(|| unset).get()
}

/// Up to `share` of the syncs, under a period that grows evenly to 1.
fn ramp_area(share: f64) -> f64 {
    share * (RAMP_START + (1.0 - RAMP_START) * share / 2.0)
}

fn leading(rows: usize) -> Vec<Range<usize>> {
    std::iter::once(0..rows).collect()
}

#[cfg(test)]
#[path = "schedule_tests.rs"]
mod tests;
