//! Which runs share a row, within one folder and across several.

use std::fs;

use super::fixtures::{SYNCS, column, read, report, results};
use crate::{stderr, stdout, vecsweep, write};

#[test]
fn runs_that_differ_in_more_than_their_seed_get_rows_of_their_own() {
    let dividing = "threads replicas period_s period_words revision input_digest eval_digest coverage.men";
    for name in dividing.split(' ') {
        let header = format!("run_id,status,seed,{name},words_per_s,eval.men");
        let results = results(format!(
            "{header}\nra,done,1,1,10,50\nrb,done,2,2,20,50\nrc,done,3,2,40,50\nrd,pending,4,,,\n"
        ));
        let table = report(&results, &["--format=csv"]);
        assert_eq!(column(&table, name), ["1", "2"], "{name}");
        assert_eq!(column(&table, "words_per_s_mean"), ["10", "30"], "{name}");
        assert!(read(&results, "summary.md").starts_with(&format!("| {} | n |", name.replace('_', "\\_"))));
        assert!(read(&results, "loss-over-time.svg").contains(&format!(">{name} = 2<")), "{name}");
    }
}

#[test]
fn what_the_settings_explain_or_what_changes_no_number_adds_no_column() {
    let results = results(
        "run_id,status,seed,cluster.ranks,limits.time,output.format,threads,revision,build,train_s
ra,done,1,1,never,binary,4,,v1,8
rb,done,2,1,60s,text,4,2,v2,8
rc,done,1,2,never,binary,2,2,v1,4
",
    );
    let table = report(&results, &["--format=csv"]);
    assert!(table.starts_with("cluster.ranks,n,not_done,"), "{table}");
    assert_eq!(column(&table, "n"), ["2", "1"]);
    assert!(read(&results, "report.html").contains(">never, 60s<"));
}

#[test]
fn one_seed_twice_is_not_two_seeds() {
    let runs = "run_id,status,seed,m.x,m.y,build,train_s
ra,done,1,a,1,v1,8
rb,done,1,a,2,v1,4
rc,done,1,b,1,v1,6
rd,done,1,b,2,v1,2
re,done,1,b,2,v2,1
";
    let by_build = report(&results(runs), &["--format=csv"]);
    assert_eq!(column(&by_build, "build"), ["v1", "v1", "v1", "v1", "v2"]);
    let by_id = report(&results(runs.replace("v2", "v1")), &["--format=csv"]);
    assert_eq!(column(&by_id, "run_id")[3..], ["rd", "re"]);
    assert_eq!(column(&by_id, "speedup"), ["1", "1", "1.333333333", "2", "4"]);
}

#[test]
fn a_coverage_that_differs_is_in_every_table() {
    let runs = "run_id,status,seed,m.x,eval.men,coverage.men\nra,done,1,1,50,98\nrb,done,1,2,70,40\n";
    let earlier = results(runs.replace("70,40", "60,98"));
    let results = results(runs);
    let printed = report(&results, &[]);
    for table in
        ["summary.md", "summary.tex", "report.html"].map(|name| read(&results, name)).iter().chain([&printed])
    {
        assert!(table.contains("coverage") && table.contains("40.00"), "{table}");
    }
    assert_eq!(column(&read(&results, "summary.csv"), "coverage.men_mean"), ["98", "40"]);
    assert!(!report(&earlier, &[]).contains("coverage"));

    let against = ["--format=csv", "--where=m.x=2", "--against", earlier.path().to_str().unwrap()];
    assert!(report(&results, &against).contains("\nmen coverage (%),98.00,40.00,-59.2,,,changed\n"));
}

#[test]
fn unlike_earlier_runs_are_compared_apart() {
    let earlier = results("run_id,status,seed,threads,train_s\nra,done,1,1,8\nrb,done,2,2,4\n");
    let compared = |threads: u32| {
        let now = results(format!("run_id,status,seed,threads,train_s\nrc,done,1,{threads},2\n"));
        report(&now, &["--format=csv", "--against", earlier.path().to_str().unwrap()])
    };
    assert_eq!(column(&compared(2), "Earlier"), ["4.00"]);
    assert_eq!(column(&compared(4), "Earlier"), ["8.00", "4.00"]);
    assert_eq!(column(&compared(4), "Earlier runs"), ["threads = 1", "threads = 2"]);
}

