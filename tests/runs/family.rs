//! CBOW, hierarchical softmax and subwords in every combination, and the windows that they take.

use itertools::{Itertools, iproduct};

use crate::common::Sandbox;
use crate::every_model::assert_resumes;
use crate::small;
use crate::training::{assert_close, vectors};

/// The settings of each kind of model.
fn kinds() -> impl Iterator<Item = [&'static str; 3]> {
    iproduct!(
        ["word2vec.architecture=skipgram", "word2vec.architecture=cbow"],
        ["word2vec.objective=negative", "word2vec.objective=hierarchical"],
        ["word2vec.subwords=[]", "word2vec.subwords=[3, 5]"]
    )
    .map(Into::into)
}

#[test]
fn every_kind_learns_on_one_thread_and_on_many() {
    let sandbox = small();
    sandbox.write("pairs.txt", vecsweep::corpus::synthetic::similarities(crate::VOCABULARY));
    let mut ids = Vec::new();
    for kind in kinds() {
        for run in sandbox.run(
            "small",
            &[
                &kind[..],
                &["word2vec.epochs=3", "eval.similarity=pairs.txt", "sweep.grid.cluster.threads=[1, 8]"],
            ]
            .concat(),
        ) {
            assert!(run.number("eval.pairs") > 70.0, "{kind:?}: {}", run.text("eval.pairs"));
            ids.push(run.text("run_id").to_owned());
        }
    }
    assert!(ids.iter().all_unique());
}

#[test]
fn each_input_and_objective_resumes_to_the_same_bytes() {
    // These are subwords alone, CBOW alone, and both with hierarchical softmax.
    for kind in kinds().skip(1).step_by(3) {
        let options =
            [&kind[..], &["word2vec.epochs=3", "sync.placement=sharded", "sync.replica_rows=128"]].concat();
        assert_resumes(small, "small", &options, 8, &["vectors.bin"], "loss");
    }
}

/// Replicas that keep and merge every row are the oracle for the rows that are copied when they are needed.
#[test]
fn pooled_rows_compute_what_kept_rows_do_in_every_kind() {
    for kind in kinds().skip(1) {
        let sandbox = small();
        let every_row = ["cluster.threads=3", "sync.min_words=all", "sync.period=500 words"];
        let sweep =
            ["corpus.synthetic=20k words", "word2vec.epochs=1", "sweep.grid.sync.replica_rows=['all', 64]"];
        let runs = sandbox.run("small", &[&kind[..], &every_row, &sweep].concat());
        assert_close(&vectors(&sandbox, &runs[0]), &vectors(&sandbox, &runs[1]));
    }
}

#[test]
fn no_kind_diverges_on_words_that_repeat_or_that_share_their_ngrams() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut run = |_| format!("catalogue_item_{} ", random.u32(..30)).repeat(random.usize(1..60));
    sandbox.write("runs.txt", (0..150).map(&mut run).join(""));
    let id = |n: usize| {
        format!("catalogue_item_{:05}{}", n / 100 % 20 * 10 + random.usize(..10), [" ", "\n"][n % 100 / 99])
    };
    sandbox.write("ids.txt", (0..10_000).map(id).join(""));
    sandbox.write("runs.toml", "corpus.path = 'runs.txt'\nword2vec = { dim = 16, sample = 0, epochs = 4 }");
    for kind in kinds() {
        let runs = sandbox.run(
            "runs",
            &[
                &kind[..],
                &["sweep.grid.word2vec.window=[5, 60]", "sweep.grid.corpus.path=['runs.txt', 'ids.txt']"],
            ]
            .concat(),
        );
        assert!(runs.iter().all(|run| run.text("status") == "done"), "{kind:?}");
    }
}

#[test]
fn each_kind_has_its_own_default_rate_which_is_no_part_of_the_id() {
    let sandbox = small();
    let cbow = ["corpus.synthetic=20k words", "word2vec.architecture=cbow"];
    let by_default = &sandbox.run("small", &cbow)[0];
    assert_eq!(by_default.number("word2vec.learning_rate"), 0.07);
    let runs =
        sandbox.run("small", &[&cbow[..], &["sweep.grid.word2vec.learning_rate=[0.07, 0.05]"]].concat());
    assert_eq!(
        runs.iter().map(|run| run.text("run_id") == by_default.text("run_id")).collect_vec(),
        [true, false]
    );
}

