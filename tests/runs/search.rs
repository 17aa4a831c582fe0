//! `[search]`: what is drawn, what is stopped, and that neither depends on timing.

use std::fs;
use std::process::Stdio;

use itertools::Itertools;
use vecsweep::record::{SearchRecord, SearchedValues};

use crate::common::{BINARY, Outcome, Row, Sandbox, wait_for};
use crate::small;

const SEARCH: &str = "extends = 'small.toml'
word2vec.epochs = 2

[search]
maximize = 'eval.planted'
trials = 14

[search.space]
word2vec.learning_rate = { min = 0.005, max = 0.1, log = true }
word2vec.window = { min = 1, max = 4 }
word2vec.negative = [2, 3]
";

/// It goes on drawing poor trials, so some are sure to be pruned.
const RANDOM: &str = "--set=search.sampler=random";
const SHORT: &str = "--set=corpus.synthetic=8k words";

fn with_search() -> Sandbox {
    let sandbox = small();
    sandbox.write("s.toml", SEARCH);
    sandbox
}

fn run(sandbox: &Sandbox, options: &[&str]) -> Outcome {
    sandbox.vecsweep(&[&["run", "s.toml"], options].concat())
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.text(name)).collect()
}

/// Which trials there were, and how each ended.
fn history(sandbox: &Sandbox) -> Vec<String> {
    let cells = |row: &Row| {
        ["trial", "run_id", "status", "error", "words", "eval.planted"].map(|name| row.text(name)).join(" ")
    };
    sandbox.runs("s").iter().map(cells).collect()
}

fn launches(sandbox: &Sandbox) -> usize {
    let of_run = |run: &Row| sandbox.text(sandbox.file("s", run, "log.txt")).matches(" worker ").count();
    sandbox.runs("s").iter().map(of_run).sum()
}

/// A search of k-means, whose trials take no time.
fn clusters(space: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let points = (0..60).map(|point| format!("{point}.5,{}.5\n", point % 7)).join("");
    let search = "[search]\nminimize = 'inertia'\ntrials = 50\n[search.space]";
    sandbox
        .write("points.csv", points)
        .write("s.toml", format!("kmeans.points = 'points.csv'\n{search}\n{space}"));
    sandbox
}

#[test]
fn a_search_prunes_poor_trials_and_its_best_spec_repeats_the_winner() {
    let sandbox = with_search();
    sandbox.write("pairs.tsv", vecsweep::corpus::synthetic::similarities(crate::VOCABULARY));
    let printed = run(&sandbox, &["--set=eval.similarity=pairs.tsv", "--set=cluster.threads=auto", RANDOM])
        .exits(0)
        .stdout;
    assert!(printed.ends_with("results/s/best.toml\n"), "{printed}");
    let runs = sandbox.runs("s");
    assert_eq!(column(&runs, "trial"), (1..=14).map(|trial| trial.to_string()).collect_vec());
    assert!(runs.iter().all(|run| (0.005..=0.1).contains(&run.number("word2vec.learning_rate"))));

    let (done, pruned): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.text("status") == "done");
    assert!(!pruned.is_empty());
    for run in pruned {
        assert_eq!((run.text("status"), run.text("eval.planted")), ("pruned", ""));
        assert!(
            run.number("words") < 0.3 * done[0].number("words")
                && !sandbox.file("s", run, "vectors.bin").exists()
        );
        // Only the objective is scored on the way.
        assert!(!sandbox.text(sandbox.file("s", run, "scores.csv")).contains("eval.pairs"));
    }

    let best = done
        .iter()
        .rev()
        .max_by(|a, b| a.number("eval.planted").total_cmp(&b.number("eval.planted")))
        .unwrap();
    sandbox.vecsweep(&["run", "results/s/best.toml"]).exits(0);
    let again = &sandbox.runs("best")[0];
    assert!(
        sandbox.read(sandbox.file("best", again, "vectors.bin"))
            == sandbox.read(sandbox.file("s", best, "vectors.bin"))
    );

    let record = SearchRecord::read(&sandbox.path("results/s")).unwrap().unwrap();
    assert_eq!(
        record.space[1].values,
        SearchedValues::Range { min: 1.0, max: 4.0, log: false, integer: true }
    );
}

#[test]
fn a_search_that_is_killed_and_extended_has_the_trials_of_an_unbroken_one() {
    let unbroken = with_search();
    run(&unbroken, &["--jobs=2"]).exits(0);

    let sandbox = with_search();
    let mut command = sandbox.program(BINARY, &["run", "s.toml", "--jobs=2", "--set=search.trials=11"]);
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let eighth = sandbox.file("s", &unbroken.runs("s")[7], "manifest.json");
    wait_for("the eighth trial", || eighth.exists().then_some(()));
    runner.kill().unwrap();
    runner.wait().unwrap();
    run(&sandbox, &["--jobs=2", "--set=search.trials=11"]).exits(0);
    run(&sandbox, &["--jobs=2"]).exits(0);
    assert_eq!(history(&sandbox), history(&unbroken));

    // Drawn trials stand under any --jobs, and past a smaller budget.
    let launched = launches(&sandbox);
    run(&sandbox, &["--set=search.trials=3"]).exits(0);
    assert_eq!(history(&sandbox), history(&unbroken)[..3]);
    run(&sandbox, &["--jobs=1"]).exits(0);
    assert_eq!((history(&sandbox), launches(&sandbox)), (history(&unbroken), launched));
}

