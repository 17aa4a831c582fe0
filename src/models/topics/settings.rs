//! The `[topics]` table.

use serde::Deserialize;

use crate::spec::ValueType::*;
use crate::spec::{Key, MANY, choices, keys};

pub(super) const KEYS: &[Key] = keys! {
    Hashed "topics.topics": Integer(1, 65_535), "50", "Topics to find.";
    Hashed "topics.sweeps": Integer(1, 10_000_000), "500", "Times that each token's topic is drawn.";
    Hashed "topics.hierarchical": Flag, "true", "Learn how common each topic is across all documents.";
    Hashed "topics.backoff": Choice(&["background", "none", "simple"]), "'background'",
        "Where a topic gets a new word: one learned distribution, the uniform one, or a context's shorter contexts.";
    Hashed "topics.holdout": Number(0.0, 0.5), "0.1", "The share of documents kept out of training, for `perplexity`.";
    Hashed "topics.warm_up": Number(0.0, 0.9), "0.6", "The share of sweeps over which documents are gradually made sparse.";
    Hashed "topics.samples": Integer(1, 10_000), "20", "Late states of the chain whose mean is the model.";
    Hashed "topics.resample_every": Integer(0, 10_000_000), "5",
        "Sweeps between two draws of the hyperparameters, after the warm-up; 0 is never.";
    Hashed "topics.binary": Flag, "false", "Count a term once in each document that has it.";
    Hashed "topics.max_terms": Integer(1, MANY), "", "Keep only this many of each document's most frequent terms.";
    Hashed "topics.top_topics": Integer(1, 65_535), "",
        "List only this many topics for each document, in place of a column for every topic.";
};

choices! {
    Backoff { Background, None, Simple }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TopicsSettings {
    pub topics: usize,
    pub sweeps: u64,
    pub hierarchical: bool,
    pub backoff: Backoff,
    pub holdout: f64,
    pub warm_up: f64,
    pub samples: u64,
    pub resample_every: u64,
    pub binary: bool,
    pub max_terms: Option<usize>,
    pub top_topics: Option<usize>,
}
