//! `vecsweep infer`: the topics of new documents, or the vectors of their words.

use std::io;
use std::path::PathBuf;

use anyhow::Context;

use super::terminal::say;
use super::trained::Trained;
use crate::corpus::Phrases;
use crate::models::embeddings::{read_vectors, vectors_file};
use crate::models::{topics, word2vec};
use crate::vectors::FastTextModel;

/// The models' own settings that inference reads.
const KEYS: &[&str] = &["topics.binary", "topics.max_terms", "topics.top_topics"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep infer results/news/RUN_ID new.txt > new-topics.csv
  vecsweep infer results/news/RUN_ID old.txt --set corpus.encoding=windows-1252
  vecsweep infer results/subwords/RUN_ID words.txt > word-vectors.txt
  vecsweep infer cc.en.300.bin words.txt > word-vectors.txt")]
pub struct Infer {
    #[command(flatten)]
    trained: Trained,
}

impl Infer {
    pub fn execute(self) -> anyhow::Result<()> {
        let out = &mut io::stdout().lock();
        let trained = &self.trained;
        let fasttext = self.fasttext_model()?;
        let (run, folder) = if fasttext.is_some() && !word2vec::is_fasttext_of_run(&trained.run) {
            (trained.settings_without_run(&word2vec::MODEL)?, PathBuf::new())
        } else {
            let (folder, run) = trained.open(&[&topics::MODEL, &word2vec::MODEL], KEYS)?;
            (run, folder.0)
        };
        let warnings = if run.model().name == topics::MODEL.name {
            topics::infer(&folder, &run, trained.sources()?, out)?
        } else {
            let vectors = match fasttext {
                Some(model) => model.into_vectors(usize::MAX)?,
                None => read_vectors(&vectors_file(&folder)?, usize::MAX)?,
            };
            let settings = &run.settings().corpus;
            word2vec::infer(
                &vectors,
                trained.sources()?,
                settings,
                &Phrases::of_run(&folder, settings)?,
                out,
            )?
        };
        for warning in warnings {
            say!("warning: {warning}");
        }
        Ok(())
    }

    /// The fastText model that is named in place of a run's folder.
    fn fasttext_model(&self) -> anyhow::Result<Option<FastTextModel>> {
        let path = &self.trained.run;
        if !path.is_file() {
            return Ok(None);
        }
        FastTextModel::open(path).with_context(|| format!("cannot read {}", path.display()))
    }
}
