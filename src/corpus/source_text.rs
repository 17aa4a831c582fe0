//! Opens one source in its format, and gives its text in pieces or in lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;

use super::decode::{DAMAGED, SharedTally, TextDecoder};
use super::structured::{self, Layout, Texts};
use crate::io::decompress::{Stream, decompress, peek};
use crate::spec::{CorpusFormat, CorpusSettings, OnInvalid};

/// A source's name for messages, and its bytes.
pub type Opened = (String, io::Result<StoredBytes>);

/// A source's bytes before decompression.
pub struct StoredBytes {
    pub(super) stream: Stream<'static>,
    /// The regular file that holds them, if one does. Parquet cannot be read from front to back.
    path: Option<PathBuf>,
}

impl StoredBytes {
    pub fn of_stream(stream: impl Read + Send + 'static) -> Self {
        Self { stream: Box::new(stream), path: None }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let path = file.metadata()?.is_file().then(|| path.to_owned());
        Ok(Self { stream: Box::new(file), path })
    }

    /// Decompresses them, and refuses what is neither text nor Parquet.
    fn unpack(self, encoding: &'static Encoding) -> Result<Content> {
        let (stored_head, stream) = peek(self.stream).context(DAMAGED)?;
        let (head, stream) = decompress(stream).and_then(peek).context(DAMAGED)?;
        if structured::is_parquet(&head) {
            return Ok(Content::Parquet(Self { stream, path: self.path.filter(|_| head == stored_head) }));
        }
        refuse_binary(&head, encoding)?;
        Ok(Content::Text { head, stream })
    }

    /// The settings that this source plainly needs, if it is not plain text.
    pub(super) fn layout(self, name: &str, settings: &CorpusSettings) -> Result<Option<Layout>> {
        let encoding = encoding_of(settings)?;
        match self.unpack(encoding)? {
            Content::Parquet(bytes) => structured::parquet_layout(bytes.into_file()?.0).map(Some),
            Content::Text { head, stream } => Ok(structured::text_layout(name, &head, stream, encoding)?.0),
        }
    }

    /// The bytes as a file to seek in, and once more as a stream.
    fn into_file(mut self) -> Result<(File, Stream<'static>)> {
        if let Some(path) = self.path {
            return Ok((File::open(path)?, self.stream));
        }
        let mut copy = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        io::copy(&mut self.stream, &mut copy).context("cannot copy it to a temporary file")?;
        Ok((copy.reopen()?, Box::new(copy.reopen()?)))
    }
}

enum Content {
    Text { head: Vec<u8>, stream: Stream<'static> },
    Parquet(StoredBytes),
}

enum Body {
    Plain(Box<TextDecoder>),
    Structured(Box<dyn Texts>),
}

pub struct SourceText {
    pub name: String,
    pub tally: SharedTally,
    body: Body,
    on_invalid: OnInvalid,
    piece_bytes: usize,
}

impl SourceText {
    pub fn open((name, bytes): Opened, settings: &CorpusSettings, piece_bytes: usize) -> Result<Self> {
        let tally = SharedTally::default();
        let body = bytes
            .map_err(Into::into)
            .and_then(|bytes| open_body(&name, bytes, settings, &tally, piece_bytes));
        let body = body.with_context(|| name.clone())?;
        Ok(Self { name, tally, body, on_invalid: settings.on_invalid, piece_bytes })
    }

    /// Appends some of the text, and says whether it goes on. Each row, and the source, ends with a line end.
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        let enough = text.len() + self.piece_bytes;
        if let Body::Plain(decoder) = &mut self.body {
            return decoder.append_to(text).with_context(|| self.name.clone());
        }
        while text.len() < enough {
            if self.append_row(text).with_context(|| self.name.clone())?.is_none() {
                return Ok(false);
            }
            text.push('\n');
        }
        Ok(true)
    }

    /// The line that a piece of plain text has reached.
    pub fn line(&self) -> u64 {
        match &self.body {
            Body::Plain(decoder) => decoder.line_feeds + 1,
            Body::Structured(_) => 0,
        }
    }

