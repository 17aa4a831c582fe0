//! Turns the `[sync]` table into a schedule, by choosing a value for every `auto`.

use toml::Value;

use super::row_model::Workload;
use crate::spec::{Auto, MinWords, Never, Period, Settings, SyncSettings, Words};
use crate::sync::{RAMP_MEAN, RAMP_START, SyncSchedule};

/// The most that a worker trains between automatic syncs, however long the run.
const MAX_WORDS_PER_WORKER: u64 = 1_000_000;
/// The rows that are merged most often, if frequencies follow Zipf's law.
const FIRST_TIER_ROWS: usize = 2048;
/// A guess at one worker's speed, in multiplications a second. The schedule can bear a poor one.
const PRODUCTS_PER_S: f64 = 2e10;
/// The training between two syncs after which a checkpoint can be taken, within limits in syncs: a blocking sync
/// stalls training, and a slow network makes periods longer than this can know.
const BETWEEN_CHECKPOINT_CHANCES_S: f64 = 0.5;
/// Merging every row costs about 1% of this much training, in dot products for each row.
const DOTS_PER_ROW_BETWEEN_FULL_SYNCS: f64 = 6000.0;

/// In a shorter period for each worker, setting up the work would outweigh it.
const MIN_WORDS_PER_WORKER: f64 = 1500.0;
/// Even a run with too few words for that may merge its most frequent rows this often, since quality comes first.
const MIN_MOST_MERGES: f64 = 320.0;

/// No measured run gave its rarest rows more merges than this, and in a long run more would only add traffic.
const MAX_FEWEST_MERGES: f64 = 1000.0;

/// What `auto` aims for. The more replicas there are, the sooner they drift apart, and the more they merge.
struct Targets {
    /// The merges that the most frequent rows get in a run.
    most_merges: u64,
    /// The merges that the rarest scheduled rows get.
    fewest_merges: f64,
    /// The syncs for each merge of the most frequent rows.
    min_interval: u64,
}

impl Targets {
    fn new(settings: &Settings, work: &Workload, replicas_per_rank: usize) -> Self {
        let ranks = settings.cluster.ranks as f64;
        let replicas = ranks * replicas_per_rank as f64;
        // An overlapped merge arrives a period late, which should be a small part of any row's wait. With few
        // replicas, the extra syncs that this takes are cheap.
        let overlaps = ranks > 1.0 && settings.sync.overlap;
        let min_interval = if overlaps { (12.0 / replicas).ceil().max(2.0) } else { 1.0 };
        // A single replica merges nothing, and its syncs only log.
        let wanted = if replicas == 1.0 { 256.0 } else { 64.0 * libm::pow(replicas, 0.6) };
        let affordable = work.words() as f64 / replicas / min_interval / MIN_WORDS_PER_WORKER;
        // A rare word's deltas all point the same way, and a merge counts them about twice. So it needs more merges
        // the more replicas share its occurrences, and more again if they are late.
        let needed = (3.0 * (replicas - 1.0) * (ranks - 1.0).max(1.0)).min(MAX_FEWEST_MERGES);
        // A long run can afford more of them.
        let dots_per_row = work.words() as f64 / replicas * work.dots_per_word / work.most_rows() as f64;
        let fewest_merges = needed + dots_per_row / DOTS_PER_ROW_BETWEEN_FULL_SYNCS;
        Self {
            most_merges: wanted.min(affordable.max(MIN_MOST_MERGES)) as u64,
            fewest_merges: fewest_merges.max(1.0),
            min_interval: min_interval as u64,
        }
    }
}

/// The rows that are touched at least half as often as the middle row of the usual first tier. With flat
/// frequencies, that is all of them.
fn first_tier_rows(work: &Workload) -> usize {
    let rates = &work.touch_rates[0];
    let middle = rates.get(FIRST_TIER_ROWS / 2).copied().unwrap_or_default();
    let similar = rates.iter().filter(|&&rate| rate >= middle / 2.0).count();
    if similar > 2 * FIRST_TIER_ROWS { similar } else { FIRST_TIER_ROWS }
}

fn words_per_s(work: &Workload, workers: usize) -> f64 {
    PRODUCTS_PER_S * workers as f64 / (work.dots_per_word * work.dim.max(64) as f64)
}

/// The words that a rank with this many workers trains in a period. It is a guess if the period is a time.
pub fn period_words(period: Period, work: &Workload, workers: usize) -> u64 {
    match period {
        Period::Words(Words(words)) => words,
        Period::Time(time) => (time.0.as_secs_f64() * words_per_s(work, workers)) as u64 + 1,
    }
}

