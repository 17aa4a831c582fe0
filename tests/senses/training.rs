//! What is learned, on any workers, and what a spec may ask for.

use itertools::Itertools;

use crate::common::{Row, Sandbox};
use crate::every_model::{assert_report_falls, assert_resumes};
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
    for placement in ["sync.placement=replicated", "sync.placement=sharded"] {
        let options = [placement, "senses.epochs=15", "senses.top_words=30", "sync.full_every=4"];
        assert_resumes(bank, "bank", &options, 4, &["senses.bin", "nodes.bin", "vectors.bin"], "loss");
    }
}

#[test]
fn the_report_shows_that_a_second_sense_predicts_better() {
    assert_report_falls(&bank(), "bank", "senses.senses", [1, 2], "loss");
}

#[test]
fn the_listed_words_make_the_run_however_their_file_is_saved() {
    let sandbox = bank();
    let id = |words: &str| {
        sandbox.write("words.txt", words).run("bank", &["senses.epochs=1"])[0].text("run_id").to_owned()
    };
    let first = id("bank\nlaw1\n");
    assert_eq!(id("\u{feff}law1, \"bank\"\r\n\r\nbank"), first);
    sandbox.write("words.txt", "bank law1 bnak");
    sandbox.vecsweep(&["run", "bank.toml", "--dry-run"]).exits(0).says("`bnak`");
    id("bank");
    assert!(sandbox.runs("bank").iter().any(|run| run.text("run_id") != first));
}

#[test]
fn what_cannot_be_trained_is_refused() {
    let sandbox = bank();
    let refused = |setting: &str| sandbox.vecsweep(&["run", "bank.toml", "--set", setting]).exits(2);
    refused("senses.words=absent.txt").says("senses.words").says("absent.txt");
    refused("corpus.max_vocabulary=1").says("nothing to train on");
    sandbox.write("one.txt", "bank ".repeat(99));
    refused("corpus.path=one.txt").says("two words");
    sandbox.write("words.txt", "Bank");
    refused("seed=1").says("none of its words");
}
