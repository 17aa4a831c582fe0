//! One rank: what it learns, logs and writes.

use itertools::Itertools;
use vecsweep::corpus::synthetic;
use vecsweep::vectors::Vectors;

use crate::common::{BINARY, Row, Sandbox};
use crate::small;

pub fn vectors(sandbox: &Sandbox, run: &Row) -> Vectors {
    Vectors::read(&sandbox.file("small", run, "vectors.bin")).unwrap()
}

/// The vectors must be equal but for the order of rounding.
#[track_caller]
pub fn assert_close(a: &Vectors, b: &Vectors) {
    assert_eq!(a.words(), b.words());
    let gap = std::iter::zip(a.matrix(), b.matrix()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(gap < 1e-3, "{gap}");
}

#[test]
fn the_starter_spec_runs_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.vecsweep(&["init"]).exits(0);
    let printed = sandbox.vecsweep(&["run", "experiment.toml"]).exits(0).stdout;
    assert!(printed.lines().count() >= 3, "{printed}");
    assert!(printed.lines().all(|path| sandbox.path(path).is_file()), "{printed}");
    sandbox.vecsweep(&["init"]).exits(2).says("exists already");
}

#[test]
fn init_keeps_an_odd_file_name_as_text() {
    let sandbox = Sandbox::new();
    let name = "it's \"my\" [text]\\.txt";
    sandbox.vecsweep(&["init", name]).exits(2);
    sandbox.write(name, "a b c\n".repeat(9)).vecsweep(&["init", name]).exits(0);
    assert_eq!(sandbox.run("experiment", &[])[0].number("words"), 5.0 * 27.0);
}

/// The vocabulary is larger than any automatic `sync.min_words`, so the rare words are not merged at every sync.
const TIERED: &str = r#"
corpus = { synthetic = "1M words", synthetic_vocabulary = 3000 }
word2vec = { dim = 48, window = 2, epochs = 3 }
eval.analogies = ["frequent.txt", "rare.txt"]
"#;

/// Trains one worker and then the other points of `sweep`. Gives each of those runs with its scores on frequent and on
/// rare words, as fractions of the one worker's.
pub fn against_one_worker(sweep: &[&str]) -> Vec<(Row, [f64; 2])> {
    let sandbox = Sandbox::new();
    let frequent = synthetic::analogies(3000);
    // This turns `ocean0` to `ocean5` into `ocean30` to `ocean35`, which are among the rarest 640 words.
    let rare = frequent.chars().map(|c| if c.is_ascii_digit() { format!("3{c}") } else { c.into() }).join("");
    sandbox.write("tiered.toml", TIERED).write("frequent.txt", frequent).write("rare.txt", rare);
    let runs = sandbox.run("tiered", sweep);
    let [one, others @ ..] = &runs[..] else { panic!("no runs") };
    assert!(one.number("eval.frequent") > 80.0 && one.number("eval.rare") > 15.0, "{one:?}");
    assert!(runs.iter().all(|run| run.number("words") == 3e6 && run.text("repeatable") == "true"));
    let fractions = |run: &Row| ["eval.frequent", "eval.rare"].map(|set| run.number(set) / one.number(set));
    others.iter().map(|run| (run.clone(), fractions(run))).collect()
}

/// Over several seeds and SIMD levels, the fractions were at least 0.96 and 0.74.
#[track_caller]
pub fn assert_near_one_worker((run, [frequent, rare]): &(Row, [f64; 2])) {
    assert!(*frequent > 0.9 && *rare > 0.6, "{frequent}, {rare} in {run:?}");
}

#[test]
fn threads_come_near_one_worker_with_the_adaptive_rule_and_not_with_averaging() {
    let threads = "sweep.zip.cluster.threads=[1, 2, 8, 64, 8]";
    let rules = "sweep.zip.sync.merge=['adaptive', 'adaptive', 'adaptive', 'adaptive', 'average']";
    let runs = against_one_worker(&[threads, rules]);
    let (two, _) = &runs[0];
    assert!(two.number("words_synced") < 0.9 * two.number("syncs") * two.number("vocabulary_size"));
    runs[..3].iter().for_each(assert_near_one_worker);
    let (_, averaged) = runs[3];
    assert!(averaged.iter().all(|&fraction| fraction < 0.25), "{averaged:?}");
}

#[test]
fn every_word_is_counted_and_only_threads_that_share_a_replica_do_not_repeat() {
    let sweep = ["sweep.zip.cluster.threads=[1, 3, 16, 4]", "sweep.zip.cluster.replicas=[1, 3, 16, 2]"];
    for (run, repeatable) in small().run("small", &sweep).iter().zip_eq(["true", "true", "true", "false"]) {
        assert_eq!(run.number("words"), 5.0 * 300_000.0);
        assert_eq!(run.text("repeatable"), repeatable);
        assert!(run.number("eval.planted") > 75.0, "{run:?}");
    }
}

