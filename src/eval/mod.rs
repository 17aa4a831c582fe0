//! Scores embeddings on analogies and word similarity, by gensim's rules.

mod analogy;
mod files;
mod lexicon;
mod similarity;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use itertools::Itertools;

use crate::vectors::Vectors;
use lexicon::Lexicon;

/// gensim's default for the number of leading words that take part.
pub const DEFAULT_RESTRICT_VOCAB: NonZeroUsize = NonZeroUsize::new(300_000).unwrap();

#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The set's file stem, or the section's title.
    pub name: String,
    /// The percentage of right answers, or 100 times Spearman's correlation. `None` when too little was covered.
    pub score: Option<f64>,
    /// `covered` as a percentage of `total`.
    pub coverage: f64,
    /// Questions or pairs whose words all have vectors.
    pub covered: usize,
    pub total: usize,
    /// 100 times Pearson's correlation, for word pairs.
    pub pearson: Option<f64>,
    /// The parts of an analogy set.
    pub sections: Vec<Score>,
}

impl Score {
    fn new(name: &str, score: Option<f64>, covered: usize, total: usize) -> Self {
        let coverage = 100.0 * covered as f64 / total as f64;
        Self { name: name.to_owned(), score, coverage, covered, total, pearson: None, sections: Vec::new() }
    }
}

/// Evaluation sets, read and checked.
#[derive(Debug, Default)]
pub struct Sets {
    lexicon: Lexicon,
    analogies: Vec<(String, Vec<analogy::Section>)>,
    similarity: Vec<(String, Vec<similarity::Pair>)>,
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

    /// Tells of lines that were skipped, as gensim skips them. Show these once.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn is_empty(&self) -> bool {
        self.analogies.is_empty() && self.similarity.is_empty()
    }

    /// A score per set, analogies first. Only the leading `restrict_vocab` rows take part.
    pub fn score(&self, vectors: &Vectors, restrict_vocab: usize) -> Vec<Score> {
        let known = self.lexicon.locate(&vectors.words()[..restrict_vocab.min(vectors.rows())]);
        let analogies = self.analogies.iter().map(|(name, set)| analogy::score(name, set, vectors, &known));
        let pairs = self.similarity.iter().map(|(name, set)| similarity::score(name, set, vectors, &known));
        analogies.chain(pairs).collect()
    }
}

/// What a set's score is called: its file stem.
pub fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
