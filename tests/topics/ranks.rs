//! Several ranks: their agreement.

use itertools::Itertools;

use crate::{column, planted, sandbox, table, word_counts};

#[test]
fn ranks_agree_on_the_counts_and_match_one_rank() {
    let sandbox = sandbox(planted(610));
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
