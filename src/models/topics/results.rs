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
use super::scores;
use super::tables::{self, DocumentTable};
use crate::math::padded::CacheLine;
use crate::spec::CorpusFormat;
use crate::worker::Job;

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
    let (cluster, format) = (job.cluster, job.run.settings().corpus.format);
    let topics = scores::topic_words(model);
    let coherences = scores::coherences(&topics, members, cluster);
    job.add_results(json!({
        "perplexity": scores::perplexity(model, members, cluster, pool),
        "coherence": scores::mean(coherences.iter().flatten().copied()),
        "topics_used": topics.iter().filter(|words| !words.is_empty()).count(),
    }));

    job.write_output(TOPICS, |out| tables::topics(out, model, &topics, &coherences, format))?;
    job.write_output(TOPIC_WORDS, |out| tables::topic_words(out, model, &topics))?;

    let documents = Documents { pool, model, members, restaurants };
    let table = DocumentTable::new(model, &job.run, files);
    let row = |member: &Member, mixture: &[CacheLine]| {
        table.row(member.document, member.bag, !member.held_out, mixture)
    };
    let header = if cluster.is_root() { table.header() } else { String::new() };
    job.write_gathered(DOCUMENT_TOPICS, |out| {
        out.write_all(header.as_bytes())?;
        documents.write(&row, out)
    })?;

    if format == CorpusFormat::Contexts {
        let line = |member: &Member, mixture: &[CacheLine]| {
            tables::contexts_line(model, member.document, member.bag, mixture)
        };
        let part = |out: &mut dyn Write| documents.write(&line, out);
        if cluster.is_root() {
            job.write_output(CONTEXT_TOPICS, |out| {
                let mut packed = GzEncoder::new(out, Compression::fast());
                cluster.gather_stream(&mut packed, part)?;
                packed.try_finish()
            })?;
        } else {
            cluster.gather_stream(&mut io::sink(), part)?;
        }
    }
    job.write_output(model::FILE_NAME, |out| model.write(out))
}

/// A document's line of a file, from its mixture.
type Format<'a> = &'a (dyn Fn(&Member, &[CacheLine]) -> Vec<u8> + Sync);

/// This rank's part of a file that has a line for each document.
struct Documents<'a> {
    pool: &'a ThreadPool,
    model: &'a Model,
    members: &'a [Member<'a>],
    restaurants: &'a [Restaurant],
}

impl Documents<'_> {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let Self { model, pool, .. } = *self;
        let line = |(member, restaurant): (&Member, &Restaurant)| match member.held_out {
            true => format(member, &model.infer(&member.bag.tokens().collect_vec())),
            false => format(member, &model.mixture(restaurant)),
        };
        self.members.chunks(BATCH).zip(self.restaurants.chunks(BATCH)).try_for_each(
            |(members, restaurants)| {
                let lines: Vec<_> = pool.install(|| members.par_iter().zip(restaurants).map(line).collect());
                crate::io::heartbeat();
                lines.iter().try_for_each(|line| out.write_all(line))
            },
        )
    }
}
