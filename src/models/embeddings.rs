//! A run's word vectors: their files and their scores.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use itertools::Itertools;

use super::{SavedFiles, SavedModel, Scores, Scoring};
use crate::eval::{self, Sets};
use crate::io::{Observer, atomic};
use crate::math::matrix::RowSlice;
use crate::record::{Columns, Experiment, Manifest, RunFolder};
use crate::spec::{EvalSettings, OutputFormat, OutputSettings, RunSpec};
use crate::vectors::{self, Format, Subwords, Vectors, Writer};
use crate::worker::Job;

pub const VECTORS: &str = "vectors";
pub const CONTEXT_VECTORS: &str = "context_vectors";
pub const VOCABULARY: &str = "vocab.txt";
pub const SUBWORDS: &str = "subwords.bin";
const STEMS: [&str; 2] = [VECTORS, CONTEXT_VECTORS];
const FORMATS: [(OutputFormat, Format, &str); 3] = [
    (OutputFormat::Binary, Format::Binary, "bin"),
    (OutputFormat::Text, Format::Text, "txt"),
    (OutputFormat::Npy, Format::Npy, "npy"),
];

/// Words with their vectors, wherever those are kept.
#[derive(Clone, Copy)]
pub struct Embedding<'a> {
    pub rows: usize,
    pub dim: usize,
    pub word: &'a (dyn Fn(usize) -> &'a str + Sync),
    pub read: &'a dyn Fn(Range<usize>) -> RowSlice<'a>,
    pub subwords: Option<&'a Arc<Subwords>>,
}

impl Embedding<'_> {
    /// Calls `work` with vectors that are in memory.
    pub fn of<T>(vectors: &Vectors, work: impl FnOnce(Embedding) -> T) -> T {
        let dim = vectors.dim();
        let word = |row: usize| vectors.words()[row].as_str();
        let read = |_| RowSlice { values: vectors.matrix().into(), first: 0, stride: dim, dim };
        work(Embedding {
            rows: vectors.rows(),
            dim,
            word: &word,
            read: &read,
            subwords: vectors.subwords.as_ref(),
        })
    }

    pub fn write(self, out: &mut dyn Write, format: Format) -> io::Result<()> {
        let mut writer = Writer::new(out, format, self.rows, self.dim)?;
        for rows in RowSlice::ranges(self.rows, self.dim) {
            let block = (self.read)(rows.clone());
            let word = self.word;
            writer.write_rows(rows, |row| (word(row), block.row(row)))?;
        }
        writer.finish().map(drop)
    }

    /// Writes the files that `output` asks for under the name `stem`.
    pub fn save(self, folder: &RunFolder, stem: &str, output: &OutputSettings) -> anyhow::Result<()> {
        let Some((format, name)) = wanted(stem, output) else { return Ok(()) };
        let path = folder.0.join(name);
        if format == Format::Npy {
            let words = |out: &mut dyn Write| {
                (0..self.rows).try_for_each(|row| writeln!(out, "{}", (self.word)(row)))
            };
            atomic::write(&vectors::words_path(&path), words)?;
        }
        atomic::write(&path, |out| self.write(out, format))
    }

    /// A copy of at most `limit` rows.
    pub fn leading(self, limit: usize) -> Vectors {
        let rows = self.rows.min(limit);
        let block = (self.read)(0..rows);
        let mut vectors = Vectors::from_rows(rows, self.dim, |row| ((self.word)(row), block.row(row)));
        vectors.subwords = self.subwords.cloned();
        vectors
    }

    /// With `only`, it scores just the set that gives that column.
    pub fn score(self, evaluation: &Evaluation, only: Option<&str>) -> Columns {
        let Evaluation { sets, restrict_vocab, .. } = evaluation;
        if sets.is_empty() {
            return Columns::new();
        }
        let leading = self.leading(*restrict_vocab);
        let is_wanted =
            |set: &str| only.is_none_or(|only| score_columns(set).iter().any(|column| column == only));
        let columns =
            sets.score_some(&leading, plain_rows(leading.words()), is_wanted).into_iter().flat_map(|set| {
                let [score, coverage] = score_columns(&set.name);
                [(score, set.score.into()), (coverage, set.coverage.into())]
            });
        columns.collect()
    }
}

