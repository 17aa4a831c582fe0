//! A made-up experiment, and ways to read its report.

use std::fs;
use std::path::Path;

use itertools::{Itertools, iproduct};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::{stderr, stdout, vecsweep, write};

pub const RUNS: &str = "\
run_id,status,error,seed,cluster.ranks,sync.merge,word2vec.dim,eval.restrict_vocab,threads,train_s,words_per_s,bytes_sent,build,eval.men,coverage.men
ra,done,,1,16,adaptive,100,300000,1,1,12e6,4194304,v1,60,98
rb,done,,1,2,adaptive,100,300000,1,4,1e6,1048576,v1,50,98
rc,done,,2,2,adaptive,100,300000,1,4,3e6,1048576,v1,54,98
rd,done,,1,2,average,100,300000,1,4,4e6,1048576,v1,40,98
re,failed,out of memory,2,2,average,100,300000,1,9,9e6,,v1,,
rf,running,,1,16,average,100,300000,1,,,,,,
rg,pending,,2,16,average,100,300000,,,,,,,
";
pub const SYNCS: &str = "\
run_id,sync,kind,elapsed_s,words,words_per_s,loss,words_synced,bytes_sent,compute_s,wait_s,transfer_s
ID,1,partial,1,1000000,1e6,2.5,1024,100,0.5,0.25,0.25
ID,2,closing,2,3000000,2e6,2.0,2048,200,1,0,0
";
pub const SCORES: &str =
    "run_id,sync,elapsed_s,progress,bytes_sent,eval.men\nra,1,1,0.5,100,30\nra,2,2,1,300,60\n";

/// A results folder with one half-finished experiment, `sweep`.
pub fn results(runs: impl AsRef<[u8]>) -> TempDir {
    let results = tempdir().unwrap();
    write(results.path(), "sweep/runs.csv", runs);
    for id in ["ra", "rb", "rc", "rd"] {
        write(results.path(), &format!("sweep/{id}/syncs.csv"), SYNCS.replace("ID", id));
    }
    write(results.path(), "sweep/rf/syncs.csv", SYNCS.replace("ID", "rf") + "rf,3,part");
    write(results.path(), "sweep/ra/scores.csv", SCORES);
    results
}

/// A grid of four axes and three seeds. Of its 36 configurations, the best has the last value of every axis.
/// The score depends much on `m.rate`, less on `m.window`, a little on `m.dim` and not at all on `m.idle`.
pub fn grid() -> TempDir {
    let mut runs = String::from("run_id,status,seed,m.rate,m.window,m.dim,m.idle,train_s,eval.men\n");
    let results = tempdir().unwrap();
    let points = iproduct!([0.01, 0.1], [2.0, 5.0, 10.0], [25.0, 50.0, 100.0], ["no", "yes"], 1..=3);
    for (index, (rate, window, dim, idle, seed)) in points.enumerate() {
        // Each seed shifts all scores alike, and `m.idle` has no effect on average.
        let noise = if idle == "yes" { 0.1 * (f64::from(seed) - 1.9) } else { 0.0 };
        let score = 30.0 + 200.0 * rate + window + dim / 50.0 + f64::from(seed) + noise;
        runs +=
            &format!("r{index},done,{seed},{rate},{window},{dim},{idle},{},{score}\n", window * dim / 100.0);
        write(results.path(), &format!("sweep/r{index}/syncs.csv"), SYNCS);
    }
    write(results.path(), "sweep/runs.csv", runs);
    results
}

/// A search whose later trials crowd around the best `m.rate`, as a sampler's do. Over the whole ranges, `m.rate`
/// explains 91% of the variance, `m.window` 9% and `m.idle` none. Some trials are pruned, diverge or fail.
pub fn search(trials: u32) -> TempDir {
    let mut random = fastrand::Rng::with_seed(1);
    let mut runs =
        String::from("run_id,status,seed,m.rate,m.window,m.idle,trial,train_s,eval.other,eval.men\n");
    let results = tempdir().unwrap();
    for trial in 1..=trials {
        let exponent = (2.0 * random.f64() - 1.0) * if trial > 40 { 0.2 } else { 1.0 };
        let (rate, window, idle) = (0.05 * 10f64.powf(exponent), random.u32(1..=10), random.f64());
        let score = 50.0 - 32.0 * exponent * exponent + f64::from(window) + 0.1 * random.f64();
        let status = match trial % 20 {
            5 | 15 => "pruned",
            10 => "diverged",
            0 => "failed",
            _ => "done",
        };
        // A score in an unfinished run's row must not count, however good.
        let score = if status == "done" { score } else { 99.0 };
        runs +=
            &format!("r{trial},{status},1,{rate:.5},{window},{idle:.5},{trial},{window},{idle},{score}\n");
        let scores = format!("elapsed_s,progress,eval.men\n1,0.2,20\n2,0.4,{}\n", 20 + window);
        write(results.path(), &format!("sweep/r{trial}/scores.csv"), scores);
    }
    write(results.path(), "sweep/runs.csv", runs);
    let range = |key, min, max, log| json!({"key": key, "values": {"kind": "range", "min": min, "max": max, "log": log, "integer": false}});
    let space = [
        range("m.rate", 0.005, 0.5, true),
        range("m.window", 1.0, 10.0, false),
        range("m.idle", 0.0, 1.0, false),
    ];
    let search = json!({"objective": "eval.men", "maximize": true, "space": space});
    write(
        results.path(),
        "sweep/sweep.json",
        json!({"format_version": 2, "runs": [], "search": search}).to_string(),
    );
    results
}

/// Writes the report to `out/sweep`, which keeps a made-up table from being rebuilt. Gives the messages.
pub fn report_aside(results: &TempDir, options: &[&str]) -> String {
    stderr(vecsweep(results.path()).args(["report", "sweep", "--out=out"]).args(options), 0)
}

pub fn read_aside(results: &TempDir, name: &str) -> String {
    read(results, &format!("../out/sweep/{name}"))
}

pub fn report(results: &TempDir, options: &[&str]) -> String {
    stdout(vecsweep(results.path()).args(["report", "."]).args(options))
}

pub fn read(results: &TempDir, name: &str) -> String {
    fs::read_to_string(results.path().join("sweep").join(name)).unwrap()
}

pub fn plots(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter_map(|name| name.strip_suffix(".svg").map(str::to_owned)).sorted().collect()
}

pub fn column(csv: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let place = reader.headers().unwrap().iter().position(|column| column == name).expect(name);
    reader.records().map(|record| record.unwrap()[place].to_owned()).collect()
}
