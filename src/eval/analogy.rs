//! Analogies: "a is to b as c is to d" is answered by the word nearest to b + c - a.
//!
//! With unit vectors a candidate x ranks by b·x + c·x - a·x. Sets reuse their words (the usual one asks
//! 19,544 questions of 905), so the products are taken once per word, and a question costs two additions
//! per candidate whatever the dimension.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::{Itertools, izip};

use super::lexicon::{WordId, WordRows};
use super::score::Score;
use crate::vectors::{TILE, Vectors, normalize};

/// This many candidates are compared with the threshold at once.
const STRIP: usize = 64;
/// gensim looks no further down the ranking.
const DEPTH: usize = 5;

#[derive(Debug)]
pub struct Section {
    pub title: String,
    pub questions: Vec<[WordId; 4]>,
}

/// A question whose words all have vectors.
struct Question {
    section: usize,
    ids: [WordId; 4],
    /// The rows of a, b and c.
    given: [usize; 3],
}

pub fn score(name: &str, sections: &[Section], vectors: &Vectors, words: &WordRows) -> Score {
    let mut questions = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        questions.extend(section.questions.iter().filter_map(|&ids| {
            words.rows(ids).map(|[a, b, c, _]| Question { section: index, ids, given: [a, b, c] })
        }));
    }
    // Each section has its numbers of right answers, of covered questions and of all questions.
    let mut counts = sections.iter().map(|section| [0, 0, section.questions.len()]).collect_vec();
    for (question, ranking) in questions.iter().zip(search(&questions, vectors, words)) {
        let answer = ranking.ranked.last().and_then(|&(_, row)| words.id_of_row[row]);
        let [right, covered, _] = &mut counts[question.section];
        *right += usize::from(answer == Some(question.ids[3]));
        *covered += 1;
    }
    let accuracy = |name, [right, covered, total]: [usize; 3]| {
        Score::new(name, (covered > 0).then(|| 100.0 * right as f64 / covered as f64), covered, total)
    };
    let pooled = std::array::from_fn(|column| counts.iter().map(|counts| counts[column]).sum());
    let titled = sections.iter().zip(counts).filter(|(section, _)| !section.title.is_empty());
    let sections = titled.map(|(section, counts)| accuracy(&section.title, counts)).collect();
    Score { sections, ..accuracy(name, pooled) }
}

/// The head of a question's ranking, down to its answer so far: the first candidate that is not a, b or c
/// in another case, or else the last that gensim would look at.
#[derive(Clone)]
struct Ranking {
    ranked: Vec<(f32, usize)>,
    /// What a candidate must beat to change the answer.
    threshold: f32,
}

impl Ranking {
    const EMPTY: Self = Self { ranked: Vec::new(), threshold: f32::NEG_INFINITY };

    /// Of equal candidates, the one offered first wins.
    fn offer(&mut self, closeness: f32, row: usize, question: &Question, words: &WordRows) {
        if closeness <= self.threshold || question.given.contains(&row) {
            return;
        }
        let place = self.ranked.partition_point(|&(other, _)| other >= closeness);
        self.ranked.insert(place, (closeness, row));
        let is_given = words.id_of_row[row].is_some_and(|id| question.ids[..3].contains(&id));
        self.ranked.truncate(if is_given { DEPTH } else { place + 1 });
        if !is_given || self.ranked.len() == DEPTH {
            self.threshold = self.ranked[self.ranked.len() - 1].0;
        }
    }

    /// Offers the candidates `rows`, given their products with a, b and c.
    #[inline(always)]
    fn offer_tile(
        &mut self,
        abc: [&[f32; TILE]; 3],
        rows: Range<usize>,
        question: &Question,
        words: &WordRows,
    ) {
        let [a, b, c] = abc.map(|products| products.as_chunks::<STRIP>().0);
        for (start, a, b, c) in izip!(rows.clone().step_by(STRIP), a, b, c) {
            let closeness = |lane: usize| b[lane] + c[lane] - a[lane];
            let mut any_above = false;
            for lane in 0..STRIP {
                any_above |= closeness(lane) > self.threshold;
            }
            if any_above {
                for lane in 0..STRIP.min(rows.end - start) {
                    self.offer(closeness(lane), start + lane, question, words);
                }
            }
        }
    }
}

/// Ranks the candidates for each question.
fn search(questions: &[Question], vectors: &Vectors, words: &WordRows) -> Vec<Ranking> {
    if questions.is_empty() {
        return Vec::new();
    }
    let given = questions.iter().flat_map(|question| question.given).sorted_unstable().dedup().collect_vec();
    let mut units = given.iter().flat_map(|&row| vectors.row(row)).copied().collect_vec();
    units.chunks_exact_mut(vectors.dim()).for_each(normalize);
    // A slot is a word's place in `given`, and so in a tile's products.
    let slot = |row| given.partition_point(|&other| other < row);
    let slots = questions.iter().map(|question| question.given.map(slot)).collect_vec();

    let level = Level::new();
    let empty = vec![Ranking::EMPTY; questions.len()];
    let by_thread =
        vectors.scan_cosines(&units, words.id_of_row.len(), &empty, |rankings, rows, products| {
            dispatch!(level, _ => for (question, slots, ranking) in izip!(questions, &slots, rankings) {
                ranking.offer_tile(slots.map(|slot| &products[slot]), rows.clone(), question, words);
            });
        });
    let merge = |mut earlier: Vec<Ranking>, later: Vec<Ranking>| {
        for (earlier, later, question) in izip!(&mut earlier, later, questions) {
            for (closeness, row) in later.ranked {
                earlier.offer(closeness, row, question, words);
            }
        }
        earlier
    };
    by_thread.into_iter().reduce(merge).unwrap_or_default()
}
