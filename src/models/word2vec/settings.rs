//! The `[word2vec]` table.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Value;

use crate::spec::ValueType::*;
use crate::spec::{AUTO, Auto, CellOf, Condition, Key, choices, keys};
use crate::vectors::NGrams;

const NEGATIVE: Condition =
    Condition { text: "with negative sampling", holds: |cell| cell("word2vec.objective") == "negative" };
const SKIP_GRAM: Condition =
    Condition { text: "to skip-gram", holds: |cell| cell("word2vec.architecture") == "skipgram" };
const NUMERIC_WINDOW: Condition =
    Condition { text: "when `window` is a number", holds: |cell| cell("word2vec.window") != "all" };
const SUBWORDS: Condition =
    Condition { text: "with `subwords`", holds: |cell| !cell("word2vec.subwords").is_empty() };

pub(super) const KEYS: &[Key] = keys! {
    Hashed "word2vec.architecture": Choice(&["skipgram", "cbow"]), "'skipgram'",
        "Whether a word is predicted from each of its context words, or from their mean.";
    Hashed "word2vec.objective": Choice(&["negative", "hierarchical"]), "'negative'",
        "Negative sampling, or hierarchical softmax.";
    Hashed "word2vec.dim": Integer(1, 16_384), "100", "Numbers in a vector.";
    Hashed "word2vec.window": Either(&Integer(1, 1_000), &Choice(&["all"])), "5",
        "The farthest context word. `all` is the whole line, of up to 10,000 words.";
    Hashed "word2vec.shrink_window": Flag, "true", "Whether each step draws a reach up to `window`, so that near words count more.", only NUMERIC_WINDOW;
    Hashed "word2vec.negative": Integer(1, 1_000), "5", "Negative samples a step.", only NEGATIVE;
    Hashed "word2vec.negative_reuse": Integer(1, 8), "5",
        "The most steps that one drawn negative serves. They lie a window, or 128 steps, apart. 1 draws each anew.", only NEGATIVE;
    Hashed "word2vec.ns_exponent": Number(-4.0, 4.0), "0.75", "A word is drawn as a negative in proportion to its count to this power.", only NEGATIVE;
    Hashed "word2vec.sample": Number(0.0, 1.0), "1e-3", "The subsampling threshold; 0 keeps every word.";
    Hashed "word2vec.learning_rate": Number(1e-9, 1e3), "0.05",
        "The starting rate, which falls linearly. This default is for plain skip-gram; the other kinds have their own.";
    Hashed "word2vec.epochs": Integer(1, 1_000_000), "5", "Passes over the corpus.";
    Hashed "word2vec.batch_size": Either(&AUTO, &Integer(1, 1_000_000)), "'auto'",
        "Context words that share one step; `auto` is the whole window, up to 30. A window in which one word repeats often is cut into smaller batches.", only SKIP_GRAM;
    Hashed "word2vec.init_range": Number(1e-9, 1e3), "8", "Input rows start uniform in ± `init_range / dim`.";
    Hashed "word2vec.subwords": List(&Integer(1, 32)), "[]",
        "The shortest and the longest character n-gram that words are made of, such as `[3, 6]`.";
    Hashed "word2vec.buckets": Integer(1, 2_000_000_000), "2000000", "N-grams are hashed into this many buckets.", only SUBWORDS;
    Input "word2vec.warm_start": Path, "", "Go on from this run's folder, vectors file or fastText model.";
};

choices! {
    Architecture { Skipgram, Cbow }
    ObjectiveKind { Negative, Hierarchical }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Window {
    #[serde(rename = "all")]
    All,
    #[serde(untagged)]
    Radius(u32),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Word2VecSettings {
    pub architecture: Architecture,
    pub objective: ObjectiveKind,
    pub dim: usize,
    pub window: Window,
    pub shrink_window: bool,
    pub negative: usize,
    pub negative_reuse: usize,
    pub ns_exponent: f64,
    pub sample: f64,
    pub learning_rate: f64,
    pub epochs: u64,
    pub batch_size: Auto<usize>,
    pub init_range: f64,
    subwords: Vec<u32>,
    buckets: u32,
    pub warm_start: Option<PathBuf>,
}

impl Word2VecSettings {
    pub fn ngrams(&self) -> Option<NGrams> {
        let [shortest, longest] = self.subwords[..] else { return None };
        Some(NGrams { shortest, longest, buckets: self.buckets })
    }
}

/// Each kind of model has its own learning rate. `docs/benchmarks.md` shows how they were chosen.
pub(super) fn dependent_defaults(cell: CellOf) -> Vec<(&'static str, Value)> {
    // In each pair, the second rate is for subwords.
    let rates = match ((SKIP_GRAM.holds)(cell), (NEGATIVE.holds)(cell)) {
        (true, true) => [0.05, 0.04],
        (true, false) => [0.04, 0.025],
        (false, true) => [0.07, 0.1],
        (false, false) => [0.04, 0.05],
    };
    let rate: f64 = rates[usize::from((SUBWORDS.holds)(cell))];
    vec![("word2vec.learning_rate", rate.into())]
}

pub(super) fn conflict(cell: CellOf) -> Option<(&'static str, String)> {
    let lengths: Vec<u32> = cell("word2vec.subwords").split(';').flat_map(str::parse).collect();
    if !lengths.is_empty() && (lengths.len() != 2 || !lengths.is_sorted()) {
        let remedy = "give the shortest and the longest n-gram, such as [3, 6], or [] for none; in a sweep, [[], [3, 6]]";
        return Some((
            "word2vec.subwords",
            format!("word2vec.subwords = {lengths:?} is not valid: {remedy}"),
        ));
    }
    let lacks_contexts = cell("output.context_vectors") == "true" && !(NEGATIVE.holds)(cell);
    let message = "hierarchical softmax has no context vectors: remove output.context_vectors";
    lacks_contexts.then(|| ("output.context_vectors", message.into()))
}
