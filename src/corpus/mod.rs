//! Turns text files into a vocabulary and an array of tokens. A corpus is prepared once, and then mapped from the
//! cache by every run and rank. Start at [`Corpus`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `cache`, `cache_name`, `entry` | The folder of prepared corpora, its files' names, and their content |
//! | `sources`, `synthetic` | The files that the settings name, and generated text in their place |
//! | `pipes` | Copying standard input and pipes into the cache |
//! | `source_text`, `decode`, `structured`, `text_rows` | The text of one source: plain, or a column of JSON Lines or a table |
//! | `chunks` | The text of all sources, in chunks or in lines |
//! | `tokenise`, `unicode_words` | Splitting text into tokens |
//! | `unsegmented` | Recognising text that has no spaces between its words |
//! | `counter`, `spill`, `bucket_file` | Counting words in memory, and moving the counts to disk |
//! | `phrases` | Joining words that often stand side by side |
//! | `selection`, `vocabulary` | Choosing the words to train, and holding them |
//! | `word_lists`, `vocab_format` | Stop-word and vocabulary files |
//! | `encode`, `first_pass`, `renumber` | Writing the token file in two passes |
//! | `documents`, `formats`, `records` | Reading and storing a corpus as documents, for topic models |
//! | `pipeline`, `progress` | Parallel work on chunks in order, and reports of how far it has come |

mod bucket_file;
mod cache;
mod cache_name;
mod chunks;
mod counter;
mod decode;
mod documents;
mod encode;
mod entry;
mod first_pass;
mod formats;
mod phrases;
mod pipeline;
mod pipes;
mod progress;
mod records;
mod renumber;
mod selection;
mod source_text;
mod sources;
mod spill;
mod structured;
pub mod synthetic;
mod text_rows;
mod tokenise;
mod unicode_words;
mod unsegmented;
mod vocab_format;
mod vocabulary;
mod word_lists;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

pub use cache::{Cache, CacheFile};
use cache_name::EntryKind;
pub use documents::{read_documents, read_lines};
pub use entry::Verify;
pub use phrases::{PHRASES, Phrases, phrases_output};
pub use pipes::Pipes;
pub use records::{Document, Records, Term};
pub use source_text::{Opened, StoredBytes};
use sources::Preparation;
pub use sources::{input_files, layout_of_first_file, missing_input};
pub use structured::Layout;
pub use tokenise::LINE_START;
pub use vocabulary::Vocabulary;
pub use word_lists::word_list;

use crate::io::Observer;
use crate::spec::{CorpusSettings, RunSpec};

/// A prepared corpus, mapped into memory.
pub struct Corpus {
    entry: entry::Entry,
    files: Vec<PathBuf>,
    kind: EntryKind,
}

impl Corpus {
    /// Finds the run's corpus in the cache, or else prepares it on the current rayon pool. It holds `documents` if
    /// the run's model reads those, and otherwise `tokens`. The observer hears what is kept of it, and it is
    /// refused if that is nothing to learn from.
    pub fn for_run(run: &RunSpec, observer: &dyn Observer) -> Result<Self> {
        let corpus = Self::unchecked(run, Verify::Always, observer)?;
        let frequent = corpus.most_frequent_words();
        observer.note(&format!("kept {}; the most frequent words: {frequent}", corpus.share_kept()));
        corpus.check_learnable(&run.settings().corpus)?;
        Ok(corpus)
    }

    /// Finds or prepares the run's corpus, whatever is kept of it.
    pub fn unchecked(run: &RunSpec, verify: Verify, observer: &dyn Observer) -> Result<Self> {
        let kind = if run.model().reads_documents { EntryKind::Documents } else { EntryKind::Tokens };
        Self::open(&Cache::locate()?, kind, verify, Preparation::new(&run.settings().corpus, observer)?)
    }

    /// Finds or prepares `tokens` in the given cache.
    pub fn prepare_in(cache: &Cache, settings: &CorpusSettings, observer: &dyn Observer) -> Result<Self> {
        Self::open(cache, EntryKind::Tokens, Verify::Always, Preparation::new(settings, observer)?)
    }

    fn open(cache: &Cache, kind: EntryKind, verify: Verify, preparation: Preparation) -> Result<Self> {
        let entry = cache.entry(kind, verify, &preparation)?;
        let found = &entry.summary.digest;
        let wanted = preparation.settings.digest.as_ref().unwrap_or(found);
        ensure!(
            wanted.trim().eq_ignore_ascii_case(found),
            "corpus.digest is \"{wanted}\", but this corpus's digest is \"{found}\"; \
             use the data that the spec was written for, or change corpus.digest"
        );
        Ok(Self { entry, files: preparation.texts.into_iter().map(|source| source.path).collect(), kind })
    }

    /// Refuses a corpus that would leave a model as good as untrained.
    pub fn check_learnable(&self, settings: &CorpusSettings) -> Result<()> {
        let entry::Summary { tokens, tokens_read, pairs, lines, .. } = self.entry.summary;
        let lacks_pairs = pairs < tokens.div_ceil(100);
        if lacks_pairs && tokens_read < 2 * lines {
            bail!(
                "there is nothing to train on: the corpus has next to no word pairs, because its lines have one \
                 token each; put a sentence or a document on each line, with spaces between its words"
            );
        }
        ensure!(
            !lacks_pairs,
            "there is nothing to train on: the vocabulary keeps {}, and next to no word pairs are left; \
             lower corpus.min_count or otherwise keep more words, or add text",
            self.share_kept()
        );
        // A small vocabulary that was asked for may keep any share.
        let is_chosen = settings.vocabulary.is_some() || settings.max_vocabulary.is_some();
        ensure!(
            is_chosen || tokens >= tokens_read / 1000,
            "there is nothing to train on: only {tokens} of {tokens_read} tokens are words that reach \
             corpus.min_count = {}; see that the text has spaces between its words, or lower corpus.min_count",
            settings.min_count
        );
        Ok(())
    }

    /// As in `97.2% of 1500 tokens`. It is rounded down, so that 100% means all.
    pub fn share_kept(&self) -> String {
        let entry::Summary { tokens, tokens_read, .. } = self.entry.summary;
        let per_mille = u128::from(tokens) * 1000 / u128::from(tokens_read);
        format!("{:.1}% of {tokens_read} tokens", per_mille as f64 / 10.0)
    }

    /// Five words show at a glance whether the text was read as it was meant.
    pub fn most_frequent_words(&self) -> String {
        self.vocabulary().words().take(5).map(|word| format!("{word:.40}")).join(" ")
    }

    /// Every token that is in the vocabulary. There is at least one.
    pub fn tokens(&self) -> &[u32] {
        assert_eq!(self.kind, EntryKind::Tokens);
        self.entry.tokens()
    }

    pub fn documents(&self) -> impl Iterator<Item = Document<'_>> + Clone {
        assert_eq!(self.kind, EntryKind::Documents);
        records::documents_in(self.entry.tokens())
    }

    pub fn token_count(&self) -> u64 {
        self.entry.summary.tokens
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.entry.vocabulary
    }

    /// The text of `phrases.txt`: a header, and a line for each phrase. It is empty without `corpus.phrases`.
    pub fn phrases(&self) -> &[u8] {
        self.entry.phrases()
    }

    /// The matched files, in the order of their tokens.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Identifies the sources' bytes after decompression, whatever their paths and the settings.
    pub fn digest(&self) -> &str {
        &self.entry.summary.digest
    }

    /// Identifies all that training sees: tokens, line starts, words and counts, and the phrases.
    pub fn fingerprint(&self) -> &str {
        &self.entry.summary.fingerprint
    }
}
