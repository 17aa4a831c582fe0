//! An estimate of a rank's peak memory, made before the chain is built.
//!
//! Most of it is lists of dishes, whose lengths depend on where the chain goes. They are taken to be as long as
//! random topics would make them, which is how the chain starts.

use super::backoff::BackoffTree;
use super::counts::Change;
use super::csv_output::DocumentTable;
use super::dense;
use super::document::TopicDocument;
use super::partition::Partition;
use super::results::BATCH;
use super::seating::Dish;
use super::settings::TopicsSettings;
use crate::corpus::Term;
use crate::math::padded::CacheLine;

pub const REMEDY: &str = "lower topics.topics or topics.samples, use more hosts, or set topics.binary";

/// Lists have spare room, and a checkpoint copies them, but they also shrink as the chain settles. The factor is
/// fitted to runs on real text.
const BYTES_PER_DISH: f64 = 1.7 * size_of::<Dish>() as f64;
/// A token's document and topic, and its topic again in a checkpoint.
const BYTES_PER_TOKEN: u64 = 8;
/// A document's record in the corpus, two copies of its `TopicDocument`, and the headers of its lists.
const BYTES_PER_DOCUMENT: f64 = 290.0;
/// A word's text, its node, its row and the headers of its lists.
const BYTES_PER_NODE: f64 = 250.0;
/// A thread's entry for each word that its documents have.
const BYTES_PER_SHARD_WORD: f64 = 32.0;
/// A thread's totals and the weights of up to eight words, for each level.
const BYTES_PER_THREAD_TOPIC: f64 = 220.0;
/// The counts for coherence, as numbers and as a message. A rank has its own and those of every rank.
const BYTES_PER_COHERENCE: f64 = 1100.0;

pub fn peak_bytes(
    settings: &TopicsSettings,
    partition: &Partition,
    tree: &BackoffTree,
    samples: u64,
    ranks: usize,
) -> u64 {
    let topics = settings.topics as f64;
    let levels = tree.levels as f64;
    let mut bytes = tree.nodes.len() as f64 * BYTES_PER_NODE;

    let of_words = |samples| partition.frequencies.iter().map(move |&tokens| dishes(topics, tokens, samples));
    let word_dishes: f64 = of_words(1).sum();
    bytes += levels * (word_dishes + of_words(samples).sum::<f64>()) * BYTES_PER_DISH;
    if ranks > 1 {
        // Any dish may change in a stage.
        bytes += levels * word_dishes * size_of::<Change>() as f64;
    }

    for documents in &partition.own {
        bytes += shard_bytes(settings.topics, documents, tree, samples);
        bytes += levels * topics * BYTES_PER_THREAD_TOPIC;
    }

    let documents: usize = partition.own.iter().map(Vec::len).sum();
    let shares = settings.top_topics.map_or(settings.topics, |top| 2 * top.min(settings.topics));
    bytes += (documents.min(BATCH) * shares) as f64 * DocumentTable::BYTES_PER_SHARE as f64;
    bytes += topics * (ranks + 1) as f64 * BYTES_PER_COHERENCE;
    bytes as u64
}

/// What one thread needs for its documents.
fn shard_bytes(topics: usize, documents: &[TopicDocument], tree: &BackoffTree, samples: u64) -> f64 {
    let sizes: Vec<_> = documents.iter().map(|document| document.trained().size()).collect();
    let tokens: u64 = sizes.iter().sum();
    let terms: usize = documents.iter().map(|document| document.source.terms.len()).sum();
    let all_dishes = |samples| sizes.iter().map(|&size| dishes(topics as f64, size, samples)).sum::<f64>();

    let mut bytes = (tokens * BYTES_PER_TOKEN) as f64 + (terms * size_of::<Term>()) as f64;
    bytes += documents.len() as f64 * BYTES_PER_DOCUMENT;
    bytes += tree.words.min(terms) as f64 * BYTES_PER_SHARD_WORD;
    bytes += all_dishes(samples) * BYTES_PER_DISH;

    let mean_size = tokens as usize / sizes.len().max(1);
    if tree.levels == 1 && dense::suits(topics, mean_size, sizes.iter().copied().max().unwrap_or(0)) {
        bytes += (documents.len() * CacheLine::count_for(topics + 1) * size_of::<CacheLine>()) as f64;
        bytes += all_dishes(1) * size_of::<Dish>() as f64;
    } else {
        bytes += all_dishes(1) * BYTES_PER_DISH;
    }

    // Inference holds a probability for each topic and each term of one held-out document.
    let held_out = documents.iter().filter(|document| document.held_out);
    let most_terms = held_out.map(|document| document.bag.terms().len()).max().unwrap_or(0);
    bytes + (most_terms * topics * size_of::<f32>()) as f64
}

/// The distinct topics that so many tokens have over so many samples.
///
/// Successive samples mostly repeat each other's topics. Measured on real text, they act like their fourth root of
/// independent draws, or fewer.
fn dishes(topics: f64, tokens: u64, samples: u64) -> f64 {
    let draws = tokens as f64 * (samples as f64).sqrt().sqrt();
    topics * -libm::expm1(-draws / topics)
}
