//! The sources as one decoded text, handed out in chunks that never split a word.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail};
use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::tokenise::{MAX_TOKEN_BYTES, is_separator};
use super::unpack::{self, Stream};
use crate::spec::{CorpusSettings, OnInvalid};

/// Text without any whitespace has to be held whole.
const MAX_UNBROKEN_BYTES: usize = 16 << 20;
const DECODED_BYTES: usize = 16 << 10;

/// A source's name for messages, and its bytes as stored.
pub type Opened = (String, std::io::Result<Stream>);

pub struct Chunks<Sources> {
    sources: Sources,
    encoding: &'static Encoding,
    on_invalid: OnInvalid,
    chunk_bytes: usize,
    current: Option<Reading>,
    /// What one read gives. It is shared by the sources, which may be many and small.
    bytes: Vec<u8>,
    /// Those bytes as UTF-8. Decoding straight into a chunk would touch all of its spare capacity each time.
    decoded: String,
    /// The start of a word that the last chunk did not finish.
    carry: String,
    digest: blake3::Hasher,
    names_by_content: HashMap<blake3::Hash, String>,
    invalid: u64,
    warnings: Vec<String>,
}

struct Reading {
    name: String,
    stream: Stream,
    decoder: Decoder,
    content: blake3::Hasher,
    line_feeds: u64,
}

impl<Sources: Iterator<Item = Opened>> Chunks<Sources> {
    pub fn new(sources: Sources, settings: &CorpusSettings, chunk_bytes: usize) -> Result<Self> {
        let label = if settings.synthetic.is_some() { "utf-8" } else { &settings.encoding };
        Ok(Self {
            sources,
            encoding: Encoding::for_label(label.as_bytes()).context("corpus.encoding is unknown")?,
            on_invalid: settings.on_invalid,
            chunk_bytes,
            current: None,
            bytes: vec![0; chunk_bytes.div_ceil(16)],
            decoded: " ".repeat(DECODED_BYTES),
            carry: String::new(),
            digest: blake3::Hasher::new(),
            names_by_content: HashMap::new(),
            invalid: 0,
            warnings: Vec::new(),
        })
    }

    /// Replaces `text` with the next chunk, which is empty at the end. Each source ends with a line end.
    pub fn next(&mut self, text: &mut String) -> Result<()> {
        text.clear();
        text.push_str(&self.carry);
        self.carry.clear();
        let mut words_end = 0;
        while words_end == 0 || text.len() < self.chunk_bytes {
            let Some(mut reading) = self.current.take().map(Ok).or_else(|| self.open_next()).transpose()?
            else {
                break;
            };
            let start = text.len();
            let more = self.decode(&mut reading, text).with_context(|| reading.name.clone())?;
            if let Some((place, separator)) = text[start..].rmatch_indices(is_separator).next() {
                words_end = start + place + separator.len();
            }
            if text.len() - words_end > MAX_UNBROKEN_BYTES {
                if self.on_invalid == OnInvalid::Error {
                    bail!(
                        "{}: line {} runs for more than {} MB without whitespace; \
                         set corpus.on_invalid = \"skip\" to pass over it",
                        reading.name,
                        reading.line_feeds + 1,
                        MAX_UNBROKEN_BYTES >> 20
                    );
                }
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
        Ok(())
    }

    /// In place of `next`: visits whole lines, with their source's index and name and their number in it.
    pub fn for_each_line(
        &mut self,
        mut visit: impl FnMut(usize, &str, u64, &str) -> Result<()>,
    ) -> Result<()> {
        for source in 0.. {
            let Some(mut reading) = self.open_next().transpose()? else { break };
            let (mut text, mut line, mut after_return, mut more) = (String::new(), 0, false, true);
            while more {
                let (mut start, searched) = (0, text.len());
                more = self.decode(&mut reading, &mut text).with_context(|| reading.name.clone())?;
                for end in
                    memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[searched..]).map(|at| searched + at)
                {
                    let is_return = text.as_bytes()[end] == b'\r';
                    // Neither the LF of a CRLF nor the one added after a source makes a blank line.
                    let is_spare = !is_return && after_return || !more && end + 1 == text.len();
                    if end > start || !is_spare {
                        line += 1;
                        visit(source, &reading.name, line, &text[start..end])?;
                    }
                    (start, after_return) = (end + 1, is_return);
                }
                text.drain(..start);
            }
            self.close(reading);
        }
        Ok(())
    }

    /// A hash of the sources' content, and what the user should know about them.
    pub fn finish(mut self) -> (blake3::Hash, Vec<String>) {
        if self.invalid > 0 {
            let fate = if self.on_invalid == OnInvalid::Skip { "skipped" } else { "replaced" };
            self.warnings
                .push(format!("byte sequences that did not decode and were {fate}: {}", self.invalid));
        }
        (self.digest.finalize(), self.warnings)
    }

    fn open_next(&mut self) -> Option<Result<Reading>> {
        let (name, raw) = self.sources.next()?;
        let stream = raw.map_err(Into::into).and_then(|raw| unpack::text_bytes(raw, self.encoding));
        Some(stream.with_context(|| name.clone()).map(|stream| Reading {
            name,
            stream,
            decoder: self.encoding.new_decoder(),
            content: blake3::Hasher::new(),
            line_feeds: 0,
        }))
    }

    /// Appends one buffer's worth of text, and says whether the source goes on.
    fn decode(&mut self, reading: &mut Reading, text: &mut String) -> Result<bool> {
        let Reading { stream, decoder, content, line_feeds, .. } = reading;
        let (length, start) = (stream.read(&mut self.bytes).context(unpack::DAMAGED)?, text.len());
        let lines_in = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        let mut rest = &self.bytes[..length];
        content.update(rest);
        loop {
            let (result, read, written) =
                decoder.decode_to_str_without_replacement(rest, &mut self.decoded, length == 0);
            text.push_str(&self.decoded[..written]);
            rest = &rest[read..];
            match (result, self.on_invalid) {
                (DecoderResult::InputEmpty, _) => break,
                (DecoderResult::OutputFull, _) => {}
                (DecoderResult::Malformed(bad, after), OnInvalid::Error) => bail!(
                    "line {} (byte {}) is not valid {}; set corpus.encoding to the file's encoding, \
                     such as \"windows-1252\", or corpus.on_invalid to \"replace\" or \"skip\"",
                    *line_feeds + lines_in(&text[start..]) + 1,
                    content.count() - rest.len() as u64 - u64::from(bad + after) + 1,
                    decoder.encoding().name()
                ),
                (DecoderResult::Malformed(..), policy) => {
                    self.invalid += 1;
                    text.extend((policy == OnInvalid::Replace).then_some(char::REPLACEMENT_CHARACTER));
                }
            }
        }
        *line_feeds += lines_in(&text[start..]);
        text.extend((length == 0).then_some('\n'));
        Ok(length > 0)
    }

    fn close(&mut self, Reading { name, content, .. }: Reading) {
        const MAX_WARNINGS: usize = 5;
        if content.count() == 0 {
            return;
        }
        let hash = content.finalize();
        self.digest.update(hash.as_bytes());
        if let Some(twin) = self.names_by_content.insert(hash, name.clone())
            && self.warnings.len() < MAX_WARNINGS
        {
            self.warnings.push(format!("{name} has the same text as {twin}, and both are used"));
        }
    }
}
