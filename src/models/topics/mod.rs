//! A topic model with Pitman-Yor processes on the document and the topic side, by collapsed Gibbs sampling.
//!
//! The terms are those of the Chinese restaurant process. Each document is a restaurant whose dishes are topics, and
//! each topic is a restaurant whose dishes are words. A token is a customer in both. A worker is a thread of a rank.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings`, `schedule` | The `[topics]` table, and what happens after each sweep |
//! | `document`, `partition` | What is trained of each document, and which worker gets it |
//! | `memory` | An estimate of a rank's peak memory |
//! | `chain` | A rank's part of the Markov chain: sweeps, exchanges and samples |
//! | `worker_state` | One worker's documents and tokens |
//! | `block_sweep` | What a sampler is given for one block of the vocabulary |
//! | `dense`, `sparse` | The two Gibbs samplers |
//! | `seating`, `restaurant` | The Pitman-Yor seating process, and a document's restaurant |
//! | `counts`, `dense_counts` | The topics' counts, and those of the word being sampled |
//! | `backoff` | The shorter contexts that a word backs off to |
//! | `priors`, `slice_sampler` | The hyperparameters, and how they are drawn |
//! | `categorical` | Drawing a topic by its weight, in SIMD |
//! | `samples` | Adding up the counts of several states |
//! | `checkpoint`, `serialize` | Saving and restoring the chain |
//! | `model`, `infer` | The trained model, and the topics of new documents |
//! | `results`, `csv_output` | Writing the output files |
//! | `file_names` | Renewing the names of the corpus's files in a finished run's table |
//! | `scores`, `excerpt` | Perplexity and coherence, and the topics as a report shows them |

mod backoff;
mod block_sweep;
mod categorical;
mod chain;
mod checkpoint;
mod counts;
mod csv_output;
mod dense;
mod dense_counts;
mod document;
mod excerpt;
mod file_names;
mod infer;
mod memory;
mod model;
mod partition;
mod priors;
mod restaurant;
mod results;
mod samples;
mod schedule;
mod scores;
mod seating;
mod serialize;
mod settings;
mod slice_sampler;
mod sparse;
mod worker_state;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use super::trainer::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::Corpus;
use crate::io::Observer;
use crate::math::random::CounterRng;
use crate::spec::{Metric, MetricKind, Model, RunSpec};
use crate::worker::Job;
use backoff::BackoffTree;
use block_sweep::SweepKind;
use chain::Chain;
use document::TopicDocument;
pub use infer::infer;
use partition::{Partition, partition};
use priors::Priors;
use schedule::SweepSchedule;
use settings::{Backoff, TopicsSettings};
use worker_state::WorkerState;

pub static MODEL: Model = Model {
    name: "topics",
    revision: 2,
    keys: settings::KEYS,
    oldest_checkpoint: 2,
    shared_keys: &["corpus"],
    reads_documents: true,
    excerpt: Some(excerpt::TOP_WORDS),
    metrics: &[
        Metric::new("perplexity", MetricKind::Quality, "Perplexity").lower_is_better(),
        Metric::new("coherence", MetricKind::Quality, "Coherence"),
        Metric::detail("topics_used"),
        Metric::detail("documents"),
        Metric::detail("imbalance"),
    ],
    ..Model::BASE
};

struct Topics;

register!(Topics);

impl Trainer for Topics {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> Result<Input> {
        let corpus = Corpus::for_run(run, observer)?;
        Ok(Input { names: file_names::hash(&corpus), ..Input::from(&corpus) })
    }

    fn outputs(&self, run: &RunSpec, input: &Input) -> Vec<Output> {
        results::outputs(run, input)
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &file_names::SavedTopics
    }

