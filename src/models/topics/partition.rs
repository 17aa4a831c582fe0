//! Partitions the documents among the workers, and checks that their counts fit 32 bits.

use anyhow::{Result, ensure};
use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;
use serde_json::json;

use super::csv_output::DocumentTable;
use super::document::{TopicDocument, documents};
use super::settings::TopicsSettings;
use crate::corpus::Corpus;
use crate::worker::Job;

/// With this limit, any count of a word or of a rank, and any change of it, fits 32 bits.
const MAX_TOKENS: u64 = i32::MAX as u64;

pub struct Partition<'a> {
    /// The documents of each of this rank's threads.
    pub own: Vec<Vec<TopicDocument<'a>>>,
    /// Each word's trained tokens, over all ranks.
    pub frequencies: Vec<u64>,
    /// The most tokens that any restaurant of a document, or dish of a topic, could have.
    pub largest_count: u64,
}

pub fn partition<'a>(job: &mut Job, corpus: &'a Corpus, settings: &TopicsSettings) -> Result<Partition<'a>> {
    let cluster = job.cluster;
    let documents = documents(corpus.documents(), settings);
    let mut frequencies = vec![0; corpus.vocabulary().len()];
    for term in documents.clone().flat_map(|document| document.trained().terms()) {
        frequencies[term.word as usize] += u64::from(term.count);
    }
    let total = frequencies.iter().sum();
    ensure!(total > 0, "only held-out documents have words to train on; set topics.holdout = 0");
    if let Some(word) = frequencies.iter().position(|&frequency| frequency > MAX_TOKENS) {
        let word = corpus.vocabulary().word(word);
        anyhow::bail!("{word:?} has more than {MAX_TOKENS} tokens; drop it with corpus.stop_words");
    }

    let mut own = vec![Vec::new(); job.threads];
    let mut loads = vec![0; cluster.size()];
    let mut count = 0u64;
    let mut next_worker = partitioner(total, cluster.size() * job.threads);
    let mut largest_count = frequencies.iter().copied().max().unwrap_or(1);
    for document in documents {
        let size = document.trained().size();
        let worker = next_worker(size);
        loads[worker / job.threads] += size;
        count += 1;
        largest_count = largest_count.max(size);
        if worker / job.threads == cluster.rank() {
            own[worker % job.threads].push(document);
        }
    }
    let (least, most) = loads.iter().copied().minmax().into_option().expect("there is a rank");
    let remedy = "use more ranks and hosts, or set topics.binary";
    ensure!(most <= MAX_TOKENS, "a rank cannot hold {} tokens; {remedy}", HumanCount(most));
    let table = HumanBytes(count * settings.topics as u64 * DocumentTable::BYTES_PER_SHARE);
    if settings.top_topics.is_none() && table.0 > 1 << 30 {
        job.note(format!("warning: document-topics.csv will take {table}; topics.top_topics shrinks it"));
    }
    let imbalance = most as f64 * cluster.size() as f64 / total as f64;
    job.add_results(json!({ "documents": count, "imbalance": imbalance }));
    if cluster.size() > 1 {
        let (least, most) = (HumanCount(least), HumanCount(most));
        job.note(format!("ranks hold {least} to {most} tokens; the most is {imbalance:.3} of the mean"));
    }
    Ok(Partition { own, frequencies, largest_count })
}

/// Gives each document, in order, to the worker whose equal share of all tokens holds the document's middle.
fn partitioner(total: u64, workers: usize) -> impl FnMut(u64) -> usize {
    let mut before = 0;
    move |size| {
        let twice_middle = 2 * u128::from(before) + u128::from(size);
        before += size;
        ((twice_middle * workers as u128 / (2 * u128::from(total))) as usize).min(workers - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_worker_is_a_whole_document_from_its_share(
            sizes in prop::collection::vec(prop_oneof![0..4u64, 0..1u64 << 40], 0..40),
            workers in 1..50usize,
        ) {
            let sizes = [&sizes[..], &[1]].concat();
            let total = sizes.iter().sum();
            let owners: Vec<_> = sizes.iter().copied().map(partitioner(total, workers)).collect();
            prop_assert!(owners.is_sorted());
            let mut loads = vec![0; workers];
            owners.iter().zip(&sizes).for_each(|(&owner, size)| loads[owner] += size);
            let largest = *sizes.iter().max().unwrap();
            prop_assert!(loads.iter().all(|load| load.abs_diff(total / workers as u64) <= largest));
        }
    }
}
