//! Trains word2vec in this process, on a text file or on generated text, and lists a frequent word's neighbours.

use vecsweep::cluster::Cluster;
use vecsweep::job::Job;
use vecsweep::models::word2vec::SkipGram;
use vecsweep::record::{Audience, Journal, ProgressDisplay};
use vecsweep::spec::{Model, RunSpec};
use vecsweep::sync;
use vecsweep::vectors::Vectors;

fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1);
    let input = path.as_deref().map_or(("corpus.synthetic", "1M words"), |path| ("corpus.path", path));
    let run = RunSpec::from_pairs(Model::Word2Vec, &[input, ("word2vec.dim", "50")])?;

    let cluster = Cluster::alone();
    let mut job = Job::new(run, &cluster, Journal::new(Audience::Person(ProgressDisplay::default())));
    let corpus = job.open_corpus()?;
    let model = SkipGram::new(&mut job, &corpus)?;
    let vectors = sync::train(&mut job, &model, |_, trained, _| {
        let (rows, block) = (trained.rows(0), trained.read(0, 0..trained.rows(0)));
        Ok(Vectors::from_rows(rows, trained.dim(), |row| (corpus.vocabulary().word(row), block.row(row))))
    })?;

    let vectors = vectors.expect("a lone rank is rank 0");
    let query = vectors.rows() / 20;
    for near in vectors.nearest(&[query], &[], 5) {
        println!("{}\t{}\t{:.3}", vectors.words()[query], vectors.words()[near.row], near.cosine);
    }
    Ok(())
}