#[test]
fn the_window_all_is_the_whole_line_and_refuses_an_endless_one() {
    let sandbox = Sandbox::new();
    // Only the first and the last word of a line tell its subject.
    let mut random = fastrand::Rng::with_seed(1);
    let line = |n: usize| {
        let filler = (0..random.usize(6..13)).map(|_| format!("x{} ", random.u8(..20))).join("");
        format!("s{0}a{1} {filler}s{0}b{2}\n", n % 6, n / 6 % 3, n / 18 % 3)
    };
    sandbox.write("ends.txt", (0..3000).map(line).join(""));
    sandbox.write("ends.toml", "corpus.path = 'ends.txt'\nword2vec = { dim = 16, sample = 0 }");
    let grouped = sandbox.run("ends", &["sweep.grid.word2vec.window=['all', 5]"]).into_iter().map(|run| {
        let vectors = vecsweep::vectors::Vectors::read(&sandbox.file("ends", &run, "vectors.bin")).unwrap();
        let subject = |row: usize| &vectors.words()[row][..2];
        (20..vectors.rows())
            .filter(|&row| subject(vectors.nearest(&[row], &[], 1)[0].row) == subject(row))
            .count()
    });
    let [all, five] = grouped.collect_array().unwrap();
    assert!(all == 36 && five < 20, "{all} and {five} of 36");

    sandbox.write("ends.txt", "a b c ".repeat(4000));
    let too_long = sandbox.vecsweep(&["run", "ends.toml", "--set=word2vec.window=all"]);
    too_long.exits(2).says("the corpus has one of 12000");
}

#[test]
fn settings_that_cannot_hold_are_refused() {
    let sandbox = small();
    sandbox.write("senses.toml", "corpus.synthetic = '10k words'\n[senses]");
    for (spec, options, cause) in [
        ("small.toml", &["word2vec.subwords=3"][..], "such as [3, 6]"),
        ("small.toml", &["word2vec.subwords=[6, 3]"], "such as [3, 6]"),
        (
            "small.toml",
            &["word2vec.objective=hierarchical", "output.context_vectors=true"],
            "no context vectors",
        ),
        ("senses.toml", &["output.format=fasttext"], "cannot write a fastText model"),
    ] {
        let options = options.iter().flat_map(|option| ["--set", option]);
        sandbox.vecsweep(&["run", spec].into_iter().chain(options).collect_vec()).exits(2).says(cause);
    }
}

#[test]
fn word2vec_c_s_flags_choose_the_kind() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    sandbox.write("text.txt", (0..5000).map(|_| format!("w{}", random.u8(..50))).join(" "));
    sandbox.write(
        "flags.toml",
        "corpus.path = 'text.txt'\ncluster.threads = 1\nword2vec = { dim = 8, batch_size = 11 }",
    );
    let common = "word2vec -train text.txt -output out.bin -binary 1 -size 8 -threads 1";
    let command = |flags: &str| sandbox.vecsweep(&format!("{common} {flags}").split(' ').collect_vec());
    for (flags, setting) in [
        ("-cbow 1 -hs 0", "word2vec.architecture=cbow"),
        ("-hs 1 -negative 0", "word2vec.objective=hierarchical"),
    ] {
        command(flags).exits(0);
        let run = &sandbox.run("flags", &[setting])[0];
        assert!(
            sandbox.read("out.bin") == sandbox.read(sandbox.file("flags", run, "vectors.bin")),
            "{flags}"
        );
    }
    command("-hs 1 -negative 5").exits(2).says("one objective");
}

#[test]
fn the_batch_size_does_not_change_cbow() {
    let sandbox = small();
    let cbow = ["corpus.synthetic=20k words", "word2vec.architecture=cbow", "word2vec.learning_rate=0.2"];
    let runs = sandbox.run(
        "small",
        &[&cbow[..], &["word2vec.sample=0", "sweep.grid.word2vec.batch_size=[1, 10]"]].concat(),
    );
    assert!(vectors(&sandbox, &runs[0]).matrix() == vectors(&sandbox, &runs[1]).matrix());
}
