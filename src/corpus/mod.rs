//! Files, to a vocabulary and a stream of tokens: prepared once, then mapped by every run and rank.

mod cache;
mod chunks;
mod columns;
mod entry;
mod fill;
mod pipeline;
mod progress;
mod renumber;
mod selection;
mod sources;
mod spill;
pub mod synthetic;
mod tally;
mod tokenise;
mod unpack;
mod vocabulary;
mod word_lists;

use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use cache::{Cache, Cached};
pub use sources::missing_input;
pub use vocabulary::Vocabulary;

use crate::spec::CorpusSettings;

/// Set on the first kept token of each line and file. The other bits are the word's id.
pub const LINE_START: u32 = 1 << 31;

pub struct Corpus {
    entry: entry::Entry,
    files: Vec<PathBuf>,
}

impl Corpus {
    /// Silent when the cache has the corpus. Otherwise reads it on the current rayon pool, with progress on stderr.
    pub fn prepare(settings: &CorpusSettings) -> Result<Self> {
        Self::prepare_in(&Cache::locate()?, settings)
    }

    pub fn prepare_in(cache: &Cache, settings: &CorpusSettings) -> Result<Self> {
        let sources = sources::list(&settings.path)?;
        let entry = cache.entry(settings, &sources)?;
        let found = &entry.summary.digest;
        if let Some(wanted) = &settings.digest {
            ensure!(
                wanted.trim().eq_ignore_ascii_case(found),
                "corpus.digest is \"{wanted}\", but this corpus's digest is \"{found}\"; \
                 use the data that the spec was written for, or change corpus.digest"
            );
        }
        Ok(Self { entry, files: sources.into_iter().map(|source| source.path).collect() })
    }

    /// Every token that is in the vocabulary; never empty.
    pub fn tokens(&self) -> &[u32] {
        self.entry.tokens()
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.entry.vocabulary
    }

    /// The matched files, in the order of their tokens.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Identifies the sources' bytes after decompression, whatever their paths and the settings.
    pub fn digest(&self) -> &str {
        &self.entry.summary.digest
    }

    /// Identifies all that training sees: tokens, line starts, words and counts.
    pub fn fingerprint(&self) -> &str {
        &self.entry.summary.fingerprint
    }
}
