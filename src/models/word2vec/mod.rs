//! The word2vec family: an input (a word or the mean of a context, with or without subwords) times an objective.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings` | The `[word2vec]` table |
//! | `model` | The model as the training loop sees it |
//! | `reach`, `batch` | The windows, and the minibatches that they are cut into |
//! | `objective` | A minibatch's outputs: negative sampling or hierarchical softmax |
//! | `subword_rows`, `composer` | The rows that words are made of, and the words in the window as means of those |
//! | `kernel` | Finds and prefetches a minibatch's rows, and cuts it into tiles |
//! | `tile` | The gradient step itself |
//! | `source`, `warm_start` | Reading an earlier model, starting from it and joining it with the new one |
//! | `trained`, `saved`, `context_file` | The trained rows as word vectors, and the run's files |
//! | `infer` | The vectors of the words in new text |

mod batch;
mod composer;
mod context_file;
mod infer;
mod kernel;
mod model;
mod objective;
mod reach;
mod saved;
mod settings;
mod source;
mod subword_rows;
mod tile;
mod trained;
mod warm_start;

use batch::auto_batch_size;
pub use infer::infer;
pub use model::WordModel;
use objective::uses_of_a_draw;
use reach::Reach;
pub use saved::is_fasttext_of_run;
use settings::{Window, Word2VecSettings};
use source::Source;

use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::Corpus;
use crate::io::Observer;
use crate::spec::{Model, RunSpec};
use crate::train;
use crate::worker::Job;

pub static MODEL: Model = Model {
    name: "word2vec",
    revision: 3,
    former_defaults: crate::spec::FORMER_SYNC_DEFAULTS,
    keys: settings::KEYS,
    dependent_defaults: settings::dependent_defaults,
    conflict: settings::conflict,
    writes_fasttext: true,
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
        let source = Source::read(run)?;
        let corpus = Corpus::for_run(run, observer)?;
        Reach::of(&run.model_settings(), corpus.tokens())?;
        Ok(Input { fingerprint: Source::fingerprint(source.as_ref(), &corpus), ..Input::from(&corpus) })
    }

    fn checked_by_input(&self, run: &RunSpec) -> Vec<&'static str> {
        let own: Word2VecSettings = run.model_settings();
        let of_source = own.warm_start.iter().flat_map(|_| Source::KEYS_CHECKED);
        of_source.chain((own.window == Window::All).then_some("word2vec.window")).collect()
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        saved::file_names(run).into_iter().map(Output::from).collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &saved::SavedWords
    }

    fn ignored_keys(&self) -> &'static [&'static str] {
        &[]
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, input: &Input) -> Option<String> {
        let own: Word2VecSettings = run.model_settings();
        match key {
            "word2vec.batch_size" => {
                let Window::Radius(radius) = own.window else { return None };
                let size = own.batch_size.or_else(|| auto_batch_size(radius as usize));
                (size >= 2 * radius as usize).then(|| "each covers the whole window".into())
            }
            "word2vec.negative_reuse" => {
                let uses = uses_of_a_draw(own.negative, own.negative_reuse);
                Some(format!("with {} negatives, each uses a draw {uses} times", own.negative))
            }
            // How many rows the subwords take is known only when training starts.
            _ if own.ngrams().is_some() => None,
            _ => train::no_effect_reason(key, run.settings(), input.rows, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let corpus = job.open_corpus_unchecked()?;
        let model = WordModel::new(job, &corpus)?;
        let scores =
            train::run(job, &model, |job, trained, _| saved::write_and_score(job, &corpus, &model, trained))?;
        Ok(scores.unwrap_or_default())
    }
}
