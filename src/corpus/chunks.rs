//! Joins the sources into one text, and hands it out in lines or in chunks that never split a word.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::decode::Tally;
use super::source_text::{Opened, SourceText};
use super::text_rows::TextRows;
use super::tokenise::{MAX_TOKEN_BYTES, is_separator};
use crate::spec::{CorpusSettings, OnInvalid};

/// Text without any whitespace has to be held whole.
const MAX_UNBROKEN_BYTES: usize = 16 << 20;
pub const CHUNK_BYTES: usize = 1 << 20;

/// Text, or rows that the thread which gets them must first turn into text.
#[derive(Default)]
pub struct Chunk {
    text: String,
    rows: Option<TextRows>,
}

impl Chunk {
    pub fn text(&mut self) -> Result<&mut String> {
        if let Some(rows) = self.rows.take() {
            rows.for_each(|_, row| {
                self.text.extend([row, "\n"]);
                Ok(())
            })?;
        }
        Ok(&mut self.text)
    }
}

pub struct Chunks<'a, Sources> {
    sources: Sources,
    settings: &'a CorpusSettings,
    chunk_bytes: usize,
    current: Option<SourceText>,
    /// The start of a word that the last chunk did not finish.
    carry: String,
    digest: blake3::Hasher,
    names_by_content: HashMap<blake3::Hash, String>,
    tally: Tally,
    warnings: Vec<String>,
}

impl<'a, Sources: Iterator<Item = Opened>> Chunks<'a, Sources> {
    pub fn new(sources: Sources, settings: &'a CorpusSettings, chunk_bytes: usize) -> Self {
        Self {
            sources,
            settings,
            chunk_bytes,
            current: None,
            carry: String::new(),
            digest: blake3::Hasher::new(),
            names_by_content: HashMap::new(),
            tally: Tally::default(),
            warnings: Vec::new(),
        }
    }

    /// Fills `chunk`, or gives `false` at the end. Each source and each row ends with a line end.
    pub fn next(&mut self, Chunk { text, rows }: &mut Chunk) -> Result<bool> {
        text.clear();
        text.push_str(&self.carry);
        self.carry.clear();
        let mut words_end = 0;
        while words_end == 0 || text.len() < self.chunk_bytes {
            let next = self.current.take().map(Ok).or_else(|| self.open_next());
            let Some(mut reading) = next.transpose()? else { break };
            *rows = reading.next_rows()?;
            if rows.is_some() {
                self.current = Some(reading);
                return Ok(true);
            }
            let start = text.len();
            let more = reading.append_to(text)?;
            if let Some((place, separator)) = text[start..].rmatch_indices(is_separator).next() {
                words_end = start + place + separator.len();
            }
            if text.len() - words_end > MAX_UNBROKEN_BYTES {
                ensure!(
                    self.settings.on_invalid != OnInvalid::Error,
                    "{}: line {} runs for more than {} MB without whitespace; \
                         set corpus.on_invalid = \"skip\" to pass over it",
                    reading.name,
                    reading.line(),
                    MAX_UNBROKEN_BYTES >> 20
                );
                // What stays is still too long for a token, so the run's tail cannot pass for a word.
                let stays = (words_end + MAX_TOKEN_BYTES + 1..).find(|&end| text.is_char_boundary(end));
                text.truncate(stays.unwrap_or(words_end));
            }
            match more {
                true => self.current = Some(reading),
                false => self.close(reading),
            }
        }
        self.carry.push_str(&text[words_end..]);
        text.truncate(words_end);
        Ok(!text.is_empty())
    }

    /// Visits each line with its source's index and name, and its number there. It is used in place of `next`.
    pub fn for_each_line(
        &mut self,
        mut visit: impl FnMut(usize, &str, u64, &str) -> Result<()>,
    ) -> Result<()> {
        for source in 0.. {
            let Some(mut reading) = self.open_next().transpose()? else { break };
            reading.for_each_line(|name, line, text| visit(source, name, line, text))?;
            self.close(reading);
        }
        Ok(())
    }

    /// A hash of the sources' content, and what the user should know about them.
    pub fn finish(mut self) -> (blake3::Hash, Vec<String>) {
        let count = self.tally.invalid();
        if count > 0 {
            let fate = if self.settings.on_invalid == OnInvalid::Skip { "skipped" } else { "replaced" };
            self.warnings.push(format!("byte sequences that did not decode and were {fate}: {count}"));
        }
        (self.digest.finalize(), self.warnings)
    }

    fn open_next(&mut self) -> Option<Result<SourceText>> {
        Some(SourceText::open(
            self.sources.next()?,
            self.settings,
            self.tally.for_next_source(),
            self.chunk_bytes,
        ))
    }

    fn close(&mut self, SourceText { name, tally, .. }: SourceText) {
        const MAX_WARNINGS: usize = 5;
        let content = tally.content();
        if content.count() == 0 {
            return;
        }
        let hash = content.finalize();
        self.digest.update(hash.as_bytes());
        let twin = self.names_by_content.insert(hash, name.clone());
        if let Some(twin) = twin.filter(|_| self.warnings.len() < MAX_WARNINGS) {
            self.warnings.push(format!("{name} has the same text as {twin}, and both are used"));
        }
    }
}
