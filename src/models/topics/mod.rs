//! A topic model with Pitman-Yor processes on the document and the topic side, by collapsed Gibbs sampling.

mod chain;
mod checkpoint;
mod counts;
mod deal;
mod dense;
mod infer;
mod lists;
mod lottery;
mod member;
mod model;
mod priors;
mod relay;
mod restaurant;
mod results;
mod schedule;
mod scores;
mod seating;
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

use super::{Input, Trainer};
use crate::corpus::Corpus;
use crate::job::Job;
use crate::math::random::Stream;
use crate::record::{Columns, SyncRow, Times};
use crate::spec::{Backoff, Settings};
use chain::{Chain, Swept};
use member::Member;
use priors::Priors;
use schedule::Schedule;
use shard::Shard;
use tree::Tree;
use visit::Pass;

pub struct Topics;

impl Trainer for Topics {
    fn revision(&self) -> u32 {
        2
    }

    fn input(&self, settings: &Settings) -> Result<Input> {
        Input::corpus_by(&settings.corpus, Corpus::prepare_documents)
    }

    fn outputs(&self, settings: &Settings) -> Vec<String> {
        results::names(settings.corpus.format)
    }

    fn columns(&self) -> &'static [&'static str] {
        &["perplexity", "coherence", "topics_used", "documents", "imbalance"]
    }

    fn train(&self, job: &mut Job) -> Result<Columns> {
        let (corpus, settings) =
            (job.open_corpus_by(Corpus::prepare_documents)?, job.run.settings.topics.clone());
        let (stream, pool) = (
            Stream::new(job.run.settings.seed),
            rayon::ThreadPoolBuilder::new().num_threads(job.threads).build()?,
        );
        let Dealt { own, frequencies, largest_count } = deal(job, &corpus, &settings)?;
        let tree = Tree::new(corpus.vocabulary().words(), settings.backoff);
        if settings.backoff == Backoff::Simple && tree.levels == 1 {
            job.journal.note(
                "warning: no term has more than three tokens, so topics.backoff acts as \"none\"".into(),
            );
        }
        let blocks = tree.blocks(&frequencies, job.cluster.size() * job.threads);
        let shard = |members: &Vec<Member>| {
            let documents = members.iter().map(|member| (member.number, member.trained()));
            Shard::new(documents, &blocks, settings.topics, tree.levels == 1, stream.branch(u64::MAX))
        };
        let shards = pool.install(|| own.par_iter().map(shard).collect());
        let priors = Priors::starting(&settings, tree.levels);
        let mut chain = Chain::new(&pool, tree, priors, shards);
        job.describe(json!({ "repeatable": true }));

        let schedule = Schedule::new(&settings, largest_count);
        run(job, &mut chain, &schedule, frequencies.iter().sum(), stream)?;

        let (model, restaurants) =
            chain.finish(schedule.samples, corpus.vocabulary().words().map_into().collect());
        let files = corpus.files().iter().map(|file| file.display().to_string()).collect();
        results::write(job, &pool, &model, &own.concat(), &restaurants, files)?;
        Ok(Columns::new())
    }
}

/// Sweeps from the start or from the checkpoint, and logs a row for each.
fn run(job: &mut Job, chain: &mut Chain, schedule: &Schedule, tokens: u64, stream: Stream) -> Result<()> {
    let (cluster, settings) = (job.cluster, job.run.settings.topics.clone());
    let resumed = checkpoint::resume(job, chain)?;
    let mut previous_s = job.begin().train_s;
    if resumed.is_none() {
        chain.sweep(cluster, Pass::Seat, stream.branch(0));
    }
    for sweep in resumed.unwrap_or(0) + 1..=settings.sweeps {
        if let Some(strength) = schedule.document_strength(sweep) {
            chain.shared.priors.documents.strength = strength;
        }
        let mut swept = chain.sweep(cluster, Pass::Sample, stream.branch(2 * sweep));
        if schedule.resamples(sweep) {
            chain.resample(cluster, stream.branch(2 * sweep + 1));
        }
        if schedule.is_sample(sweep) {
            chain.add_sample();
        }
        swept.times.compute_s =
            job.journal.elapsed_s() - previous_s - swept.times.wait_s - swept.times.transfer_s;
        let all = cluster.all_gather(swept);
        let sum = |count: fn(&Swept) -> u64| Some(all.iter().map(count).sum());
        let log_likelihood: f64 = all.iter().map(|rank| rank.log_likelihood).sum();
        let Priors { documents, levels, .. } = &chain.shared.priors;
        previous_s = job.journal.elapsed_s();
        job.journal.log(SyncRow {
            elapsed_s: previous_s,
            progress: sweep as f64 / settings.sweeps as f64,
            words: Some(tokens * sweep),
            loss: Some(-log_likelihood / tokens as f64),
            rows_sent: sum(|rank| rank.changes),
            messages: sum(|rank| rank.messages),
            bytes_sent: sum(|rank| rank.bytes),
            times: Times::mean(all.iter().map(|rank| rank.times)),
            own: vec![
                ("log_likelihood", Some(log_likelihood)),
                ("document_discount", Some(documents.discount.into())),
                ("document_strength", Some(documents.strength.into())),
                ("topic_discount", Some(levels[0].discount.into())),
                ("topic_strength", scores::mean(levels[0].strengths.iter().copied().map_into())),
            ],
            ..SyncRow::default()
        })?;
        let requests = cluster.all_gather(job.journal.requests())[0];
        if requests.any() {
            checkpoint::save(job, requests, chain, sweep)?;
        }
    }
    Ok(())
}
