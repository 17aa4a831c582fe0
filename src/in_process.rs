//! Training as one call, with no runner and no results folder.

use anyhow::ensure;

use crate::cluster::Cluster;
use crate::job::Job;
use crate::models::word2vec::SkipGram;
use crate::record::{Audience, Journal, ProgressDisplay};
use crate::spec::{Model, RunSpec};
use crate::sync;
use crate::vectors::Vectors;

/// Trains a one-rank `[word2vec]` run on this process's threads, showing its progress on standard error.
///
/// The vectors are those that `vecsweep run` would save. Only the corpus cache is written.
pub fn word_vectors(run: RunSpec) -> anyhow::Result<Vectors> {
    ensure!(run.model == Model::Word2Vec, "word_vectors trains [word2vec], not [{}]", run.model.table());
    ensure!(run.settings.cluster.ranks == 1, "word_vectors trains on one rank: set cluster.ranks = 1");
    let cluster = Cluster::alone();
    let mut job = Job::new(run, &cluster, Journal::new(Audience::Person(ProgressDisplay::default())));
    let corpus = job.open_corpus()?;
    let model = SkipGram::new(&mut job, &corpus)?;
    let vectors = sync::train(&mut job, &model, |_, trained, _| {
        Ok(model.with_embedding(trained, 0, |vectors| vectors.leading(usize::MAX)))
    })?;
    Ok(vectors.expect("a lone rank is rank 0"))
}
