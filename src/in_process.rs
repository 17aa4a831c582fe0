//! Training as one call, with no runner and no results folder.

use crate::cluster::Cluster;
use crate::io::{Cancelled, Observer};
use crate::models::word2vec::{self, WordModel};
use crate::spec::{RunSpec, SpecError};
use crate::train;
use crate::vectors::Vectors;
use crate::worker::{EarlyExit, Job, NotEnoughMemory, RunLogger};

/// Why training gave no vectors.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Memory(NotEnoughMemory),
    /// The numbers grew without bound, as they do when the learning rate is too high.
    #[error("{0}")]
    Diverged(String),
    /// The observer asked for the work to end.
    #[error("cancelled")]
    Cancelled,
    /// An input could not be read or used, or the cache could not be written.
    #[error("{0:#}")]
    Data(anyhow::Error),
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(EarlyExit::Diverged(message)) => Self::Diverged(message.clone()),
            _ if error.is::<Cancelled>() => Self::Cancelled,
            _ => error.downcast().map_or_else(Self::Data, Self::Memory),
        }
    }
}

/// Trains a one-rank `[word2vec]` run on threads of its own. Any number of calls may run at once.
///
/// The vectors are those that `vecsweep run` would save. Only the corpus cache is written.
pub fn word_vectors(run: RunSpec, observer: &dyn Observer) -> Result<Vectors, Error> {
    if run.model().name != word2vec::MODEL.name || run.settings().cluster.ranks != 1 {
        return Err(SpecError("word_vectors trains [word2vec] with cluster.ranks = 1".into()).into());
    }
    // A job takes the thread that it starts on into its pool, so it must not start on the caller's.
    let joined = std::thread::scope(|scope| scope.spawn(|| train_here(run, observer)).join());
    Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
}

fn train_here(run: RunSpec, observer: &dyn Observer) -> anyhow::Result<Vectors> {
    let cluster = Cluster::single_process();
    let mut job = Job::new(run, &cluster, RunLogger::new(observer))?;
    let corpus = job.open_corpus_unchecked()?;
    let model = WordModel::new(&mut job, &corpus)?;
    let vectors = train::run(&mut job, &model, |_, trained, _| {
        Ok(model.layout.with_vectors(trained, |vectors| vectors.leading(usize::MAX)))
    })?;
    Ok(vectors.expect("a lone rank is rank 0"))
}
