//! Skip-gram with negative sampling, where a window's context words share one draw of negatives.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings` | The `[word2vec]` table |
//! | `skip_gram` | The model as the training loop sees it |
//! | `batch` | Draws the minibatches: each centre word's window and negatives |
//! | `kernel` | Finds and prefetches a minibatch's rows, and cuts it into tiles |
//! | `tile` | The gradient step itself |

mod batch;
mod kernel;
mod settings;
mod skip_gram;
mod tile;

use batch::{auto_batch_size, uses_of_a_draw};
use settings::Word2VecSettings;
pub use skip_gram::SkipGram;

use super::embeddings::{self, CONTEXT_VECTORS, SavedVectors, VECTORS, VOCABULARY};
use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::{Corpus, phrases_output};
use crate::io::Observer;
use crate::spec::{Model, RunSpec};
use crate::train::{self, RowModel};
use crate::worker::Job;

pub static MODEL: Model = Model {
    name: "word2vec",
    revision: 3,
    former_defaults: crate::spec::FORMER_SYNC_DEFAULTS,
    keys: settings::KEYS,
    shared_keys: &["corpus", "sync", "output", "eval"],
    ..Model::BASE
};

struct Word2Vec;

register!(Word2Vec);

impl Trainer for Word2Vec {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Input> {
        Ok(Input::from(&Corpus::for_run(run, observer)?))
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        let vectors = embeddings::file_names(&run.settings().output);
        let phrases = phrases_output(&run.settings().corpus).map(String::from);
        vectors.into_iter().chain([VOCABULARY.into()]).chain(phrases).map(Output::from).collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &SavedVectors
    }

    fn ignored_keys(&self) -> &'static [&'static str] {
        &[]
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, input: &Input) -> Option<String> {
        let own: Word2VecSettings = run.model_settings();
        match key {
            "word2vec.batch_size" => {
                let size = own.batch_size.or_else(|| auto_batch_size(own.window));
                (size >= 2 * own.window).then(|| "each covers the whole window".into())
            }
            "word2vec.negative_reuse" => {
                let uses = uses_of_a_draw(own.negative, own.negative_reuse);
                Some(format!("with {} negatives, each uses a draw {uses} times", own.negative))
            }
            _ => train::no_effect_reason(key, run.settings(), input.rows, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let corpus = job.open_corpus()?;
        let model = SkipGram::new(job, &corpus)?;
        let scores = train::run(job, &model, |job, trained, _| {
            let folder = job.logger.folder().expect("rank 0 has the folder");
            let output = &job.run.settings().output;
            job.write_output(VOCABULARY, |mut out| corpus.vocabulary().write(&mut out))?;
            job.write_phrases(&corpus)?;
            for (matrix, stem) in [VECTORS, CONTEXT_VECTORS].into_iter().enumerate() {
                model.with_embedding(trained, matrix, |vectors| vectors.save(folder, stem, output))?;
            }
            Ok(model.evaluation.scores(model.score(trained, &[], None)))
        })?;
        Ok(scores.unwrap_or_default())
    }
}