/// `workers` and `replicas` are those of one rank. An automatic period has at most `max_period` words.
///
/// The schedule covers all rows, and has no automatic full syncs. The memory plan may change both.
pub fn resolve(
    settings: &Settings,
    work: &Workload,
    workers: usize,
    replicas: usize,
    max_period: u64,
) -> SyncSchedule {
    let sync = &settings.sync;
    let targets = Targets::new(settings, work, replicas);
    let ranks = settings.cluster.ranks as u64;
    let rows = work.most_rows();
    let words_per_rank = work.words().div_ceil(ranks);

    let is_automatic = sync.period == Auto::Auto && sync.min_words == Auto::Auto;
    let min_interval = sync.min_interval.or_else(|| if is_automatic { targets.min_interval } else { 1 });
    let max_period = max_period.min(MAX_WORDS_PER_WORKER * workers as u64);
    let wanted_period = words_per_rank.div_ceil(targets.most_merges * targets.min_interval);
    // If even a ramp's first period would be too long, starting with shorter ones would only add syncs.
    let has_room_for_ramp = wanted_period as f64 / RAMP_MEAN * RAMP_START < max_period as f64;
    let ramp =
        sync.ramp.or_else(|| ranks * replicas as u64 > 1 && sync.period == Auto::Auto && has_room_for_ramp);
    let max_mean_period = if ramp { (max_period as f64 * RAMP_MEAN).ceil() as u64 } else { max_period };
    let auto_period = wanted_period.min(max_mean_period);
    let period = sync.period.or_else(|| Period::Words(Words(auto_period)));
    let period_words = period_words(period, work, workers);

    let min_words = match sync.min_words {
        Auto::Auto => first_tier_rows(work).div_ceil(min_interval as usize).min(rows),
        Auto::Set(MinWords::Count(count)) => count.min(rows),
        Auto::Set(MinWords::All) => rows,
    };
    let cycle = cycle_or(
        sync,
        ((words_per_rank.div_ceil(period_words) as f64 / targets.fewest_merges) as u64).max(min_interval),
    );
    let full_every = sync.full_every.get().and_then(Never::get);
    let blocking_every =
        ((BETWEEN_CHECKPOINT_CHANCES_S * words_per_s(work, workers)) as u64 / period_words).clamp(8, 64);
    let evenly_spread = (1..=sync.full_syncs).map(|n| n as f64 / (sync.full_syncs + 1) as f64);
    let forced_at = evenly_spread.chain(sync.full_sync_at.iter().copied()).collect();
    let words = work.words();
    SyncSchedule {
        period,
        ramp,
        min_words,
        min_interval,
        cycle,
        full_every,
        blocking_every,
        forced_at,
        ranks,
        words,
        rows,
    }
}

/// The spacing of full syncs, for a run that needs them to take checkpoints.
pub fn auto_full_every(schedule: &SyncSchedule, work: &Workload, workers: usize) -> u64 {
    let words_between =
        DOTS_PER_ROW_BETWEEN_FULL_SYNCS * schedule.rows as f64 / work.dots_per_word * workers as f64;
    (words_between as u64 / period_words(schedule.period, work, workers)).max(8)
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

    /// A vocabulary that follows Zipf's law, with each token touching one input row and two output rows.
    pub fn zipf_workload(rows: usize, tokens: u64, dim: usize) -> Workload {
        let total: f32 = (1..=rows).rev().map(|row| 1.0 / row as f32).sum();
        let rates = |touches: f32| (1..=rows).map(|row| touches / total / row as f32).collect();
        Workload {
            touch_rates: [rates(1.0), rates(2.0)],
            dim,
            tokens,
            epochs: 1,
            dots_per_word: 20.0,
            ..Workload::default()
        }
    }

    fn schedule(settings: &str, rows: usize, tokens: u64, ranks: usize) -> SyncSchedule {
        let run = run_with(&format!("cluster.ranks={ranks}, {settings}"));
        let work = zipf_workload(rows, tokens, 100);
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
        let schedule = schedule(settings, 5000, 200, 2);
        let plans = plans(schedule.clone());
        assert_eq!(plans[0].ranges, [0..100, 300..350, 600..650, 1200..1390]);
        assert_eq!(plans[3].ranges, [0..100, 450..500, 750..800, 1770..1960]);
        for (rows, wait) in [([0, 299], 3), ([300, 599], 6), ([600, 1199], 12), ([1200, 4999], 20)] {
            for row in rows {
                assert_eq!(schedule.interval_of(row), wait as u64);
                let turns = plans[..99].iter().positions(|plan| plan.ranges.iter().any(|r| r.contains(&row)));
                assert_eq!(turns.tuple_windows().map(|(a, b)| b - a).dedup().collect_vec(), [wait], "{row}");
            }
        }
    }

    #[test]
    fn rows_of_equal_frequency_are_merged_equally_often() {
        let flat = Workload {
            touch_rates: [vec![2e-5; 50_000], vec![4e-5; 50_000]],
            ..zipf_workload(1, 1 << 26, 100)
        };
        let schedule = resolve(run_with("").settings(), &flat, 4, 4, u64::MAX);
        assert_eq!([0, 49_999].map(|row| schedule.interval_of(row)), [1, 1]);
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
    fn a_run_that_is_too_long_for_a_ramp_has_the_longest_period_throughout() {
        let schedule = schedule("", 1000, 400_000_000_000, 4);
        assert_eq!((schedule.ramp, schedule.period), (false, Period::Words(Words(MAX_WORDS_PER_WORKER))));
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
