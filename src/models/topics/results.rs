//! Scores a trained model and writes its files. Each rank scores and writes its own documents.

use std::io::{self, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use serde_json::json;

use super::csv_output::{self, DOCUMENT_TOPICS, DocumentTable};
use super::document::TopicDocument;
use super::model::{self, TopicModel};
use super::restaurant::Restaurant;
use super::scores;
use crate::corpus::phrases_output;
use crate::math::padded::CacheLine;
use crate::models::trainer::{Input, Output};
use crate::spec::{CorpusFormat, RunSpec};
use crate::worker::Job;

const TOPICS: &str = "topics.csv";
const TOPIC_WORDS: &str = "topic-words.csv";
const CONTEXT_TOPICS: &str = "document-topics.txt.gz";

/// The number of documents whose rows are in memory at once.
pub const BATCH: usize = 1024;

pub fn outputs(run: &RunSpec, input: &Input) -> Vec<Output> {
    let contexts = (run.settings().corpus.format == CorpusFormat::Contexts).then_some(CONTEXT_TOPICS);
    let documents = Output { name: DOCUMENT_TOPICS.into(), variant: input.names.clone() };
    let always = [TOPICS.into(), documents, TOPIC_WORDS.into(), model::FILE_NAME.into()];
    let optional = contexts.into_iter().chain(phrases_output(&run.settings().corpus));
    always.into_iter().chain(optional.map(Output::from)).collect()
}

pub fn write(
    job: &mut Job,
    model: &TopicModel,
    documents: &[TopicDocument],
    restaurants: &[Restaurant],
    files: Vec<String>,
) -> Result<()> {
    let cluster = job.cluster;
    let format = job.run.settings().corpus.format;
    let topics = scores::topic_words(model);
    let coherences = scores::coherences(&topics, documents, cluster);
    job.add_results(json!({
        "perplexity": scores::perplexity(model, documents, cluster),
        "coherence": scores::mean(coherences.iter().flatten().copied()),
        "topics_used": topics.iter().filter(|words| !words.is_empty()).count(),
    }));

    job.write_output(TOPICS, |out| csv_output::topics(out, model, &topics, &coherences, format))?;
    job.write_output(TOPIC_WORDS, |out| csv_output::topic_words(out, model, &topics))?;

    let write_lines = |out: &mut dyn Write, line_of: LineOf| {
        let line = |(document, restaurant): (&TopicDocument, &Restaurant)| match document.held_out {
            true => line_of(document, &model.infer(document.bag.tokens())),
            false => line_of(document, &model.mixture(restaurant)),
        };
        documents.chunks(BATCH).zip(restaurants.chunks(BATCH)).try_for_each(|batch| {
            let lines: Vec<_> = batch.into_par_iter().map(line).collect();
            crate::io::heartbeat();
            lines.iter().try_for_each(|line| out.write_all(line))
        })
    };
    let table = DocumentTable::new(&job.run, files);
    let header = if cluster.is_root() { table.header() } else { String::new() };
    job.write_gathered(DOCUMENT_TOPICS, |out| {
        out.write_all(header.as_bytes())?;
        write_lines(out, &|row, mixture| table.row(row.source, row.bag, !row.held_out, mixture))
    })?;

    if format == CorpusFormat::Contexts {
        let line_of: LineOf = &|document, mixture| csv_output::contexts_line(model, document, mixture);
        let part = |out: &mut dyn Write| write_lines(out, line_of);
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
    job.write_output(model::FILE_NAME, |out| {
        serde_json::to_writer(&mut *out, &model.saved)?;
        writeln!(out)
    })
}

/// Makes a document's line of a file from its mixture of topics.
type LineOf<'a> = &'a (dyn Fn(&TopicDocument, &[CacheLine]) -> Vec<u8> + Sync);
