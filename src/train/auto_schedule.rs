//! Turns the `[sync]` table into a schedule, by choosing a value for every `auto`.

use toml::Value;

use super::row_model::Workload;
use crate::spec::{Auto, MinWords, Never, Period, Placement, Settings, SyncSettings, Words};
use crate::sync::{RAMP_MEAN, SyncSchedule};

/// The most that a thread trains between automatic syncs, however long the run.
const MAX_WORDS_PER_THREAD: u64 = 1_000_000;
/// The training between two automatic full syncs, in dot products for each row. It keeps their cost near 1%.
const DOTS_PER_ROW_BETWEEN_FULL_SYNCS: f64 = 6000.0;
/// A guess at one thread's speed, for a period in time. The rest of the schedule can bear a poor one.
const DOTS_PER_S: f64 = 1e8;

/// What `auto` aims for. More replicas drift apart sooner, and so merge more.
struct AutoDefaults {
    syncs: u64,
    min_words: usize,
    min_interval: u64,
    /// The number of cycles in a run. The last group's last turn can be the closing sync itself.
    cycles: u64,
    ramp: bool,
}

impl AutoDefaults {
    fn new(settings: &Settings, replicas_per_rank: usize) -> Self {
        let ranks = settings.cluster.ranks;
        let usual = Self { syncs: 320, min_words: 1280, min_interval: 1, cycles: 4, ramp: true };
        match ranks * replicas_per_rank {
            // Every sync of a sharded model moves every row in use.
            n if is_sharded(settings) => {
                Self { syncs: 24 * n.min(8) as u64, cycles: 1, ramp: false, ..usual }
            }
            1 => Self { syncs: 256, ramp: false, ..usual },
            // Between ranks a merge arrives a period late, which should be a small part of any row's wait.
            2 if ranks == 2 => Self { syncs: 512, min_words: 384, min_interval: 6, cycles: 3, ..usual },
            2 => Self { syncs: 96, min_words: 2048, cycles: 3, ..usual },
            _ => usual,
        }
    }
}

/// One rank owns every row, so it runs as if the model were replicated.
pub fn is_sharded(settings: &Settings) -> bool {
    settings.cluster.ranks > 1 && settings.sync.placement == Placement::Sharded
}

/// `threads` and `replicas` are those of one rank. An automatic period has at most `max_period` words.
pub fn resolve(
    settings: &Settings,
    work: &Workload,
    threads: usize,
    replicas: usize,
    max_period: u64,
) -> SyncSchedule {
    let sync = &settings.sync;
    let defaults = AutoDefaults::new(settings, replicas);
    let ranks = settings.cluster.ranks as u64;
    let rows = work.most_rows();
    let words_per_rank = work.words().div_ceil(ranks);

    let ramp = sync.ramp.or_else(|| defaults.ramp && sync.period == Auto::Auto);
    let max_period = max_period.min(MAX_WORDS_PER_THREAD * threads as u64);
    let max_mean_period = if ramp { (max_period as f64 * RAMP_MEAN).ceil() as u64 } else { max_period };
    let auto_period = words_per_rank.div_ceil(defaults.syncs).min(max_mean_period);
    let period = sync.period.or_else(|| Period::Words(Words(auto_period)));
    let period_words = match period {
        Period::Words(Words(words)) => words,
        Period::Time(time) => {
            (time.0.as_secs_f64() * DOTS_PER_S * threads as f64 / work.dots_per_word) as u64 + 1
        }
    };

    let min_words = match sync.min_words.or_else(|| MinWords::Count(defaults.min_words)) {
        MinWords::Count(count) if !is_sharded(settings) => count.min(rows),
        _ => rows,
    };
    let min_interval = match sync.min_interval {
        _ if is_sharded(settings) => 1,
        Auto::Set(syncs) => syncs,
        Auto::Auto if sync.period == Auto::Auto && sync.min_words == Auto::Auto => defaults.min_interval,
        Auto::Auto => 1,
    };
    let syncs = words_per_rank.div_ceil(period_words);
    let cycle = cycle_or(sync, (syncs / defaults.cycles).max(1));

    let words_between = DOTS_PER_ROW_BETWEEN_FULL_SYNCS * rows as f64 / work.dots_per_word * threads as f64;
    let full_every =
        sync.full_every.or_else(|| Never::Set((words_between as u64 / period_words).max(8))).get();
    let evenly_spread = (1..=sync.full_syncs).map(|n| n as f64 / (sync.full_syncs + 1) as f64);
    let forced_at = evenly_spread.chain(sync.full_sync_at.iter().copied()).collect();
    let words = work.words();
    SyncSchedule { period, ramp, min_words, min_interval, cycle, full_every, forced_at, ranks, words, rows }
}

/// The cycle, if there is one. `auto` is `automatic`, unless `min_words` is set: that asks for pWord2Vec's schedule.
pub fn cycle_or(sync: &SyncSettings, automatic: u64) -> Option<u64> {
    let unset = if sync.min_words == Auto::Auto { Never::Set(automatic) } else { Never::Never };
    sync.cycle.or_else(|| unset).get()
}

