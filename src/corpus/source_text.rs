//! Opens one source in its format, and gives its text in pieces, rows or lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;

use super::decode::{DAMAGED, Tally, TextDecoder};
use super::structured::{self, Batches, Layout};
use super::text_rows::TextRows;
use crate::io::decompress::{Stream, decompress, peek};
use crate::io::input::temporary_copy;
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
    fn into_file(self) -> Result<(File, Stream<'static>)> {
        if let Some(path) = self.path {
            return Ok((File::open(path)?, self.stream));
        }
        let [file, again] = temporary_copy(self.stream)?;
        Ok((file, Box::new(again)))
    }
}

enum Content {
    Text { head: Vec<u8>, stream: Stream<'static> },
    Parquet(StoredBytes),
}

enum Body {
    Plain(Box<TextDecoder>),
    Structured(Batches),
}

pub struct SourceText {
    pub name: String,
    pub tally: Tally,
    body: Body,
    on_invalid: OnInvalid,
}

impl SourceText {
    pub fn open(
        (name, bytes): Opened,
        settings: &CorpusSettings,
        tally: Tally,
        chunk_bytes: usize,
    ) -> Result<Self> {
        let body = bytes
            .map_err(Into::into)
            .and_then(|bytes| open_body(&name, bytes, settings, &tally, chunk_bytes));
        let body = body.with_context(|| name.clone())?;
        Ok(Self { name, tally, body, on_invalid: settings.on_invalid })
    }

    /// Appends a piece of plain text, and says whether it goes on. The source ends with a line end.
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        let Body::Plain(decoder) = &mut self.body else { return Ok(false) };
        decoder.append_to(text).with_context(|| self.name.clone())
    }

    /// The next rows of a structured source.
    pub fn next_rows(&mut self) -> Result<Option<TextRows>> {
        let Self { name, tally, body: Body::Structured(batches), on_invalid } = self else { return Ok(None) };
        let batch = batches.next().transpose().with_context(|| name.clone())?;
        Ok(batch.map(|batch| TextRows {
            batch,
            name: name.clone(),
            tally: tally.clone(),
            on_invalid: *on_invalid,
        }))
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
        let mut line = 0;
        while let Some(rows) = self.next_rows()? {
            rows.for_each(|number, text| {
                line = number.unwrap_or(line + 1);
                visit(&self.name, line, text)
            })?;
        }
        let mut text = String::new();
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
}

fn open_body(
    name: &str,
    bytes: StoredBytes,
    settings: &CorpusSettings,
    tally: &Tally,
    chunk_bytes: usize,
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
            return Ok(Body::Structured(structured::parquet(
                file,
                stream,
                tally.clone(),
                column,
                chunk_bytes,
            )?));
        }
    };
    if matches!(settings.format, CorpusFormat::Lines | CorpusFormat::Jsonl) {
        let layout;
        (layout, stream) = structured::text_layout(name, &head, stream, encoding)?;
        if let Some(layout) = layout.filter(|layout| layout.format != settings.format) {
            bail!(layout);
        }
    }
    let decoder =
        TextDecoder::new(stream, encoding, settings.on_invalid, tally.clone(), chunk_bytes.div_ceil(16));
    Ok(match settings.format {
        CorpusFormat::Lines | CorpusFormat::Ldac | CorpusFormat::Contexts => Body::Plain(Box::new(decoder)),
        CorpusFormat::Jsonl => {
            Body::Structured(structured::json_lines(decoder.into_reader(), column, chunk_bytes)?)
        }
        CorpusFormat::Table => {
            Body::Structured(structured::delimited(decoder.into_reader(), column, chunk_bytes)?)
        }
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
