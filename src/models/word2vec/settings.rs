//! The `[word2vec]` table.

use serde::Deserialize;

use crate::spec::ValueType::*;
use crate::spec::{AUTO, Auto, Key, keys};

pub(super) const KEYS: &[Key] = keys! {
    Hashed "word2vec.dim": Integer(1, 16_384), "100", "Numbers in a vector.";
    Hashed "word2vec.window": Integer(1, 1_000), "5", "The farthest context word. Each step draws a reach up to this.";
    Hashed "word2vec.negative": Integer(1, 1_000), "5", "Negative samples a step.";
    Hashed "word2vec.negative_reuse": Integer(1, 8), "5",
        "The most steps that one drawn negative serves. They lie a window, or 128 steps, apart. 1 draws each anew.";
    Hashed "word2vec.sample": Number(0.0, 1.0), "1e-3", "The subsampling threshold; 0 keeps every word.";
    Hashed "word2vec.learning_rate": Number(1e-9, 1e3), "0.05", "The starting rate, which falls linearly.";
    Hashed "word2vec.epochs": Integer(1, 1_000_000), "5", "Passes over the corpus.";
    Hashed "word2vec.batch_size": Either(&AUTO, &Integer(1, 1_000_000)), "'auto'",
        "Context words that share one draw of negatives; `auto` is the whole window, up to 30. A window in which one word repeats often is cut into smaller batches.";
    Hashed "word2vec.init_range": Number(1e-9, 1e3), "8", "Input rows start uniform in ± `init_range / dim`.";
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Word2VecSettings {
    pub dim: usize,
    pub window: usize,
    pub negative: usize,
    pub negative_reuse: usize,
    pub sample: f64,
    pub learning_rate: f64,
    pub epochs: u64,
    pub batch_size: Auto<usize>,
    pub init_range: f64,
}