/// The rows before the keys like `bank#2` that end a `[senses]` file. Those keys are left out of scores, where a
/// question word's own senses would be its nearest answers.
pub fn plain_rows(words: &[String]) -> usize {
    let is_key = |word: &String| word.rsplit_once('#').is_some_and(|(_, sense)| sense.parse::<u8>().is_ok());
    let keys = words.iter().rposition(|word| !is_key(word)).map_or(0, |last| last + 1);
    // Every sense key's word has a plain row, which the few words of a corpus that look like keys seldom do.
    let opens = |row: &usize| {
        words[*row].strip_suffix("#1").is_some_and(|word| words[..*row].iter().any(|plain| plain == word))
    };
    (keys..words.len()).take(100).find(opens).unwrap_or(words.len())
}

/// A run's evaluation sets, as they were when they were read.
#[derive(Default)]
pub struct Evaluation {
    sets: Sets,
    restrict_vocab: usize,
    digest: String,
}

impl Evaluation {
    fn read(eval: &EvalSettings) -> anyhow::Result<Self> {
        // The digest must stand for what was parsed, so a file that is saved meanwhile is read again.
        loop {
            let digest = scoring_digest(eval)?;
            let EvalSettings { analogies, analogy_columns, similarity, similarity_columns, .. } = eval;
            let sets = Sets::read_columns(analogies, analogy_columns, similarity, similarity_columns)?;
            if scoring_digest(eval)? == digest {
                return Ok(Self { sets, restrict_vocab: eval.restrict_vocab, digest });
            }
        }
    }

    /// Only rank 0 scores, so only it needs the files.
    pub fn for_job(job: &mut Job) -> anyhow::Result<Self> {
        let evaluation =
            if job.cluster.is_root() { Self::read(&job.run.settings().eval)? } else { Self::default() };
        job.logger.set_scoring(&evaluation.digest);
        Ok(evaluation)
    }

    pub fn scores(&self, columns: Columns) -> Scores {
        Scores { digest: self.digest.clone(), columns }
    }
}

fn set_files(eval: &EvalSettings) -> Vec<&PathBuf> {
    eval.analogies.iter().chain(&eval.similarity).collect()
}

/// Stored results hold this digest, so its formula must not change.
fn scoring_digest(eval: &EvalSettings) -> anyhow::Result<String> {
    if set_files(eval).is_empty() {
        return Ok(String::new());
    }
    let mut hash = blake3::Hasher::new();
    hash.update(format!("{} {}", eval.restrict_vocab, eval.analogies.len()).as_bytes());
    for column in eval.analogy_columns.iter().chain(&eval.similarity_columns) {
        hash.update(format!(" {column}").as_bytes());
    }
    for set in set_files(eval) {
        let unreadable = || format!("cannot read {}", set.display());
        // A pipe or a device could block for ever, and would not give the same text twice.
        anyhow::ensure!(
            set.metadata().with_context(unreadable)?.is_file(),
            "{}: it is not a regular file",
            unreadable()
        );
        let content = std::fs::read(set).with_context(unreadable)?;
        hash.update(eval::name(set).as_bytes()).update(blake3::hash(&content).as_bytes());
    }
    Ok(hash.finalize().to_hex()[..16].into())
}

pub fn score_columns(set: &str) -> [String; 2] {
    [format!("eval.{set}"), format!("coverage.{set}")]
}

fn wanted(stem: &str, output: &OutputSettings) -> Option<(Format, String)> {
    // fastText's model is written beside binary vectors.
    let asked = if output.format == OutputFormat::Fasttext { OutputFormat::Binary } else { output.format };
    let (_, format, extension) = FORMATS.iter().find(|(wanted, ..)| *wanted == asked)?;
    (stem == VECTORS || output.context_vectors).then(|| (*format, format!("{stem}.{extension}")))
}

pub fn file_names(output: &OutputSettings) -> Vec<String> {
    let matrices = STEMS.into_iter().filter_map(|stem| wanted(stem, output));
    let with_words = |(format, name): (Format, String)| {
        let words =
            (format == Format::Npy).then(|| vectors::words_path(Path::new(&name)).display().to_string());
        [name].into_iter().chain(words)
    };
    matrices.flat_map(with_words).collect()
}

