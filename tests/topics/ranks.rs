//! Several ranks: their agreement, and repeating or resuming a run.

use std::process::Stdio;

use itertools::Itertools;

use crate::common::{BINARY, Row, Sandbox, wait_for};
use crate::{column, planted, sandbox, table, word_counts};

fn outputs(sandbox: &Sandbox, run: &Row) -> [Vec<u8>; 3] {
    ["model.json", "document-topics.csv", "topics.csv"].map(|name| sandbox.read(sandbox.file("t", run, name)))
}

#[test]
fn ranks_agree_on_the_counts_and_match_one_rank() {
    let corpus = planted(610);
    let sandbox = sandbox(&corpus);
    let alone = sandbox.run("t", &["topics.sweeps=100"]).remove(0);
    let run = &sandbox.run("t", &["topics.sweeps=100", "cluster.ranks=3", "cluster.threads=2"])[0];
    assert!((run.number("perplexity") / alone.number("perplexity") - 1.0).abs() < 0.02);
    assert!(run.number("imbalance") < 1.01 && run.number("bytes_sent") > 0.0);
    assert_eq!(word_counts(&sandbox, run), word_counts(&sandbox, &alone));

    // Rank 0's copy of the topics must hold just what all ranks' documents do.
    let documents = table(&sandbox, run, "document-topics.csv");
    assert!(documents.iter().map(|row| row.number("line") as usize).eq(1..=610));
    for topic in table(&sandbox, run, "topics.csv") {
        let trained = documents.iter().filter(|row| row.text("trained") == "true");
        let tokens: f64 =
            trained.map(|row| 40.0 * row.number(&format!("topic_{}", topic.text("topic")))).sum();
        assert!((tokens / topic.number("tokens") - 1.0).abs() < 0.02, "{tokens} in {topic:?}");
    }
}

#[test]
fn ranks_may_have_no_documents() {
    let sandbox = sandbox("k\ta b c d e ||| C=1\nl\tx b c d y ||| C=1\nm\ta b c d e ||| C=10");
    let run = &sandbox.run("t", &["cluster.ranks=4", "corpus.format=contexts", "topics.backoff=simple"])[0];
    assert_eq!(column(&table(&sandbox, run, "document-topics.csv"), "key"), ["k", "l", "m"]);
    assert_eq!(word_counts(&sandbox, run).iter().map(|word| word.1).collect_vec(), [11, 1]);
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    // Every sweep after the first 100 is a sample, so the checkpoint has sums and fitted hyperparameters in it.
    let options = [
        "cluster.ranks=2",
        "cluster.threads=2",
        "topics.sweeps=400",
        "topics.warm_up=0",
        "topics.samples=300",
    ];
    let (whole, killed) = (sandbox(planted(300)), sandbox(planted(300)));
    let run = &whole.run("t", &options)[0];

    let settings = options.iter().chain(&["checkpoint.every=0.01s"]).flat_map(|option| ["--set", option]);
    let mut command = killed.program(BINARY, &["run", "t.toml"].into_iter().chain(settings).collect_vec());
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("a late checkpoint", || {
        let checkpoint = std::fs::read(killed.file("t", run, "checkpoint.bin")).ok()?;
        let header: serde_json::Value =
            serde_json::from_slice(checkpoint.split(|&byte| byte == b'\n').nth(1)?).ok()?;
        (header["state"]["sweeps"].as_u64()? > 120).then_some(())
    });
    runner.kill().unwrap();
    runner.wait().unwrap();

    let resumed = &killed.run("t", &options)[0];
    assert!(killed.text(killed.file("t", run, "log.txt")).contains("resuming after sync"));
    assert!(outputs(&killed, resumed) == outputs(&whole, run));
    let likelihoods = |sandbox| column(&table(sandbox, run, "syncs.csv"), "log_likelihood").join(" ");
    assert_eq!(likelihoods(&killed), likelihoods(&whole));
    assert_eq!(resumed.text("repeatable"), "true");
}
