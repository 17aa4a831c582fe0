//! The command is the resume: what is run again, and what is kept.

use std::fs;
use std::process::Stdio;

use itertools::Itertools;
use vecsweep::corpus::synthetic;

use crate::common::{BINARY, Row, Sandbox};
use crate::{VOCABULARY, small};

/// How often a run has been launched, by its log.
fn launches(sandbox: &Sandbox, run: &Row) -> usize {
    sandbox.text(sandbox.file("small", run, "log.txt")).matches(" worker ").count()
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.text(name)).collect()
}

#[test]
fn widening_costs_only_the_new_points_and_old_settings_are_kept_apart() {
    let sandbox = small();
    let first = sandbox.run("small", &["sweep.grid.seed=[1, 2]"]);
    let listed = sandbox
        .vecsweep(&["run", "small.toml", "--set", "sweep.grid.seed=[2, 3]", "--dry-run"])
        .exits(0)
        .stdout;
    assert_eq!(listed.lines().skip(1).map(|line| &line[..6]).collect_vec()[..2], ["done  ", "to run"]);
    assert_eq!(listed.matches(" worker ").count(), 1);

    let second = sandbox.run("small", &["sweep.grid.seed=[2, 3]"]);
    assert_eq!(second[0].0, first[1].0);
    assert!(second.iter().all(|run| launches(&sandbox, run) == 1));
    assert_eq!(sandbox.csv("results/small/superseded.csv")[0].0, first[0].0);
    sandbox.run("small", &["sweep.grid.seed=[1, 2, 3]"]);
    assert!(!sandbox.path("results/small/superseded.csv").exists());
}

#[test]
fn a_run_follows_its_corpus_s_content_and_not_its_path() {
    let sandbox = small();
    let id = |path: &str, text: &str| {
        sandbox.write(path, text.repeat(20));
        sandbox.run("small", &[&format!("corpus.path={path}")])[0].text("run_id").to_owned()
    };
    let first = id("here.txt", "a b c\n");
    assert_eq!(id("there.txt", "a b c\n"), first);
    assert_ne!(id("here.txt", "a c b\n"), first);
    assert_eq!(column(&sandbox.csv("results/small/superseded.csv"), "run_id"), [first]);
}

#[test]
fn new_scores_and_formats_come_from_the_saved_vectors() {
    let sandbox = small();
    sandbox.write("pairs.tsv", synthetic::similarities(VOCABULARY));
    let before = sandbox.run("small", &[]).remove(0);
    let after = sandbox.run("small", &["eval.similarity=pairs.tsv", "output.format=text"]).remove(0);
    assert_eq!(
        (after.text("eval.planted"), after.text("train_s")),
        (before.text("eval.planted"), before.text("train_s"))
    );
    assert!(after.number("eval.pairs") > 60.0 && launches(&sandbox, &after) == 1);
    assert!(sandbox.text(sandbox.file("small", &after, "vectors.txt")).starts_with("400 24\n"));
    assert!(sandbox.file("small", &after, "vectors.bin").exists());
}

#[test]
fn senses_get_their_vectors_as_npy_without_training_again() {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", "corpus.synthetic = '20k words'\nsenses.dim = 8");
    sandbox.run("small", &[]);
    let run = &sandbox.run("small", &["output.format=npy"])[0];
    assert!(sandbox.file("small", run, "vectors.npy").exists());
    assert!(!sandbox.file("small", run, "earlier").exists() && launches(&sandbox, run) == 1);
}

#[test]
fn scores_that_cannot_be_renewed_are_not_shown_as_current() {
    let sandbox = small();
    let run = sandbox.run("small", &[]).remove(0);
    fs::remove_file(sandbox.file("small", &run, "vectors.bin")).unwrap();
    let failing =
        ["eval.restrict_vocab=200", "limits.time=1ms", "checkpoint.every=never"].map(|set| ["--set", set]);
    sandbox.vecsweep(&[&["run", "small.toml"], failing.as_flattened()].concat()).exits(1);
    let run = sandbox.runs("small").remove(0);
    assert!(run.text("status") == "pending" && !run.0.contains_key("eval.planted"), "{run:?}");
}

#[test]
fn outputs_that_keep_their_names_follow_the_format() {
    let sandbox = Sandbox::new();
    sandbox
        .write("points.txt", "a 1 1\nb 2 2\nc 9 9\n")
        .write("classes.toml", "kmeans = { points = 'points.txt', clusters = 2 }");
    for (format, is_text) in [("binary", false), ("none", false), ("text", true), ("binary", false)] {
        let run = &sandbox.run("classes", &[&format!("output.format={format}")])[0];
        assert_eq!(
            sandbox.read(sandbox.file("classes", run, "points.membership")).starts_with(b"0 "),
            is_text
        );
    }
}

#[test]
fn lost_outputs_are_made_again() {
    let sandbox = small();
    let vectors = sandbox.file("small", &sandbox.run("small", &[])[0], "vectors.bin");
    let before = sandbox.read(&vectors);
    fs::remove_file(&vectors).unwrap();
    assert!(sandbox.vecsweep(&["status"]).exits(0).stdout.contains("vectors.bin is missing"));
    sandbox.run("small", &[]);
    assert!(sandbox.read(&vectors) == before);
}

