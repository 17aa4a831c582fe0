//! A made-up experiment, and ways to read its report.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use tempfile::{TempDir, tempdir};

use crate::{stdout, vecsweep, write};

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