/// The file in `folder` that holds the matrix `stem`, among those that `exists` accepts. All formats hold the
/// same numbers.
pub fn find_saved(folder: &Path, stem: &str, exists: impl Fn(&str) -> bool) -> Option<PathBuf> {
    let of_format = |&(format, ..): &(OutputFormat, Format, &str)| {
        let all = file_names(&OutputSettings { format, context_vectors: true });
        all.into_iter().filter(|name| stem_of(name) == Some(stem)).collect_vec()
    };
    let names = FORMATS.iter().map(of_format).find(|names| names.iter().all(|name| exists(name)))?;
    Some(folder.join(&names[0]))
}

fn stem_of(output: &str) -> Option<&'static str> {
    STEMS.into_iter().find(|&stem| output.split('.').next() == Some(stem))
}

fn source(saved: &SavedFiles, stem: &str) -> Option<PathBuf> {
    find_saved(&saved.folder.0, stem, |name| saved.names.contains(name))
}

/// `path` itself, or the vectors in it if it is the folder of a run, or of an experiment with one run.
pub fn vectors_file(path: &Path) -> anyhow::Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let folder = RunFolder(Experiment::only_run_or(path)?);
    find_saved(&folder.0, VECTORS, |name| !folder.lacks(name)).with_context(|| {
        let remedy = match Manifest::read(&folder) {
            Ok(Some(manifest)) if manifest.cleaned => {
                "`vecsweep clean` has removed them, and `run --force` trains them again"
            }
            Ok(None) => "name a vectors file, or the folder of one run",
            _ => "a word2vec or senses run saves them when it ends, unless its output.format is \"none\"",
        };
        format!("{} holds no vectors; {remedy}", path.display())
    })
}

/// The output `name` of the run whose vectors are in `file`, if there is such a run and it wrote that. The file may have
/// been lost since, which reading it will tell.
pub fn sibling_in_run(file: &Path, name: &str) -> Option<PathBuf> {
    let folder = RunFolder(file.with_file_name(""));
    let manifest = Manifest::read(&folder).ok()??;
    (file.file_stem()? == VECTORS && manifest.files.contains_key(name)).then(|| folder.0.join(name))
}

/// Reads at most `limit` rows of a vectors file, and the subwords of its run.
pub fn read_vectors(file: &Path, limit: usize) -> anyhow::Result<Vectors> {
    with_subwords(Vectors::read_leading(file, limit)?, sibling_in_run(file, SUBWORDS))
}

pub fn read_saved(saved: &SavedFiles, stem: &str) -> anyhow::Result<Vectors> {
    let vectors = Vectors::read(&source(saved, stem).with_context(|| format!("its {stem} are gone"))?)?;
    with_subwords(vectors, saved.path(SUBWORDS))
}

fn with_subwords(mut vectors: Vectors, file: Option<PathBuf>) -> anyhow::Result<Vectors> {
    if let Some(file) = file {
        vectors.subwords = Some(Arc::new(Subwords::read(&file, vectors.dim())?));
    }
    Ok(vectors)
}

/// Converts and scores the vectors that a run has saved.
pub struct SavedVectors;

impl SavedModel for SavedVectors {
    fn can_remake(&self, saved: &SavedFiles, output: &str) -> bool {
        stem_of(output).and_then(|stem| source(saved, stem)).is_some()
    }

    fn remake(
        &self,
        saved: &SavedFiles,
        run: &RunSpec,
        output: &str,
        target: &RunFolder,
    ) -> anyhow::Result<()> {
        let stem = stem_of(output).context("only vectors can be converted")?;
        Embedding::of(&read_saved(saved, stem)?, |vectors| vectors.save(target, stem, &run.settings().output))
    }

    fn scoring(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Scoring> {
        let eval = &run.settings().eval;
        let Evaluation { sets, digest, .. } = Evaluation::read(eval)?;
        for warning in sets.warnings() {
            observer.note(&format!("warning: {warning}"));
        }
        let columns = set_files(eval).into_iter().flat_map(|set| score_columns(&eval::name(set))).collect();
        Ok(Scoring { digest, columns })
    }

    fn can_rescore(&self, saved: &SavedFiles) -> bool {
        source(saved, VECTORS).is_some()
    }

    fn rescore(&self, saved: &SavedFiles, run: &RunSpec) -> anyhow::Result<Scores> {
        let evaluation = Evaluation::read(&run.settings().eval)?;
        Ok(Embedding::of(&read_saved(saved, VECTORS)?, |vectors| {
            evaluation.scores(vectors.score(&evaluation, None))
        }))
    }
}
