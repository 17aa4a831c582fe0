//! The files that a program gets, and the vectors that it gives back.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::ensure;
use foldhash::HashMap;
use itertools::{Either, Itertools};

use crate::corpus::{Corpus, LINE_START};
use crate::io::{atomic, heartbeat};
use crate::math::matrix::RowSlice;
use crate::models::embeddings::Embedding;
use crate::spec::ProgramFiles;
use crate::vectors::Vectors;

/// Writes the program's input into `folder`, whose path must be absolute.
pub fn prepare_files(folder: &Path, corpus: &Corpus) -> anyhow::Result<ProgramFiles> {
    let files = ProgramFiles {
        corpus: folder.join("corpus.txt"),
        vocabulary: folder.join("vocab.txt"),
        output: folder.join("vectors"),
    };
    atomic::write(&files.corpus, |out| write_text(corpus, out))?;
    atomic::write(&files.vocabulary, |mut out| corpus.vocabulary().write(&mut out))?;
    Ok(files)
}

/// The tokens that our models train on, in the same lines, with a space between them.
fn write_text(corpus: &Corpus, out: &mut dyn Write) -> io::Result<()> {
    for line in corpus.tokens().chunk_by(|_, next| next & LINE_START == 0) {
        for (place, token) in (1..).zip(line) {
            out.write_all(corpus.vocabulary().word((token & !LINE_START) as usize).as_bytes())?;
            out.write_all(if place == line.len() { b"\n" } else { b" " })?;
            heartbeat();
        }
    }
    Ok(())
}

/// A program's vectors for our vocabulary and in its order, so that `eval.restrict_vocab` keeps the same words.
pub struct TrainedVectors<'a> {
    vectors: Vectors,
    /// For each of our words that has a vector, its row in `vectors`.
    rows: Vec<usize>,
    missing: Vec<&'a String>,
}

impl<'a> TrainedVectors<'a> {
    pub fn read(path: &Path, vocabulary: &'a [String]) -> anyhow::Result<Self> {
        let vectors = Vectors::read(path)?;
        // Of a word's several rows, the first counts.
        let row_of: HashMap<_, _> =
            vectors.words().iter().enumerate().rev().map(|(row, word)| (word, row)).collect();
        let locate =
            |word: &'a String| row_of.get(word).map_or(Either::Right(word), |&row| Either::Left(row));
        let (rows, missing): (Vec<_>, Vec<_>) = vocabulary.iter().partition_map(locate);
        ensure!(!rows.is_empty(), "the program's vectors have none of the corpus's words");
        Ok(Self { vectors, rows, missing })
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn warning(&self) -> Option<String> {
        Some(format!(
            "the program gave no vector for {} words, such as `{:.40}`, so its scores cover less than ours; \
             give it a minimum count of 1",
            self.missing.len(),
            self.missing.first()?
        ))
    }

    pub fn with_embedding<T>(&self, work: impl FnOnce(Embedding) -> T) -> T {
        let dim = self.vectors.dim();
        let word = |row: usize| self.vectors.words()[self.rows[row]].as_str();
        let read = |range: Range<usize>| {
            let values = self.rows[range.clone()].iter().flat_map(|&row| self.vectors.row(row)).copied();
            RowSlice { values: values.collect(), first: range.start, stride: dim, dim }
        };
        work(Embedding { rows: self.rows(), dim, word: &word, read: &read, subwords: None })
    }
}
