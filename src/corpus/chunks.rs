//! Decodes the sources into one text, and hands it out in lines or in chunks that never split a word.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::tokenise::{MAX_TOKEN_BYTES, is_separator};
use crate::io::decompress::{Stream, decompress, peek};
use crate::spec::{CorpusSettings, OnInvalid};

/// Text without any whitespace has to be held whole.
const MAX_UNBROKEN_BYTES: usize = 16 << 20;
pub const CHUNK_BYTES: usize = 1 << 20;
const DAMAGED: &str = "the file is damaged, cut short or unreadable";
const DECODED_BYTES: usize = 16 << 10;

/// A source's name for messages, and its bytes as stored.
pub type Opened = (String, std::io::Result<Stream<'static>>);

pub struct Chunks<Sources> {
    sources: Sources,
    encoding: &'static Encoding,
    on_invalid: OnInvalid,
    chunk_bytes: usize,
    current: Option<OpenSource>,
    /// The buffer for one read. It is shared by the sources, which may be many and small.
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

struct OpenSource {
    name: String,
    stream: Stream<'static>,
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
            let next = self.current.take().map(Ok).or_else(|| self.open_next());
            let Some(mut reading) = next.transpose()? else { break };
            let start = text.len();
            let more = self.decode(&mut reading, text).with_context(|| reading.name.clone())?;
            if let Some((place, separator)) = text[start..].rmatch_indices(is_separator).next() {
                words_end = start + place + separator.len();
            }
            if text.len() - words_end > MAX_UNBROKEN_BYTES {
                ensure!(
                    self.on_invalid != OnInvalid::Error,
                    "{}: line {} runs for more than {} MB without whitespace; \
                         set corpus.on_invalid = \"skip\" to pass over it",
                    reading.name,
                    reading.line_feeds + 1,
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
        Ok(())
    }

    /// Visits each line with its source's index and name, and its number there. It is used in place of `next`.
    pub fn for_each_line(
        &mut self,
        mut visit: impl FnMut(usize, &str, u64, &str) -> Result<()>,
    ) -> Result<()> {
        for source in 0.. {
            let Some(mut reading) = self.open_next().transpose()? else { break };
            let mut text = String::new();
            let mut line = 0;
            let mut after_return = false;
            let mut more = true;
            while more {
                let mut start = 0;
                let searched = text.len();
                more = self.decode(&mut reading, &mut text).with_context(|| reading.name.clone())?;
                for offset in memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[searched..]) {
                    let end = searched + offset;
                    let is_return = text.as_bytes()[end] == b'\r';
                    // Neither the LF of a CRLF nor the one added after a source makes a blank line.
                    let is_spare = !is_return && after_return || !more && end + 1 == text.len();
                    if end > start || !is_spare {
                        line += 1;
                        visit(source, &reading.name, line, &text[start..end])?;
                    }
                    start = end + 1;
                    after_return = is_return;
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
            let count = self.invalid;
            self.warnings.push(format!("byte sequences that did not decode and were {fate}: {count}"));
        }
        (self.digest.finalize(), self.warnings)
    }

    fn open_next(&mut self) -> Option<Result<OpenSource>> {
        let (name, raw) = self.sources.next()?;
        let stream = raw.map_err(Into::into).and_then(|raw| open_text(raw, self.encoding));
        Some(stream.with_context(|| name.clone()).map(|stream| OpenSource {
            name,
            stream,
            decoder: self.encoding.new_decoder(),
            content: blake3::Hasher::new(),
            line_feeds: 0,
        }))
    }

    /// Appends one buffer's worth of text, and says whether the source goes on.
    fn decode(&mut self, reading: &mut OpenSource, text: &mut String) -> Result<bool> {
        let OpenSource { stream, decoder, content, line_feeds, .. } = reading;
        let length = stream.read(&mut self.bytes).context(DAMAGED)?;
        let start = text.len();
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

    fn close(&mut self, OpenSource { name, content, .. }: OpenSource) {
        const MAX_WARNINGS: usize = 5;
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

/// Decompresses a source, and refuses it if it is not text.
fn open_text(raw: Stream<'static>, encoding: &'static Encoding) -> Result<Stream<'static>> {
    let (head, stream) = decompress(raw).and_then(peek).context(DAMAGED)?;
    // A signature alone proves nothing, as prose may begin with `BM` or `MZ`. Control bytes do.
    let (text, ..) = encoding.decode(&head);
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31)).count();
    let is_binary = controls > 3 && controls > head.len() / 50;
    let known = infer::get(&head).filter(|kind| kind.matcher_type() != infer::MatcherType::Text);
    if let Some(kind) = known.map(|kind| kind.extension()) {
        let is_text = !(is_binary || head.starts_with(b"%PDF-") || kind == "zip" && controls > 0);
        ensure!(is_text, "this {kind} file is not text; extract the text and name that in corpus.path");
    }
    ensure!(
        !is_binary,
        "this is binary data, not text; if it is UTF-16 without a byte-order mark, \
         set corpus.encoding = \"utf-16le\" or \"utf-16be\""
    );
    Ok(stream)
}
