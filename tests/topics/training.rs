//! What is learned, scored and written, also after a kill.

use itertools::Itertools;

use crate::common::{BINARY, Outcome, Row, Sandbox};
use crate::every_model::{assert_report_falls, assert_resumes};
use crate::memory::assert_memory_is_stated;
use crate::{PLANTED_TOPICS, column, planted, sandbox, table};

fn infer(sandbox: &Sandbox, run: &Row, file: &str) -> Vec<Row> {
    let folder = sandbox.file("t", run, "");
    let printed = sandbox.vecsweep(&["infer", folder.to_str().unwrap(), file]).exits(0).stdout;
    sandbox.write("inferred.csv", printed).csv("inferred.csv")
}

#[test]
fn planted_topics_are_recovered() {
    let sandbox = sandbox(planted(610));
    for options in [
        ["cluster.threads=2", "topics.backoff=background"],
        ["topics.hierarchical=false", "topics.backoff=none"],
    ] {
        let run = &sandbox.run("t", &[&options[..], &["topics.sweeps=150"]].concat())[0];
        let topics = table(&sandbox, run, "topics.csv");
        let planted_topic = |word: &str| word[..1].parse::<usize>().unwrap();
        let source = |words: &str| words.split(' ').map(planted_topic).all_equal_value().expect(words);
        let sources = column(&topics, "words").into_iter().map(source).collect_vec();
        assert!(sources.iter().all_unique());

        for (number, row) in table(&sandbox, run, "document-topics.csv").iter().enumerate() {
            assert_eq!(sources[row.number("topic") as usize], number % PLANTED_TOPICS);
            assert_eq!(row.text("trained") == "false", number % 10 == 9);
            let shares = (0..PLANTED_TOPICS).map(|topic| row.number(&format!("topic_{topic}"))).collect_vec();
            assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-4);
            assert!((shares[row.number("topic") as usize] - 0.75).abs() < 0.1, "{row:?}");
        }
        // The true model's is 12 / (0.75^0.75 * 0.25^0.25) = 21.1, and guessing gives 72.
        assert!((20.5..23.5).contains(&run.number("perplexity")), "{run:?}");
        assert!((20.5..23.5).contains(&run.number("loss").exp()), "{run:?}");

        let sweeps = table(&sandbox, run, "syncs.csv");
        assert_eq!((sweeps.len(), run.number("words")), (150, 150.0 * 549.0 * 40.0));
        assert!(sweeps[0].number("log_likelihood") < sweeps[149].number("log_likelihood"));
        assert_ne!(sweeps[0].text("topic_discount"), sweeps[149].text("topic_discount"));
    }
}

#[test]
fn inference_gives_a_held_out_document_its_row_again() {
    let corpus = planted(30);
    let sandbox = sandbox(&corpus);
    let run = &sandbox.run("t", &["corpus.tokenize=words"])[0];
    let shouted = corpus.lines().nth(9).unwrap().to_uppercase().replace(' ', ", unheard ");
    sandbox.write("new.txt", format!("\n{shouted}\nnothing known"));
    let mut rows = infer(&sandbox, run, "new.txt");
    assert_eq!(column(&rows, "line"), ["2", "3"]);
    assert_eq!(rows[1].text("tokens"), "0");
    assert!(rows[1].0.iter().all(|(column, cell)| column.contains("topic") == cell.is_empty()), "{rows:?}");
    rows[0].0.insert("line".into(), "10".into());
    assert_eq!(rows[0].0, table(&sandbox, run, "document-topics.csv")[9].0);

    sandbox.vecsweep(&["infer", "results", "new.txt"]).exits(2).says("not a [topics] or [word2vec] run");
}

