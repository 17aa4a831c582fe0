//! A run's word vectors: their files and their scores.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Reformat;
use crate::eval::Sets;
use crate::job::Job;
use crate::math::matrix::RowBlock;
use crate::record::{Columns, RunFolder, files};
use crate::spec::{EvalSettings, OutputFormat, OutputSettings};
use crate::vectors::{self, Format, Vectors, Writer};

pub const VECTORS: &str = "vectors";
pub const CONTEXT_VECTORS: &str = "context_vectors";
pub const VOCABULARY: &str = "vocab.txt";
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
    pub read: &'a dyn Fn(Range<usize>) -> RowBlock<'a>,
}

impl Embedding<'_> {
    pub fn write(self, out: &mut dyn Write, format: Format) -> io::Result<()> {
        let mut writer = Writer::new(out, format, self.rows, self.dim)?;
        for rows in RowBlock::ranges(self.rows, self.dim) {
            let (block, word) = ((self.read)(rows.clone()), self.word);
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
            files::write(&vectors::words_path(&path), words)?;
        }
        files::write(&path, |out| self.write(out, format))
    }

    /// A copy of at most `limit` rows.
    pub fn leading(self, limit: usize) -> Vectors {
        let rows = self.rows.min(limit);
        let block = (self.read)(0..rows);
        Vectors::from_rows(rows, self.dim, |row| ((self.word)(row), block.row(row)))
    }

    pub fn score(self, sets: &Sets, eval: &EvalSettings) -> Columns {
        if sets.is_empty() {
            return Columns::new();
        }
        let leading = self.leading(eval.restrict_vocab);
        let columns = sets.score(&leading, plain_rows(leading.words())).into_iter().flat_map(|set| {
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

/// Only rank 0 scores, so only it needs the files.
pub fn sets_at_root(job: &Job) -> anyhow::Result<Sets> {
    let eval = &job.run.settings.eval;
    if job.cluster.is_root() { Sets::read(&eval.analogies, &eval.similarity) } else { Ok(Sets::default()) }
}

pub fn score_columns(set: &str) -> [String; 2] {
    [format!("eval.{set}"), format!("coverage.{set}")]
}

fn wanted(stem: &str, output: &OutputSettings) -> Option<(Format, String)> {
    let (_, format, extension) = FORMATS.iter().find(|(wanted, ..)| *wanted == output.format)?;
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

/// A finished run's file for `stem`, in any format. All formats hold the same numbers.
pub fn saved(folder: &RunFolder, stem: &str) -> Option<PathBuf> {
    let whole =
        |format, path: &Path| path.exists() && (format != Format::Npy || vectors::words_path(path).exists());
    let paths =
        FORMATS.iter().map(|(_, format, extension)| (*format, folder.0.join(format!("{stem}.{extension}"))));
    paths.filter(|(format, path)| whole(*format, path)).map(|(_, path)| path).next()
}

/// What `Trainer::reformat` says of the vectors and the vocabulary. Any other file takes training.
pub fn reformat(output: &str) -> Reformat {
    match STEMS.into_iter().find(|&stem| output.split('.').next() == Some(stem)) {
        Some(stem) => Reformat::Convert(stem),
        None if output == VOCABULARY => Reformat::Nothing,
        None => Reformat::Train,
    }
}

/// Writes a finished run's vectors under `stem` in the format that `output` asks for.
pub fn convert(folder: &RunFolder, stem: &str, output: &OutputSettings) -> anyhow::Result<()> {
    with_saved(folder, stem, |vectors| vectors.save(folder, stem, output))?
}

pub fn can_rescore(folder: &RunFolder) -> bool {
    saved(folder, VECTORS).is_some()
}

/// Scores a finished run from its saved vectors.
pub fn rescore(folder: &RunFolder, eval: &EvalSettings) -> anyhow::Result<Columns> {
    let sets = Sets::read(&eval.analogies, &eval.similarity)?;
    if sets.is_empty() {
        return Ok(Columns::new());
    }
    with_saved(folder, VECTORS, |vectors| vectors.score(&sets, eval))
}

fn with_saved<T>(folder: &RunFolder, stem: &str, work: impl FnOnce(Embedding) -> T) -> anyhow::Result<T> {
    let vectors = Vectors::read(&saved(folder, stem).with_context(|| format!("its {stem} are gone"))?)?;
    let (word, dim) = (|row: usize| vectors.words()[row].as_str(), vectors.dim());
    let read = |_| RowBlock { values: vectors.matrix().into(), first: 0, stride: dim, dim };
    Ok(work(Embedding { rows: vectors.rows(), dim, word: &word, read: &read }))
}
