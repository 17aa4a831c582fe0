//! Analogies: "a is to b as c is to d" is answered by the word nearest to b + c - a.
//!
//! With unit vectors a candidate x ranks by b·x + c·x - a·x. Sets reuse their words (the usual one asks
//! 19,544 questions of 905), so the products are taken once per word, and a question costs two additions
//! per candidate whatever the dimension.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::{Itertools, izip};

use super::Score;
use super::lexicon::{Form, Known};
use crate::vectors::{TILE, Vectors, normalize};

/// Candidates that are dismissed together.
const STRIP: usize = 64;
/// gensim looks no further down the ranking.
const DEPTH: usize = 5;

#[derive(Debug)]
pub struct Section {
    pub title: String,
    pub questions: Vec<[Form; 4]>,
}

/// A question whose words all have vectors.
struct Question {
    section: usize,
    forms: [Form; 4],
    /// The rows of a, b and c.
    given: [usize; 3],
}

pub fn score(name: &str, sections: &[Section], vectors: &Vectors, known: &Known) -> Score {
    let mut questions = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        questions.extend(section.questions.iter().filter_map(|&forms| {
            known.rows(forms).map(|[a, b, c, _]| Question { section: index, forms, given: [a, b, c] })
        }));
    }
    let mut tallies = sections.iter().map(|section| [0, 0, section.questions.len()]).collect_vec();
    for (question, leaders) in questions.iter().zip(Search::new(&questions, vectors, known).run()) {
        let answer = leaders.ranked.last().and_then(|&(_, row)| known.form_of_row[row]);
        let [right, covered, _] = &mut tallies[question.section];
        *right += usize::from(answer == Some(question.forms[3]));
        *covered += 1;
    }
    let accuracy = |name, [right, covered, total]: [usize; 3]| {
        Score::new(name, (covered > 0).then(|| 100.0 * right as f64 / covered as f64), covered, total)
    };
    let pooled = std::array::from_fn(|count| tallies.iter().map(|tally| tally[count]).sum());
    let titled = sections.iter().zip(tallies).filter(|(section, _)| !section.title.is_empty());
    Score {
        sections: titled.map(|(section, tally)| accuracy(&section.title, tally)).collect(),
        ..accuracy(name, pooled)
    }
}

/// The head of a question's ranking, down to its answer so far: the first candidate that is not a, b or c
/// in another case, or else the last that gensim would look at.
#[derive(Clone)]
struct Leaders {
    ranked: Vec<(f32, usize)>,
    /// What a candidate must beat to change the answer.
    bar: f32,
}

impl Leaders {
    const NONE: Self = Self { ranked: Vec::new(), bar: f32::NEG_INFINITY };

    /// Of equal candidates, the one offered first wins.
    fn offer(&mut self, closeness: f32, row: usize, question: &Question, known: &Known) {
        if closeness <= self.bar || question.given.contains(&row) {
            return;
        }
        let place = self.ranked.partition_point(|&(other, _)| other >= closeness);
        self.ranked.insert(place, (closeness, row));
        let is_given = known.form_of_row[row].is_some_and(|form| question.forms[..3].contains(&form));
        self.ranked.truncate(if is_given { DEPTH } else { place + 1 });
        if !is_given || self.ranked.len() == DEPTH {
            self.bar = self.ranked[self.ranked.len() - 1].0;
        }
    }
}

struct Search<'a> {
    questions: &'a [Question],
    vectors: &'a Vectors,
    known: &'a Known,
    /// The unit vector of each distinct given word.
    given_units: Vec<f32>,
    /// By question, where a, b and c stand in `given_units`.
    slots: Vec<[usize; 3]>,
}

impl<'a> Search<'a> {
    fn new(questions: &'a [Question], vectors: &'a Vectors, known: &'a Known) -> Self {
        let rows =
            questions.iter().flat_map(|question| question.given).sorted_unstable().dedup().collect_vec();
        let slot = |row| rows.partition_point(|&other| other < row);
        let slots = questions.iter().map(|question| question.given.map(slot)).collect();
        let mut given_units = rows.iter().flat_map(|&row| vectors.row(row)).copied().collect_vec();
        given_units.chunks_exact_mut(vectors.dim()).for_each(normalize);
        Self { questions, vectors, known, given_units, slots }
    }

    fn run(&self) -> Vec<Leaders> {
        if self.questions.is_empty() {
            return Vec::new();
        }
        let (candidates, level) = (self.known.form_of_row.len(), Level::new());
        let none = vec![Leaders::NONE; self.questions.len()];
        let shares =
            self.vectors.scan_cosines(&self.given_units, candidates, &none, |leaders, rows, products| {
                dispatch!(level, _ => self.offer_tile(products, rows, leaders));
            });
        let merge = |mut earlier: Vec<Leaders>, later| {
            for (earlier, later, question) in izip!(&mut earlier, later, self.questions) {
                let Leaders { ranked, .. } = later;
                ranked
                    .into_iter()
                    .for_each(|(closeness, row)| earlier.offer(closeness, row, question, self.known));
            }
            earlier
        };
        shares.into_iter().reduce(merge).unwrap_or_default()
    }

    #[inline(always)]
    fn offer_tile(&self, products: &[[f32; TILE]], rows: Range<usize>, leaders: &mut [Leaders]) {
        for (question, slots, leaders) in izip!(self.questions, &self.slots, leaders) {
            let [a, b, c] = slots.map(|slot| products[slot].as_chunks::<STRIP>().0);
            for (start, a, b, c) in izip!(rows.clone().step_by(STRIP), a, b, c) {
                let closeness = |lane: usize| b[lane] + c[lane] - a[lane];
                let mut contested = false;
                for lane in 0..STRIP {
                    contested |= closeness(lane) > leaders.bar;
                }
                if contested {
                    for lane in 0..STRIP.min(rows.end - start) {
                        leaders.offer(closeness(lane), start + lane, question, self.known);
                    }
                }
            }
        }
    }
}
