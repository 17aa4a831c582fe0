//! The schedule, as the plans that it gives.

use itertools::Itertools;

use super::*;
use crate::spec::RunSpec;

fn schedule(pairs: &[(&str, &str)], rows: usize, tokens: u64, ranks: usize) -> Schedule {
    let run = RunSpec::from_pairs(
        &crate::models::CATALOG,
        "word2vec",
        &[pairs, &[("corpus.path", "text")]].concat(),
    )
    .unwrap();
    let work = Workload { rows: [rows; 2], tokens, epochs: 1, dots_per_word: 20.0, ..Workload::default() };
    let layout = Layout::choose(&run.settings(), &work, 1, u64::MAX);
    let schedule = Schedule::new(&run.settings().sync, &work, ranks, 1, &layout);
    let pinned = Schedule::new(&run.with(schedule.pins()).settings().clone().sync, &work, ranks, 1, &layout);
    assert_eq!(format!("{schedule:?}"), format!("{pinned:?}"));
    schedule
}

fn plans(pairs: &[(&str, &str)], rows: usize, tokens: u64, ranks: usize) -> Vec<Plan> {
    let schedule = schedule(pairs, rows, tokens, ranks);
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
        assert_eq!(covering.tuple_windows().map(|(a, b)| b - a).dedup().collect_vec(), [wait], "row {row}");
    }
}

#[test]
fn ramped_periods_grow_tenfold_up_to_the_longest_allowed() {
    let schedule = schedule(&[], 1000, 4_000_000_000, 4);
    let marks = (0..).map(|number| schedule.words_by(number).unwrap()).take_while(|&w| w < 4_000_000_000);
    let periods = marks.tuple_windows().map(|(a, b)| (b - a) as f64 / 4.0 / 1e6).collect_vec();
    assert!(periods.is_sorted() && (periods[0] - 0.1).abs() < 0.01, "{periods:?}");
    assert!((0.99..=1.0).contains(periods.last().unwrap()), "{periods:?}");
}

#[test]
fn the_automatic_schedule_merges_every_row_several_times_in_even_loads() {
    for (rows, tokens, ranks) in [(50, 300_000, 32), (90_292, 45_000_000, 2), (1_115_011, 4_000_000_000, 128)]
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
