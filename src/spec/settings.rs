//! A validated run as typed values. `keys.rs` documents each field.

use std::path::PathBuf;

use serde::Deserialize;

use super::units::{Bytes, Period, Time, Words};
use crate::io::table::Column;

/// The tables that models share, as typed values. Those that the run's model does not use hold their defaults.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub seed: u64,
    pub corpus: CorpusSettings,
    pub cluster: ClusterSettings,
    pub sync: SyncSettings,
    pub output: OutputSettings,
    pub eval: EvalSettings,
    pub checkpoint: CheckpointSettings,
    pub limits: LimitSettings,
}

/// A value, or `"auto"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Auto<T> {
    #[serde(rename = "auto")]
    Auto,
    #[serde(untagged)]
    Set(T),
}

impl<T> Auto<T> {
    pub fn get(self) -> Option<T> {
        match self {
            Self::Auto => None,
            Self::Set(value) => Some(value),
        }
    }

    pub fn or_else(self, choose: impl FnOnce() -> T) -> T {
        self.get().unwrap_or_else(choose)
    }
}

/// A value, or `"never"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Never<T> {
    #[serde(rename = "never")]
    Never,
    #[serde(untagged)]
    Set(T),
}

impl<T> Never<T> {
    pub fn get(self) -> Option<T> {
        match self {
            Self::Never => None,
            Self::Set(value) => Some(value),
        }
    }
}

macro_rules! choices {
    ($($name:ident { $($choice:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum $name { $($choice),* }
    )*};
}

pub(crate) use choices;

choices! {
    Tokenize { Whitespace, Words }
    PhraseScore { Word2phrase, Npmi }
    OnInvalid { Error, Replace, Skip }
    CorpusFormat { Lines, Jsonl, Table, Ldac, Mm, Contexts }
    Merge { Adaptive, Average }
    Wire { Bf16, F32, Int8 }
    RowsSent { Touched, All }
    Placement { Tiered, Replicated, Sharded }
    OutputFormat { Binary, Text, Npy, Fasttext, None }
}

impl CorpusFormat {
    /// As a spec spells it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Whether it holds counted terms, and not words in their order.
    pub fn has_counts(self) -> bool {
        matches!(self, Self::Ldac | Self::Mm | Self::Contexts)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CorpusSettings {
    /// Empty exactly when `synthetic` is set.
    #[serde(default)]
    pub path: Vec<PathBuf>,
    pub synthetic: Option<Words>,
    pub synthetic_vocabulary: usize,
    pub format: CorpusFormat,
    pub text_column: Option<Column>,
    pub min_count: u64,
    pub tokenize: Tokenize,
    pub vocabulary: Option<PathBuf>,
    pub max_vocabulary: Option<usize>,
    pub stop_words: Option<PathBuf>,
    pub phrases: usize,
    pub phrase_score: PhraseScore,
    #[serde(default)]
    pub phrase_threshold: Vec<f64>,
    pub phrase_min_count: Option<u64>,
    pub encoding: String,
    pub on_invalid: OnInvalid,
    pub digest: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    pub ranks: usize,
    pub threads: Auto<usize>,
    pub replicas: Auto<usize>,
    pub ranks_per_host: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum MinWords {
    #[serde(rename = "all")]
    All,
    #[serde(untagged)]
    Count(usize),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyncSettings {
    pub period: Auto<Period>,
    pub ramp: Auto<bool>,
    pub min_words: Auto<MinWords>,
    pub cycle: Auto<Never<u64>>,
    pub min_interval: Auto<u64>,
    pub full_every: Auto<Never<u64>>,
    pub full_syncs: usize,
    #[serde(default)]
    pub full_sync_at: Vec<f64>,
    pub message_size: Bytes,
    pub merge: Merge,
    pub overlap: bool,
    pub wire: Wire,
    pub rows: RowsSent,
    pub placement: Placement,
    pub replica_rows: Auto<MinWords>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputSettings {
    pub format: OutputFormat,
    pub context_vectors: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvalSettings {
    #[serde(default)]
    pub analogies: Vec<PathBuf>,
    #[serde(default)]
    pub similarity: Vec<PathBuf>,
    #[serde(default)]
    pub analogy_columns: Vec<Column>,
    #[serde(default)]
    pub similarity_columns: Vec<Column>,
    pub restrict_vocab: usize,
    pub during: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointSettings {
    pub every: Never<Time>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitSettings {
    pub time: Never<Time>,
    pub stall: Never<Time>,
}