#[test]
fn force_keeps_the_old_result_until_the_new_one_is_whole() {
    let sandbox = small();
    let old = sandbox.run("small", &[]).remove(0);
    let failing = ["--set", "limits.time=1ms", "--set", "checkpoint.every=never"];
    sandbox
        .vecsweep(&[&["run", "small.toml", "--force"], &failing[..]].concat())
        .exits(1)
        .says("limits.time");
    let kept = sandbox.runs("small").remove(0);
    assert_eq!((kept.text("status"), kept.text("train_s")), ("done", old.text("train_s")));
    assert!(sandbox.vecsweep(&["status"]).exits(0).stdout.contains("to be trained again"));

    sandbox.run("small", &[]);
    assert_ne!(sandbox.runs("small")[0].text("train_s"), old.text("train_s"));
    let names = fs::read_dir(sandbox.path("results/small")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with(old.text("run_id"))).count(), 1);
}

#[test]
fn a_failure_stops_the_rest_only_if_asked() {
    let sandbox = small();
    let run = ["run", "small.toml", "--set", "sweep.grid.word2vec.learning_rate=[9, 0.05]"];
    sandbox.vecsweep(&[&run[..], &["--fail-fast"]].concat()).exits(1);
    assert_eq!(column(&sandbox.runs("small"), "status"), ["diverged", "pending"]);
    sandbox.vecsweep(&run).exits(1).says("--force tries it again");
    let shown = sandbox.vecsweep(&["status", "results"]).exits(0).stdout;
    assert!(
        shown.contains("1 done, 1 diverged") && shown.contains("Lower word2vec.learning_rate"),
        "{shown}"
    );
}

#[test]
fn runners_on_one_folder_share_the_runs() {
    let sandbox = small();
    let arguments = ["run", "small.toml", "--set", "sweep.grid.seed=[1, 2, 3, 4, 5, 6, 7, 8]"];
    let start =
        || sandbox.program(BINARY, &arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for mut runner in [start(), start(), start()] {
        assert!(runner.wait().unwrap().success());
    }
    let runs = sandbox.runs("small");
    assert_eq!(column(&runs, "status"), ["done"; 8]);
    assert!(runs.iter().all(|run| launches(&sandbox, run) == 1));
}

#[test]
fn nothing_starts_unless_every_run_can() {
    let sandbox = small();
    sandbox.write("late.toml", "extends = 'small.toml'\n[sweep.grid]\ncorpus.min_count = [1, 1000000]");
    sandbox.vecsweep(&["run", "small.toml", "late.toml"]).exits(2).says("min_count");
    sandbox
        .vecsweep(&["run", "small.toml", "--set", "eval.similarity=absent.txt"])
        .exits(2)
        .says("absent.txt");
    sandbox.vecsweep(&["run", "small.toml", "--results", "planted.txt/below"]).exits(2).says("cannot create");
    sandbox
        .vecsweep(&["run", "small.toml", "--set", "sweep.grid.limits.time=['1h', '2h']"])
        .exits(2)
        .says("cannot be an axis");
    sandbox.write("empty.toml", "allreduce.size = '3B'");
    sandbox.vecsweep(&["run", "small.toml", "empty.toml"]).exits(2).says("holds no number");
    assert!(!sandbox.path("results/small/runs.csv").exists());
}

#[test]
fn a_dry_run_points_out_an_axis_without_effect() {
    let sandbox = small();
    let notes = |axis| {
        sandbox
            .vecsweep(&["run", "small.toml", "--dry-run", "--set", "cluster.threads=2", "--set", axis])
            .exits(0)
    };
    notes("sweep.grid.sync.min_words=[100, 500, 'all']").says("sync.min_words = 500, all make no difference");
    notes("sweep.grid.word2vec.negative_reuse=[1, 2, 3, 4, 5, 8]")
        .says("reuse = 3, 4 make no difference")
        .says("reuse = 5, 8 make no difference");
    notes("sweep.grid.sync.wire=['f32', 'bf16']").says("it applies only with several ranks");
    assert!(!notes("sweep.grid.sync.min_words=[100, 500]").stderr.contains("note"));
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_missed_expectation_is_shown_and_fails_the_command() {
    let sandbox = small();
    let claim = |only: &str, column: &str| {
        let sweep = "extends = 'small.toml'\n[sweep.grid]\nseed = [1, 2]\nword2vec.dim = [1, 24]";
        sandbox.write("claim.toml", format!("{sweep}\n[[expect]]\ncolumn = '{column}'\nmin = 70\n{only}"));
        sandbox.vecsweep(&["run", "claim.toml"])
    };
    claim("", "eval.planted")
        .exits(1)
        .says("claim.toml:5: missed: eval.planted should be at least 70")
        .says("at word2vec.dim=1\n");
    claim("where.word2vec.dim = 24", "eval.planted").exits(0).says("1 of 1 expectations met");
    claim("", "eval.plantd").exits(2).says("did you mean `eval.planted`?");
}

#[test]
fn a_setting_that_the_model_ignores_is_refused() {
    for (model, setting) in [
        ("kmeans = { points = 'points.csv', clusters = 2 }", "cluster.replicas=2"),
        ("corpus.synthetic = '5k words'\n[topics]", "cluster.replicas=1"),
        ("[allreduce]", "cluster.replicas=2"),
        ("corpus.synthetic = '5k words'\n[senses]", "output.context_vectors=true"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.toml", model).write("points.csv", "1.5,2\n3.5,4\n5.5,6\n");
        sandbox.vecsweep(&["run", "a.toml", "--dry-run"]).exits(0);
        let key = setting.split('=').next().unwrap();
        sandbox.vecsweep(&["run", "a.toml", "--set", setting]).exits(2).says(key).says("does not apply");
    }
}
