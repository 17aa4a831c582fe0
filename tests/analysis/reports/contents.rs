//! What the tables and plots show.

use std::fs;

use proptest::prelude::*;
use tempfile::tempdir;
use vecsweep::report::{Options, Report, Style, Table, write_all, write_report};

use super::fixtures::{RUNS, SCORES, SYNCS, column, plots, read, report, results};
use crate::{mutate, seeded, stderr, stdout, vecsweep, write};

#[test]
fn seeds_are_grouped_and_unfinished_runs_stay_out_of_the_means() {
    let results = results(RUNS);
    let expected = "\
| cluster.ranks | sync.merge | n | Throughput (M words/s) | Speed-up | Efficiency (%) | Training time (s) | men | Data sent (MB) | Not done |
| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |
| 2 | adaptive | 2 | 2.00 ± 1.41 | 1.00 | 100 | 4.00 ± 0.00 | 52.00 ± 2.83 | 1.00 ± 0.00 |  |
| 2 | average | 1 | 4.00 | 1.00 | 100 | 4.00 | 40.00 | 1.00 | 1 failed |
| 16 | adaptive | 1 | 12.00 | 6.00 | 75 | 1.00 | 60.00 | 4.00 |  |
| 16 | average | 0 |  |  |  |  |  |  | 1 pending, 1 running |
";
    assert_eq!(report(&results, &["--format", "markdown"]), expected);
    assert_eq!(read(&results, "summary.md"), expected);
    assert_eq!(column(&read(&results, "summary.csv"), "eval.men_sd"), ["2.828427125", "", "", ""]);
    assert!(read(&results, "summary.tex").contains("2 & adaptive & 2 & 2.00 $\\pm$ 1.41 & 1.00 &"));
    let page = read(&results, "report.html");
    for shown in
        ["out of memory", "3 of 7 runs", "98.0% of men", "limit of 300000", "merge = average (running)"]
    {
        assert!(page.contains(shown), "{shown}");
    }
    assert!(!page.contains("damaged") && !page.contains("mix "));
}

#[test]
fn every_plot_is_in_the_page_and_outdated_ones_go() {
    let results = results(RUNS);
    let folder = results.path().join("sweep");
    assert_eq!(write_report(&vecsweep::models::CATALOG, &folder).unwrap(), folder.join("report.html"));
    let expected = "bytes_sent-by-cluster-ranks eval-men-by-cluster-ranks eval-men-by-sync-merge \
        eval-men-front-bytes_sent eval-men-front-train_s eval-men-over-bytes eval-men-over-time importance \
        loss-over-time scaling time-shares words_per_s-by-cluster-ranks words_per_s-over-time words_synced-per-sync";
    assert_eq!(plots(&folder).join(" "), expected);
    let page = read(&results, "report.html");
    assert!(plots(&folder).iter().all(|name| page.contains(&read(&results, &format!("{name}.svg")))));
    assert!(read(&results, "time-shares.svg").contains(">75.0%<"));

    fs::copy(folder.join("scaling.svg"), folder.join("figure-1.svg")).unwrap();
    write(&folder, "runs.csv", RUNS.replace(",16,", ",2,"));
    report(&results, &[]);
    let left = plots(&folder);
    assert!(!left.contains(&"scaling".into()) && left.contains(&"figure-1".into()), "{left:?}");
}

#[test]
fn a_selection_leaves_the_full_report_as_it_is() {
    let results = results(RUNS);
    let full =
        || (read(&results, "report.html"), read(&results, "summary.csv"), read(&results, "scaling.svg"));
    report(&results, &[]);
    let before = full();
    report(&results, &["--where", "cluster.ranks=2"]);
    assert!(full() == before);
    assert_eq!(column(&read(&results, "selection/summary.csv"), "n"), ["2", "1"]);
    assert!(read(&results, "selection/report.html").contains("Only runs with cluster.ranks=2"));
}

#[test]
fn conditions_are_checked_against_all_runs_and_then_together() {
    let results = results(RUNS);
    // No failed run has 16 ranks. Repeated, since keys are tried in a hash table's order.
    let either =
        ["--where=cluster.ranks=2", "--where=cluster.ranks=16", "--where=status=failed", "--format=csv"];
    for _ in 0..8 {
        assert_eq!(column(&report(&results, &either), "not_done"), ["1 failed"]);
    }
    let message = stderr(vecsweep(results.path()).args(["report", "."]).args(&either[1..]), 2);
    assert!(message.contains("no run of sweep has cluster.ranks=16 and status=failed"), "{message}");
}

