//! The skip-gram mixture: several vectors for a word, each predicting its contexts down a Huffman tree.

mod files;
mod inventory;
mod kernel;
mod keyed;
mod label;
mod listing;
mod mixture;
mod read;
mod settings;
mod step;
mod tree;

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use files::{Layout, NODES, TREE};
pub use files::{SENSES, saved};
use inventory::Inventory;
use itertools::Itertools;
pub use listing::{Listing, label};
use mixture::Mixture;
pub use read::SenseFile;
use settings::SensesSettings;

use super::embeddings::{self, SavedVectors, VECTORS, VOCABULARY};
use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::{self, Corpus};
use crate::io::Observer;
use crate::spec::{Model, OutputSettings, RunSpec};
use crate::sync::{self, RowModel};
use crate::worker::Job;

pub static MODEL: Model = Model {
    name: "senses",
    revision: 2,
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
        let listed = Listed::read(run, &corpus)?;
        if let Some(first) = listed.unknown.first() {
            observer.note(&format!(
                "warning: words of senses.words that the vocabulary lacks: {}, such as `{first:.80}`",
                listed.unknown.len()
            ));
        }
        Ok(Input { fingerprint: listed.fingerprint(&corpus), ..input })
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        let settings = run.settings();
        // The nodes are this model's output matrix.
        let vectors = embeddings::file_names(&OutputSettings { context_vectors: false, ..settings.output });
        let own = Layout::of(settings.output.format)
            .map(|layout| [layout.name(SENSES), layout.name(NODES), TREE.into()]);
        vectors
            .into_iter()
            .chain(own.into_iter().flatten())
            .chain([VOCABULARY.into()])
            .map(Output::from)
            .collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &SavedVectors
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, input: &Input) -> Option<String> {
        let own: SensesSettings = run.model_settings();
        match key {
            "senses.top_words" | "senses.words" if own.senses == 1 => Some("every word has one sense".into()),
            "senses.top_words" if own.top_words >= input.rows => {
                Some(format!("each covers all {} words", input.rows))
            }
            "senses.senses" if own.top_words == 0 && own.words.is_none() => {
                Some("no word has several senses".into())
            }
            _ => sync::inert(key, run.settings(), input.rows * own.senses, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        // The run stands for the corpus and the listed words together, so that is what must match.
        let corpus = job.open_corpus_unchecked()?;
        let own: SensesSettings = job.run.model_settings();
        let listed = Listed::read(&job.run, &corpus)?;
        job.check_input(&listed.fingerprint(&corpus))?;
        let vocabulary = corpus.vocabulary();
        let chosen = (0..vocabulary.len()).map(|word| word < own.top_words || listed.ids.contains(&word));
        let mixture = Mixture::new(job, &corpus, Inventory::new(own.senses, chosen)?)?;

        let scores = sync::train(job, &mixture, |job, model, counts| {
            let (folder, output) =
                (job.logger.folder().expect("rank 0 has the folder"), &mixture.settings.output);
            job.write_output(VOCABULARY, |mut out| vocabulary.write(&mut out))?;
            if let Some(layout) = Layout::of(output.format) {
                let priors = mixture.inventory.priors(counts);
                job.write_output(TREE, |out| mixture.tree.write(out, vocabulary.words()))?;
                job.write_output(&layout.name(NODES), |out| layout.write_nodes(out, model))?;
                job.write_output(&layout.name(SENSES), |out| {
                    layout.write_senses(out, &mixture, model, &priors)
                })?;
                keyed::with_embedding(&mixture, model, &priors, |vectors| {
                    vectors.save(folder, VECTORS, output)
                })?;
            }
            Ok(mixture.evaluation.scores(mixture.score(model, counts)))
        })?;
        Ok(scores.unwrap_or_default())
    }
}

/// The words of `senses.words`.
#[derive(Default)]
struct Listed {
    ids: BTreeSet<usize>,
    unknown: Vec<String>,
}

impl Listed {
    fn read(run: &RunSpec, corpus: &Corpus) -> anyhow::Result<Self> {
        let Some(path) = &run.model_settings::<SensesSettings>().words else { return Ok(Self::default()) };
        let place = || format!("senses.words: {}", path.display());
        let mut words = corpus::word_list(path, run.settings().corpus.tokenize).with_context(place)?;
        let ids: BTreeSet<_> = corpus.vocabulary().words().positions(|word| words.remove(word)).collect();
        ensure!(
            !ids.is_empty(),
            "{}: none of its words is in the vocabulary; check their case and corpus.min_count",
            place()
        );
        // An entry such as `bank,rock` is in the list both whole and in parts.
        let unknown = words.into_iter().filter(|word| !word.is_empty() && !word.contains([',', ';', '"']));
        Ok(Self { ids, unknown: unknown.sorted().collect() })
    }

    fn fingerprint(&self, corpus: &Corpus) -> String {
        format!(
            "{} {:.32}",
            corpus.fingerprint(),
            blake3::hash(self.ids.iter().join(" ").as_bytes()).to_hex()
        )
    }
}
