//! The skip-gram mixture: several vectors for a word, each predicting its contexts down a Huffman tree.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings` | The `[senses]` table |
//! | `inventory` | Which rows are which word's senses, and their priors |
//! | `mixture` | The model as the training loop sees it |
//! | `step` | One step of EM |
//! | `kernel` | Hierarchical softmax: a context's likelihood, and its gradient step |
//! | `write`, `read` | The sense and node files |
//! | `export` | The senses as ordinary word vectors |
//! | `label`, `label_output` | The most probable sense of each occurrence in new text, and how that is printed |

mod export;
mod inventory;
mod kernel;
mod label;
mod label_output;
mod mixture;
mod read;
mod settings;
mod step;
mod write;

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use inventory::Inventory;
use itertools::Itertools;
pub use label_output::{LabelFormat, label};
use mixture::Mixture;
pub use read::SenseFile;
use settings::SensesSettings;
use write::{FileFormat, NODES, TREE};
pub use write::{SENSES, saved};

use super::embeddings::{self, SavedVectors, VECTORS, VOCABULARY};
use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::{self, Corpus, phrases_output};
use crate::io::Observer;
use crate::spec::{Model, OutputSettings, RunSpec};
use crate::train::{self, RowModel};
use crate::worker::Job;

pub static MODEL: Model = Model {
    name: "senses",
    revision: 3,
    former_defaults: crate::spec::FORMER_SYNC_DEFAULTS,
    keys: settings::KEYS,
    oldest_checkpoint: 2,
    shared_keys: &["corpus", "sync", "output", "eval"],
    ..Model::BASE
};

struct Senses;

register!(Senses);

impl Trainer for Senses {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Input> {
        let corpus = Corpus::for_run(run, observer)?;
        let input = Input::from(&corpus);
        ensure!(
            input.rows >= 2,
            "[senses] needs two words or more in the vocabulary: lower corpus.min_count"
        );
        let listed = ListedWords::read(run, &corpus)?;
        if let Some(first) = listed.unknown.first() {
            let lacking = format!("{}, such as `{first:.80}`", listed.unknown.len());
            observer.note(&format!("warning: words of senses.words that the vocabulary lacks: {lacking}"));
        }
        Ok(Input { fingerprint: listed.fingerprint(&corpus), ..input })
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        let format = run.settings().output.format;
        // The nodes are this model's output matrix.
        let mut names = embeddings::file_names(&OutputSettings { format, context_vectors: false });
        if let Some(format) = FileFormat::of(format) {
            names.extend([format.name(SENSES), format.name(NODES), TREE.into()]);
        }
        let phrases = phrases_output(&run.settings().corpus).map(String::from);
        names.into_iter().chain([VOCABULARY.into()]).chain(phrases).map(Output::from).collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &SavedVectors
    }

    fn ignored_keys(&self) -> &'static [&'static str] {
        &["output.context_vectors"]
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, input: &Input) -> Option<String> {
        let own: SensesSettings = run.model_settings();
        match key {
            "senses.top_words" if own.top_words >= input.rows => {
                Some(format!("each covers all {} words", input.rows))
            }
            "senses.senses" if own.top_words == 0 && own.words.is_none() => {
                Some("no word has several senses".into())
            }
            _ => train::no_effect_reason(key, run.settings(), input.rows * own.senses, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        // The run stands for the corpus and the listed words together, so that is what must match.
        let corpus = job.open_corpus_unchecked()?;
        let own: SensesSettings = job.run.model_settings();
        let listed = ListedWords::read(&job.run, &corpus)?;
        job.check_input(&listed.fingerprint(&corpus))?;
        let vocabulary = corpus.vocabulary();
        let has_several = |word| word < own.top_words || listed.ids.contains(&word);
        let inventory = Inventory::new(own.senses, (0..vocabulary.len()).map(has_several))?;
        let mixture = Mixture::new(job, &corpus, inventory)?;

        let scores = train::run(job, &mixture, |job, model, counts| {
            let folder = job.logger.folder().expect("rank 0 has the folder");
            let output = &job.run.settings().output;
            job.write_output(VOCABULARY, |mut out| vocabulary.write(&mut out))?;
            job.write_phrases(&corpus)?;
            if let Some(format) = FileFormat::of(output.format) {
                let senses = mixture.trained(model, counts);
                job.write_output(TREE, |out| mixture.tree.write(out, vocabulary.words()))?;
                job.write_output(&format.name(NODES), |out| format.write_nodes(out, model))?;
                job.write_output(&format.name(SENSES), |out| format.write_senses(out, &senses))?;
                senses.with_embedding(|vectors| vectors.save(folder, VECTORS, output))?;
            }
            Ok(mixture.evaluation.scores(mixture.score(model, counts, None)))
        })?;
        Ok(scores.unwrap_or_default())
    }
}

/// The words of `senses.words`.
#[derive(Default)]
struct ListedWords {
    ids: BTreeSet<usize>,
    unknown: Vec<String>,
}

impl ListedWords {
    fn read(run: &RunSpec, corpus: &Corpus) -> anyhow::Result<Self> {
        let Some(path) = &run.model_settings::<SensesSettings>().words else { return Ok(Self::default()) };
        let source = format!("senses.words: {}", path.display());
        let mut words = corpus::word_list(path, run.settings().corpus.tokenize).context(source.clone())?;
        let ids: BTreeSet<_> = corpus.vocabulary().words().positions(|word| words.remove(word)).collect();
        let remedy = "check their case and corpus.min_count";
        ensure!(!ids.is_empty(), "{source}: none of its words is in the vocabulary; {remedy}");
        // An entry such as `bank,rock` is in the list both whole and in parts.
        let unknown = words.into_iter().filter(|word| !word.is_empty() && !word.contains([',', ';', '"']));
        Ok(Self { ids, unknown: unknown.sorted().collect() })
    }

    fn fingerprint(&self, corpus: &Corpus) -> String {
        let hash = blake3::hash(self.ids.iter().join(" ").as_bytes());
        format!("{} {:.32}", corpus.fingerprint(), hash.to_hex())
    }
}
