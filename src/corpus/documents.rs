//! A corpus as documents: a bag of terms for each line that has text, with the line's number.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;
use itertools::Itertools;

use super::Vocabulary;
use super::chunks::{Chunks, Opened};
use super::fill::{self, Filled, Sizes};
use super::formats::Parser;
use super::selection::Selection;
use super::sources::Source;
use super::spill::Spill;
use super::tokenise::{is_separator, too_long_warning};
use crate::spec::CorpusSettings;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    pub word: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// An index into the corpus's files.
    pub file: usize,
    /// From 1, within its file, counting blank lines.
    pub line: u64,
    pub key: &'a str,
    /// Those in the vocabulary, which may be none: the document's most frequent first, and then by id.
    pub terms: &'a [Term],
}

/// Documents end to end: five numbers, then the key, padded to four bytes, and the terms.
#[derive(Default)]
pub struct Records(Vec<u32>);

impl Records {
    pub fn push(&mut self, Document { file, line, key, terms }: Document) {
        self.0.extend([file as u32, line as u32, (line >> 32) as u32, key.len() as u32, terms.len() as u32]);
        let start = self.0.len();
        self.0.resize(start + key.len().div_ceil(4), 0);
        bytemuck::cast_slice_mut(&mut self.0[start..])[..key.len()].copy_from_slice(key.as_bytes());
        self.0.extend_from_slice(bytemuck::cast_slice(terms));
    }

    pub fn iter(&self) -> impl Iterator<Item = Document<'_>> {
        documents_in(&self.0)
    }
}

pub fn documents_in(mut records: &[u32]) -> impl Iterator<Item = Document<'_>> + Clone {
    std::iter::from_fn(move || {
        let &[file, low, high, key_bytes, terms] = records.split_off(..5)?.first_chunk()?;
        let key =
            &bytemuck::cast_slice(records.split_off(..key_bytes.div_ceil(4) as usize)?)[..key_bytes as usize];
        Some(Document {
            file: file as usize,
            line: u64::from(high) << 32 | u64::from(low),
            key: str::from_utf8(key).ok()?,
            terms: bytemuck::cast_slice(records.split_off(..2 * terms as usize)?),
        })
    })
}

/// Parses each line that has text, and gives the sources' digest and warnings.
fn parse_lines(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    parser: &mut Parser,
    mut visit: impl FnMut(Document, &Parser) -> Result<()>,
) -> Result<(blake3::Hash, Vec<String>)> {
    let mut chunks = Chunks::new(sources, settings, Sizes::default().chunk_bytes)?;
    chunks.for_each_line(|file, name, line, text| {
        if text.chars().all(is_separator) {
            return Ok(());
        }
        let key = parser.parse(text, settings).with_context(|| format!("{name}: line {line}"))?;
        visit(Document { file, line, key, terms: &[] }, parser)
    })?;
    let (digest, mut warnings) = chunks.finish();
    warnings.extend(too_long_warning(parser.tokeniser.too_long));
    Ok((digest, warnings))
}

/// Visits every line, blank ones too, with its source's name, its number and all its tokens. Gives warnings.
pub fn read_lines(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    mut visit: impl FnMut(&str, u64, &[&str]) -> Result<()>,
) -> Result<Vec<String>> {
    let (mut chunks, mut parser) =
        (Chunks::new(sources, settings, Sizes::default().chunk_bytes)?, Parser::default());
    chunks.for_each_line(|_, name, line, text| {
        parser.parse(text, settings).with_context(|| format!("{name}: line {line}"))?;
        let tokens = parser.terms.iter().map(|&(id, _)| str::from_utf8(parser.tally.word(id as usize)));
        visit(name, line, &tokens.collect::<Result<Vec<_>, _>>()?)
    })?;
    Ok(chunks.finish().1.into_iter().chain(too_long_warning(parser.tokeniser.too_long)).collect())
}

/// Reads documents over a known vocabulary, and gives warnings.
pub fn read_documents<'a>(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    words: impl Iterator<Item = &'a str>,
    mut visit: impl FnMut(Document) -> Result<()>,
) -> Result<Vec<String>> {
    let ids: HashMap<_, _, RandomState> = words.map(str::as_bytes).zip(0u32..).collect();
    let (mut translation, mut terms) = (Vec::new(), Vec::new());
    let read = parse_lines(sources, settings, &mut Parser::default(), |document, parser| {
        let new = translation.len()..parser.tally.len();
        translation.extend(new.map(|id| ids.get(parser.tally.word(id)).copied()));
        let known =
            parser.terms.iter().filter_map(|&(id, count)| Some((translation[id as usize]?, count as u32)));
        terms.clear();
        terms.extend(known.sorted_unstable().map(|(word, count)| Term { word, count }).coalesce(|a, b| {
            if a.word == b.word { Ok(Term { count: a.count + b.count, ..a }) } else { Err((a, b)) }
        }));
        terms.sort_by_key(|term| Reverse(term.count));
        visit(Document { terms: &terms, ..document })
    });
    Ok(read?.1)
}

/// Leaves the records in `file`. The text is read twice, to count and to number, which costs a sweep or two.
pub(super) fn fill(
    settings: &CorpusSettings,
    sources: &[Source],
    file: &File,
    folder: &Path,
) -> Result<Filled> {
    let (selection, mut parser, mut lines) = (Selection::new(settings)?, Parser::default(), 0);
    let (mut progress, opened) = fill::open("counting words", settings, sources);
    let generated = |tokens: u64| if settings.synthetic.is_some() { tokens } else { 0 };
    let (digest, warnings) = parse_lines(opened, settings, &mut parser, |_, parser| {
        lines += 1;
        progress.advance(generated(parser.terms.len() as u64));
        Ok(())
    })?;
    fill::check_any(parser.tally.len() as u64, settings)?;
    let mut spill = Spill::new(folder)?;
    spill.save(&mut parser.tally)?;
    drop((progress, parser));
    let vocabulary = Vocabulary::new(selection.choose(&[spill])?, lines);

    let (mut out, mut fingerprint) = (BufWriter::with_capacity(1 << 20, file), blake3::Hasher::new());
    let (mut progress, opened) = fill::open("numbering words", settings, sources);
    let (mut record, mut tokens) = (Records::default(), 0);
    read_documents(opened, settings, vocabulary.words(), |document| {
        record.0.clear();
        record.push(document);
        fingerprint.update(bytemuck::cast_slice(&record.0));
        let size = document.terms.iter().map(|term| u64::from(term.count)).sum();
        tokens += size;
        progress.advance(generated(size));
        Ok(out.write_all(bytemuck::cast_slice(&record.0))?)
    })?;
    out.flush()?;
    ensure!(tokens > 0, fill::NO_GIVEN_WORD);
    Ok(Filled::new(tokens, vocabulary, digest, fingerprint, warnings))
}
