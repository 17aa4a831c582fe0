//! What a report concludes, and what it declines to conclude.

use super::fixtures::{SYNCS, column, grid, read, read_aside, report, report_aside, results, search};
use crate::{stderr, vecsweep, write};

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn a_grid_leads_with_its_best_what_mattered_and_the_front() {
    let results = grid();
    let said = report_aside(&results, &[]);
    let conclusion = [
        "The best score on men of 36 finished configurations is 64.01 (95% interval 61.28 to 66.74).",
        "Its lead over the next, 0.01 (95% interval -0.24 to 0.26, paired by seed), is within noise.",
        "m.rate (87%) and m.window (12%). These runs show little or no effect of m.dim and m.idle.",
        "from 54.51 at 0.500 s to 64.01 at 10.0 s.",
    ];
    assert_says(&said, &conclusion);
    assert_says(&said, &["m.rate = 0.1, m.window = 10, m.dim = 100, m.idle = yes"]);
    let page = read_aside(&results, "report.html");
    assert_says(page.split("id=\"main\"").next().unwrap(), &conclusion);

    // Seeds differ by as much as these two settings do, so only pairing shows the gap.
    let summary = read_aside(&results, "summary.csv");
    let cells =
        ["m.dim", "rank", "gap", "gap_low", "gap_high"].map(|name| column(&summary, name)[33].clone());
    assert_eq!(cells, ["50", "3", "-1", "-1", "-1"]);
}

#[test]
fn the_axes_of_the_finding_can_be_named() {
    let results = grid();
    let said = report_aside(&results, &["--y=train_s", "--x=m.idle"]);
    assert_says(&said, &["The best training time of 36 finished configurations is 0.500 s"]);
    assert_says(&read_aside(&results, "train_s-by-m-idle.svg"), &[">yes<"]);
    let refusal = |option| stderr(vecsweep(results.path()).args(["report", "sweep", option]), 2);
    assert_says(&refusal("--y=men"), &["--y men", "train_s, eval.men"]);
    assert_says(&refusal("--x=dim"), &["--x dim", "m.dim, m.idle, train_s"]);
}

#[test]
fn too_few_runs_are_called_too_few() {
    let runs = "run_id,status,seed,m.x,m.y,inertia\nra,done,1,1,1,9\nrb,done,1,1,2,7\nrc,done,1,2,1,8\n";
    let said = report_aside(&results(runs), &[]);
    assert_says(
        &said,
        &["is 7.000.", "too few runs to tell that from noise", "to tell which settings mattered"],
    );
    assert_says(&report_aside(&search(9), &[]), &["to tell which settings mattered"]);
    let waiting = results("run_id,status,m.x\nra,pending,1\nrb,running,2\n");
    report(&waiting, &[]);
    assert_says(&read(&waiting, "report.html"), &["No finished run has a result"]);
}

#[test]
fn settings_that_act_together_are_not_taken_for_noise() {
    let report_on = |seeds: u32| {
        let mut runs = "run_id,status,seed,m.x,m.y,eval.men\n".to_owned();
        for (seed, (x, y, score)) in
            itertools::iproduct!(1..=seeds, [(1, 1, 10), (1, 2, 20), (2, 1, 21), (2, 2, 11)])
        {
            runs += &format!("r{seed}{x}{y},done,{seed},{x},{y},{}.{}\n", score + 9 * x, seed * y % 3);
        }
        report_aside(&results(runs), &[])
    };
    assert_says(&report_on(1), &["too few runs to tell whether m.x mattered"]);
    assert_says(&report_on(3), &["was m.x (50%)", "act together, account for 50%"]);
}

#[test]
fn where_quality_is_not_at_stake_the_fastest_wins() {
    for (key, score) in [("cluster.threads", 49), ("sync.message_size", 50)] {
        let runs = format!("run_id,status,{key},train_s,eval.men\nra,done,1,8,50\nrb,done,2,4,{score}\n");
        assert_says(&report_aside(&results(runs), &[]), &["The best training time", &format!("{key} = 2")]);
    }
}

#[test]
fn a_setting_that_can_diverge_does_not_win_on_its_lucky_seed() {
    let runs =
        "run_id,status,seed,m.x,eval.men\nra,done,1,1,50\nrb,done,2,1,52\nrc,done,1,2,70\nrd,diverged,2,2,\n";
    assert_eq!(column(&report(&results(runs), &["--format=csv"]), "rank"), ["1", ""]);
}

