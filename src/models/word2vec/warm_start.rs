//! Starts a model from an earlier one, and joins the two afterwards.
//!
//! Only the new text's words are trained, and training forgets the old text. So an old row keeps just a share of its
//! change, which is the new text's share of all its occurrences. That is about where training on both texts would
//! have put it. A word that the new text lacks stays as it was.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::{Itertools, izip};

use super::source::Source;
use super::subword_rows::SubwordRows;
use crate::corpus::{Phrases, Vocabulary};
use crate::vectors::{NGrams, Subwords, Vectors};

/// A source without counts is taken to have seen at least this many times the new text, and each word this often.
const ASSUMED_TEXT_RATIO: f64 = 10.0;
const ASSUMED_MIN_COUNT: f64 = 5.0;

/// A word of either model, with its row and count in each.
struct JoinedWord {
    word: String,
    old_row: Option<usize>,
    new_row: Option<usize>,
    counts: Counts,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    old: u64,
    new: u64,
}

impl Counts {
    fn total(self) -> u64 {
        self.old.saturating_add(self.new)
    }

    fn new_share(self) -> f32 {
        self.new as f32 / self.total().max(1) as f32
    }
}

pub struct WarmStart {
    source: Source,
    /// In falling order of their total counts.
    joined: Vec<JoinedWord>,
    /// The source's row for each word that is trained.
    old_rows: Vec<Option<usize>>,
    /// With subwords, the starting value of every input row, end to end.
    subword_start: Option<Vec<f32>>,
}

impl WarmStart {
    pub fn new(mut source: Source, vocabulary: &Vocabulary, subwords: Option<&SubwordRows>) -> Self {
        let old_counts =
            source.counts.take().unwrap_or_else(|| assumed_counts(source.vectors.rows(), vocabulary));
        let mut joined = Vec::new();
        let mut place_of = HashMap::default();
        for (row, word, &old) in izip!(0.., source.vectors.words(), &old_counts) {
            // Of a repeated word, the first row counts.
            place_of.entry(word.as_str()).or_insert_with(|| {
                let counts = Counts { old, new: 0 };
                joined.push(JoinedWord { word: word.clone(), old_row: Some(row), new_row: None, counts });
                joined.len() - 1
            });
        }
        let mut old_rows = Vec::new();
        for (row, word, &count) in izip!(0.., vocabulary.words(), vocabulary.counts()) {
            let place = place_of.get(word).copied().unwrap_or_else(|| {
                joined.push(JoinedWord {
                    word: word.into(),
                    old_row: None,
                    new_row: None,
                    counts: Counts::default(),
                });
                joined.len() - 1
            });
            joined[place].new_row = Some(row);
            joined[place].counts.new = count;
            old_rows.push(joined[place].old_row);
        }
        joined.sort_by_key(|word| Reverse(word.counts.total()));
        let subword_start = subwords.map(|rows| subword_start(&source.vectors, &old_rows, vocabulary, rows));
        Self { source, joined, old_rows, subword_start }
    }

    /// The starting values of a row of the model, unless it is a new word's.
    pub fn row(&self, matrix: usize, row: usize) -> Option<&[f32]> {
        let dim = self.source.vectors.dim();
        let (values, row) = match (matrix, &self.subword_start) {
            (0, Some(start)) => (&start[..], row),
            (0, None) => (self.source.vectors.matrix(), self.old_rows[row]?),
            _ => (self.source.contexts.as_deref()?, self.old_rows[row]?),
        };
        Some(&values[row * dim..][..dim])
    }

    pub fn largest_norm(&self) -> f64 {
        let inputs = self.subword_start.as_deref().unwrap_or(self.source.vectors.matrix());
        let squares = |row: &[f32]| row.iter().map(|&value| f64::from(value * value)).sum::<f64>();
        inputs.chunks(self.source.vectors.dim()).map(squares).fold(0.0, f64::max).sqrt()
    }

    /// The rows that it holds, together with those of the joined model.
    pub fn rows_held(&self) -> usize {
        let Source { vectors, contexts, .. } = &self.source;
        let numbers = [contexts, &self.subword_start].into_iter().flatten().map(Vec::len).sum::<usize>();
        let buckets = vectors.subwords.as_ref().map_or(0, |subwords| subwords.buckets().count());
        vectors.rows() + numbers / vectors.dim() + self.joined.len() + buckets
    }

    pub fn phrases(&self) -> &Phrases {
        &self.source.phrases
    }

