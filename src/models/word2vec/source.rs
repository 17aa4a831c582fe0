//! Reads the model that a warm start goes on from.

use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::context_file::{self, WARM_START};
use super::settings::Word2VecSettings;
use crate::corpus::{Corpus, PHRASES, Phrases};
use crate::models::embeddings::{self, VOCABULARY};
use crate::spec::RunSpec;
use crate::vectors::{FastTextModel, NGrams, Vectors, can_write};

/// A run, a vectors file or a fastText model, with as much as it has of what training needs.
pub struct Source {
    pub vectors: Vectors,
    /// How often each word occurred in the text that it was trained on.
    pub counts: Option<Vec<u64>>,
    /// Each word's output row, end to end.
    pub contexts: Option<Vec<f32>>,
    pub phrases: Phrases,
}

impl Source {
    /// Reads `word2vec.warm_start` if it is set, and checks that it suits the run.
    pub fn read(run: &RunSpec) -> anyhow::Result<Option<Self>> {
        let Some(path) = run.model_settings::<Word2VecSettings>().warm_start else { return Ok(None) };
        let source = Self::of_file(&embeddings::vectors_file(&path).context("word2vec.warm_start")?);
        let checked = source.and_then(|source| source.check_suits(run).map(|()| Some(source)));
        checked.with_context(|| format!("word2vec.warm_start: {}", path.display()))
    }

    /// The settings that a source must suit.
    pub const KEYS_CHECKED: [&str; 3] = ["word2vec.dim", "word2vec.subwords", "word2vec.buckets"];

    fn of_file(file: &Path) -> anyhow::Result<Self> {
        // Every rank reads it, and so does every run of a sweep.
        ensure!(!file.exists() || file.is_file(), "it must be a regular file or a folder");
        if let Some(model) = FastTextModel::open(file)? {
            let counts = Some(model.counts.clone());
            let contexts = model.contexts();
            return Ok(Self {
                vectors: model.into_vectors(usize::MAX)?,
                counts,
                contexts,
                phrases: Phrases::default(),
            });
        }
        let vectors = embeddings::read_vectors(file, usize::MAX)?;
        Self::with_run_files(vectors, |name| embeddings::sibling_in_run(file, name))
    }

    /// Adds to a run's vectors those of its other files that `path_of` finds.
    pub fn with_run_files(
        vectors: Vectors,
        path_of: impl Fn(&str) -> Option<std::path::PathBuf>,
    ) -> anyhow::Result<Self> {
        let counts =
            path_of(VOCABULARY).map(|path| read_counts(&path, vectors.words())).transpose()?.flatten();
        let contexts = path_of(WARM_START).map(|path| context_file::read(&path, &vectors)).transpose()?;
        let phrases = path_of(PHRASES).map_or(Ok(Phrases::default()), |path| Phrases::read(&path))?;
        Ok(Self { vectors, counts, contexts, phrases })
    }

    fn check_suits(&self, run: &RunSpec) -> anyhow::Result<()> {
        let own: Word2VecSettings = run.model_settings();
        let dim = self.vectors.dim();
        ensure!(dim == own.dim, "its vectors have {dim} numbers, so set word2vec.dim = {dim}");
        let passes = self.phrases.passes();
        ensure!(passes <= run.settings().corpus.phrases, "it has phrases, so set corpus.phrases = {passes}");
        if let Some(word) = self.vectors.words().iter().find(|word| !can_write(word) || word.contains('\0')) {
            bail!("its word {word:?} is empty or holds white space or a NUL, so it could not be saved again");
        }
        ensure!(
            self.contexts.iter().flatten().all(|value| value.is_finite()),
            "its output matrix is not finite"
        );
        match self.vectors.subwords.as_ref().map(|subwords| subwords.ngrams) {
            ngrams if ngrams == own.ngrams() => Ok(()),
            None => bail!("it has no subwords, so remove word2vec.subwords"),
            Some(NGrams { shortest, longest, buckets }) => bail!(
                "it has subwords, so set word2vec.subwords = [{shortest}, {longest}] and word2vec.buckets = {buckets}; \
                 to go on without them, name a .vec file or a copy of the run's vectors"
            ),
        }
    }

    /// Identifies all that a run's training sees. It does not depend on the `output.format` of a source that is a run.
    pub fn fingerprint(source: Option<&Self>, corpus: &Corpus) -> String {
        let Some(Self { vectors, counts, contexts, phrases }) = source else {
            return corpus.fingerprint().into();
        };
        let words = vectors.words().join("\n");
        let phrases = phrases.to_string();
        let parts = [
            phrases.as_bytes(),
            words.as_bytes(),
            bytemuck::cast_slice(vectors.matrix()),
            bytemuck::cast_slice(counts.as_deref().unwrap_or_default()),
            bytemuck::cast_slice(contexts.as_deref().unwrap_or_default()),
            vectors.subwords.as_ref().map_or(&[], |subwords| subwords.bytes()),
        ];
        let mut hash = blake3::Hasher::new();
        for part in parts {
            hash.update(blake3::hash(part).as_bytes());
        }
        format!("{} {:.32}", corpus.fingerprint(), hash.finalize().to_hex())
    }
}

/// The counts in a run's vocabulary file, unless it lacks some of `words`, as it lacks the keys of senses.
fn read_counts(path: &Path, words: &[String]) -> anyhow::Result<Option<Vec<u64>>> {
    let text = crate::io::text::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    // The first line counts the line ends.
    let mut lines = text.lines().skip(1);
    let count = |word: &String| lines.next()?.strip_prefix(word.as_str())?.strip_prefix(' ')?.parse().ok();
    Ok(words.iter().map(count).collect())
}