#[test]
fn a_search_is_judged_by_its_objective_and_its_finished_trials() {
    let results = search(200);
    let said = report_aside(&results, &[]);
    assert_says(
        &said,
        &["The best score on men of 160 finished trials is 59.86, in trial 62.", "m.window = 10"],
    );
    // Among the crowded trials as they lie, `m.window` accounts for far more than its true 9%.
    let share = |key: &str| said.split(&format!("{key} (")).nth(1)?.split('%').next()?.parse::<u32>().ok();
    assert!(
        matches!(["m.rate", "m.window", "m.idle"].map(share), [Some(88..=92), Some(8..=12), None]),
        "{said}"
    );
    let summary = read_aside(&results, "summary.csv");
    assert_eq!(
        ["trial", "n", "not_done", "eval.men_mean"].map(|name| column(&summary, name)[4].clone()),
        ["5", "0", "1 pruned", ""]
    );

    let record = read(&results, "sweep.json");
    write(results.path(), "sweep/sweep.json", record.replace("\"maximize\":true", "\"maximize\":false"));
    assert_says(&report_aside(&results, &[]), &["finished trials is 2"]);
    write(results.path(), "sweep/sweep.json", "{");
    assert_says(&report_aside(&results, &[]), &["name its objective with --y", "The best score on other"]);
}

#[test]
fn a_search_is_compared_with_its_plain_runs_and_shows_only_what_it_drew() {
    let results = search(0);
    let runs = "run_id,status,cluster.ranks,sync.wire,trial,eval.men
ra,done,1,f32,1,50
rb,done,2,f32,2,48
rc,done,2,bf16,3,47
rd,done,4,f32,,45
";
    write(results.path(), "sweep/runs.csv", runs);
    write(results.path(), "sweep/sweep.json", read(&results, "sweep.json").replace("m.idle", "sync.wire"));
    assert_says(
        &report_aside(&results, &[]),
        &["in trial 1.", "The best plain run beside the search is behind by 5.00"],
    );
    assert_eq!(column(&read_aside(&results, "summary.csv"), "sync.wire"), ["f32", "", "f32", "bf16"]);
    assert_says(&read_aside(&results, "trials.svg"), &[">unset<"]);
    assert_says(&read_aside(&results, "history.svg"), &["Shows 3 of 4"]);
}

#[test]
fn a_change_is_printed_only_if_it_is_more_than_noise() {
    let header = "run_id,status,seed,train_s,eval.men,loss";
    let earlier = results(format!("{header}\nra,done,1,2,40,1\nrb,done,2,4,50,2\nrc,done,3,3,60,3\n"));
    let against = earlier.path().to_str().unwrap();
    let now = results(format!("{header}\nra,done,1,6,41.1,1\nrb,done,2,3,51,2\nrc,done,3,3,60.9,3\n"));
    // The intervals are scipy's `ttest_rel`, over the earlier mean.
    let expected = "\
| Training time (s) | 3.00 ± 1.00 | 4.00 ± 1.73 | within noise | -185.7 to +252.4 |
| men | 50.00 ± 10.00 | 51.00 ± 9.90 | +2.0 | +1.5 to +2.5 |
| Loss | 2.000 ± 1.000 | 2.000 ± 1.000 | same | +0.0 to +0.0 |
";
    assert_says(&report(&now, &["--format=markdown", "--against", against]), &[expected]);
    let table = report(&now, &["--format=csv", "--against", against]);
    assert_eq!(column(&table, "Change (%)"), ["+33.3", "+2.0", "+0.0"]);
    assert_eq!(column(&table, "Verdict"), ["within noise", "better", "same"]);

    let once = report(&now, &["--where=seed=1", "--against", against]);
    assert!(once.contains("too few runs") && !once.contains('+'), "{once}");
}

const SHARING: &str = "\
run_id,status,seed,cluster.threads,concurrent,words_per_s,train_s,eval.men
ra,done,1,1,2,10,8,50
rb,done,2,1,3,12,6,52
rc,done,3,1,1,99,1,54
rd,done,1,2,2,22,4,50
re,done,1,4,1,77,1,60
";