    /// Visits each line of plain text, or else each row whatever line ends it holds, with the name and its number.
    pub fn for_each_line(&mut self, mut visit: impl FnMut(&str, u64, &str) -> Result<()>) -> Result<()> {
        let mut text = String::new();
        if let Body::Structured(_) = self.body {
            while let Some(row) = self.append_row(&mut text).with_context(|| self.name.clone())? {
                visit(&self.name, row, &text)?;
                text.clear();
            }
            return Ok(());
        }
        let mut line = 0;
        let mut after_return = false;
        let mut more = true;
        while more {
            let mut start = 0;
            let searched = text.len();
            more = self.append_to(&mut text)?;
            for offset in memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[searched..]) {
                let end = searched + offset;
                let is_return = text.as_bytes()[end] == b'\r';
                // Neither the LF of a CRLF nor the one added after a source makes a blank line.
                let is_spare = !is_return && after_return || !more && end + 1 == text.len();
                if end > start || !is_spare {
                    line += 1;
                    visit(&self.name, line, &text[start..end])?;
                }
                start = end + 1;
                after_return = is_return;
            }
            text.drain(..start);
        }
        Ok(())
    }

    /// Gives the row's number. Parquet's bytes and JSON's escapes have not been checked by a decoder.
    fn append_row(&mut self, text: &mut String) -> Result<Option<u64>> {
        let Body::Structured(texts) = &mut self.body else { return Ok(None) };
        let Some((row, bytes)) = texts.next()? else { return Ok(None) };
        if let Ok(valid) = simdutf8::basic::from_utf8(bytes) {
            text.push_str(valid);
            return Ok(Some(row));
        }
        ensure!(
            self.on_invalid != OnInvalid::Error,
            "the text of row {row} is not valid Unicode; set corpus.on_invalid to \"replace\" or \"skip\""
        );
        for part in bytes.utf8_chunks() {
            text.push_str(part.valid());
            if !part.invalid().is_empty() {
                self.tally.lock().invalid += 1;
                text.extend((self.on_invalid == OnInvalid::Replace).then_some(char::REPLACEMENT_CHARACTER));
            }
        }
        Ok(Some(row))
    }
}

fn open_body(
    name: &str,
    bytes: StoredBytes,
    settings: &CorpusSettings,
    tally: &SharedTally,
    piece_bytes: usize,
) -> Result<Body> {
    let encoding = encoding_of(settings)?;
    let column = settings.text_column.as_ref();
    let (head, mut stream) = match bytes.unpack(encoding)? {
        Content::Text { head, stream } => (head, stream),
        Content::Parquet(bytes) => {
            let (file, stream) = bytes.into_file()?;
            if settings.format != CorpusFormat::Table {
                bail!(structured::parquet_layout(file)?);
            }
            return Ok(Body::Structured(structured::parquet(file, stream, tally.clone(), column)?));
        }
    };
    if matches!(settings.format, CorpusFormat::Lines | CorpusFormat::Jsonl) {
        let layout;
        (layout, stream) = structured::text_layout(name, &head, stream, encoding)?;
        if let Some(layout) = layout.filter(|layout| layout.format != settings.format) {
            bail!(layout);
        }
    }
    let decoder = TextDecoder::new(stream, encoding, settings.on_invalid, tally.clone(), piece_bytes);
    Ok(match settings.format {
        CorpusFormat::Lines | CorpusFormat::Ldac | CorpusFormat::Contexts => Body::Plain(Box::new(decoder)),
        CorpusFormat::Jsonl => Body::Structured(structured::json_lines(decoder.into_reader(), column)?),
        CorpusFormat::Table => Body::Structured(structured::delimited(decoder.into_reader(), column)?),
        CorpusFormat::Mm => Body::Structured(structured::matrix_market(decoder.into_reader())?),
    })
}

fn encoding_of(settings: &CorpusSettings) -> Result<&'static Encoding> {
    let label = if settings.synthetic.is_some() { "utf-8" } else { &settings.encoding };
    Encoding::for_label(label.as_bytes()).context("corpus.encoding is unknown")
}

fn refuse_binary(head: &[u8], encoding: &'static Encoding) -> Result<()> {
    // A signature alone proves nothing, as prose may begin with `BM` or `MZ`. Control bytes do.
    let (text, ..) = encoding.decode(head);
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31)).count();
    let is_binary = controls > 3 && controls > head.len() / 50;
    let known = infer::get(head).filter(|kind| kind.matcher_type() != infer::MatcherType::Text);
    if let Some(kind) = known.map(|kind| kind.extension()) {
        let is_text = !(is_binary || head.starts_with(b"%PDF-") || kind == "zip" && controls > 0);
        ensure!(is_text, "this {kind} file is not text; extract the text and name that in corpus.path");
    }
    ensure!(
        !is_binary,
        "this is binary data, not text; if it is UTF-16 without a byte-order mark, \
         set corpus.encoding = \"utf-16le\" or \"utf-16be\""
    );
    Ok(())
}
