//! Phrases, from the spec to the commands that read new text. `src/corpus/phrases/` has the naive oracle.

use super::*;

const SPEC: &str =
    "[corpus]\npath = 'text'\nmin_count = 1\nphrases = 2\nphrase_min_count = 5\nphrase_threshold = 2\n";

/// The three words of the name are the only ones that recur.
fn text() -> String {
    (0..20).map(|line| format!("a{line} new york city b{line} c{line}\n")).join("")
}

fn sandbox(model: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("text", text()).write("s.toml", format!("{SPEC}{model}"));
    sandbox
}

#[test]
fn a_run_saves_the_phrases_and_its_vocabulary_has_them() {
    let sandbox = sandbox("[word2vec]\ndim = 4\nepochs = 1");
    assert!(sandbox.vecsweep(&["prepare", "s.toml"]).exits(0).stdout.contains("\nphrases      3\n"));
    let run = &sandbox.run("s", &[])[0];
    // The first pass has 63 words and 62 pairs, and the second 62 and 61.
    let expected = "pass first second count score\n1 new york 20 4.6875\n1 york city 20 4.6875\n\
        2 new_york city 20 4.6125\n";
    assert_eq!(sandbox.text(sandbox.file("s", run, "phrases.txt")), expected);
    assert!(
        sandbox.text(sandbox.file("s", run, "vocab.txt")).starts_with("</s> 20\nnew_york_city 20\na0 1\n")
    );

    let plain = &sandbox.run("s", &["corpus.phrases=0"])[0];
    assert!(!sandbox.file("s", plain, "phrases.txt").exists());
    assert!(sandbox.text(sandbox.file("s", plain, "vocab.txt")).starts_with("</s> 20\ncity 20\n"));
}

#[test]
fn each_setting_has_its_own_cache_entry() {
    let sandbox = sandbox("");
    let first_line = |pairs: &[(&str, &str)]| {
        let pairs = [&[("corpus.phrases", "2"), ("corpus.phrase_min_count", "5")], pairs].concat();
        lines(&sandbox.prepare(&["text"], &pairs).unwrap()).next().unwrap().join(" ")
    };
    let npmi = ("corpus.phrase_score", "npmi");
    assert_eq!(first_line(&[]), "a0 new york city b0 c0");
    assert_eq!(first_line(&[("corpus.phrase_threshold", "[2, 5]")]), "a0 new_york city b0 c0");
    assert_eq!(first_line(&[npmi]), "a0 new_york_city b0 c0");
    assert_eq!(first_line(&[npmi, ("corpus.phrase_min_count", "21")]), "a0 new york city b0 c0");
}

#[test]
fn label_joins_new_text_as_the_corpus_was() {
    let sandbox = sandbox("[senses]\ndim = 4\nepochs = 1\nsenses = 1");
    let run = &sandbox.run("s", &[])[0];
    sandbox.write("new", "to new york city or york city\nnew\nyork\n");
    let label = || sandbox.vecsweep(&["label", "results/s", "new"]);
    assert_eq!(label().exits(0).stdout, "to new_york_city or york_city\nnew\nyork\n");
    std::fs::remove_file(sandbox.file("s", run, "phrases.txt")).unwrap();
    label().exits(1).says("phrases.txt");
}

#[test]
fn topics_are_trained_and_inferred_with_phrases() {
    let sandbox = sandbox("[topics]\ntopics = 2\nsweeps = 5");
    let run = &sandbox.run("s", &[])[0];
    assert!(sandbox.text(sandbox.file("s", run, "topic-words.csv")).contains(",new_york_city,"));
    assert!(sandbox.text(sandbox.file("s", run, "document-topics.csv")).contains("\n1,4,"));
    let inferred = sandbox.write("new", "new york city\n").vecsweep(&["infer", "results/s", "new"]).exits(0);
    assert!(inferred.stdout.contains("\n1,1,false,"), "{}", inferred.stdout);
}

#[test]
fn a_phrase_is_no_longer_than_a_token_may_be() {
    let pairs = [("corpus.phrases", "1"), ("corpus.phrase_score", "npmi")];
    let line = |length| format!("{} b\n", "a".repeat(length));
    assert_eq!(read(line(998), &pairs).unwrap(), line(998).replace(' ', "_"));
    assert_eq!(read(line(999), &pairs).unwrap(), line(999));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let sandbox = sandbox("[topics]");
    for (setting, cause) in [
        ("corpus.phrase_score=npmi", "must be below 1 for NPMI"),
        ("corpus.phrase_threshold=0", "must be above 0"),
        ("corpus.format=ldac", "needs the words in order"),
    ] {
        sandbox.vecsweep(&["run", "s.toml", "--set", setting]).exits(2).says(cause);
    }
}
