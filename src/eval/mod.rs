//! Scores embeddings on analogies and word similarity, by gensim's rules. Start at [`Sets`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `files` | Parsing the sets |
//! | `lexicon` | The sets' words, and the rows that stand for them |
//! | `analogy`, `similarity` | The two tasks |
//! | `score` | Their result |

mod analogy;
mod files;
mod lexicon;
mod score;
mod similarity;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use crate::io::table::{Column, DELIMITERS, Table};
use crate::vectors::Vectors;
use lexicon::Lexicon;
pub use score::Score;

/// gensim's default for the number of leading words that take part.
pub const DEFAULT_RESTRICT_VOCAB: NonZeroUsize = NonZeroUsize::new(300_000).unwrap();

/// Evaluation sets, read and checked.
#[derive(Debug, Default)]
pub struct Sets {
    lexicon: Lexicon,
    analogies: Vec<(String, Vec<analogy::Section>)>,
    similarity: Vec<(String, Vec<similarity::RatedPair>)>,
    warnings: Vec<String>,
}

impl Sets {
    pub fn read(analogies: &[PathBuf], similarity: &[PathBuf]) -> anyhow::Result<Self> {
        Self::read_columns(analogies, &[], similarity, &[])
    }

    /// Each list of columns applies to the sets of its kind that have them all. An empty list names none.
    pub fn read_columns(
        analogies: &[PathBuf],
        analogy_columns: &[Column],
        similarity: &[PathBuf],
        similarity_columns: &[Column],
    ) -> anyhow::Result<Self> {
        if let Some(name) = analogies.iter().chain(similarity).map(|path| name(path)).duplicates().next() {
            bail!("two evaluation sets are named {name:?}; a score is named after its file, so rename one");
        }
        ensure!(
            [0, 4].contains(&analogy_columns.len()) && [0, 3].contains(&similarity_columns.len()),
            "name four columns for analogies, and for similarity three: the two words' and the rating's"
        );
        let mut sets = Self::default();
        sets.analogies = sets.read_kind(analogies, analogy_columns, files::analogies)?;
        sets.similarity = sets.read_kind(similarity, similarity_columns, files::pairs)?;
        Ok(sets)
    }

    fn read_kind<T>(
        &mut self,
        paths: &[PathBuf],
        columns: &[Column],
        parse: fn(Table, &[Column], &mut Lexicon) -> anyhow::Result<files::Parsed<T>>,
    ) -> anyhow::Result<Vec<(String, Vec<T>)>> {
        let mut sets = Vec::new();
        let mut is_named = columns.is_empty();
        for path in paths {
            let mut read = || {
                // Text that was copied from a web page has no-break spaces.
                let text = crate::io::text::read(path)?.replace('\u{a0}', " ");
                parse(Table::new(text.as_bytes(), DELIMITERS)?, columns, &mut self.lexicon)
            };
            let parsed =
                read().with_context(|| format!("cannot read the evaluation set {}", path.display()))?;
            self.warnings.extend(parsed.warning.map(|warning| format!("{}: {warning}", path.display())));
            is_named |= parsed.has_named;
            sets.push((name(path), parsed.items));
        }
        ensure!(is_named, "no evaluation set of that kind has the columns {}", columns.iter().join(", "));
        Ok(sets)
    }

    /// These tell of lines that were skipped, as gensim skips them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn is_empty(&self) -> bool {
        self.analogies.is_empty() && self.similarity.is_empty()
    }

    /// A score per set, analogies first. Only the leading `restrict_vocab` rows take part, and in
    /// similarity any other word that subwords give a vector.
    pub fn score(&self, vectors: &Vectors, restrict_vocab: usize) -> Vec<Score> {
        self.score_some(vectors, restrict_vocab, |_| true)
    }

    /// As `score`, for the sets whose names are wanted.
    pub fn score_some(
        &self,
        vectors: &Vectors,
        restrict_vocab: usize,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Score> {
        let rows = self.lexicon.locate(&vectors.words()[..restrict_vocab.min(vectors.rows())]);
        let analogies = self.analogies.iter().filter(|(name, _)| is_wanted(name));
        let analogies = analogies.map(|(name, set)| analogy::score(name, set, vectors, &rows));
        let vector_of = |word| match rows.rows([word]) {
            Some([row]) => Some(vectors.row(row).into()),
            None => vectors.of_unseen(&self.lexicon.spellings[word]).map(Into::into),
        };
        let pairs = self.similarity.iter().filter(|(name, _)| is_wanted(name));
        let pairs = pairs.map(|(name, set)| similarity::score(name, set, vector_of));
        analogies.chain(pairs).collect()
    }
}

/// What a set's score is called: its file stem.
pub fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
