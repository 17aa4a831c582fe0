//! The models. Each is a folder that declares its keys and metrics, implements [`Trainer`] and registers itself.
//!
//! | Part | Job |
//! | --- | --- |
//! | `trainer` | What a model must do, and the registry of those that do |
//! | `embeddings` | The files and scores of word vectors, for the models that make them |
//! | `windows`, `huffman` | Subsampled context windows and the tree of hierarchical softmax, for the same models |
//!
//! `allreduce` is the smallest model. `docs/architecture.md` walks through adding one.

pub mod embeddings;
mod huffman;
mod trainer;
mod windows;

// A new model needs one line here.
pub mod allreduce;
pub mod external;
pub mod kmeans;
pub mod senses;
pub mod topics;
pub mod word2vec;

pub use trainer::{CATALOG, Input, Output, SavedFiles, SavedModel, Scores, Scoring, Trainer, trainer_of};
pub(crate) use trainer::{Registration, register};
