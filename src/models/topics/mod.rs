//! A topic model with Pitman-Yor processes on the document and the topic side, by collapsed Gibbs sampling.

mod chain;
mod checkpoint;
mod counts;
mod deal;
mod dense;
mod excerpt;
mod infer;
mod lists;
mod lottery;
mod member;
mod model;
mod priors;
mod restaurant;
mod results;
mod schedule;
mod scores;
mod seating;
mod settings;
mod shard;
mod slice;
mod sparse;
mod spread;
mod sums;
mod tables;
#[cfg(test)]
mod tests;
mod tree;
mod visit;

use anyhow::Result;
use deal::{Dealt, deal};
pub use infer::infer;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use super::{Input, Output, Scores, Trainer, register};
use crate::corpus::Corpus;
use crate::io::Observer;
use crate::math::random::CounterRng;
use crate::spec::{Metric, MetricKind, Model, RunSpec};
use crate::worker::Job;
use chain::Chain;
use member::Member;
use priors::Priors;
use schedule::Schedule;
use settings::{Backoff, TopicsSettings};
use shard::Shard;
use tree::Tree;
use visit::Pass;

pub static MODEL: Model = Model {
    name: "topics",
    revision: 2,
    keys: settings::KEYS,
    oldest_checkpoint: 2,
    shared_keys: &["corpus"],
    reads_documents: true,
    excerpt: Some(excerpt::TOP_WORDS),
    metrics: &[
        Metric::new("perplexity", MetricKind::Quality, "Perplexity"),
        Metric::new("coherence", MetricKind::Quality, "Coherence"),
        Metric::detail("topics_used"),
        Metric::detail("documents"),
        Metric::detail("imbalance"),
    ],
};

struct Topics;

register!(Topics);

impl Trainer for Topics {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> Result<Input> {
        Ok(Input::from(&Corpus::for_run(run, observer)?))
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        results::names(run.settings().corpus.format).into_iter().map_into().collect()
    }

    fn train(&self, job: &mut Job) -> Result<Scores> {
        let corpus = job.open_corpus()?;
        let settings: TopicsSettings = job.run.model_settings();
        let stream = CounterRng::new(job.run.settings().seed);
        let pool = job.pool.clone();
        let Dealt { own, frequencies, largest_count } = deal(job, &corpus, &settings)?;
        let tree = Tree::new(corpus.vocabulary().words(), settings.backoff);
        if settings.backoff == Backoff::Simple && tree.levels == 1 {
            job.note("warning: no term has more than three tokens, so topics.backoff acts as \"none\"");
        }
        let blocks = tree.blocks(&frequencies, job.cluster.size() * job.threads);
        let shard = |members: &Vec<Member>| {
            let documents = members.iter().map(|member| (member.number, member.trained()));
            Shard::new(documents, &blocks, settings.topics, tree.levels == 1, stream.split(u64::MAX))
        };
        let shards = pool.install(|| own.par_iter().map(shard).collect());
        let priors = Priors::starting(&settings, tree.levels);
        let mut chain = Chain::new(&pool, tree, priors, shards);
        job.add_results(json!({ "repeatable": true }));

        let schedule = Schedule::new(&settings, largest_count);
        run(job, &mut chain, &schedule, frequencies.iter().sum(), stream)?;

        let (model, restaurants) =
            chain.finish(schedule.samples, corpus.vocabulary().words().map_into().collect());
        let files = corpus.files().iter().map(|file| file.display().to_string()).collect();
        results::write(job, &pool, &model, &own.concat(), &restaurants, files)?;
        Ok(Scores::default())
    }
}

/// Sweeps from the start or from the checkpoint, and logs a row for each.
fn run(job: &mut Job, chain: &mut Chain, schedule: &Schedule, tokens: u64, stream: CounterRng) -> Result<()> {
    let cluster = job.cluster;
    let settings: TopicsSettings = job.run.model_settings();
    let resumed = checkpoint::resume(job, chain)?;
    let mut previous_s = job.start_clock().train_s;
    if resumed.is_none() {
        chain.sweep(cluster, Pass::Seat, stream.split(0));
    }
    for sweep in resumed.unwrap_or(0) + 1..=settings.sweeps {
        if let Some(strength) = schedule.document_strength(sweep) {
            chain.shared.priors.documents.strength = strength;
        }
        let mut swept = chain.sweep(cluster, Pass::Sample, stream.split(2 * sweep));
        if schedule.resamples(sweep) {
            chain.resample(cluster, stream.split(2 * sweep + 1));
        }
        if schedule.is_sample(sweep) {
            chain.add_sample();
        }
        let times = &mut swept.stats.times;
        times.compute_s = job.logger.elapsed_s() - previous_s - times.wait_s - times.transfer_s;
        let Priors { documents, levels, .. } = &chain.shared.priors;
        job.end_step(swept.stats, swept, |row, ranks| {
            let log_likelihood: f64 = ranks.iter().map(|rank| rank.log_likelihood).sum();
            previous_s = row.elapsed_s;
            row.progress = sweep as f64 / settings.sweeps as f64;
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
