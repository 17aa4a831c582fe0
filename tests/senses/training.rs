//! What is learned, on any workers, and what a spec may ask for.

use std::process::Stdio;

use itertools::Itertools;

use crate::common::{BINARY, Row, Sandbox, wait_for};
use crate::{bank, path, table};

/// Each sense of `bank` must have one subject's neighbours, occurrences and share.
#[track_caller]
fn assert_senses_found(sandbox: &Sandbox, run: &Row) {
    let folder = path(sandbox, run, "");
    let senses = table(sandbox, &["near", &folder, "bank", "--top=1"]);
    let labelled = sandbox.vecsweep(&["label", &folder, "new.txt"]).exits(0).stdout;
    for (subject, share) in [("money", 0.75), ("river", 0.25)] {
        let sense = senses.iter().find(|sense| sense.text("word").starts_with(subject));
        let sense = sense.unwrap_or_else(|| panic!("no {subject} in {senses:?} of {run:?}"));
        assert!((sense.number("prior") - share).abs() < 0.06, "{senses:?}");
        let lines =
            labelled.lines().filter(|line| line.starts_with(subject) && line.contains("bank")).collect_vec();
        assert!(lines.len() > 20 && lines.iter().all(|line| line.contains(sense.text("query"))), "{lines:?}");
    }
}

#[test]
fn senses_find_the_planted_meanings_on_1_or_32_threads() {
    let sandbox = bank();
    let runs = sandbox.run("bank", &["sweep.grid.cluster.threads=[1, 32]", "sweep.grid.seed=[1, 2]"]);
    assert_eq!(runs.len(), 4);
    runs.iter().for_each(|run| assert_senses_found(&sandbox, run));
}

#[test]
#[cfg(feature = "mpi")]
fn senses_find_the_planted_meanings_replicated_or_sharded() {
    let sandbox = bank();
    let runs =
        sandbox.run("bank", &["cluster.ranks=4", "sweep.grid.sync.placement=['replicated', 'sharded']"]);
    assert_eq!(runs.len(), 2);
    runs.iter().for_each(|run| assert_senses_found(&sandbox, run));
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let long = [
        "senses.epochs=15",
        "senses.top_words=30",
        "cluster.threads=2",
        "checkpoint.every=1ms",
        "sync.full_every=4",
    ];
    let files = |sandbox: &Sandbox| {
        let run = &sandbox.run("bank", &long)[0];
        let files =
            ["senses.bin", "nodes.bin", "vectors.bin"].map(|file| sandbox.read(path(sandbox, run, file)));
        (files, sandbox.text(path(sandbox, run, "log.txt")))
    };
    let sandbox = bank();
    let arguments =
        ["run", "bank.toml"].into_iter().chain(long.iter().flat_map(|setting| ["--set", setting]));
    let mut runner = sandbox.program(BINARY, &arguments.collect_vec()).stderr(Stdio::null()).spawn().unwrap();
    let saved = format!("{}/*/checkpoint.bin", sandbox.path("results/bank").display());
    wait_for("a checkpoint", || glob::glob(&saved).unwrap().next()?.ok());
    runner.kill().and_then(|()| runner.wait()).unwrap();
    wait_for("the run to end", || (!sandbox.vecsweep(&["status"]).stdout.contains("running")).then_some(()));

    let (resumed, log) = files(&sandbox);
    assert!(log.contains("resum"), "{log}");
    assert!(resumed == files(&bank()).0);
}

#[test]
fn the_listed_words_make_the_run_however_their_file_is_saved() {
    let sandbox = bank();
    let id = |words: &str| {
        sandbox.write("words.txt", words).run("bank", &["senses.epochs=1"])[0].text("run_id").to_owned()
    };
    let first = id("bank\nlaw1\n");
    assert_eq!(id("\u{feff}law1, \"bank\"\r\n\r\nbank"), first);
    sandbox
        .write("words.txt", "bank law1 bnak")
        .vecsweep(&["run", "bank.toml", "--dry-run"])
        .exits(0)
        .says("`bnak`");
    id("bank");
    assert!(sandbox.runs("bank").iter().any(|run| run.text("run_id") != first));
}

#[test]
fn what_cannot_be_trained_is_refused() {
    let sandbox = bank();
    let refused = |setting: &str| sandbox.vecsweep(&["run", "bank.toml", "--set", setting]).exits(2);
    refused("senses.words=absent.txt").says("senses.words").says("absent.txt");
    refused("corpus.max_vocabulary=1").says("two words");
    sandbox.write("words.txt", "Bank");
    refused("seed=1").says("none of its words");
}
