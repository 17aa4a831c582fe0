//! Generated text with planted structure, and evaluation sets that ask for that structure.
//!
//! A word is a stem in one of four forms, and a stem belongs to a group: `ocean7`, `ocean7s`, `ocean7ed`,
//! `ocean7ing`. A line keeps mostly to one group. Along it, stem and form change independently, so their
//! effects on a word's contexts add, and that is what makes analogies hold between vectors.

use std::io::{self, Read};

use fastrand::Rng;
use itertools::{Itertools, iproduct};

const GROUPS: [&str; 20] = [
    "ocean", "music", "farm", "law", "star", "bread", "metal", "river", "money", "horse", "cloud", "paint",
    "train", "stone", "chess", "fire", "cloth", "tree", "ship", "snow",
];
const ENDINGS: [&str; FORMS] = ["", "s", "ed", "ing"];
const FORMS: usize = 4;
const LINE_WORDS: usize = 20;
const SEED: u64 = 0x7665_6373_7765_6570;

/// The group that a generated word was planted in, counted from 0.
pub fn group_of(word: &str) -> Option<usize> {
    let (name, rest) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
    let ending = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    GROUPS.iter().position(|group| *group == name).filter(|_| ENDINGS.contains(&ending))
}

/// How many groups a vocabulary of this size has.
pub fn groups(vocabulary: usize) -> usize {
    (vocabulary / FORMS).isqrt().clamp(2, GROUPS.len())
}

/// An analogy set in the layout of `questions-words.txt`, over the most frequent stems.
pub fn analogies(vocabulary: usize) -> String {
    let scheme = WordScheme::new(vocabulary);
    let stems = scheme.frequent_stems();
    let mut text = String::new();
    for (form, ending) in ENDINGS.iter().enumerate().skip(1) {
        text += &format!(": ending-{ending}\n");
        for (stem, step) in iproduct!(0..stems, 1..4) {
            let words = iproduct!([stem, (stem + step) % stems], [0, form]);
            text += &format!("{}\n", words.map(|(stem, form)| scheme.word(stem, form)).format(" "));
        }
    }
    text
}

/// A tab-separated similarity set: 10 for one stem, 5 for one group, 0 for neither.
pub fn similarities(vocabulary: usize) -> String {
    let scheme = WordScheme::new(vocabulary);
    let stems = scheme.frequent_stems();
    let steps = [(0, 10), (scheme.groups, 5), (1, 0)];
    let pairs = iproduct!(0..stems, steps).filter(|(stem, (step, _))| stem + step < stems);
    let row = |(stem, (step, score)): (usize, (usize, u8))| {
        let first = scheme.word(stem, stem % FORMS);
        let second = scheme.word(stem + step, (stem + 1) % FORMS);
        format!("{first}\t{second}\t{score}\n")
    };
    pairs.map(row).collect()
}

/// Stems are numbered in falling frequency and dealt to the groups in turn.
#[derive(Clone, Copy)]
struct WordScheme {
    size: usize,
    groups: usize,
}

impl WordScheme {
    fn new(size: usize) -> Self {
        Self { size, groups: groups(size) }
    }

    fn frequent_stems(self) -> usize {
        (self.size / FORMS).min(6 * self.groups)
    }

    fn word(self, stem: usize, form: usize) -> String {
        let mut word = String::new();
        self.spell(stem, form, &mut word);
        word
    }

    /// `write!` would take most of the generator's time.
    fn spell(self, stem: usize, form: usize, out: &mut String) {
        out.push_str(GROUPS[stem % self.groups]);
        out.push_str(itoa::Buffer::new().format(stem / self.groups));
        out.push_str(ENDINGS[form]);
    }

    /// Each doubling of the rank is equally likely: Zipf's law in whole numbers, the same on any machine.
    fn draw_stem(self, group: usize, rng: &mut Rng) -> usize {
        let stems = (self.size / FORMS - group).div_ceil(self.groups) as u32;
        loop {
            let octave = 1 << rng.u32(1..=(stems + 1).ilog2());
            let rank = octave + rng.u32(..octave) - 2;
            if rank < stems {
                return rank as usize * self.groups + group;
            }
        }
    }
}

/// Drawing a `usize` would give other text on a 32-bit machine.
fn below(bound: usize, rng: &mut Rng) -> usize {
    rng.u32(..bound as u32) as usize
}

/// The generated corpus, as a stream of lines.
pub struct SyntheticText {
    scheme: WordScheme,
    rng: Rng,
    words_left: u64,
    line: usize,
    /// These opening lines go through the vocabulary once, so that even its rarest word occurs.
    covering_lines: usize,
    unread: io::Cursor<String>,
}

impl SyntheticText {
    /// `vocabulary` is at least 16.
    pub fn new(words: u64, vocabulary: usize) -> Self {
        let scheme = WordScheme::new(vocabulary);
        let rounds = vocabulary.div_ceil(LINE_WORDS * scheme.groups);
        let covering_lines = (rounds * scheme.groups).min(words as usize / LINE_WORDS / 2);
        let unread = io::Cursor::default();
        Self { scheme, rng: Rng::with_seed(SEED), words_left: words, line: 0, covering_lines, unread }
    }

    fn write_line(&mut self) {
        let Self { scheme, rng, line, .. } = self;
        let covering = *line < self.covering_lines;
        let group = if covering { *line % scheme.groups } else { below(scheme.groups, rng) };
        let length = self.words_left.min(LINE_WORDS as u64) as usize;
        let mut stem = scheme.draw_stem(group, rng);
        let mut form = below(FORMS, rng);
        for place in 0..length {
            let next_stem = (*line / scheme.groups * LINE_WORDS + place) / FORMS * scheme.groups + group;
            let out = self.unread.get_mut();
            match covering && next_stem * FORMS + place % FORMS < scheme.size {
                true => scheme.spell(next_stem, place % FORMS, out),
                false => scheme.spell(stem, form, out),
            }
            out.push(if place + 1 < length { ' ' } else { '\n' });
            match rng.u32(..100) {
                0..55 => {}
                55..97 => stem = scheme.draw_stem(group, rng),
                _ => stem = scheme.draw_stem(below(scheme.groups, rng), rng),
            }
            if rng.u32(..100) < 25 {
                form = below(FORMS, rng);
            }
        }
        self.words_left -= length as u64;
        self.line += 1;
    }
}

impl Read for SyntheticText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread.get_mut().clear();
            self.unread.set_position(0);
            while self.words_left > 0 && self.unread.get_ref().len() < buffer.len() {
                self.write_line();
            }
        }
        self.unread.read(buffer)
    }
}
