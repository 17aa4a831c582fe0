//! How good the topics are: held-out perplexity, and the coherence of their top words.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::document::TopicDocument;
use super::model::TopicModel;
use crate::cluster::Cluster;
use crate::math::padded::floats;
use crate::math::random::CounterRng;

pub const TOP_WORDS: usize = 10;

pub struct TopicWord {
    pub word: u32,
    pub count: u32,
    pub probability: f32,
}

/// The words that each topic holds, the most probable first.
pub fn topic_words(model: &TopicModel) -> Vec<Vec<TopicWord>> {
    let mut topics = (0..model.topics()).map(|_| Vec::new()).collect_vec();
    for (word, row) in (0..model.saved.words.len() as u32).zip(&model.saved.rows) {
        let probabilities = model.word_probabilities(word);
        for dish in row {
            let probability = floats(&probabilities)[dish.topic as usize];
            topics[dish.topic as usize].push(TopicWord { word, count: dish.customers, probability });
        }
        crate::io::heartbeat();
    }
    topics.par_iter_mut().for_each(|words| words.sort_by(|a, b| b.probability.total_cmp(&a.probability)));
    topics
}

/// Document completion: three quarters of each held-out document's tokens predict the rest.
pub fn perplexity(model: &TopicModel, documents: &[TopicDocument], cluster: &Cluster) -> Option<f64> {
    let complete = |document: &TopicDocument| {
        // The split is random, since taking every fourth would split each repeated word evenly and flatter the model.
        let order = CounterRng::new(document.number);
        let size = document.bag.size();
        let (mut scored, mut seen) = (Vec::new(), Vec::new());
        for (word, place) in document.bag.tokens().zip(0..) {
            let part = if order.shuffled(place, size) % 4 == 3 { &mut scored } else { &mut seen };
            part.push(word);
        }
        let mixture = model.infer(seen.into_iter());
        let ln_probability = |word: u32| {
            let probabilities = model.word_probabilities(word);
            let joint = floats(&probabilities).iter().zip(floats(&mixture));
            libm::log(joint.map(|(&word, &topic)| f64::from(word) * f64::from(topic)).sum())
        };
        [scored.iter().copied().map(ln_probability).sum(), scored.len() as f64]
    };
    let own: Vec<_> = documents.par_iter().filter(|document| document.held_out).map(complete).collect();
    let sum = |parts: Vec<[f64; 2]>| [0, 1].map(|index| parts.iter().map(|part| part[index]).sum::<f64>());
    let [log_likelihood, tokens] = sum(cluster.all_gather(sum(own)));
    (tokens > 0.0).then(|| libm::exp(-log_likelihood / tokens))
}

/// Each topic's mean NPMI over the pairs of its top words, by the documents that have them.
pub fn coherences(
    topics: &[Vec<TopicWord>],
    documents: &[TopicDocument],
    cluster: &Cluster,
) -> Vec<Option<f64>> {
    let mut places: HashMap<u32, Vec<_>, foldhash::fast::RandomState> = HashMap::default();
    for (topic, words) in topics.iter().enumerate() {
        for (rank, entry) in words.iter().take(TOP_WORDS).enumerate() {
            places.entry(entry.word).or_default().push((topic, rank));
        }
    }
    // The diagonal has the documents of a single word.
    let mut together = vec![[[0u64; TOP_WORDS]; TOP_WORDS]; topics.len()];
    let mut total = 0u64;
    let mut found = vec![Vec::new(); topics.len()];
    let mut touched = Vec::new();
    for document in documents.iter().filter(|document| document.bag.terms().len() > 0) {
        total += 1;
        for &(topic, rank) in document.bag.terms().filter_map(|term| places.get(&term.word)).flatten() {
            touched.push(topic);
            found[topic].push(rank);
            found[topic].iter().for_each(|&other| together[topic][rank.min(other)][rank.max(other)] += 1);
        }
        touched.drain(..).for_each(|topic| found[topic].clear());
        crate::io::heartbeat();
    }

    let all = cluster.all_gather_json(&(total, together));
    let total: u64 = all.iter().map(|rank| rank.0).sum();
    let coherence = |(topic, words): (usize, &Vec<TopicWord>)| {
        let count = |a: usize, b: usize| all.iter().map(|rank| rank.1[topic][a][b]).sum::<u64>();
        let share = |a, b| count(a, b) as f64 / total as f64;
        let pairs = (0..words.len().min(TOP_WORDS)).flat_map(|b| (0..b).map(move |a| (a, b)));
        mean(pairs.map(|(a, b)| npmi(share(a, a), share(b, b), share(a, b))))
    };
    topics.iter().enumerate().map(coherence).collect()
}

fn npmi(first: f64, second: f64, both: f64) -> f64 {
    match both {
        0.0 => -1.0,
        1.0 => 1.0,
        _ => libm::log(both / (first * second)) / -libm::log(both),
    }
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
