//! Turns one source's bytes into UTF-8, and keeps a tally of what it has read.

use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::io::decompress::Stream;
use crate::spec::OnInvalid;

pub const DAMAGED: &str = "the file is damaged, cut short or unreadable";
const DECODED_BYTES: usize = 16 << 10;

/// The reader of a format owns its input, and other threads parse it, so each has a clone of this.
#[derive(Clone, Default)]
pub struct Tally {
    content: Arc<Mutex<blake3::Hasher>>,
    invalid: Arc<AtomicU64>,
}

impl Tally {
    /// A tally that has a hash of its own, and goes on counting what is invalid with this one.
    pub fn for_next_source(&self) -> Self {
        Self { content: Arc::default(), invalid: self.invalid.clone() }
    }

    /// It has been given the source's bytes after decompression.
    pub fn content(&self) -> MutexGuard<'_, blake3::Hasher> {
        self.content.lock().expect("no holder panics")
    }

    /// The number of byte sequences that did not decode.
    pub fn invalid(&self) -> u64 {
        self.invalid.load(Relaxed)
    }

    /// Counts a sequence that did not decode, and appends what stands for it.
    pub fn add_invalid(&self, policy: OnInvalid, text: &mut String) {
        self.invalid.fetch_add(1, Relaxed);
        text.extend((policy == OnInvalid::Replace).then_some(char::REPLACEMENT_CHARACTER));
    }
}

pub struct TextDecoder {
    stream: Stream<'static>,
    decoder: Decoder,
    on_invalid: OnInvalid,
    tally: Tally,
    /// The buffer for one read.
    bytes: Vec<u8>,
    /// Those bytes as UTF-8. Decoding straight into a chunk would touch all of its spare capacity each time.
    decoded: String,
    pub line_feeds: u64,
}

impl TextDecoder {
    pub fn new(
        stream: Stream<'static>,
        encoding: &'static Encoding,
        on_invalid: OnInvalid,
        tally: Tally,
        read_bytes: usize,
    ) -> Self {
        Self {
            stream,
            decoder: encoding.new_decoder(),
            on_invalid,
            tally,
            bytes: vec![0; read_bytes],
            decoded: " ".repeat(DECODED_BYTES),
            line_feeds: 0,
        }
    }

    /// Appends one buffer's worth of text, and says whether the source goes on. If not, it adds a line end.
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        let length = self.stream.read(&mut self.bytes).context(DAMAGED)?;
        let start = text.len();
        let lines_in = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        let mut rest = &self.bytes[..length];
        self.tally.content().update(rest);
        loop {
            let (result, read, written) =
                self.decoder.decode_to_str_without_replacement(rest, &mut self.decoded, length == 0);
            text.push_str(&self.decoded[..written]);
            rest = &rest[read..];
            match (result, self.on_invalid) {
                (DecoderResult::InputEmpty, _) => break,
                (DecoderResult::OutputFull, _) => {}
                (DecoderResult::Malformed(bad, after), OnInvalid::Error) => bail!(
                    "line {} (byte {}) is not valid {}; set corpus.encoding to the file's encoding, \
                     such as \"windows-1252\", or corpus.on_invalid to \"replace\" or \"skip\"",
                    self.line_feeds + lines_in(&text[start..]) + 1,
                    self.tally.content().count() - rest.len() as u64 - u64::from(bad + after) + 1,
                    self.decoder.encoding().name()
                ),
                (DecoderResult::Malformed(..), policy) => self.tally.add_invalid(policy, text),
            }
        }
        self.line_feeds += lines_in(&text[start..]);
        text.extend((length == 0).then_some('\n'));
        Ok(length > 0)
    }

    pub fn into_reader(self) -> DecodedReader {
        DecodedReader { decoder: self, text: String::new(), consumed: 0, more: true }
    }
}

/// The decoded text as a stream.
pub struct DecodedReader {
    decoder: TextDecoder,
    text: String,
    consumed: usize,
    more: bool,
}

impl BufRead for DecodedReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.text.len() && self.more {
            self.text.clear();
            self.consumed = 0;
            self.more = self.decoder.append_to(&mut self.text).map_err(io::Error::other)?;
        }
        Ok(&self.text.as_bytes()[self.consumed..])
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }
}

impl Read for DecodedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
