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
        let automatic = words_per_rank.div_ceil(pace.syncs).min(longest);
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
        let cycle = settings.cycle.or_else(|| match settings.min_words {
            Auto::Auto => Never::Set((syncs / pace.cycles).max(1)),
            Auto::Set(_) => Never::Never,
        });
        let chosen = settings.period == Auto::Auto && settings.min_words == Auto::Auto;
        let min_interval = settings.min_interval.or_else(|| if chosen { pace.min_interval } else { 1 });
        let words_between =
            DOTS_PER_ROW_BETWEEN_FULL_SYNCS * rows as f64 / work.dots_per_word * threads as f64;
        let full_every =
            settings.full_every.or_else(|| Never::Set((words_between as u64 / period_words).max(8)));
        let evenly = (1..=settings.full_syncs).map(|n| n as f64 / (settings.full_syncs + 1) as f64);
        let forced_at = evenly.chain(settings.full_sync_at.iter().copied()).collect();
        let ramp = settings.ramp.or_else(|| pace.ramp && settings.period == Auto::Auto);
        let (cycle, full_every) = (cycle.get(), full_every.get());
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
        // The area under a length that grows evenly to 1.
        let area = |share: f64| share * (RAMP_START + (1.0 - RAMP_START) * share / 2.0);
        Some((self.words as f64 * area(even as f64 / self.words as f64) / area(1.0)) as u64)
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
            let slice = crate::cluster::share(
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

fn leading(rows: usize) -> Vec<Range<usize>> {
    std::iter::once(0..rows).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::spec::{Model, RunSpec};

    fn plans(pairs: &[(&str, &str)], rows: usize, tokens: u64, ranks: usize) -> Vec<Plan> {
        let run =
            RunSpec::from_pairs(Model::Word2Vec, &[pairs, &[("corpus.path", "text")]].concat()).unwrap();
        let work =
            Workload { rows: [rows; 2], tokens, epochs: 1, dots_per_word: 20.0, ..Workload::default() };
        let layout = Layout::choose(&run.settings, &work, 1, u64::MAX).unwrap();
        let schedule = Schedule::new(&run.settings.sync, &work, ranks, 1, &layout);
        let pinned = Schedule::new(&run.with(schedule.pins()).settings.sync, &work, ranks, 1, &layout);
        assert_eq!(format!("{schedule:?}"), format!("{pinned:?}"));
        let Period::Words(Words(period)) = schedule.period else { panic!("not in words") };
        let progress = |number| schedule.words_by(number).unwrap() as f64 / tokens as f64;
        let syncs = tokens.div_ceil(period * ranks as u64);
        (1..=syncs).map(|number| schedule.plan(number, progress(number - 1)..progress(number))).collect()
    }

    #[test]
    fn a_count_gives_the_doubling_schedule_with_forced_and_closing_syncs() {
        let pairs = [("sync.min_words", "10"), ("sync.period", "1 word"), ("sync.full_syncs", "1")];
        let plans = plans(&pairs, 50, 20, 2);
        assert_eq!(plans.iter().map(Plan::rows).collect_vec(), [10, 20, 10, 40, 50, 20, 10, 50, 10, 50]);
        let kinds = [0, 4, 7, 9].map(|sync| plans[sync].kind);
        assert_eq!(kinds, [SyncKind::Partial, SyncKind::Forced, SyncKind::Full, SyncKind::Closing]);
    }

    #[test]
    fn a_row_waits_between_the_least_interval_and_the_cycle() {
        let keys = ["sync.min_words", "sync.min_interval", "sync.cycle", "sync.period", "sync.full_every"];
        let pairs = keys.into_iter().zip(["10", "3", "20", "1 word", "never"]).collect_vec();
        let plans = plans(&pairs, 500, 200, 2);
        for (row, wait) in [(0, 3), (29, 3), (30, 6), (59, 6), (60, 12), (119, 12), (120, 20), (499, 20)] {
            let covering = plans[..99].iter().positions(|plan| plan.ranges.iter().any(|r| r.contains(&row)));
            assert_eq!(
                covering.tuple_windows().map(|(a, b)| b - a).dedup().collect_vec(),
                [wait],
                "row {row}"
            );
        }
    }

    #[test]
    fn the_automatic_schedule_merges_every_row_several_times_in_even_loads() {
        for (rows, tokens, ranks) in
            [(50, 300_000, 32), (90_292, 45_000_000, 2), (1_115_011, 4_000_000_000, 128)]
        {
            let plans = plans(&[], rows, tokens, ranks);
            let mut merges = vec![0; rows];
            for plan in &plans {
                assert!(plan.ranges.iter().tuple_windows().all(|(a, b)| a.end <= b.start));
                plan.ranges.iter().for_each(|range| merges[range.clone()].iter_mut().for_each(|n| *n += 1));
            }
            assert!(merges.iter().all(|&count| count >= if ranks == 2 { 3 } else { 4 }), "{rows} rows");
            let loads = plans.iter().filter(|plan| !plan.settles).map(Plan::rows);
            assert!(loads.minmax().into_option().is_some_and(|(least, most)| most - least < 32));
        }
    }
}
