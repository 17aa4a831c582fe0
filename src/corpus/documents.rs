//! Reads a corpus as documents: a bag of terms for each line that has text, with the line's number.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use itertools::Itertools;

use super::chunks::{CHUNK_BYTES, Chunks};
use super::encode::{Encoded, NO_GIVEN_WORD, check_any_words};
use super::first_pass::{self, WorkSizes};
use super::formats::LineParser;
use super::phrases::{Phrases, join_phrases};
use super::records::{Document, Records, Term};
use super::selection::Selection;
use super::source_text::Opened;
use super::sources::Preparation;
use super::spill::Spill;
use super::tokenise::is_separator;
use super::vocabulary::Vocabulary;
use crate::spec::CorpusSettings;

/// Parses the lines, and gives the sources' digest and warnings.
/// `visit` gets the source's name, and a document whose terms are still in the parser.
fn parse_lines(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    parser: &mut LineParser,
    mut visit: impl FnMut(&str, Document, &LineParser) -> Result<()>,
) -> Result<(blake3::Hash, Vec<String>)> {
    let mut chunks = Chunks::new(sources, settings, CHUNK_BYTES);
    chunks.for_each_line(|file, name, line, text| {
        if !parser.keeps_blank_lines && text.chars().all(is_separator) {
            return Ok(());
        }
        let key = parser.parse(text, settings).with_context(|| format!("{name}: line {line}"))?;
        visit(name, Document { file, line, key, terms: &[] }, parser)
    })?;
    let (digest, mut warnings) = chunks.finish();
    warnings.extend(parser.tokeniser.too_long.warning());
    Ok((digest, warnings))
}

/// Visits every line, blank ones too, with its source's name, its number and all its tokens. Gives warnings.
pub fn read_lines(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    phrases: &Phrases,
    mut visit: impl FnMut(&str, u64, &[&str]) -> Result<()>,
) -> Result<Vec<String>> {
    let mut parser = LineParser::new(phrases);
    parser.keeps_blank_lines = true;
    let (_, warnings) = parse_lines(sources, settings, &mut parser, |name, document, parser| {
        let tokens = parser.terms.iter().map(|&(id, _)| str::from_utf8(parser.counter.word(id as usize)));
        visit(name, document.line, &tokens.collect::<Result<Vec<_>, _>>()?)
    })?;
    Ok(warnings)
}

/// Reads documents over a known vocabulary, and gives warnings.
pub fn read_documents<'a>(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    phrases: &Phrases,
    words: impl Iterator<Item = &'a str>,
    mut visit: impl FnMut(Document) -> Result<()>,
) -> Result<Vec<String>> {
    let ids: HashMap<_, _> = words.map(str::as_bytes).zip(0u32..).collect();
    // This holds the vocabulary's id for each of the parser's ids.
    let mut translation = Vec::new();
    let mut terms = Vec::new();
    let mut parser = LineParser::new(phrases);
    let (_, warnings) = parse_lines(sources, settings, &mut parser, |_, document, parser| {
        let new = translation.len()..parser.counter.len();
        translation.extend(new.map(|id| ids.get(parser.counter.word(id)).copied()));
        let known =
            |&(id, count): &(u32, u64)| Some(Term { word: translation[id as usize]?, count: count as u32 });
        let sorted = parser.terms.iter().filter_map(known).sorted_unstable_by_key(|term| term.word);
        terms.clear();
        terms.extend(sorted.coalesce(|a, b| {
            if a.word == b.word { Ok(Term { count: a.count + b.count, ..a }) } else { Err((a, b)) }
        }));
        terms.sort_by_key(|term| Reverse(term.count));
        visit(Document { terms: &terms, ..document })
    })?;
    Ok(warnings)
}

/// Leaves the records in `file`. The text is read twice, to count and to number, which costs little beside training.
pub fn encode_documents(preparation: &Preparation, file: &File, folder: &Path) -> Result<Encoded> {
    let settings = preparation.settings;
    let selection = Selection::new(settings, preparation.observer)?;
    // The meter counts a file's bytes by itself, but not generated words.
    let generated = |tokens: u64| if settings.synthetic.is_some() { tokens } else { 0 };
    let phrases = find_phrases(preparation, folder)?;
    let listed = if settings.phrases > 0 { phrases.to_string() } else { String::new() };

    let (mut meter, opened) = preparation.open("counting words");
    let mut parser = LineParser::new(&phrases);
    let mut lines = 0;
    let (digest, warnings) = parse_lines(opened, settings, &mut parser, |_, _, parser| {
        lines += 1;
        Ok(meter.advance(generated(parser.terms.len() as u64))?)
    })?;
    let too_long = parser.tokeniser.too_long;
    let tokens_read = parser.counter.words().map(|(_, count)| count).sum::<u64>() + too_long.tokens;
    check_any_words(parser.counter.len() as u64, too_long, settings)?;
    let mut spill = Spill::new(folder)?;
    spill.save(&mut parser.counter)?;
    drop(parser);
    let vocabulary = Vocabulary::new(selection.choose(&[spill], too_long)?, lines);

    let (mut meter, opened) = preparation.open("numbering words");
    let mut out = BufWriter::with_capacity(1 << 20, file);
    let mut content = blake3::Hasher::new();
    let mut record = Records::default();
    let mut tokens = 0;
    let mut pairs = 0;
    read_documents(opened, settings, &phrases, vocabulary.words(), |document| {
        record.0.clear();
        record.push(document);
        content.update(bytemuck::cast_slice(&record.0));
        out.write_all(bytemuck::cast_slice(&record.0))?;
        let size: u64 = document.terms.iter().map(|term| u64::from(term.count)).sum();
        tokens += size;
        pairs += size.saturating_sub(1);
        Ok(meter.advance(generated(size))?)
    })?;
    out.flush()?;
    ensure!(tokens > 0, NO_GIVEN_WORD);
    Ok(Encoded { tokens, tokens_read, pairs, vocabulary, phrases: listed, digest, content, warnings })
}

/// Documents keep no order of their words, so their phrases are found in a token file that is then thrown away.
fn find_phrases(preparation: &Preparation, folder: &Path) -> Result<Phrases> {
    if preparation.settings.phrases == 0 {
        return Ok(Phrases::default());
    }
    let file = tempfile::tempfile_in(folder)?;
    let sizes = WorkSizes::default();
    let mut counted = first_pass::count(preparation, &file, folder, sizes)?;
    join_phrases(preparation, &mut counted, &file, folder, sizes)
}