/// The settings that give `schedule` with no `auto`.
pub fn resolved_keys(schedule: &SyncSchedule) -> [(&'static str, Value); 6] {
    let count = |count: Option<u64>| count.map_or("never".into(), |count| Value::Integer(count as i64));
    [
        ("sync.period", schedule.period.to_string().into()),
        ("sync.ramp", schedule.ramp.into()),
        ("sync.min_words", Value::Integer(schedule.min_words as i64)),
        ("sync.min_interval", Value::Integer(schedule.min_interval as i64)),
        ("sync.cycle", count(schedule.cycle)),
        ("sync.full_every", count(schedule.full_every)),
    ]
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::spec::RunSpec;
    use crate::sync::{SyncPlan, Trigger};

    /// A run with these settings, each written as `key=value`.
    pub fn run_with(settings: &str) -> RunSpec {
        let pairs = settings.split(", ").chain(["corpus.path=text"]).filter_map(|pair| pair.split_once('='));
        RunSpec::from_pairs(&crate::models::CATALOG, "word2vec", &pairs.collect_vec()).unwrap()
    }

    fn schedule(settings: &str, rows: usize, tokens: u64, ranks: usize) -> SyncSchedule {
        let run = run_with(&format!("cluster.ranks={ranks}, {settings}"));
        let work =
            Workload { rows: [rows; 2], tokens, epochs: 1, dots_per_word: 20.0, ..Workload::default() };
        let schedule = resolve(run.settings(), &work, 1, 1, u64::MAX);
        assert_eq!(schedule, resolve(run.with(resolved_keys(&schedule)).settings(), &work, 1, 1, u64::MAX));
        schedule
    }

    fn plans(schedule: SyncSchedule) -> Vec<SyncPlan> {
        let progress = |number| schedule.words_by(number).unwrap() as f64 / schedule.words as f64;
        let numbers = (1..).take_while(|number| progress(number - 1) < 1.0);
        numbers.map(|number| schedule.plan(number, progress(number - 1)..progress(number))).collect()
    }

    #[test]
    fn a_count_gives_the_doubling_schedule_with_forced_and_closing_syncs() {
        let plans = plans(schedule("sync.min_words=10, sync.period=1 word, sync.full_syncs=1", 50, 20, 2));
        assert_eq!(plans.iter().map(SyncPlan::rows).collect_vec(), [10, 20, 10, 40, 50, 20, 10, 50, 10, 50]);
        let triggers = [0, 4, 7, 9].map(|sync| plans[sync].trigger);
        assert_eq!(triggers, [Trigger::Turn, Trigger::Forced, Trigger::Turn, Trigger::Closing]);
        assert_eq!(plans.iter().positions(|plan| plan.is_full).collect_vec(), [4, 7, 9]);
    }

    /// This is the worked example of `docs/merging.md`.
    #[test]
    fn a_row_waits_between_the_least_interval_and_the_cycle() {
        let settings = "sync.min_words=100, sync.min_interval=3, sync.cycle=20, sync.period=1 word";
        let plans = plans(schedule(settings, 5000, 200, 2));
        assert_eq!(plans[0].ranges, [0..100, 300..350, 600..650, 1200..1390]);
        assert_eq!(plans[3].ranges, [0..100, 450..500, 750..800, 1770..1960]);
        for (rows, wait) in [([0, 299], 3), ([300, 599], 6), ([600, 1199], 12), ([1200, 4999], 20)] {
            for row in rows {
                let turns = plans[..99].iter().positions(|plan| plan.ranges.iter().any(|r| r.contains(&row)));
                assert_eq!(turns.tuple_windows().map(|(a, b)| b - a).dedup().collect_vec(), [wait], "{row}");
            }
        }
    }

    #[test]
    fn ramped_periods_grow_tenfold_up_to_the_longest_allowed() {
        let schedule = schedule("", 1000, 4_000_000_000, 4);
        let ends = (0..).map(|number| schedule.words_by(number).unwrap()).take_while(|&w| w < 4_000_000_000);
        let periods = ends.tuple_windows().map(|(a, b)| (b - a) as f64 / 4.0 / 1e6).collect_vec();
        assert!(periods.is_sorted() && (periods[0] - 0.1).abs() < 0.01, "{periods:?}");
        assert!((0.99..=1.0).contains(periods.last().unwrap()), "{periods:?}");
    }

    #[test]
    fn the_automatic_schedule_merges_every_row_several_times_in_even_loads() {
        let runs = [(50, 300_000, 32), (90_292, 45_000_000, 2), (1_115_011, 4_000_000_000, 128)];
        for (rows, tokens, ranks) in runs {
            let plans = plans(schedule("", rows, tokens, ranks));
            let mut merges = vec![0; rows];
            for plan in &plans {
                assert!(plan.ranges.iter().tuple_windows().all(|(a, b)| a.end <= b.start));
                plan.ranges.iter().for_each(|range| merges[range.clone()].iter_mut().for_each(|n| *n += 1));
            }
            assert!(merges.iter().all(|&count| count >= if ranks == 2 { 3 } else { 4 }), "{rows} rows");
            let loads = plans.iter().filter(|plan| plan.trigger == Trigger::Turn).map(SyncPlan::rows);
            assert!(loads.minmax().into_option().is_some_and(|(least, most)| most - least < 32));
        }
    }
}
