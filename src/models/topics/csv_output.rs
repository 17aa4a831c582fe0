//! The rows of the output files that people and their scripts read.

use std::cmp::Reverse;
use std::io::{self, Write};

use itertools::Itertools;

use super::document::{Bag, TopicDocument};
use super::model::TopicModel;
use super::scores::{TOP_WORDS, TopicWord};
use super::settings::TopicsSettings;
use crate::corpus::Document;
use crate::io::text::spreadsheet_safe;
use crate::math::padded::{CacheLine, floats};
use crate::spec::{CorpusFormat, RunSpec};

pub const DOCUMENT_TOPICS: &str = "document-topics.csv";
pub const FILE_COLUMN: &str = "file";

pub fn topics(
    out: &mut dyn Write,
    model: &TopicModel,
    topics: &[Vec<TopicWord>],
    coherences: &[Option<f64>],
    format: CorpusFormat,
) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(["topic", "tokens", "coherence", "words"])?;
    let between = if format == CorpusFormat::Contexts { " ||| " } else { " " };
    for (topic, (words, coherence)) in topics.iter().zip(coherences).enumerate() {
        let top =
            words.iter().take(TOP_WORDS).map(|entry| &model.saved.words[entry.word as usize]).join(between);
        let coherence = coherence.map(|coherence| format!("{coherence:.4}"));
        let tokens = model.mean(model.totals.seats[topic].customers);
        table.serialize((topic, tokens, coherence, spreadsheet_safe(&top)))?;
    }
    table.flush()
}

pub fn topic_words(out: &mut dyn Write, model: &TopicModel, topics: &[Vec<TopicWord>]) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(["topic", "word", "count", "probability"])?;
    for (topic, words) in topics.iter().enumerate() {
        for TopicWord { word, count, probability } in words {
            let word = spreadsheet_safe(&model.saved.words[*word as usize]);
            table.serialize((topic, word, model.mean((*count).into()), probability))?;
        }
    }
    table.flush()
}

/// The place and value of the largest. The first wins a tie.
fn argmax(values: impl Iterator<Item = f32>) -> (usize, f32) {
    values.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap_or_default()
}

/// The columns of the document-topic table, for trained and for new documents.
pub struct DocumentTable {
    topics: usize,
    top_topics: Option<usize>,
    files: Vec<String>,
    has_keys: bool,
}

impl DocumentTable {
    pub const BYTES_PER_SHARE: u64 = ",0.123456".len() as u64;

    pub fn new(run: &RunSpec, files: Vec<String>) -> Self {
        let TopicsSettings { topics, top_topics, .. } = run.model_settings();
        let has_keys = run.settings().corpus.format == CorpusFormat::Contexts;
        Self { topics, top_topics: top_topics.map(|top| top.min(topics)), files, has_keys }
    }

    /// Those of the three columns that this table has.
    fn labels<'a, T>(&self, [file, line, key]: [T; 3]) -> impl Iterator<Item = T> + use<'a, T> {
        [(self.files.len() > 1).then_some(file), Some(line), self.has_keys.then_some(key)]
            .into_iter()
            .flatten()
    }

    pub fn header(&self) -> String {
        let topics = match self.top_topics {
            Some(top) => (1..=top).map(|place| format!("top{place}_topic,top{place}_share")).join(","),
            None => (0..self.topics).map(|topic| format!("topic_{topic}")).join(","),
        };
        format!("{},tokens,trained,topic,{topics}\n", self.labels([FILE_COLUMN, "line", "key"]).join(","))
    }

    /// The cells before the shares.
    fn row_start(&self, document: Document, tokens: String, trained: bool, topic: String) -> Vec<u8> {
        let file = self.files.get(document.file).map_or("", String::as_str);
        let labels =
            [spreadsheet_safe(file), document.line.to_string().into(), spreadsheet_safe(document.key)];
        let cells = self.labels(labels).chain([tokens, trained.to_string(), topic].map(Into::into));
        let mut table = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
        cells.into_iter().try_for_each(|cell| table.write_field(&*cell)).expect("memory takes any bytes");
        table.into_inner().expect("memory takes any bytes")
    }

    pub fn row(&self, document: Document, bag: Bag, trained: bool, mixture: &[CacheLine]) -> Vec<u8> {
        let tokens = bag.size();
        // Without a known word, a document's mixture is only the prior, which says nothing about it.
        if tokens == 0 {
            let mut row = self.row_start(document, "0".into(), trained, String::new());
            row.extend(std::iter::repeat_n(b',', self.top_topics.map_or(self.topics, |top| 2 * top)));
            row.push(b'\n');
            return row;
        }
        let mixture = &floats(mixture)[..self.topics];
        let topic = argmax(mixture.iter().copied()).0;
        let mut row = self.row_start(document, tokens.to_string(), trained, topic.to_string());
        if let Some(top) = self.top_topics {
            let ranked =
                (0..self.topics).k_smallest_by_key(top, |&topic| (Reverse(mixture[topic].to_bits()), topic));
            for topic in ranked {
                row.extend(format!(",{topic}").bytes());
                push_share(&mut row, mixture[topic]);
            }
        } else {
            mixture.iter().for_each(|&share| push_share(&mut row, share));
        }
        row.push(b'\n');
        row
    }
}

/// There may be billions of these cells, which general formatting would take longer over than training.
fn push_share(row: &mut Vec<u8>, share: f32) {
    let millionths = (share * 1e6 + 0.5) as u32;
    let digit = |unit: u32| b'0' + (millionths / unit % 10) as u8;
    row.extend([b',', digit(1_000_000), b'.']);
    row.extend([100_000, 10_000, 1000, 100, 10, 1].map(digit));
}

/// `key<TAB>topic tokens ||| context ||| C=topic P=p(context, topic | document) ||| …`
pub fn contexts_line(model: &TopicModel, document: &TopicDocument, mixture: &[CacheLine]) -> Vec<u8> {
    let labelled = document.bag.terms().map(|term| {
        let probabilities = model.word_probabilities(term.word);
        let (topic, joint) = argmax(floats(&probabilities).iter().zip(floats(mixture)).map(|(a, b)| a * b));
        format!(" ||| {} ||| C={topic} P={joint}", model.saved.words[term.word as usize])
    });
    let topic = argmax(floats(mixture).iter().copied()).0;
    format!("{}\t{topic} {}{}\n", document.source.key, document.bag.size(), labelled.format("")).into_bytes()
}