const HERE: &str = "\
run_id,status,seed,corpus.path,eval.similarity,sync.merge,input_digest,eval_digest,train_s
ra,done,1,/here/c.txt,/here/men.txt,average,d1,e1,2
rx,pending,2,/here/c.txt,/here/men.txt,average,,,
ry,pending,1,/here/c.txt,/here/men.txt,adaptive,,,
";
const THERE: &str = "\
run_id,status,seed,sync.merge,corpus.path,eval.similarity,input_digest,eval_digest,train_s,hosts
ra,done,1,average,/there/c.txt,/there/men.txt,d1,e1,100,far
rx,done,2,average,/there/c.txt,/there/men.txt,d1,e1,4,far
rz,pending,3,average,/there/c.txt,/there/men.txt,,,,
";

#[test]
fn folders_from_two_machines_are_pooled_by_run_id() {
    let results = results(HERE);
    write(results.path(), "far/runs.csv", THERE);
    write(results.path(), "far/rx/syncs.csv", SYNCS.replace("ID", "rx"));
    let pool = |options: &[&str]| {
        stdout(
            vecsweep(results.path()).args(["report", "sweep", "far", "--pool", "--format=csv"]).args(options),
        )
    };
    let table = pool(&["--join-syncs=sweep/all.csv"]);
    assert!(table.starts_with("sync.merge,n,"), "{table}");
    assert_eq!(column(&table, "train_s_mean"), ["3", ""]);
    let pooled = read(&results, "selection/pooled.csv");
    assert_eq!(column(&pooled, "run_id"), ["ra", "rx", "ry", "rz"]);
    assert_eq!(column(&pooled, "hosts"), ["", "far", "", ""]);
    assert_eq!(column(&read(&results, "all.csv"), "run_id"), ["ra", "ra", "rx", "rx"]);
    assert!(!results.path().join("sweep/report.html").exists());
    assert_eq!(fs::read_dir(results.path().join("far")).unwrap().count(), 2);

    let own_input = ["report", "sweep", "--all", "--against=sweep/selection/pooled.csv"];
    assert!(stderr(vecsweep(results.path()).args(own_input), 2).contains("would replace"));
    assert_eq!(column(&pool(&["--where=seed=2", "--out=out"]), "train_s_mean"), ["4"]);
    assert!(results.path().join("out/sweep/pooled.csv").exists());

    // Other content keeps its own path, and its own row.
    write(results.path(), "far/runs.csv", THERE.replace("d1", "d2").replace("\nr", "\nq"));
    assert_eq!(column(&pool(&["--where=status=done"]), "corpus.path"), ["/here/c.txt", "/there/c.txt"]);
}

#[test]
fn a_choice_is_not_taken_for_a_path() {
    let runs =
        "run_id,status,kmeans.init,kmeans.clusters,input_digest\nra,done,first,2,d\nrb,done,/c.csv,3,d\n";
    let table = report(&results(runs), &["--format=csv"]);
    assert_eq!(column(&table, "kmeans.init"), ["first", "/c.csv"]);
    assert_eq!(column(&table, "kmeans.clusters"), ["2", "3"]);
}

#[test]
fn superseded_runs_are_taken_in_on_request() {
    let results = results("run_id,status,seed,revision,train_s\nra,done,1,2,3\n");
    assert_eq!(column(&report(&results, &["--all", "--format=csv"]), "n"), ["1"]);
    write(results.path(), "sweep/superseded.csv", "run_id,status,seed,revision,train_s\nrb,done,2,1,9\n");
    assert_eq!(column(&report(&results, &["--format=csv"]), "train_s_mean"), ["3"]);
    assert!(!results.path().join("sweep/selection").exists(), "it came from other tables");
    report(&results, &["--all"]);
    assert_eq!(column(&read(&results, "selection/summary.csv"), "train_s_mean"), ["9", "3"]);
    assert_eq!(column(&read(&results, "summary.csv"), "train_s_mean"), ["3"]);
}