/// Replicas that keep and merge every row are simple enough to be the oracle for the pools.
#[test]
fn pooled_rows_compute_what_kept_rows_do() {
    for merge in ["sync.merge=average", "sync.merge=adaptive"] {
        let sandbox = small();
        let every_row = [
            "cluster.threads=5",
            "sync.min_words=all",
            "sync.period=500 words",
            "corpus.synthetic=50k words",
        ];
        let sweep = ["word2vec.epochs=1", merge, "sweep.grid.sync.replica_rows=['all', 128, 0]"];
        let runs = sandbox.run("small", &[&every_row[..], &sweep].concat());
        runs[1..].iter().for_each(|run| assert_close(&vectors(&sandbox, &runs[0]), &vectors(&sandbox, run)));
    }
}

#[test]
fn the_workers_decide_the_result_and_the_cores_do_not() {
    let sandbox = small();
    let settings = ["cluster.threads=7", "sync.replica_rows=64"];
    let on_all_cores = vectors(&sandbox, &sandbox.run("small", &settings)[0]);
    let one_core = "taskset -c $(taskset -cp $$ | sed 's/.* //; s/[-,].*//')";
    sandbox.shell(&format!("{one_core} {BINARY} run small.toml --force --set {}", settings.join(" --set ")));
    assert!(vectors(&sandbox, &sandbox.runs("small")[0]).matrix() == on_all_cores.matrix());
}

#[test]
fn a_small_corpus_gets_no_more_automatic_threads_than_it_can_use() {
    let runs = small().run("small", &["cluster.threads=auto", "sweep.grid.word2vec.epochs=[1, 2]"]);
    assert_eq!(runs[0].text("threads"), "1");
    assert_eq!(runs[1].number("threads") as usize, vecsweep::cluster::usable_cores().min(2));
}

#[test]
fn the_log_has_a_row_for_each_sync_that_adds_up_to_the_run() {
    let sandbox = small();
    let run =
        &sandbox.run("small", &["sync.period=100k words", "sync.min_words=64", "sync.full_sync_at=0.3"])[0];
    let file = sandbox.file("small", run, "syncs.csv");
    let header = "run_id,sync,kind,elapsed_s,progress,words,words_per_s,mean_words_per_s,learning_rate,loss,\
                  words_synced,rows_sent,messages,bytes_sent,compute_s,wait_s,transfer_s\n";
    assert!(sandbox.text(&file).starts_with(header));
    let syncs = sandbox.csv(&file);
    let column = |name| syncs.iter().map(|row| row.number(name)).collect_vec();
    assert_eq!(column("words"), (1..=15).map(|n| n as f64 * 1e5).collect_vec());
    assert_eq!(column("words_synced")[..6], [64.0, 128.0, 64.0, 256.0, 400.0, 128.0]);
    assert_eq!([0, 4, 7, 14].map(|row| syncs[row].text("kind")), ["partial", "forced", "full", "closing"]);
    assert_eq!(column("words_synced").iter().sum::<f64>(), run.number("words_synced"));
    assert_eq!(column("learning_rate")[2], 0.04);
    assert_eq!(column("progress")[14], 1.0);
    assert_eq!(run.number("bytes_sent"), 0.0);
    assert!(column("loss")[14] < column("loss")[0]);
}

#[test]
fn the_resolved_spec_repeats_the_run_and_another_seed_does_not() {
    let sandbox = small();
    let runs = sandbox.run("small", &["cluster.threads=3", "sweep.grid.seed=[1, 2]"]);
    let vectors = |name, run| sandbox.read(sandbox.file(name, run, "vectors.bin"));
    let resolved = sandbox.text(sandbox.file("small", &runs[0], "spec.toml"));
    assert!(!resolved.contains("auto"), "{resolved}");
    let again = sandbox.write("again.toml", resolved).run("again", &[]);
    assert!(vectors("again", &again[0]) == vectors("small", &runs[0]));
    assert!(vectors("small", &runs[1]) != vectors("small", &runs[0]));
}

#[test]
fn every_format_holds_the_same_vectors() {
    let read = |format: &str, file: &str| {
        let sandbox = small();
        let run =
            &sandbox.run("small", &[&format!("output.format={format}"), "output.context_vectors=true"])[0];
        ["", "context_"]
            .map(|stem| Vectors::read(&sandbox.file("small", run, &format!("{stem}{file}"))).unwrap())
    };
    let binary = read("binary", "vectors.bin");
    assert!(binary[0].matrix() != binary[1].matrix() && (binary[0].rows(), binary[0].dim()) == (400, 24));
    for other in [read("text", "vectors.txt"), read("npy", "vectors.npy")] {
        assert!(other.iter().zip(&binary).all(|(a, b)| a.matrix() == b.matrix() && a.words() == b.words()));
    }
}