    fn train(&self, job: &mut Job) -> Result<Scores> {
        let corpus = job.open_corpus()?;
        let settings: TopicsSettings = job.run.model_settings();
        let init_rng = CounterRng::new(job.run.settings().seed).split(u64::MAX);
        let partition = partition(job, &corpus, &settings)?;
        let schedule = SweepSchedule::new(&settings, partition.largest_count);
        let tree = BackoffTree::new(corpus.vocabulary().words(), settings.backoff);
        if settings.backoff == Backoff::Simple && tree.levels == 1 {
            job.note("warning: no term has more than three tokens, so topics.backoff acts as \"none\"");
        }
        let own_bytes =
            memory::peak_bytes(&settings, &partition, &tree, schedule.samples, job.cluster.size());
        // All ranks state the largest need, so that they refuse the run together.
        let needed = job.cluster.all_gather(own_bytes).into_iter().fold(0, u64::max);
        job.reserve_memory(needed, memory::REMEDY)?;

        let Partition { own, frequencies, .. } = partition;
        let blocks = tree.blocks(&frequencies, job.cluster.size() * job.threads);
        let worker = |documents: &Vec<TopicDocument>| {
            let bags = documents.iter().map(|document| (document.number, document.trained()));
            WorkerState::new(bags, &blocks, settings.topics, tree.levels == 1, init_rng)
        };
        let workers = own.par_iter().map(worker).collect();
        let priors = Priors::starting(&settings, tree.levels);
        let mut chain = Chain::new(job.cluster, tree, priors, workers);
        job.add_results(json!({ "repeatable": true }));

        run_sweeps(job, &mut chain, &schedule, frequencies.iter().sum())?;

        let words = corpus.vocabulary().words().map_into().collect();
        let (model, restaurants) = chain.finish(schedule.samples, words);
        job.write_phrases(&corpus)?;
        results::write(job, &model, &own.concat(), &restaurants, file_names::of(&corpus))?;
        Ok(Scores::default())
    }
}

/// Sweeps from the start or from the checkpoint, and logs a row for each.
fn run_sweeps(job: &mut Job, chain: &mut Chain, schedule: &SweepSchedule, tokens: u64) -> Result<()> {
    let cluster = job.cluster;
    let rng = CounterRng::new(job.run.settings().seed);
    let resumed = checkpoint::resume(job, chain)?;
    let mut previous_s = job.start_clock().train_s;
    if resumed.is_none() {
        chain.sweep(cluster, SweepKind::Seat, rng.split(0));
    }
    for sweep in resumed.unwrap_or(0) + 1..=schedule.sweeps {
        if let Some(strength) = schedule.document_strength(sweep) {
            chain.shared.priors.documents.strength = strength;
        }
        let mut outcome = chain.sweep(cluster, SweepKind::Sample, rng.split(2 * sweep));
        if schedule.resamples(sweep) {
            chain.resample(cluster, rng.split(2 * sweep + 1));
        }
        if schedule.is_sample(sweep) {
            chain.add_sample();
        }
        let times = &mut outcome.stats.times;
        times.compute_s = job.logger.elapsed_s() - previous_s - times.wait_s - times.transfer_s;
        let Priors { documents, levels, .. } = &chain.shared.priors;
        job.end_step(outcome.stats, outcome, |row, ranks| {
            let log_likelihood: f64 = ranks.iter().map(|rank| rank.log_likelihood).sum();
            previous_s = row.elapsed_s;
            row.progress = sweep as f64 / schedule.sweeps as f64;
            row.words = Some(tokens * sweep);
            row.loss = Some(-log_likelihood / tokens as f64);
            row.rows_sent = Some(ranks.iter().map(|rank| rank.changes).sum());
            row.own = vec![
                ("log_likelihood", Some(log_likelihood)),
                ("document_discount", Some(documents.discount.into())),
                ("document_strength", Some(documents.strength.into())),
                ("topic_discount", Some(levels[0].discount.into())),
                ("topic_strength", scores::mean(levels[0].strengths.iter().copied().map_into())),
            ];
        })?;
        checkpoint::save_if_due(job, chain, sweep)?;
    }
    Ok(())
}