#[test]
fn infer_takes_only_the_settings_that_it_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("t.toml", "corpus.synthetic = '5k words'\ntopics = { topics = 3, sweeps = 2 }");
    let folder = sandbox.file("t", &sandbox.run("t", &[])[0], "");
    sandbox.write("new.txt", b"caf\xe9");
    let infer = |option| sandbox.vecsweep(&["infer", folder.to_str().unwrap(), "new.txt", "--set", option]);
    assert_eq!(infer("corpus.encoding=latin1").exits(0).stdout.lines().count(), 2);
    let refused =
        ["topics.topics=9", "corpus.min_count=1", "seed=2", "senses.window=2", "sweep.grid.seed=[1]"];
    for option in refused {
        infer(option).exits(2).says(option).says("does not apply").says("topics.top_topics");
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes_with_either_sampler() {
    // Every sweep after the first 50 is a sample, so the checkpoint has sums and fitted hyperparameters in it.
    for topics in ["topics.topics=6", "topics.topics=200"] {
        let options = [topics, "topics.sweeps=200", "topics.warm_up=0", "topics.samples=150"];
        let files = ["model.json", "document-topics.csv", "topics.csv"];
        assert_resumes(|| sandbox(planted(600)), "t", &options, 70, &files, "log_likelihood");
    }
}

#[test]
fn the_report_shows_that_enough_topics_predict_better() {
    assert_report_falls(&sandbox(planted(200)), "t", "topics.topics", [2, 6], "perplexity");
}

#[test]
fn a_document_may_be_too_long_for_the_dense_sampler() {
    for tokens in [65_535, 65_536] {
        let sandbox = sandbox(format!("1 7:{tokens}"));
        let run = &sandbox.run("t", &["corpus.format=ldac", "topics.topics=1", "topics.sweeps=2"])[0];
        assert_eq!(table(&sandbox, run, "topics.csv")[0].number("tokens"), f64::from(tokens));
        assert!(run.number("loss").abs() < 1e-4, "{run:?}");
    }
}

#[test]
fn top_topics_are_the_largest_columns() {
    let sandbox = sandbox(planted(20));
    let [all, top] = [&[][..], &["topics.top_topics=2"]]
        .map(|options| table(&sandbox, &sandbox.run("t", options)[0], "document-topics.csv"));
    for (all, top) in all.iter().zip_eq(&top) {
        let share = |topic: &str| all.text(&format!("topic_{topic}"));
        let largest = (0..PLANTED_TOPICS).map(|topic| share(&topic.to_string())).sorted().rev();
        for (place, largest) in (1..=2).zip(largest) {
            let [topic, listed] = ["topic", "share"].map(|name| top.text(&format!("top{place}_{name}")));
            assert_eq!([share(topic), listed], [largest; 2]);
        }
    }
}

#[test]
fn coherence_is_npmi_by_documents() {
    let sandbox = sandbox("a b\na b a\na\nc\n");
    let run = &sandbox.run("t", &["topics.topics=1", "topics.holdout=0"])[0];
    let a_with_b = (0.5f64 / (0.75 * 0.5)).ln() / -0.5f64.ln();
    assert!((run.number("coherence") - (a_with_b - 2.0) / 3.0).abs() < 1e-6);
    assert_eq!(run.text("perplexity"), "");
}

#[test]
fn words_stay_text_in_tables_and_in_the_report() {
    let sandbox = sandbox("=1+1 =1+1 =1+1 <script>\n");
    let run = &sandbox.run("t", &["topics.topics=1", "topics.sweeps=1"])[0];
    assert_eq!(column(&table(&sandbox, run, "topic-words.csv"), "word"), ["'=1+1", "<script>"]);
    assert_eq!(column(&table(&sandbox, run, "topics.csv"), "words"), ["'=1+1 <script>"]);
    sandbox.vecsweep(&["report", "results"]).exits(0);
    assert!(sandbox.text("results/t/report.html").contains(">=1+1 &lt;script&gt;<"));
}

#[test]
fn the_stated_memory_is_near_the_peak_with_either_sampler() {
    let corpus = planted(30_000);
    for topics in ["topics.topics=150", "topics.topics=400"] {
        let options = [topics, "topics.sweeps=4", "topics.warm_up=0", "topics.top_topics=1"];
        assert_memory_is_stated(&sandbox(&corpus), &sandbox("a b"), "t", &options);
    }
}

#[test]
fn too_many_topics_for_the_memory_are_refused_before_training() {
    // The sums of these samples would take a terabyte. The limit only guards a machine that has one.
    let sandbox = sandbox((0..500_000).map(|word| format!("1 {word}:4000\n")).join(""));
    let options = "corpus.format=ldac topics.topics=65535 topics.sweeps=100000 topics.samples=10000";
    let sets = options.split(' ').join(" --set ");
    let script = format!("ulimit -v 16000000; exec \"$0\" run t.toml --set {sets}");
    let outcome = Outcome::of(sandbox.program("sh", &["-c", &script, BINARY]));
    outcome.exits(1).says("the run needs").says("lower topics.topics");
}
