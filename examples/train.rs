//! Trains word2vec in this process, on a text file or on generated text, and lists a frequent word's neighbours.

use vecsweep::io::Observer;
use vecsweep::models::CATALOG;
use vecsweep::spec::RunSpec;

struct PrintNotes;

impl Observer for PrintNotes {
    fn note(&self, text: &str) {
        eprintln!("{text}");
    }
}

fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1);
    let input = path.as_deref().map_or(("corpus.synthetic", "1M words"), |path| ("corpus.path", path));
    let run = RunSpec::from_pairs(&CATALOG, "word2vec", &[input, ("word2vec.dim", "50")])?;
    let vectors = vecsweep::word_vectors(run, &PrintNotes)?;

    let query = vectors.rows() / 20;
    for near in vectors.nearest(&[query], &[], 5) {
        println!("{}\t{}\t{:.3}", vectors.words()[query], vectors.words()[near.row], near.cosine);
    }
    Ok(())
}
