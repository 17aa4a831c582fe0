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
use crate::job::Job;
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

    let table = DocumentTable::new(model, &job.run.settings, files);
    let own_part = |name: &str, out: &mut dyn Write| {
        let row = |(member, restaurant): (&Member, &Restaurant)| {
            let Member { document, bag, held_out, .. } = *member;
            let mixture =
                if held_out { model.infer(&bag.tokens().collect_vec()) } else { model.mixture(restaurant) };
            match name {
                CONTEXT_TOPICS => tables::contexts_line(model, document, bag, &mixture),
                _ => table.row(document, bag, !held_out, &mixture),
            }
        };
        members.chunks(BATCH).zip(restaurants.chunks(BATCH)).try_for_each(|(members, restaurants)| {
            let rows: Vec<_> = pool.install(|| members.par_iter().zip(restaurants).map(row).collect());
            record::pulse();
            rows.iter().try_for_each(|row| out.write_all(row))
        })
    };
    let all_parts = |name: &str, out: &mut dyn Write| -> io::Result<()> {
        own_part(name, out)?;
        relay::collect(cluster, out)
    };

    for name in names(format) {
        if !cluster.is_root() && [DOCUMENT_TOPICS, CONTEXT_TOPICS].contains(&&*name) {
            relay::contribute(cluster, |out| own_part(&name, out))?;
        }
        job.output(&name, |out| match &*name {
            TOPICS => tables::topics(out, model, &topics, &coherences, format),
            TOPIC_WORDS => tables::topic_words(out, model, &topics),
            DOCUMENT_TOPICS => out.write_all(table.header().as_bytes()).and_then(|()| all_parts(&name, out)),
            CONTEXT_TOPICS => {
                let mut packed = GzEncoder::new(out, Compression::fast());
                all_parts(&name, &mut packed).and_then(|()| packed.try_finish())
            }
            _ => model.write(out),
        })?;
    }
    Ok(())
}