    /// Every word with its count in both texts.
    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.joined.iter().map(|joined| (joined.word.as_str(), joined.counts.total()))
    }

    pub fn join_vectors(&self, trained: &Vectors) -> Vectors {
        let mut joined = self.join(Some(self.source.vectors.matrix()), trained);
        joined.subwords = trained.subwords.as_ref().map(|trained| Arc::new(self.join_subwords(trained)));
        joined
    }

    pub fn join_contexts(&self, trained: &Vectors) -> Vectors {
        self.join(self.source.contexts.as_deref(), trained)
    }

    fn join(&self, old_matrix: Option<&[f32]>, trained: &Vectors) -> Vectors {
        let dim = trained.dim();
        let words = self.joined.iter().map(|joined| joined.word.clone()).collect();
        Vectors::filled(words, dim, |place, values| {
            let JoinedWord { old_row, new_row, counts, .. } = self.joined[place];
            let old = old_matrix.zip(old_row).map(|(matrix, row)| &matrix[row * dim..][..dim]);
            match (old, new_row.map(|row| trained.row(row))) {
                (Some(old), Some(new)) => {
                    let share = counts.new_share();
                    izip!(values, old, new).for_each(|(value, old, new)| *value = old + share * (new - old));
                }
                (Some(only), None) | (None, Some(only)) => values.copy_from_slice(only),
                (None, None) => {}
            }
        })
    }

    /// A bucket keeps its share of the change of the row that stood for it.
    fn join_subwords(&self, trained: &Subwords) -> Subwords {
        let old = self.source.vectors.subwords.as_ref().expect("the source was checked");
        let dim = self.source.vectors.dim();
        let counts = self.bucket_counts(trained.ngrams, trained.buckets());
        // Buckets that are made of the same things go on sharing a row, and those that stay zero get none.
        let mut recipes = Vec::new();
        let mut row_of_recipe = HashMap::default();
        let mut row_of_bucket = Vec::new();
        for bucket in old.buckets().merge(trained.buckets()).dedup() {
            let old_row = old.row_of(bucket).filter(|&row| !old.is_zero(row));
            let change = trained.row_of(bucket).map(|row| (row, counts[&bucket].new_share().to_bits()));
            if old_row.is_some() || change.is_some() {
                let row = *row_of_recipe.entry((old_row, change)).or_insert_with(|| {
                    recipes.push((old_row, change));
                    recipes.len() as u32 - 1
                });
                row_of_bucket.push([bucket, row]);
            }
        }
        Subwords::new(trained.ngrams, dim, &row_of_bucket, recipes.len(), |push| {
            let mut values = vec![0.0; dim];
            for (old_row, change) in recipes {
                values.fill(0.0);
                if let Some(row) = old_row {
                    old.add_row(row, 1.0, &mut values);
                }
                if let Some((row, share)) = change {
                    let share = f32::from_bits(share);
                    trained.add_row(row, share, &mut values);
                    let start = self.row(0, row).expect("every subword row has a start");
                    izip!(&mut values, start).for_each(|(value, start)| *value -= share * start);
                }
                push(&values);
            }
        })
    }

    fn bucket_counts(&self, ngrams: NGrams, buckets: impl Iterator<Item = u32>) -> HashMap<u32, Counts> {
        let mut sums: HashMap<_, _> = buckets.map(|bucket| (bucket, Counts::default())).collect();
        for JoinedWord { word, counts, .. } in &self.joined {
            ngrams.for_each_bucket(word, |bucket| {
                if let Some(sum) = sums.get_mut(&bucket) {
                    *sum = Counts { old: sum.old.saturating_add(counts.old), new: sum.new + counts.new };
                }
            });
        }
        sums
    }
}

/// Counts by Zipf's law, for words in falling order of frequency.
fn assumed_counts(words: usize, new_text: &Vocabulary) -> Vec<u64> {
    let harmonic_sum: f64 = (1..=words).map(|rank| 1.0 / rank as f64).sum();
    let new_tokens = new_text.counts().iter().sum::<u64>() as f64;
    let first = (ASSUMED_TEXT_RATIO * new_tokens / harmonic_sum).max(ASSUMED_MIN_COUNT * words as f64);
    (1..=words).map(|rank| (first / rank as f64) as u64).collect()
}

/// Starts each row as the mean of its buckets. A word's own row then makes up the difference to the word's vector,
/// which for a new word is the one that its n-grams give.
fn subword_start(
    old: &Vectors,
    old_rows: &[Option<usize>],
    vocabulary: &Vocabulary,
    rows: &SubwordRows,
) -> Vec<f32> {
    let subwords = old.subwords.as_ref().expect("the source was checked");
    let dim = old.dim();
    let mut start = vec![0.0; rows.rates.len() * dim];
    let place = |row: u32| row as usize * dim..(row as usize + 1) * dim;
    let sizes = rows.row_of_bucket.iter().map(|&[_, row]| row).counts();
    for &[bucket, row] in &rows.row_of_bucket {
        subwords.add_bucket(bucket, 1.0 / sizes[&row] as f32, &mut start[place(row)]);
    }
    for (id, word, old_row, &own_row) in izip!(0.., vocabulary.words(), old_rows, &rows.own_rows) {
        let mut missing = old_row.map_or_else(|| subwords.mean_of_ngrams(word), |row| old.row(row).into());
        let mut own_weight = 0.0;
        for part in rows.parts(id) {
            izip!(&mut missing, &start[place(part.row)])
                .for_each(|(missing, value)| *missing -= part.weight * value);
            own_weight += if part.row == own_row { part.weight } else { 0.0 };
        }
        izip!(&mut start[place(own_row)], missing)
            .for_each(|(value, missing)| *value += missing / own_weight);
    }
    start
}