#[test]
fn the_folder_is_results_unless_one_is_named() {
    let folder = tempdir().unwrap();
    assert!(stderr(vecsweep(folder.path()).arg("report"), 2).contains("no runs.csv in or below results"));
    write(folder.path(), "results/sweep/runs.csv", RUNS);
    assert_eq!(stdout(vecsweep(folder.path()).arg("report")), report(&results(RUNS), &[]));
}

#[test]
fn a_named_baseline_is_matched_on_the_other_axes() {
    let results = results(RUNS);
    let speedups =
        |options: &[&str]| column(&report(&results, &[&["--format=csv"], options].concat()), "speedup");
    assert_eq!(speedups(&["--baseline=sync.merge=average"]), ["0.5", "1", "", ""]);
    assert_eq!(
        speedups(&["--baseline=sync.merge=average", "--baseline=cluster.ranks=2"]),
        ["0.5", "1", "3", ""]
    );
    let refusal = |option| stderr(vecsweep(results.path()).args(["report", "sweep", option]), 2);
    assert!(refusal("--baseline=cluster.ranks=3").contains("only \"16\", \"2\""));
    assert!(refusal("--where=sync.marge=average").contains("sync.merge"));
    assert!(refusal("nowhere").contains("no runs.csv"));
}

#[test]
fn quantities_sort_by_amount_and_zipped_keys_are_one_axis() {
    let runs = "run_id,status,allreduce.size,new.key,allreduce_s\nra,done,1MB,x,4\nrb,done,64KB,y,2\nrc,done,100B,z,1\n";
    let results = results(runs);
    let table = report(&results, &["--format=csv", "--baseline=allreduce.size=1024 kb"]);
    assert_eq!(column(&table, "allreduce.size"), ["100B", "64KB", "1MB"]);
    assert_eq!(column(&table, "speedup"), ["4", "2", "1"]);
    assert!(read(&results, "allreduce_s-by-allreduce-size.svg").contains("with new.key moving along"));
}

#[test]
fn mixed_builds_and_damaged_logs_are_flagged() {
    let results = results(RUNS.replacen("v1", "v2", 1).replace("12e6", "12 million"));
    write(results.path(), "sweep/rb/syncs.csv", "elapsed_s,loss\n1\n");
    let messages = stderr(vecsweep(results.path()).args(["report", "sweep/runs.csv"]), 0);
    assert!(messages.contains("mix builds: v2, v1") && messages.contains("1 damaged log"), "{messages}");
    assert!(messages.contains("words_per_s that are not plain numbers"), "{messages}");
}

#[test]
fn earlier_runs_are_compared_point_by_point() {
    let earlier = results(RUNS.replace("12e6", "8e6").replace(",100,", ",50,"));
    let results = results(RUNS);
    let table = report(&results, &["--format=csv", "--against", earlier.path().to_str().unwrap()]);
    assert!(
        table.contains("\n16,adaptive,Throughput (M words/s),8.00,12.00,+50.0,,,too few runs\n"),
        "{table}"
    );
    assert!(read(&results, "report.html").contains("word2vec.dim was 50 and is 100"));
}

#[test]
fn syncs_join_their_settings_across_models() {
    let results = results(RUNS);
    write(results.path(), "other/runs.csv", "run_id,status,kmeans.clusters\nrk,done,8\n");
    write(results.path(), "other/rk/syncs.csv", "run_id,sync,inertia\nrk,1,7.5\n");
    report(&results, &["--join-syncs", "all.csv", "--out", "elsewhere"]);
    let joined = fs::read_to_string(results.path().join("all.csv")).unwrap();
    assert_eq!(column(&joined, "run_id").join(""), "rkrararbrbrcrcrdrdrfrf");
    assert_eq!(column(&joined, "cluster.ranks")[..4], ["", "16", "16", "2"]);
    assert_eq!(column(&joined, "inertia")[..2], ["7.5", ""]);
    assert!(
        results.path().join("elsewhere/other/report.html").exists()
            && plots(&results.path().join("sweep")).is_empty()
    );
}

