//! The models, and the table that each has in a spec.

mod allreduce;
mod kmeans;
mod senses;
mod topics;
mod word2vec;

pub use allreduce::*;
pub use kmeans::*;
pub use senses::*;
pub use topics::*;
pub use word2vec::*;

use super::keys::Key;

pub(super) const KEYS: &[&[Key]] =
    &[word2vec::KEYS, senses::KEYS, topics::KEYS, kmeans::KEYS, allreduce::KEYS];

/// Which model a spec trains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Word2Vec,
    Senses,
    Topics,
    KMeans,
    AllReduce,
}

impl Model {
    pub const ALL: [Self; 5] = [Self::Word2Vec, Self::Senses, Self::Topics, Self::KMeans, Self::AllReduce];

    /// Its own table, then the other tables and single keys that apply to it.
    fn reads(self) -> &'static [&'static str] {
        match self {
            Self::Word2Vec => &["word2vec", "corpus", "sync", "output", "eval"],
            Self::Senses => &["senses", "corpus", "sync", "output", "eval"],
            Self::Topics => &["topics", "corpus"],
            Self::KMeans => &["kmeans", "output.format"],
            Self::AllReduce => &["allreduce"],
        }
    }

    pub fn table(self) -> &'static str {
        self.reads()[0]
    }

    /// Whether a table or a key means anything to this model.
    pub fn uses(self, name: &str) -> bool {
        let table = name.split('.').next().unwrap_or(name);
        let mut read = ["seed", "cluster", "checkpoint", "limits"].iter().chain(self.reads());
        read.any(|&read| read == table || read == name)
    }
}