#[test]
fn runs_that_shared_a_host_are_never_timed_against_runs_that_did_not() {
    let results = results(SHARING);
    write(results.path(), "sweep/re/syncs.csv", SYNCS);
    let table = report(&results, &["--format=csv"]);
    assert_eq!(column(&table, "words_per_s_mean"), ["11", "22", ""]);
    assert_eq!(column(&table, "speedup"), ["1", "2", ""]);
    assert_eq!(column(&table, "eval.men_mean"), ["52", "50", "60"]);
    let said = ["leave out 2 of 5 finished runs", "--where concurrent=1", "2 to 3 runs on a host"];
    assert_says(&read(&results, "report.html"), &said);
    for plot in ["scaling", "eval-men-front-train_s", "words_per_s-over-time", "time-shares"] {
        assert_says(&read(&results, &format!("{plot}.svg")), &["Shows 2 of 3"]);
    }
    assert_eq!(
        column(&report(&results, &["--format=csv", "--where=concurrent=1"]), "words_per_s_mean"),
        ["99", "77"]
    );
    report(&results, &["--all"]);
    assert_eq!(column(&read(&results, "selection/pooled.csv"), "train_s"), ["8", "6", "1", "4", "1"]);

    // A table without the column comes from a release that ran one at a time.
    let earlier = write(
        results.path(),
        "old.csv",
        "run_id,status,seed,cluster.threads,train_s,eval.men\nrx,done,1,2,1,40\n",
    );
    let table = report(
        &results,
        &["--format=csv", "--where=cluster.threads=2", "--against", earlier.to_str().unwrap()],
    );
    assert_eq!(column(&table, "Earlier"), ["", "", "40.00"]);
}

#[test]
fn external_programs_stand_beside_our_model_on_shared_axes() {
    let mut runs =
        "run_id,status,seed,model,word2vec.window,word2vec.dim,external.program,external.options.window,\
        external.options.lr,train_s,eval.men\n"
            .to_owned();
    for (seed, window) in itertools::iproduct!([1, 2], [2, 5]) {
        let score = 50 + window + seed;
        runs += &format!("a{seed}{window},done,{seed},word2vec,{window},100,,,,1,{score}\n");
        runs += &format!("b{seed}{window},done,{seed},external,,,gensim,{window},0.025,10,{}\n", score - 2);
        runs += &format!("c{seed}{window},done,{seed},external,,,fasttext,{window},0.05,20,{}\n", score - 4);
    }
    let results = results(runs);
    let table = report(&results, &["--format=csv", "--baseline=external.program=gensim"]);
    assert!(table.starts_with("model,word2vec.window,n,"), "{table}");
    assert_eq!(column(&table, "model"), ["word2vec", "word2vec", "gensim", "gensim", "fasttext", "fasttext"]);
    assert_eq!(column(&table, "speedup"), ["10", "10", "1", "1", "0.5", "0.5"]);
    let said = [
        "The best of gensim is behind by 2.00",
        "trains 20.00 times as long",
        "0.025 (gensim), 0.05 (fasttext)",
    ];
    assert_says(&read(&results, "report.html"), &said);
    assert_says(&read(&results, "eval-men-by-word2vec-window.svg"), &[">model = gensim<"]);
}

#[test]
fn a_lone_poor_trial_blames_no_idle_setting_and_a_setting_that_diverges_is_named() {
    // Only the rate made the first trial poor, but the crowd's slight slope in `m.idle` leads to it as well.
    let mut runs = "run_id,status,m.rate,m.window,m.idle,trial,eval.men\nr1,done,0.005,5,1,1,7\n".to_owned();
    let mut random = fastrand::Rng::with_seed(1);
    for trial in 2..=60 {
        let (rate, window, idle) = (0.05 + 0.02 * random.f64(), random.u32(1..=10), 0.1 * random.f64());
        let score = 35.0 + 0.2 * f64::from(window) - 28.0 * idle * idle + 0.01 * random.f64();
        runs += &format!("r{trial},done,{rate:.3},{window},{idle:.4},{trial},{score}\n");
    }
    let results = search(0);
    write(results.path(), "sweep/runs.csv", &runs);
    let said = report_aside(&results, &[]);
    assert!(said.contains("too few runs to tell whether m.idle") && !said.contains("m.idle ("), "{said}");

    runs += "ra,diverged,0.2,1,0.5,61,\nrb,diverged,0.3,2,0.02,62,\nrc,diverged,0.5,9,0.03,63,\n";
    write(results.path(), "sweep/runs.csv", &runs);
    let said = report_aside(&results, &[]);
    assert_says(&said, &["Nothing finished with m.rate above 0.070, where 3 of the 3 diverged trials lie."]);
    assert!(!said.contains("effect of m.rate"), "{said}");
}
