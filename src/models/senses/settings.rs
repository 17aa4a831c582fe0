//! The `[senses]` table.

use std::path::PathBuf;

use serde::Deserialize;

use crate::spec::ValueType::*;
use crate::spec::{Condition, Key, MANY, keys};

const SEVERAL_SENSES: Condition =
    Condition { text: "with several senses", holds: |cell| cell("senses.senses") != "1" };

pub(super) const KEYS: &[Key] = keys! {
    Hashed "senses.dim": Integer(1, 16_384), "100", "Numbers in a vector.";
    Hashed "senses.window": Integer(1, 1_000), "5", "The farthest context word. Each occurrence draws a reach up to this.";
    Hashed "senses.sample": Number(0.0, 1.0), "1e-4", "The subsampling threshold; 0 keeps every word.";
    Hashed "senses.learning_rate": Number(1e-9, 1e3), "0.05", "The starting rate, which falls linearly.";
    Hashed "senses.epochs": Integer(1, 1_000_000), "5", "Passes over the corpus.";
    Hashed "senses.senses": Integer(1, 50), "3", "Senses of each word in `top_words` or `words`. Other words have one.";
    Hashed "senses.top_words": Integer(0, MANY), "5000", "This many of the most frequent words have several senses.", only SEVERAL_SENSES;
    Input "senses.words": Path, "", "A file of further words that have several senses.", only SEVERAL_SENSES;
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SensesSettings {
    pub dim: usize,
    pub window: usize,
    pub sample: f64,
    pub learning_rate: f64,
    pub epochs: u64,
    pub senses: usize,
    pub top_words: usize,
    pub words: Option<PathBuf>,
}
