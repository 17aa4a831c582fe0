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

use anyhow::{Context, bail};
use itertools::Itertools;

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
        if let Some(name) = analogies.iter().chain(similarity).map(|path| name(path)).duplicates().next() {
            bail!("two evaluation sets are named {name:?}; a score is named after its file, so rename one");
        }
        let mut sets = Self::default();
        sets.analogies = analogies.iter().map(|path| sets.read_one(path, files::analogies)).try_collect()?;
        sets.similarity = similarity.iter().map(|path| sets.read_one(path, files::pairs)).try_collect()?;
        Ok(sets)
    }

    fn read_one<T>(
        &mut self,
        path: &Path,
        parse: fn(&str, &mut Lexicon) -> anyhow::Result<files::Parsed<T>>,
    ) -> anyhow::Result<(String, Vec<T>)> {
        let parsed = crate::io::text::read(path)
            .map_err(anyhow::Error::from)
            .and_then(|text| parse(&text, &mut self.lexicon))
            .with_context(|| format!("cannot read the evaluation set {}", path.display()))?;
        self.warnings.extend(parsed.warning.map(|warning| format!("{}: {warning}", path.display())));
        Ok((name(path), parsed.items))
    }

    /// These tell of lines that were skipped, as gensim skips them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn is_empty(&self) -> bool {
        self.analogies.is_empty() && self.similarity.is_empty()
    }

    /// A score per set, analogies first. Only the leading `restrict_vocab` rows take part.
    pub fn score(&self, vectors: &Vectors, restrict_vocab: usize) -> Vec<Score> {
        let rows = self.lexicon.locate(&vectors.words()[..restrict_vocab.min(vectors.rows())]);
        let analogies = self.analogies.iter().map(|(name, set)| analogy::score(name, set, vectors, &rows));
        let pairs = self.similarity.iter().map(|(name, set)| similarity::score(name, set, vectors, &rows));
        analogies.chain(pairs).collect()
    }
}

/// What a set's score is called: its file stem.
pub fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