#[test]
fn names_stay_text() {
    let results =
        results(RUNS.replace("average", "'=<b>&\\x{}").replace(".men", ".../<i>").replace("memory", "<u>"));
    report(&results, &["--join-syncs", "sweep/all.csv"]);
    let files = plots(&results.path().join("sweep"))
        .into_iter()
        .map(|name| name + ".svg")
        .chain(["report.html".into()]);
    for text in files.map(|name| read(&results, &name)) {
        assert!(!["<b>", "<i>", "<u>"].iter().any(|tag| text.contains(tag)));
    }
    assert!(read(&results, "report.html").contains(">=&lt;b&gt;&amp;"));
    assert_eq!(column(&read(&results, "summary.csv"), "sync.merge")[1], "'=<b>&\\x{}");
    assert_eq!(column(&read(&results, "all.csv"), "sync.merge")[6], "'=<b>&\\x{}");
    assert!(
        read(&results, "summary.tex").contains("=\\textless{}b\\textgreater{}\\&\\textbackslash{}x\\{\\}")
    );

    let table = Table { header: vec!["a".into()], rows: vec![vec!["[x|y]\u{1b}_".into()]], label_columns: 1 };
    assert!(table.render(Style::Markdown).ends_with("| \\[x\\|y\\] \\_ |\n"));
    assert!(table.render(Style::Latex).contains("\n{[}x\\textbar{}y] \\_ \\\\\n"));
    assert!(
        Table::new(&["-1---!`\""], 1)
            .render(Style::Latex)
            .contains(r#"-1-{}-{}-!\textasciigrave{}\texttt{"}"#)
    );
    assert!(!table.render(Style::Terminal).contains('\u{1b}'));
}

#[test]
fn a_resaved_or_empty_table_is_read() {
    let clean = report(&results(RUNS), &[]);
    assert_eq!(report(&results(format!("\u{feff}{}\r\n", RUNS.replace('\n', "\r\n"))), &[]), clean);
    assert_eq!(report(&results("run_id,status\n"), &["--format=csv"]), "n,not_done\n");
    let with_total = results(format!("{RUNS} \nTotal,,,,,,,,,,29e6,,,,\n"));
    assert!(stderr(vecsweep(with_total.path()).args(["report", "."]), 1).contains("line 10 is not a run"));
    assert_eq!(report(&results(RUNS.replace("12e6", "\"12,000,000\"")), &[]), clean);
    let reworded = RUNS.replace("run_id,status", "Run ID,Status").replace("words_per_s", "Words per s");
    assert_eq!(report(&results(reworded.replace("eval.men", "Eval.men")), &[]), clean);
    let renamed = results(RUNS.replace("words_per_s", "Speed"));
    let message = stderr(vecsweep(renamed.path()).args(["report", "."]), 1);
    assert!(message.contains("no column `Speed`") && message.contains("words_per_s"), "{message}");
    let german = results(format!("sep=;\n{}", RUNS.replace(',', ";").replace("12e6", "12.000.000,0")));
    let syncs = super::fixtures::SYNCS.replace("ID", "ra").replace(',', ";").replace('.', ",");
    write(german.path(), "sweep/ra/syncs.csv", syncs.replace("1000000", "1.000.000"));
    assert_eq!(report(&german, &[]), clean);
    assert!(report(&german, &["--join-syncs=/dev/stdout"]).contains(",ra,1,partial,1,1000000,1e6,2.5,"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_results_are_refused_or_drawn_with_real_coordinates(seed: u64) {
        let results = results(if seed.is_multiple_of(2) { mutate(RUNS.as_bytes(), seed) } else { RUNS.into() });
        write(results.path(), "sweep/ra/syncs.csv", mutate(SYNCS.as_bytes(), seed));
        write(results.path(), "sweep/ra/scores.csv", mutate(SCORES.as_bytes(), seed));
        let folder = results.path().join("sweep");
        if let Ok(report) = Report::build(&vecsweep::models::CATALOG, &[folder], &Options::default()) {
            write_all(&[report], None, None).unwrap();
            prop_assert!(!read(&results, "report.html").contains("NaN"));
        }
    }
}

#[test]
fn a_model_s_own_log_columns_are_plotted_unless_it_calls_them_details() {
    let results = results("run_id,status,model,train_s,inertia\nrb,done,kmeans,2,7\n");
    write(
        results.path(),
        "sweep/rb/syncs.csv",
        "sync,elapsed_s,inertia,novel,points\n1,1,9,5,3\n2,2,7,4,3\n",
    );
    assert_eq!(column(&report(&results, &["--format=csv"]), "inertia_mean"), ["7"]);
    assert_eq!(plots(&results.path().join("sweep")), ["inertia-over-time", "novel-over-time"]);
}
