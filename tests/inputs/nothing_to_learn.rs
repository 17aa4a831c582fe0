//! Corpora that would leave a model untrained, and those that only look so.

use super::*;
use crate::common::Outcome;

const MODELS: [&str; 3] = ["word2vec", "senses", "topics"];

fn with_corpus(model: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("text", text).write("spec.toml", format!("[corpus]\npath = 'text'\n[{model}]\n"));
    sandbox
}

/// Lines of words from a vocabulary of 300, whose letters follow `first`. A comma ends every fifth word.
fn generated(first: char, letters: u32, words_a_line: usize, gap: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let letter = |rng: &mut fastrand::Rng| char::from_u32(first as u32 + rng.u32(..40)).unwrap();
    let words = (0..300).map(|_| (0..letters).map(|_| letter(&mut rng)).collect::<String>()).collect_vec();
    let mut word = |place| format!("{}{}", words[rng.usize(..300)], if place % 5 == 4 { "，" } else { "" });
    (0..6000 / words_a_line).map(|_| (0..words_a_line).map(&mut word).join(gap)).join("\n")
}

#[test]
fn a_word_on_each_line_is_refused_by_every_way_in() {
    let text = "a title\n".repeat(5) + &(0..2000).map(|n| format!("w{}\n", n % 50)).join("");
    let cause = "its lines have one token each";
    for model in MODELS {
        let sandbox = with_corpus(model, &text);
        sandbox.vecsweep(&["prepare", "spec.toml"]).exits(1).says(cause);
        sandbox.vecsweep(&["run", "spec.toml"]).exits(2).says(cause);
    }
    let sandbox = with_corpus("word2vec", &text);
    sandbox.vecsweep(&["word2vec", "-train", "text", "-output", "vectors"]).exits(1).says(cause);
    assert!(!sandbox.path("vectors").exists());
    sandbox.vecsweep(&["word2vec", "-train", "text", "-save-vocab", "counts"]).exits(0);

    let this = std::env::current_exe().unwrap();
    let library = sandbox.program(this.to_str().unwrap(), &["--ignored", "the_library_call_is_refused"]);
    assert!(Outcome::of(library).exits(0).stdout.contains("1 passed"));
}

#[test]
#[ignore = "the test above starts it in its sandbox, which has a cache of its own"]
fn the_library_call_is_refused() {
    let run =
        RunSpec::from_pairs(&vecsweep::models::CATALOG, "word2vec", &[("corpus.path", "text")]).unwrap();
    let trained = vecsweep::word_vectors(run, &vecsweep::io::Silent);
    assert_refused(trained.map_err(|error| error.to_string()), &["its lines have one token each"]);
}

#[test]
fn a_vocabulary_that_keeps_next_to_nothing_is_refused() {
    let lonely = (0..100).map(|n| format!("the rare{n}\n")).join("");
    with_corpus("word2vec", &lonely)
        .vecsweep(&["run", "spec.toml"])
        .exits(2)
        .says("keeps 50.0% of 200 tokens");
    let sandbox = with_corpus("word2vec", &("a b ".repeat(5) + &(0..20_000).join(" ")));
    sandbox.vecsweep(&["run", "spec.toml"]).exits(2).says("only 10 of 20010 tokens");
    sandbox.vecsweep(&["prepare", "spec.toml", "--set", "corpus.max_vocabulary=2"]).exits(0);
}

#[test]
fn text_without_spaces_is_refused_until_it_is_segmented() {
    let options = [("corpus.min_count", "5"), ("corpus.min_count", "1"), ("corpus.tokenize", "words")];
    for ((first, letters), option) in
        [('一', 2), ('ぁ', 3), ('ก', 5), ('ក', 6)].into_iter().cartesian_product(options)
    {
        // The longer lines pass the limit for a token.
        for words_a_line in [20, 500] {
            assert_refused(
                read(generated(first, letters, words_a_line, ""), &[option]),
                &["not divided into words"],
            );
            assert!(read(generated(first, letters, words_a_line, " "), &[option]).is_ok());
        }
    }
    let chinese = generated('一', 2, 20, "");
    with_corpus("topics", &chinese).vecsweep(&["run", "spec.toml"]).exits(2).says("not divided into words");
    // Long names that recur are tokens, and so are a few phrases among other text.
    assert!(read(generated('一', 8, 20, " "), &[("corpus.tokenize", "words")]).is_ok());
    assert!(read(chinese + &TEXT.repeat(1000), &[]).is_ok());
}

#[test]
fn prepare_and_run_show_what_is_kept() {
    for model in MODELS {
        let sandbox = with_corpus(model, &("a a b c d e f\n".repeat(5) + "one two three four five"));
        let printed = sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0).stdout;
        assert!(printed.contains("kept         87.5% of 40 tokens\nfrequent     a b c d e\n"), "{printed}");
        let planned = sandbox.vecsweep(&["run", "spec.toml", "--dry-run"]).exits(0);
        planned.says("kept 87.5% of 40 tokens; the most frequent words: a b c d e\n");
    }
}
