//! Reads a corpus as documents: a bag of terms for each line that has text, with the line's number.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::fast::RandomState;
use itertools::Itertools;

use super::Vocabulary;
use super::chunks::{Chunks, Opened};
use super::fill::{self, Filled, Sizes};
use super::formats::Parser;
use super::records::{Document, Records, Term};
use super::selection::Selection;
use super::sources::{self, Source};
use super::spill::Spill;
use super::tokenise::{is_separator, too_long_warning};
use crate::io::Observer;
use crate::spec::CorpusSettings;

#[derive(PartialEq)]
enum BlankLines {
    Keep,
    Skip,
}

/// Parses every line, or those that have text, and gives the sources' digest and warnings.
/// `visit` gets the source's name, and a document whose terms are still in the parser.
fn parse_lines(
    sources: impl Iterator<Item = Opened>,
    settings: &CorpusSettings,
    blank_lines: BlankLines,
    parser: &mut Parser,
    mut visit: impl FnMut(&str, Document, &Parser) -> Result<()>,
) -> Result<(blake3::Hash, Vec<String>)> {
    let mut chunks = Chunks::new(sources, settings, Sizes::default().chunk_bytes)?;
    chunks.for_each_line(|file, name, line, text| {
        if blank_lines == BlankLines::Skip && text.chars().all(is_separator) {
            return Ok(());
        }
        let key = parser.parse(text, settings).with_context(|| format!("{name}: line {line}"))?;
        visit(name, Document { file, line, key, terms: &[] }, parser)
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
    let visit_tokens = |name: &str, document: Document, parser: &Parser| {
        let tokens = parser.terms.iter().map(|&(id, _)| str::from_utf8(parser.tally.word(id as usize)));
        visit(name, document.line, &tokens.collect::<Result<Vec<_>, _>>()?)
    };
    Ok(parse_lines(sources, settings, BlankLines::Keep, &mut Parser::default(), visit_tokens)?.1)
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
    let read =
        parse_lines(sources, settings, BlankLines::Skip, &mut Parser::default(), |_, document, parser| {
            let new = translation.len()..parser.tally.len();
            translation.extend(new.map(|id| ids.get(parser.tally.word(id)).copied()));
            let known = parser
                .terms
                .iter()
                .filter_map(|&(id, count)| Some((translation[id as usize]?, count as u32)));
            terms.clear();
            terms.extend(known.sorted_unstable().map(|(word, count)| Term { word, count }).coalesce(
                |a, b| {
                    if a.word == b.word { Ok(Term { count: a.count + b.count, ..a }) } else { Err((a, b)) }
                },
            ));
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
    observer: &dyn Observer,
) -> Result<Filled> {
    let (selection, mut parser, mut lines) = (Selection::new(settings, observer)?, Parser::default(), 0);
    let (mut progress, opened) = sources::open(observer, "counting words", settings, sources);
    let generated = |tokens: u64| if settings.synthetic.is_some() { tokens } else { 0 };
    let (digest, warnings) = parse_lines(opened, settings, BlankLines::Skip, &mut parser, |_, _, parser| {
        lines += 1;
        progress.advance(generated(parser.terms.len() as u64))?;
        Ok(())
    })?;
    fill::check_any(parser.tally.len() as u64, settings)?;
    let mut spill = Spill::new(folder)?;
    spill.save(&mut parser.tally)?;
    drop((progress, parser));
    let vocabulary = Vocabulary::new(selection.choose(&[spill])?, lines);

    let (mut out, mut fingerprint) = (BufWriter::with_capacity(1 << 20, file), blake3::Hasher::new());
    let (mut progress, opened) = sources::open(observer, "numbering words", settings, sources);
    let (mut record, mut tokens) = (Records::default(), 0);
    read_documents(opened, settings, vocabulary.words(), |document| {
        record.clear();
        record.push(document);
        fingerprint.update(record.as_bytes());
        let size = document.terms.iter().map(|term| u64::from(term.count)).sum();
        tokens += size;
        progress.advance(generated(size))?;
        Ok(out.write_all(record.as_bytes())?)
    })?;
    out.flush()?;
    ensure!(tokens > 0, fill::NO_GIVEN_WORD);
    Ok(Filled::new(tokens, vocabulary, digest, fingerprint, warnings))
}
