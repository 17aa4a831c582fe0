//! The mathematics, behind one small trait.

mod allreduce;
pub mod embeddings;
pub mod kmeans;
mod passage;
pub mod senses;
pub mod topics;
pub mod word2vec;

use serde::{Deserialize, Serialize};

use crate::corpus::{self, Corpus};
use crate::job::Job;
use crate::record::Columns;
use crate::spec::{CorpusSettings, Model, Settings};

/// The one list of the models' implementations.
pub fn trainer(model: Model) -> &'static dyn Trainer {
    match model {
        Model::Word2Vec => &word2vec::Word2Vec,
        Model::Senses => &senses::Senses,
        Model::Topics => &topics::Topics,
        Model::KMeans => &kmeans::KMeans,
        Model::AllReduce => &allreduce::AllReduce,
    }
}

/// A model, as the runner sees it.
pub trait Trainer {
    /// Part of the run id. Raise it by one when a release changes what the same settings compute.
    fn revision(&self) -> u32;

    /// Checks and prepares the input, before any run starts.
    fn input(&self, settings: &Settings) -> anyhow::Result<Input>;

    /// The files that a finished run has, the main one first.
    fn outputs(&self, settings: &Settings) -> Vec<String>;

    /// How one of its `outputs` follows a change of `output.format`. The default knows the files that models share.
    fn reformat(&self, output: &str) -> Reformat {
        embeddings::reformat(output)
    }

    /// The columns that it adds to `runs.csv`.
    fn columns(&self) -> &'static [&'static str] {
        &[]
    }

    /// Why this run's value of `key` does what some other values do too, if it does. Those give the same reason.
    fn inert(&self, _key: &str, _settings: &Settings, _input: &Input) -> Option<String> {
        None
    }

    /// Trains on every rank, writes the outputs, and gives rank 0 the `[eval]` columns.
    fn train(&self, job: &mut Job) -> anyhow::Result<Columns>;
}

/// What it takes to give a finished run's output another format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reformat {
    /// The file is the same in every format.
    Nothing,
    /// It is made from the word vectors that were saved under this stem.
    Convert(&'static str),
    Train,
}

/// What planning needs to know of a run's input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Input {
    /// A hash of all that training will see.
    pub fingerprint: String,
    /// Words in the vocabulary, or points.
    pub rows: usize,
}

impl Input {
    pub fn corpus(settings: &CorpusSettings) -> anyhow::Result<Self> {
        Self::corpus_by(settings, Corpus::prepare)
    }

    pub fn corpus_by(settings: &CorpusSettings, prepare: corpus::Prepare) -> anyhow::Result<Self> {
        if let Some(problem) = corpus::missing_input(settings) {
            anyhow::bail!(problem);
        }
        let corpus = prepare(settings)?;
        Ok(Self { fingerprint: corpus.fingerprint().into(), rows: corpus.vocabulary().len() })
    }
}
