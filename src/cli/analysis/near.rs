//! `vecsweep near`

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use crate::models::embeddings::VECTORS;
use crate::models::senses::{self, SENSES, SenseFile};
use crate::record::RunFolder;
use crate::report::{Style, Table};
use crate::vectors::Vectors;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep near vectors.bin paris violin --top 5
  vecsweep near vectors.bin --analogy man king woman
  vecsweep near results/senses/RUN_ID bank")]
pub struct Near {
    /// word2vec text or binary, GloVe text, .npy, or a [senses] run's folder or sense file
    vectors: PathBuf,
    /// Words whose neighbours to list
    #[arg(value_name = "WORD", required_unless_present = "analogy")]
    words: Vec<String>,
    /// Answer "A is to B as C is to what?"
    #[arg(long, num_args = 3, value_names = ["A", "B", "C"])]
    analogy: Vec<String>,
    /// Neighbours to list for each query
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Search only this many leading words
    #[arg(long, value_name = "N")]
    restrict_vocab: Option<NonZeroUsize>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Style,
}

/// What is searched: a row for each word, or for each sense of each word.
struct Entries {
    vectors: Vectors,
    senses: Option<SenseFile>,
}

impl Entries {
    fn read(path: &Path, limit: usize) -> anyhow::Result<Self> {
        let Some(file) = sense_file(path) else {
            return Ok(Self { vectors: Vectors::read_leading(path, limit)?, senses: None });
        };
        let senses = SenseFile::read(&file)?;
        let (keys, matrix) = (senses.keys(limit), &senses.vectors);
        let vectors = Vectors::from_rows(keys.len(), matrix.dim(), |row| (&keys[row], matrix.row(row)));
        Ok(Self { vectors, senses: Some(senses) })
    }

    fn prior(&self, row: usize) -> Option<f32> {
        self.senses.as_ref().map(|senses| senses.priors[row])
    }

    /// The rows of the word that `row` belongs to.
    fn siblings(&self, row: usize) -> Range<usize> {
        self.senses.as_ref().map_or(row..row + 1, |senses| senses.siblings(row))
    }

    /// The one row that a key names, or all senses of a word.
    fn find(&self, word: &str) -> Option<Range<usize>> {
        let exact = |key: &str| self.vectors.words().iter().position(|known| known == key);
        let (first_key, one) = (format!("{word}#1"), |row: usize| row..row + 1);
        let all = |row| self.senses.is_some().then(|| self.siblings(row));
        (exact(word).map(one).or_else(|| all(exact(&first_key)?)))
            .or_else(|| self.vectors.find(word).map(one).or_else(|| all(self.vectors.find(&first_key)?)))
    }
}

/// The priors are in the sense file alone, so it stands in for the vectors of its run.
fn sense_file(path: &Path) -> Option<PathBuf> {
    let (stem, folder) = (path.file_stem().unwrap_or_default(), RunFolder(path.with_file_name("")));
    if path.is_dir() {
        senses::saved(path, SENSES)
    } else if stem == VECTORS && path.exists() && folder.manifest().exists() {
        senses::saved(&folder.0, SENSES)
    } else {
        (stem == SENSES).then(|| path.into())
    }
}

impl Near {
    pub fn execute(self) -> anyhow::Result<()> {
        let entries = Entries::read(&self.vectors, self.restrict_vocab.map_or(usize::MAX, usize::from))?;
        let vectors = &entries.vectors;
        let find = |word: &String| entries.find(word).with_context(|| self.unknown(word, &entries));
        let word = |row: usize| vectors.words()[row].clone();
        let mut table = match entries.senses {
            Some(_) => Table::new(&["query", "prior", "word", "cosine"], 3),
            None => Table::new(&["query", "word", "cosine"], 2),
        };
        let mut list = |query: String, plus: &[usize], minus: &[usize]| {
            let prior = entries
                .prior(plus[0])
                .map(|p| if minus.is_empty() { format!("{p:.3}") } else { String::new() });
            let own = plus.iter().chain(minus).flat_map(|&row| entries.siblings(row)).collect_vec();
            let nearest = vectors.nearest(plus, minus, self.top.saturating_add(own.len()));
            for near in nearest.into_iter().filter(|near| !own.contains(&near.row)).take(self.top) {
                let answer = [word(near.row), format!("{:.4}", near.cosine)];
                table.rows.push([query.clone()].into_iter().chain(prior.clone()).chain(answer).collect());
            }
        };
        for rows in self.words.iter().map(find) {
            rows?.for_each(|row| list(word(row), &[row], &[]));
        }
        let likeliest = |rows: Range<usize>| {
            rows.reduce(|best, row| if entries.prior(row) > entries.prior(best) { row } else { best })
                .expect("a word has a row")
        };
        for (a, b, c) in self.analogy.iter().map(|word| find(word).map(likeliest)).tuples() {
            let (a, b, c) = (a?, b?, c?);
            list(format!("{} - {} + {}", word(b), word(a), word(c)), &[b, c], &[a]);
        }
        Ok(super::print(&table.render(self.format))?)
    }

    fn unknown(&self, word: &str, entries: &Entries) -> String {
        let words = entries.senses.as_ref().map_or(entries.vectors.words(), |senses| &senses.words);
        let words = &words[..words.len().min(self.restrict_vocab.map_or(usize::MAX, usize::from))];
        let alike = words.iter().filter(|known| strsim::osa_distance(word, known) == 1).take(3);
        let hint = alike.map(|known| format!("{known:?}")).join(" or ");
        let hint = if hint.is_empty() { hint } else { format!("; did you mean {hint}?") };
        format!("{word:?} is not among the {} words read from {}{hint}", words.len(), self.vectors.display())
    }
}
