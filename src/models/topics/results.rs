//! Scores a trained model and writes its files. Each rank deals with its own documents.

use std::io::{self, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use rayon::ThreadPool;
use rayon::prelude::*;
use serde_json::json;

use super::member::Member;
use super::model::{self, Model};
use super::restaurant::Restaurant;
use super::tables::{self, DocumentTable};
use super::{relay, scores};
use crate::cluster::Cluster;
use crate::job::Job;
use crate::math::line::Line;
use crate::record;
use crate::spec::CorpusFormat;

const TOPICS: &str = "topics.csv";
const DOCUMENT_TOPICS: &str = "document-topics.csv";
const TOPIC_WORDS: &str = "topic-words.csv";
const CONTEXT_TOPICS: &str = "document-topics.txt.gz";

/// Documents whose rows are in memory at once.
pub const BATCH: usize = 1024;

pub fn names(format: CorpusFormat) -> Vec<String> {
    let contexts = (format == CorpusFormat::Contexts).then_some(CONTEXT_TOPICS);
    [TOPICS, DOCUMENT_TOPICS, TOPIC_WORDS, model::FILE_NAME].into_iter().chain(contexts).map_into().collect()
}

pub fn write(
    job: &mut Job,
    pool: &ThreadPool,
    model: &Model,
    members: &[Member],
    restaurants: &[Restaurant],
    files: Vec<String>,
) -> Result<()> {
    let (cluster, format) = (job.cluster, job.run.settings.corpus.format);
    let topics = scores::topic_words(model);
    let coherences = scores::coherences(&topics, members, cluster);
    job.describe(json!({
        "perplexity": scores::perplexity(model, members, cluster, pool),
        "coherence": scores::mean(coherences.iter().flatten().copied()),
        "topics_used": topics.iter().filter(|words| !words.is_empty()).count(),
    }));

    job.output(TOPICS, |out| tables::topics(out, model, &topics, &coherences, format))?;
    job.output(TOPIC_WORDS, |out| tables::topic_words(out, model, &topics))?;

    let documents = Documents { cluster, pool, model, members, restaurants };
    let table = DocumentTable::new(model, &job.run.settings, files);
    let row =
        |member: &Member, mixture: &[Line]| table.row(member.document, member.bag, !member.held_out, mixture);
    documents.contribute(&row)?;
    job.output(DOCUMENT_TOPICS, |out| {
        out.write_all(table.header().as_bytes())?;
        documents.collect(&row, out)
    })?;

    if format == CorpusFormat::Contexts {
        let line = |member: &Member, mixture: &[Line]| {
            tables::contexts_line(model, member.document, member.bag, mixture)
        };
        documents.contribute(&line)?;
        job.output(CONTEXT_TOPICS, |out| {
            let mut packed = GzEncoder::new(out, Compression::fast());
            documents.collect(&line, &mut packed)?;
            packed.try_finish()
        })?;
    }
    job.output(model::FILE_NAME, |out| model.write(out))
}

/// A document's line of a file, from its mixture.
type Format<'a> = &'a (dyn Fn(&Member, &[Line]) -> Vec<u8> + Sync);

/// This rank's part of a file that has a line for each document.
struct Documents<'a> {
    cluster: &'a Cluster,
    pool: &'a ThreadPool,
    model: &'a Model,
    members: &'a [Member<'a>],
    restaurants: &'a [Restaurant],
}

impl Documents<'_> {
    /// Does nothing on rank 0.
    fn contribute(&self, format: Format) -> io::Result<()> {
        if self.cluster.is_root() {
            Ok(())
        } else {
            relay::contribute(self.cluster, |out| self.write(format, out))
        }
    }

    /// Rank 0 writes its own part, and then the others'.
    fn collect(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        self.write(format, out)?;
        relay::collect(self.cluster, out)
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let Self { model, pool, .. } = *self;
        let line = |(member, restaurant): (&Member, &Restaurant)| match member.held_out {
            true => format(member, &model.infer(&member.bag.tokens().collect_vec())),
            false => format(member, &model.mixture(restaurant)),
        };
        self.members.chunks(BATCH).zip(self.restaurants.chunks(BATCH)).try_for_each(
            |(members, restaurants)| {
                let lines: Vec<_> = pool.install(|| members.par_iter().zip(restaurants).map(line).collect());
                record::pulse();
                lines.iter().try_for_each(|line| out.write_all(line))
            },
        )
    }
}
