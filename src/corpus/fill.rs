//! Turns the sources into a file of tokens, reading the text once.
//!
//! The first pass writes every token under an id that means something only to one thread's tally. A tally that
//! grows large is moved to disk and begun again, which bounds memory whatever the text. Once the totals have
//! decided the vocabulary, the second pass renumbers the file in place and closes the gaps of dropped words.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::chunks::Chunks;
use super::renumber::{Index, renumber};
use super::selection::Selection;
use super::sources::{self, Source};
use super::spill::Spill;
use super::tally::Tally;
use super::tokenise::{Tokeniser, Tokens, too_long_warning};
use super::{LINE_START, Vocabulary, pipeline};
use crate::io::Observer;
use crate::spec::CorpusSettings;

pub const TOKEN_BYTES: u64 = size_of::<u32>() as u64;
pub const NO_GIVEN_WORD: &str =
    "there is nothing to train on: no word of corpus.vocabulary occurs in the corpus";

/// How the work is cut up, which never changes the result.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub lanes: usize,
    pub chunk_bytes: usize,
    pub tally_bytes: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        // One reader cannot feed more lanes than this.
        Self { lanes: rayon::current_num_threads().min(16), chunk_bytes: 1 << 20, tally_bytes: 22 << 20 }
    }
}

pub struct Filled {
    pub tokens: u64,
    pub vocabulary: Vocabulary,
    pub digest: String,
    pub fingerprint: String,
    pub warnings: Vec<String>,
}

impl Filled {
    /// `fingerprint` has seen the file's content.
    pub fn new(
        tokens: u64,
        vocabulary: Vocabulary,
        digest: blake3::Hash,
        mut fingerprint: blake3::Hasher,
        warnings: Vec<String>,
    ) -> Self {
        vocabulary.parts().iter().for_each(|part| _ = fingerprint.update(part));
        let digest = format!("c{:.16}", digest.to_hex());
        let fingerprint = format!("t{:.32}", fingerprint.finalize().to_hex());
        Self { tokens, vocabulary, digest, fingerprint, warnings }
    }
}

/// A chunk's stretch of the file, and the tally that its ids belong to.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub start: u64,
    pub tokens: usize,
    pub lane: usize,
    pub tally: usize,
}

/// The tokens under their tallies' ids, and the tallies.
pub struct FirstPass {
    pub stretches: Vec<Stretch>,
    pub spills: Vec<Spill>,
    pub tokens: u64,
    lines: u64,
    digest: blake3::Hash,
    warnings: Vec<String>,
}

/// Leaves the tokens, and nothing else, in `file`. Scratch files go in `folder`.
pub fn fill(
    settings: &CorpusSettings,
    sources: &[Source],
    file: &File,
    folder: &Path,
    sizes: Sizes,
    observer: &dyn Observer,
) -> Result<Filled> {
    let selection = Selection::new(settings, observer)?;
    let mut first_pass = count(settings, sources, file, folder, sizes, observer)?;
    check_any(first_pass.tokens, settings)?;
    let vocabulary = Vocabulary::new(selection.choose(&first_pass.spills)?, first_pass.lines);
    let mut fingerprint = blake3::Hasher::new();
    let index = Index::new(&vocabulary);
    let tokens = renumber(&first_pass, &index, file, sizes.lanes, &mut fingerprint, observer)?;
    ensure!(tokens > 0, NO_GIVEN_WORD);
    if let unseen @ [first, ..] = &index.into_unseen()[..] {
        let (count, first) = (unseen.len(), vocabulary.word(*first));
        first_pass
            .warnings
            .push(format!("words of corpus.vocabulary that the corpus lacks: {count}, such as `{first}`"));
    }
    file.set_len(tokens * TOKEN_BYTES)?;
    Ok(Filled::new(tokens, vocabulary, first_pass.digest, fingerprint, first_pass.warnings))
}

pub fn check_any(words: u64, settings: &CorpusSettings) -> Result<()> {
    let key = if settings.synthetic.is_some() { "corpus.synthetic" } else { "corpus.path" };
    ensure!(words > 0, "there is nothing to train on: {key} gives no words");
    Ok(())
}

struct Counter {
    text: String,
    tokeniser: Tokeniser,
    tally: Tally,
    spill: Spill,
    tokens: Tokens,
    lane: usize,
}

fn count(
    settings: &CorpusSettings,
    sources: &[Source],
    file: &File,
    folder: &Path,
    sizes: Sizes,
    observer: &dyn Observer,
) -> Result<FirstPass> {
    let (mut progress, opened) = sources::open(observer, "counting words", settings, sources);
    let mut chunks = Chunks::new(opened, settings, sizes.chunk_bytes)?;

    let counter = |lane| {
        let (text, tokeniser, tally, tokens) = Default::default();
        Ok(Counter { text, tokeniser, tally, tokens, lane, spill: Spill::new(folder)? })
    };
    let mut counters = (0..sizes.lanes).map(counter).collect::<io::Result<Vec<_>>>()?;
    let (mut stretches, mut start, mut lines, mut line_ended) = (Vec::new(), 0, 0, true);
    pipeline::run(
        &mut counters,
        |counter| chunks.next(&mut counter.text).map(|()| !counter.text.is_empty()),
        |Counter { text, tokeniser, tally, spill, tokens, .. }| {
            if tally.bytes() > sizes.tally_bytes {
                spill.save(tally)?;
            }
            tokeniser.split(text, settings.tokenize, tally, tokens);
            Ok(())
        },
        |Counter { spill, tokens, lane, .. }| {
            tokens.follow(&mut line_ended);
            let ids = &tokens.ids;
            file.write_all_at(bytemuck::cast_slice(ids), start * TOKEN_BYTES)?;
            stretches.push(Stretch { start, tokens: ids.len(), lane: *lane, tally: spill.tallies() });
            start += ids.len() as u64;
            lines += u64::from(ids.iter().map(|id| id / LINE_START).sum::<u32>());
            progress.advance(settings.synthetic.map_or(0, |_| ids.len() as u64))?;
            Ok(())
        },
    )?;

    let (digest, mut warnings) = chunks.finish();
    warnings.extend(too_long_warning(counters.iter().map(|counter| counter.tokeniser.too_long).sum()));
    let spill_rest = |mut counter: Counter| counter.spill.save(&mut counter.tally).map(|()| counter.spill);
    let spills = counters.into_par_iter().map(spill_rest).collect::<io::Result<_>>()?;
    Ok(FirstPass { stretches, spills, tokens: start, lines, digest, warnings })
}

#[cfg(test)]
mod tests;
