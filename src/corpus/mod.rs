//! Files, to a vocabulary and a stream of tokens: prepared once, then mapped by every run and rank.

mod cache;
mod cache_name;
mod chunks;
mod columns;
mod documents;
mod entry;
mod fill;
mod formats;
mod pipeline;
mod progress;
mod prose;
mod records;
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

pub use cache::{Cache, Cached, Content};
use cache_name::Layout;
pub use chunks::Opened;
pub use documents::{read_documents, read_lines};
pub use entry::Verify;
pub use records::{Document, Records, Term};
pub use sources::{input_files, missing_input};
pub use vocabulary::Vocabulary;
pub use word_lists::word_list;

use crate::io::Observer;
use crate::spec::{CorpusSettings, RunSpec};

/// Set on the first kept token of each line and file. The other bits are the word's id.
pub const LINE_START: u32 = 1 << 31;

pub struct Corpus {
    entry: entry::Entry,
    files: Vec<PathBuf>,
    layout: Layout,
}

impl Corpus {
    /// Finds the run's corpus in the cache, or else prepares it on the current rayon pool. It holds `documents` if
    /// the run's model reads those, and otherwise `tokens`.
    pub fn for_run(run: &RunSpec, observer: &dyn Observer) -> Result<Self> {
        Self::for_rank(run, Verify::Always, observer)
    }

    /// As `for_run`, for a process that may rely on an earlier check of the cache.
    pub fn for_rank(run: &RunSpec, verify: Verify, observer: &dyn Observer) -> Result<Self> {
        let layout = if run.model().reads_documents { Layout::Documents } else { Layout::Tokens };
        Self::prepare_as(layout, &Cache::locate()?, &run.settings().corpus, verify, observer)
    }

    /// Finds or prepares `tokens` in the given cache.
    pub fn prepare_in(cache: &Cache, settings: &CorpusSettings, observer: &dyn Observer) -> Result<Self> {
        Self::prepare_as(Layout::Tokens, cache, settings, Verify::Always, observer)
    }

    fn prepare_as(
        layout: Layout,
        cache: &Cache,
        settings: &CorpusSettings,
        verify: Verify,
        observer: &dyn Observer,
    ) -> Result<Self> {
        if let Some(problem) = missing_input(settings) {
            anyhow::bail!(problem);
        }
        let sources = sources::list(&settings.path)?;
        let entry = cache.entry(layout, settings, &sources, verify, observer)?;
        let found = &entry.summary.digest;
        if let Some(wanted) = &settings.digest {
            ensure!(
                wanted.trim().eq_ignore_ascii_case(found),
                "corpus.digest is \"{wanted}\", but this corpus's digest is \"{found}\"; \
                 use the data that the spec was written for, or change corpus.digest"
            );
        }
        Ok(Self { entry, files: sources.into_iter().map(|source| source.path).collect(), layout })
    }

    /// Every token that is in the vocabulary; never empty.
    pub fn tokens(&self) -> &[u32] {
        assert_eq!(self.layout, Layout::Tokens);
        self.entry.tokens()
    }

    pub fn documents(&self) -> impl Iterator<Item = Document<'_>> + Clone {
        assert_eq!(self.layout, Layout::Documents);
        records::documents_in(self.entry.tokens())
    }

    pub fn token_count(&self) -> u64 {
        self.entry.summary.tokens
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
