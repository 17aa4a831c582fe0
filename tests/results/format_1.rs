//! Results of format version 1, as commit 408eb58 wrote them, open whole in this release.
//!
//! `format-1/` has a finished run (seed 1) and an interrupted one (seed 2) of each model.

use std::fs;

use crate::common::{BINARY, Outcome, Row, Sandbox, shipped};

const ONE_RANK: [&str; 5] = ["word2vec", "senses", "topics", "kmeans", "allreduce"];

fn copy_of_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    let fixtures = shipped("tests/results/format-1/.");
    Outcome::of(sandbox.program("cp", &["-r", fixtures.to_str().unwrap(), "."])).exits(0);
    // As in the folders that the release wrote, a manifest is the newest of its run's files.
    sandbox.shell("touch results/*/*/manifest.json");
    sandbox
}

fn folder_of(name: &str, run: &Row) -> String {
    format!("results/{name}/{}", run.text("run_id"))
}

/// With the kernels that wrote the fixtures.
fn run(sandbox: &Sandbox, name: &str) -> Outcome {
    let mut command = sandbox.program(BINARY, &["run", &format!("{name}.toml")]);
    command.env("VECSWEEP_SIMD", "avx2");
    Outcome::of(command).exits(0)
}

#[test]
fn status_and_report_keep_every_cell() {
    let sandbox = copy_of_fixtures();
    for name in ONE_RANK.into_iter().chain(["sharded"]) {
        let before = sandbox.runs(name);
        let experiment = format!("results/{name}");
        // The table must come from the manifests, and not from itself.
        fs::remove_file(sandbox.path(&experiment).join("runs.csv")).unwrap();
        let shown = sandbox.vecsweep(&["status", &experiment]).exits(0).stdout;
        assert!(shown.contains("1 done, 1 interrupted") && shown.contains("has a checkpoint"), "{shown}");
        for (old, new) in before.iter().zip(sandbox.runs(name)) {
            old.0.iter().for_each(|(column, cell)| assert_eq!(new.text(column), cell, "{name}: {column}"));
        }

        let old_summary = sandbox.csv(format!("{experiment}/summary.csv")).remove(0);
        sandbox.vecsweep(&["report", &experiment]).exits(0);
        let new_summary = sandbox.csv(format!("{experiment}/summary.csv")).remove(0);
        for (column, cell) in &old_summary.0 {
            assert_eq!(new_summary.text(column), cell, "{name}: {column}");
        }
    }
}

#[test]
fn near_infer_and_label_read_the_saved_models() {
    let sandbox = copy_of_fixtures();
    sandbox.write("new.txt", "w0 w1 w2 w3\n");
    let ask = |command: &str, name: &str, argument: &str| {
        let folder = folder_of(name, &sandbox.runs(name)[0]);
        sandbox.vecsweep(&[command, &folder, argument]).exits(0).stdout
    };
    for name in ["word2vec", "senses", "sharded"] {
        assert!(ask("near", name, "w20").lines().count() > 10, "{name}");
    }
    assert!(ask("infer", "topics", "new.txt").contains("\n1,4,false,"));
    assert!(ask("label", "senses", "corpus.txt").contains('#'));
}

#[test]
fn interrupted_runs_are_continued() {
    let sharded = cfg!(feature = "mpi").then_some("sharded");
    for name in ONE_RANK.into_iter().chain(sharded) {
        let sandbox = copy_of_fixtures();
        let old = sandbox.runs(name).remove(1);
        let old_syncs = sandbox.csv(sandbox.file(name, &old, "syncs.csv"));
        run(&sandbox, name).says(&format!("resuming after sync {}", old_syncs.len()));

        let new = sandbox.runs(name).remove(1);
        let syncs = sandbox.csv(sandbox.file(name, &new, "syncs.csv"));
        assert!(syncs.iter().map(|row| row.number("sync") as usize).eq(1..=syncs.len()), "{name}");
        assert_eq!(syncs[0].text("elapsed_s"), old_syncs[0].text("elapsed_s"));
        assert_eq!(syncs.last().unwrap().number("progress"), 1.0);

        // While its revision stands, a model also ends with the bytes that the old release would have given.
        if cfg!(target_arch = "x86_64") && new.text("run_id") == old.text("run_id") {
            for line in sandbox.text(format!("{name}.cksum")).lines() {
                let mut cksum = sandbox.program("cksum", &[line.rsplit(' ').next().unwrap()]);
                cksum.current_dir(sandbox.path(folder_of(name, &new)));
                assert_eq!(Outcome::of(cksum).stdout.trim_end(), line);
            }
        }
    }
}

#[test]
fn a_resumed_run_keeps_its_score_curve() {
    let sandbox = copy_of_fixtures();
    let curve = sandbox.file("word2vec", &sandbox.runs("word2vec")[1], "scores.csv");
    let old = sandbox.csv(&curve);
    run(&sandbox, "word2vec");
    let new = sandbox.csv(sandbox.file("word2vec", &sandbox.runs("word2vec")[1], "scores.csv"));
    assert!(
        new.len() == 10
            && old.iter().zip(&new).all(|(old, new)| old.text("elapsed_s") == new.text("elapsed_s"))
    );
}

#[test]
fn verify_and_clean_know_the_old_outputs() {
    let sandbox = copy_of_fixtures();
    assert!(
        sandbox.vecsweep(&["verify", "results/kmeans"]).exits(0).stdout.contains("recorded no checksums")
    );
    let removed = sandbox.vecsweep(&["clean", "results"]).exits(0).stdout;
    assert!(
        removed.contains("points.membership")
            && !removed.contains("syncs.csv")
            && !removed.contains("/topics.csv")
    );
    assert_eq!(
        sandbox.vecsweep(&["status"]).exits(0).stdout.matches("done         seed=1  (cleaned)").count(),
        6
    );
}

#[test]
fn a_checkpoint_is_continued_after_the_revision_has_risen() {
    let sandbox = copy_of_fixtures();
    let earlier = sandbox.runs("word2vec").remove(1).text("run_id").to_owned();
    // These were the defaults then, so writing them out gave the same id.
    sandbox.shell(r#"sed -i 's/full_every = 8/&, wire = "bf16", placement = "replicated"/' word2vec.toml"#);
    let listing = || {
        sandbox.shell(&format!("cd results/word2vec/{earlier}; cksum checkpoint.bin syncs.csv manifest.json"))
    };
    let before = listing();

    run(&sandbox, "word2vec").says("resuming after sync 8");
    let new = sandbox.runs("word2vec").remove(1);
    assert_eq!([new.text("status"), new.text("repeatable")], ["done", "false"]);
    let syncs = sandbox.csv(sandbox.file("word2vec", &new, "syncs.csv"));
    assert!(
        syncs
            .iter()
            .zip(1..)
            .all(|(row, sync)| row.number("sync") == f64::from(sync)
                && row.text("run_id") == new.text("run_id"))
    );
    assert_eq!(listing(), before);
}

#[test]
fn an_old_output_that_was_cut_or_edited_is_noticed() {
    let sandbox = copy_of_fixtures();
    sandbox.shell("truncate -s 300 results/word2vec/*/vectors.bin -c; touch -d tomorrow results/kmeans/*/points.membership");
    assert!(
        sandbox
            .vecsweep(&["status", "results/word2vec"])
            .stdout
            .contains("vectors.bin is not as it was written")
    );
    sandbox.vecsweep(&["clean", "results/kmeans"]).exits(0).says("points.membership has been changed");
}
