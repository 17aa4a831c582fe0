//! `vecsweep near`: list the nearest words, or answer an analogy.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::{Itertools, izip};

use crate::models::embeddings::{VECTORS, read_vectors, vectors_file};
use crate::models::senses::{self, SENSES, SenseFile};
use crate::record::{Experiment, RunFolder};
use crate::report::{Style, Table};
use crate::vectors::{Query, Vectors};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep near vectors.bin paris violin --top 5
  vecsweep near vectors.bin --analogy man king woman
  vecsweep near results/senses/RUN_ID bank")]
pub struct Near {
    /// word2vec text or binary, GloVe text, .npy, a fastText model, a sense file, or a run's folder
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
            let vectors = read_vectors(&vectors_file(path)?, limit)?;
            return Ok(Self { vectors, senses: None });
        };
        let senses = SenseFile::read(&file)?;
        let keys = senses.keys(limit);
        let matrix = &senses.vectors;
        let vectors = Vectors::from_rows(keys.len(), matrix.dim(), |row| (&keys[row], matrix.row(row)));
        Ok(Self { vectors, senses: Some(senses) })
    }

    fn prior(&self, term: &Term) -> Option<f32> {
        Some(self.senses.as_ref()?.priors[term.row?])
    }

    /// The rows of the word that `row` belongs to.
    fn siblings(&self, row: usize) -> Range<usize> {
        self.senses.as_ref().map_or(row..row + 1, |senses| senses.siblings(row))
    }

    /// A term for each sense of the word, or the one that its n-grams give. There is none if it is unknown.
    fn terms(&self, word: &str) -> Vec<Term<'_>> {
        let Some(rows) = self.find(word) else {
            let unseen = |vector: Vec<f32>| Term { key: word.into(), row: None, vector: vector.into() };
            return self.vectors.of_unseen(word).map(unseen).into_iter().collect();
        };
        let key = |row: usize| self.vectors.words()[row].clone();
        rows.map(|row| Term { key: key(row), row: Some(row), vector: self.vectors.row(row).into() }).collect()
    }

    /// The rows of a question's own words, which are no answers to it.
    fn own_rows(&self, question: &Question) -> Vec<usize> {
        let rows = question.plus.iter().chain(&question.minus).filter_map(|term| term.row);
        rows.flat_map(|row| self.siblings(row)).collect()
    }

    /// The one row that a key names, or all senses of a word.
    fn find(&self, word: &str) -> Option<Range<usize>> {
        let exact = |key: &str| self.vectors.words().iter().position(|known| known == key);
        let in_any_case = |key: &str| self.vectors.find(key);
        let by = |row_of: &dyn Fn(&str) -> Option<usize>| match row_of(word) {
            Some(row) => Some(row..row + 1),
            None => Some(self.senses.as_ref()?.siblings(row_of(&format!("{word}#1"))?)),
        };
        by(&exact).or_else(|| by(&in_any_case))
    }

    /// The first of a word's senses with the highest prior.
    fn likeliest<'a>(&self, terms: Vec<Term<'a>>) -> Option<Term<'a>> {
        terms.into_iter().reduce(|best, term| if self.prior(&term) > self.prior(&best) { term } else { best })
    }
}

/// A word or a sense that is asked about. A word that only subwords give a vector has no row.
struct Term<'a> {
    key: String,
    row: Option<usize>,
    vector: Cow<'a, [f32]>,
}

struct Question<'a> {
    title: String,
    plus: Vec<Term<'a>>,
    minus: Vec<Term<'a>>,
}

impl Question<'_> {
    fn query(&self) -> Query<'_> {
        let [plus, minus] =
            [&self.plus, &self.minus].map(|terms| terms.iter().map(|term| &*term.vector).collect());
        Query { plus, minus }
    }
}

/// The priors are in the sense file alone, so it stands in for the vectors of its run.
fn sense_file(path: &Path) -> Option<PathBuf> {
    let stem = path.file_stem().unwrap_or_default();
    let folder = RunFolder(path.with_file_name(""));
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
        let entries = Entries::read(&Experiment::only_run_or(&self.vectors)?, self.limit())?;
        let (questions, unknown) = self.questions(&entries);
        let queries = questions.iter().map(Question::query).collect_vec();
        let most_own = questions.iter().map(|question| entries.own_rows(question).len()).max().unwrap_or(0);
        let answers = entries.vectors.nearest_to_each(&queries, self.top.saturating_add(most_own));
        let mut table = match entries.senses {
            Some(_) => Table::new(&["query", "prior", "word", "cosine"], 3),
            None => Table::new(&["query", "word", "cosine"], 2),
        };
        for (question, nearest) in izip!(&questions, answers) {
            let is_analogy = !question.minus.is_empty();
            let shown = |prior: f32| if is_analogy { String::new() } else { format!("{prior:.3}") };
            let prior = entries.prior(&question.plus[0]).map(shown);
            let own = entries.own_rows(question);
            for near in nearest.into_iter().filter(|near| !own.contains(&near.row)).take(self.top) {
                let answer = [entries.vectors.words()[near.row].clone(), format!("{:.4}", near.cosine)];
                table
                    .rows
                    .push([question.title.clone()].into_iter().chain(prior.clone()).chain(answer).collect());
            }
        }
        if !table.rows.is_empty() || unknown.is_empty() {
            super::output::print(&table.render(self.format))?;
        }
        anyhow::ensure!(unknown.is_empty(), "{}", unknown.join("\n"));
        Ok(())
    }

    fn limit(&self) -> usize {
        self.restrict_vocab.map_or(usize::MAX, usize::from)
    }

    /// Gives a question for each sense of each word and for each analogy, and a message for each unknown word.
    fn questions<'a>(&self, entries: &'a Entries) -> (Vec<Question<'a>>, Vec<String>) {
        let mut questions = Vec::new();
        let mut unknown = Vec::new();
        let mut find = |word: &String| {
            let terms = entries.terms(word);
            unknown.extend(terms.is_empty().then(|| self.unknown_message(word, entries)));
            terms
        };
        for term in self.words.iter().flat_map(&mut find) {
            questions.push(Question { title: term.key.clone(), plus: vec![term], minus: Vec::new() });
        }
        for terms in self.analogy.iter().map(|word| entries.likeliest(find(word))).tuples() {
            if let (Some(a), Some(b), Some(c)) = terms {
                let title = format!("{} - {} + {}", b.key, a.key, c.key);
                questions.push(Question { title, plus: vec![b, c], minus: vec![a] });
            }
        }
        (questions, unknown)
    }

    fn unknown_message(&self, word: &str, entries: &Entries) -> String {
        let words = entries.senses.as_ref().map_or(entries.vectors.words(), |senses| &senses.words);
        let words = &words[..words.len().min(self.limit())];
        let alike = words.iter().filter(|known| strsim::osa_distance(word, known) == 1).take(3);
        let hint = alike.map(|known| format!("{known:?}")).join(" or ");
        let hint = if hint.is_empty() { hint } else { format!("; did you mean {hint}?") };
        format!("{word:?} is not among the {} words read from {}{hint}", words.len(), self.vectors.display())
    }
}