#[test]
fn two_runners_train_each_trial_once_and_force_prunes_the_same_ones() {
    let sandbox = with_search();
    // On so short a text, only a correlation tells trials apart.
    sandbox.write("pairs.tsv", vecsweep::corpus::synthetic::similarities(crate::VOCABULARY));
    let objective = ["--set=eval.similarity=pairs.tsv", "--set=search.maximize=eval.pairs"];
    let options = [&objective[..], &[RANDOM, SHORT, "--jobs=1", "--set=search.trials=9"]].concat();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| run(&sandbox, &options).exits(0));
        }
    });
    let first = history(&sandbox);
    assert!(first.iter().any(|trial| trial.contains("pruned")));
    assert_eq!(launches(&sandbox), 9);
    run(&sandbox, &[&options[..], &["--force"]].concat()).exits(0);
    assert_eq!(history(&sandbox), first);
}

#[test]
fn a_trial_is_pruned_only_if_all_its_seeds_are() {
    let sandbox = with_search();
    // These trials are so much alike that the seeds decide which runs are behind.
    let space = "space.word2vec.learning_rate = { min = 0.05, max = 0.051 }";
    let search = format!("[search]\nmaximize = 'eval.planted'\ntrials = 4\n{space}");
    sandbox.write(
        "s.toml",
        format!("extends = 'small.toml'\nword2vec.epochs = 2\nsweep.grid.seed = [1, 2]\n{search}"),
    );
    run(&sandbox, &[SHORT, "--jobs=1"]).exits(0).says(" pruned: after ").says("s: 8 done");
    let launched = launches(&sandbox);
    run(&sandbox, &[SHORT]).exits(0);
    assert_eq!(launches(&sandbox), launched);
}

#[test]
fn trials_that_are_timed_go_one_at_a_time() {
    let sandbox = clusters("kmeans.clusters = { min = 2, max = 5 }");
    for objective in ["train_s", "wall_s"] {
        run(&sandbox, &[&format!("--set=search.minimize={objective}"), "--force"]).exits(0);
        assert_eq!(column(&sandbox.runs("s"), "concurrent"), ["1"; 4]);
    }
}

