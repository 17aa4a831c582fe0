//! Each command answers for its own runs; `verify` and `clean`.

use itertools::Itertools;
use serde_json::Value;

use crate::common::Sandbox;
use crate::project::{ENDLESS, interrupt, project, run_arguments};

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn commands_that_share_a_folder_keep_each_other_s_rows_and_judge_their_own() {
    let sandbox = project();
    sandbox.write("e.toml", sandbox.text("e.toml") + "[[expect]]\ncolumn = 'loss'\nmax = 100");
    let endless = sandbox.start(&run_arguments(&ENDLESS));
    sandbox.wait_for_rows("syncs.csv", 1);
    let arguments = [run_arguments(&["seed=2"]), vec!["--json"]].concat();
    let quick = sandbox.vecsweep(&arguments).exits(0).says("e: 1 done\n").says("1 of 1 expectations met");
    interrupt(endless);

    let [own] = &json_lines(&quick.stdout)[..] else { panic!("{}", quick.stdout) };
    assert!(own["seed"] == 2 && own["status"] == "done" && own["loss"].is_f64() && own["error"].is_null());
    assert!(sandbox.path(own["dir"].as_str().unwrap()).join("vectors.bin").exists());
    assert_eq!(sandbox.runs("e").iter().map(|run| run.text("status")).collect_vec(), ["interrupted", "done"]);
    assert_eq!(json_lines(&sandbox.vecsweep(&["status", "--json"]).exits(0).stdout)[1], *own);
}

#[test]
fn an_expectation_that_matches_no_run_fails() {
    let sandbox = project();
    sandbox
        .write("e.toml", sandbox.text("e.toml") + "[[expect]]\ncolumn = 'loss'\nmax = 100\nwhere.seed = 7");
    sandbox.vecsweep(&["run", "e.toml"]).exits(1).says("no run matches").says("0 of 1 expectations met");
}

#[test]
fn verify_finds_damage_that_keeps_a_file_s_size_and_time() {
    let sandbox = project();
    sandbox.run("e", &["sweep.grid.seed=[1, 2]"]);
    sandbox.vecsweep(&["verify", "results"]).exits(0).says("2 finished runs checked, 0 failed");
    let folder = sandbox.first_folder();
    sandbox
        .shell(&format!("cd {folder}; tr w x < vocab.txt > new; touch -r vocab.txt new; mv new vocab.txt"));
    let found = sandbox.vecsweep(&["verify", "results"]).exits(1).says("1 failed").stdout;
    assert!(found.contains(&format!("{folder}  FAILED: vocab.txt is not as it was written")), "{found}");
}

#[test]
fn retraining_compares_bytes_and_touches_nothing() {
    let sandbox = project();
    sandbox.run("e", &["cluster.threads=2"]);
    let folder = sandbox.first_folder();
    sandbox.vecsweep(&["clean", &folder]).exits(0);
    let retrain = |code| sandbox.vecsweep(&["verify", &folder, "--retrain"]).exits(code).stdout;
    let listing = || sandbox.shell("find results -type f | sort | xargs cksum");
    let before = listing();
    assert!(retrain(0).contains("training again gives the same bytes"));
    assert_eq!(listing(), before);

    sandbox.shell(&format!("sed -i 's/^seed = 1/seed = 2/' {folder}/spec.toml"));
    assert!(retrain(1).contains("training again gives another vectors.bin"));
    sandbox.run("e", &["sync.period=1ms"]);
    assert!(
        sandbox
            .vecsweep(&["verify", &sandbox.first_folder(), "--retrain"])
            .exits(1)
            .stdout
            .contains("not repeatable")
    );
}

fn dims_with_vectors(sandbox: &Sandbox) -> Vec<String> {
    let runs = sandbox.runs("e").into_iter().filter(|run| sandbox.file("e", run, "vectors.bin").exists());
    runs.map(|run| run.text("word2vec.dim").to_owned()).collect()
}

#[test]
fn clean_keeps_the_best_and_every_run_stays_done() {
    let sandbox = project();
    let sweep = ["sweep.grid.word2vec.dim=[2, 8]"];
    let runs = sandbox.run("e", &sweep);
    assert!(
        runs[0].number("loss") > runs[1].number("loss")
            && runs[0].number("eval.pairs") < runs[1].number("eval.pairs")
    );
    let table = sandbox.text("results/e/runs.csv");
    let clean = |options: &[&str]| sandbox.vecsweep(&[&["clean", "results/e"], options].concat());

    clean(&["--keep-best", "1", "--by", "eval.pears"]).exits(2).says("no finished run has a number");
    clean(&["--keep-best", "1", "--by", "syncs"]).exits(2).says("not a measure");
    let by_loss =
        clean(&["--keep-best", "1", "--by", "loss", "--dry-run"]).exits(0).says("would remove 3 files");
    assert_eq!(dims_with_vectors(&sandbox), ["2", "8"]);
    assert_eq!(clean(&["--keep-best", "1", "--by", "eval.pairs"]).exits(0).stdout, by_loss.stdout);
    assert_eq!(dims_with_vectors(&sandbox), ["8"]);

    sandbox.write(sandbox.file("e", &runs[1], "vocab.txt").to_str().unwrap(), "mine");
    clean(&[]).exits(0).says("vocab.txt has been changed").says("removed 2 files");
    std::fs::remove_file(sandbox.file("e", &runs[1], "vocab.txt")).unwrap();
    sandbox.run("e", &sweep);
    assert!(dims_with_vectors(&sandbox).is_empty() && sandbox.text("results/e/runs.csv") == table);
    assert!(sandbox.file("e", &runs[0], "syncs.csv").exists());
    sandbox.vecsweep(&["verify", "results"]).exits(0);
}

#[test]
fn clean_leaves_a_running_run_alone_and_removes_a_stopped_one_s_checkpoint() {
    let sandbox = project();
    let runner = sandbox.start(&run_arguments(&ENDLESS));
    sandbox.wait_for_rows("syncs.csv", 3);
    sandbox.vecsweep(&["clean", "results"]).exits(0).says("is running").says("removed 0 files");
    interrupt(runner);
    assert!(sandbox.vecsweep(&["clean", "results"]).exits(0).stdout.ends_with("checkpoint.bin\n"));
}

#[test]
fn a_copy_of_a_run_under_another_name_is_the_user_s() {
    let sandbox = project();
    sandbox.run("e", &[]);
    sandbox.shell(&format!("cp -r {} results/e/best", sandbox.first_folder()));
    sandbox.vecsweep(&["clean", "results"]).exits(0).says("removed 3 files");
    sandbox.vecsweep(&["status"]).exits(0);
    sandbox.shell("test -s results/e/best/vectors.bin -a ! -e results/e/superseded.csv");
}