#[test]
fn a_saved_vocabulary_gives_the_same_vectors() {
    let sandbox = small();
    let counted = &sandbox.run("small", &[])[0];
    let vocabulary = sandbox.file("small", counted, "vocab.txt");
    let given = &sandbox.run("small", &[&format!("corpus.vocabulary={}", vocabulary.display())])[0];
    let vectors = |run| sandbox.read(sandbox.file("small", run, "vectors.bin"));
    assert!(vectors(counted) == vectors(given));
}

#[test]
fn scores_during_training_trace_a_curve_and_change_nothing() {
    let [plain, scored] = [small(), small()];
    let without = &plain.run("small", &["eval.during=0", "cluster.threads=2"])[0];
    let run = &scored.run("small", &["eval.during=3", "cluster.threads=2"])[0];
    let curve = scored.csv(scored.file("small", run, "scores.csv"));
    let quarters = curve.iter().map(|row| (row.number("progress") * 4.0).round());
    assert_eq!(quarters.collect_vec(), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(curve[3].text("eval.planted"), run.text("eval.planted"));
    let vectors = |sandbox: &Sandbox, run| sandbox.read(sandbox.file("small", run, "vectors.bin"));
    assert!(vectors(&plain, without) == vectors(&scored, run));
}

#[test]
fn divergence_ends_a_run_early_and_saves_no_vectors() {
    let sandbox = small();
    let outcome =
        sandbox.vecsweep(&["run", "small.toml", "--set", "sweep.grid.word2vec.learning_rate=[5, 0.05]"]);
    outcome.exits(1).says("Lower word2vec.learning_rate, now 5");
    let runs = sandbox.runs("small");
    assert_eq!(runs.iter().map(|run| run.text("status")).collect_vec(), ["diverged", "done"]);
    assert!(!sandbox.file("small", &runs[0], "vectors.bin").exists());
    let syncs = sandbox.csv(sandbox.file("small", &runs[0], "syncs.csv"));
    assert!(syncs.last().unwrap().number("progress") < 0.1);
}

/// Lines like shopping histories: a few items are very common, and an item is often bought many times in a row.
fn histories(longest_run: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut run = || {
        let item = (300.0 * random.f64().powi(3)) as u32;
        format!("item{item} ").repeat(random.usize(1..=longest_run))
    };
    (0..20).map(|_| (0..400 / longest_run).map(|_| run()).join("")).join("\n")
}

#[test]
fn defaults_learn_from_wide_windows_and_from_words_that_repeat() {
    for longest_run in [1, 30] {
        let sandbox = small();
        sandbox.write("items.txt", histories(longest_run));
        let settings =
            ["corpus.path=items.txt", "word2vec.sample=0", "word2vec.epochs=2", "eval.analogies=[]"];
        for run in sandbox
            .run("small", &[&settings[..], &["sweep.grid.word2vec.window=[5, 15, 120, 1000]"]].concat())
        {
            assert!(run.number("loss") < 3.0, "{run:?}");
        }
    }
}

#[test]
fn pword2vec_s_defaults_last_hundreds_of_epochs_on_a_small_corpus() {
    let sandbox = Sandbox::new();
    sandbox.write("items.txt", histories(30));
    sandbox.vecsweep(&["word2vec", "-train", "items.txt", "-output", "items.vec", "-iter", "400"]).exits(0);
    let vectors = Vectors::read(&sandbox.path("items.vec")).unwrap();
    assert!(vectors.matrix().iter().all(|value| value.abs() < 4.0));
}

#[test]
fn a_model_too_large_for_memory_is_refused_before_it_is_allocated() {
    let sandbox = small();
    let settings = [
        "word2vec.dim=16384",
        "corpus.synthetic_vocabulary=100000",
        "corpus.min_count=1",
        "cluster.threads=512",
        "sync.replica_rows=all",
    ];
    let arguments =
        ["run", "small.toml"].into_iter().chain(settings.into_iter().flat_map(|setting| ["--set", setting]));
    sandbox.vecsweep(&arguments.collect_vec()).exits(1).says("lower sync.replica_rows");
}

#[test]
fn near_takes_an_experiment_s_only_run_and_answers_the_words_that_it_knows() {
    let sandbox = small();
    let run = &sandbox.run("small", &[])[0];
    let vectors = Vectors::read(&sandbox.file("small", run, "vectors.bin")).unwrap();
    let near = || sandbox.vecsweep(&["near", "results/small", "unheard", &vectors.words()[0], "--top", "3"]);
    let answer = near().exits(1).says("\"unheard\" is not among").stdout;
    assert_eq!(answer.lines().filter(|line| line.contains(&vectors.words()[0])).count(), 3, "{answer}");

    sandbox.run("small", &["sweep.grid.seed=[1, 2]"]);
    near().exits(1).says("has 2 runs").says(&format!("results/small/{}  seed=1", run.text("run_id")));
}