#[test]
fn a_winner_that_answers_fewer_questions_is_pointed_out() {
    let sandbox = Sandbox::new();
    // The rare word is the one whose pairs a constant program gets wrong.
    sandbox.write("text", "a b c a b c d\n").write("pairs.txt", "a\tb\t9\na\tc\t5\nb\tc\t7\na\td\t10\n");
    sandbox.script("toy", r#"printf 'a 1 0\nb 2 1\nc 0 1\nd -1 0\n' >"$2""#);
    sandbox.write("site.toml", "programs.toy.command = ['./toy', '{corpus}', '{output}']");
    let search = "search = { maximize = 'eval.pairs', trials = 2, space.corpus.min_count = [1, 2] }";
    sandbox.write(
        "s.toml",
        format!("corpus.path = 'text'\neval.similarity = 'pairs.txt'\nexternal.program = 'toy'\n{search}"),
    );
    run(&sandbox, &["--site=site.toml"])
        .exits(0)
        .says("its coverage.pairs is 75.0%, and that of others up to 100.0%");
    let said = run(&sandbox, &["--site=site.toml", "--set=eval.restrict_vocab=3"]).exits(0).stderr;
    assert!(!said.contains("may have won"), "{said}");
}

#[test]
fn diverged_trials_fail_nothing_and_failed_ones_end_the_search() {
    let sandbox = with_search();
    let rates = "--set=search.space.word2vec.learning_rate=[9, 0.05]";
    run(&sandbox, &[rates, "--set=search.trials=6", "--fail-fast"]).exits(0).says("diverged");
    assert!(sandbox.text("results/s/best.toml").contains("learning_rate = 0.05"));

    run(&sandbox, &["--set=word2vec.learning_rate=9", "--set=search.trials=2"])
        .exits(1)
        .says("no trial has finished");
    assert!(!sandbox.path("results/s/best.toml").exists());

    let sandbox = clusters("kmeans.clusters = { min = 2, max = 40 }");
    run(&sandbox, &["--set=search.minimize=eval_digest"])
        .exits(1)
        .says("10 trials in a row failed or had no number");
}

#[test]
fn a_small_space_is_tried_once_without_keys_that_do_not_apply() {
    let sandbox = small();
    let space = "cluster.threads = [1, 2]\nsync.merge = ['average', 'adaptive']\nword2vec.window = [1, 2]";
    let excluded = "[[sweep.exclude]]\ncluster.threads = 2\nword2vec.window = 2";
    let search = "[search]\nminimize = 'loss'\ntime = '1h'\n[search.space]";
    sandbox.write(
        "s.toml",
        format!("extends = 'small.toml'\nword2vec.epochs = 1\n{search}\n{space}\n{excluded}"),
    );
    run(&sandbox, &[]).exits(0).says("has tried every allowed point");
    let point =
        |run: &Row| ["cluster.threads", "sync.merge", "word2vec.window"].map(|key| run.text(key)).join(" ");
    let points = sandbox.runs("s").iter().map(point).sorted().collect_vec();
    assert_eq!(points, ["1 adaptive 1", "1 adaptive 2", "2 adaptive 1", "2 average 1"]);
}

#[test]
fn seeds_repeat_each_trial_and_each_point_of_a_sweep_has_its_own_trials() {
    let sweep =
        "[sweep.grid]\nseed = [1, 2]\nkmeans.threshold = [0.0, 0.5]\n[[sweep.include]]\nkmeans.clusters = 50";
    let expect = "[[expect]]\ncolumn = 'smallest_cluster'\nmax = 15";
    let sandbox = clusters(&format!("kmeans.clusters = {{ min = 2, max = 4 }}\n{sweep}\n{expect}"));
    run(&sandbox, &[]).exits(0).says("14 done").says("3 of 3 expectations met");
    let runs = sandbox.runs("s");
    assert_eq!(column(&runs, "trial").concat(), "111122223333");
    let best = sandbox.text("results/s/best.toml");
    assert!(best.contains("clusters = 4\n") && best.contains("seed = [1, 2]"), "{best}");

    // An edited file is kept, and a plain sweep leaves no stale one.
    sandbox.write("results/s/best.toml", "# mine").write("s.toml", "kmeans.points = 'points.csv'");
    run(&sandbox, &[]).exits(0);
    assert!(
        sandbox.text("results/s/earlier/1/best.toml") == "# mine"
            && !sandbox.path("results/s/best.toml").exists()
    );
}

#[test]
fn a_budget_in_time_is_spent_once() {
    let sandbox = clusters("kmeans.clusters = { min = 2, max = 40 }");
    for _ in 0..2 {
        run(&sandbox, &["--set=search.time=1ms", RANDOM, "--jobs=1"]).exits(0).says("1 done");
    }
    run(&sandbox, &["--set=search.time=1h", RANDOM, "--set=search.trials=3"]).exits(0).says("3 done");
}

#[test]
#[cfg(feature = "mpi")]
fn all_ranks_leave_a_pruned_trial_and_another_spec_finishes_it() {
    let sandbox = with_search();
    let options =
        ["--set=cluster.ranks=2", "--set=sync.period=40k words", "--set=search.trials=9", RANDOM, "--jobs=1"];
    run(&sandbox, &options).exits(0).says(" pruned: after ");
    run(&sandbox, &[&options[..], &["--set=search.prune=false"]].concat()).exits(0).says("9 done");
}

#[test]
fn mistakes_in_a_search_are_refused_before_anything_starts() {
    let sandbox = with_search();
    for (setting, expected) in [
        ("maximize=eval.plantd", "did you mean `eval.planted`?"),
        ("trails=3", "did you mean `search.trials`?"),
        ("sampler=grid", r#"use "tpe" or "random""#),
        ("space.word2vec.windw={ min = 1, max = 2 }", "did you mean `word2vec.window`?"),
        ("space.word2vec.window={ min = 4, max = 2 }", "a `min` below its `max`"),
        ("space.word2vec.window={ min = 1.5, max = 2 }", "use a whole number from 1"),
        ("space.word2vec.window={ min = 1 }", "has no `max`"),
        ("space.word2vec.window={ low = 1, high = 2 }", "and no `low`"),
        ("space.word2vec.window=3", "use a range such as"),
        ("space.word2vec.sample={ min = 0, max = 0.1, log = true }", "a `min` above 0"),
        ("space.sync.period={ min = '1s', max = '2s' }", "use a list of choices"),
        ("space.seed=[1, 2]", "list seeds in [sweep.grid]"),
        ("space.limits.time=['1h', '2h']", "does not change what is trained"),
        ("space.sync.wire=['f32', 'bf16']", "it applies only with several ranks"),
        ("space.corpus.min_count=[1, 1000000]", "min_count"),
    ] {
        run(&sandbox, &[&format!("--set=search.{setting}")]).exits(2).says(expected);
    }
    sandbox.write("site.toml", "[slurm]");
    run(&sandbox, &["--site=site.toml"]).exits(2).says("sbatch --wrap");
    assert_eq!(run(&sandbox, &["--dry-run"]).exits(0).stdout.matches("to run").count(), 6);
    for (spec, expected) in [
        (SEARCH.replace("trials = 14", ""), "needs a budget"),
        (SEARCH.replace("trials", "minimize = 'loss'\ntrials"), "not both"),
        (format!("{SEARCH}[sweep.grid]\nword2vec.window = [1, 2]"), "both swept and searched"),
    ] {
        run(sandbox.write("s.toml", spec), &[]).exits(2).says(expected);
    }
    assert_eq!(fs::read_dir(sandbox.path("results/s")).unwrap().count(), 0);
}
