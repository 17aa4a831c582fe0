//! Replaces pairs of tokens by the phrases of one pass.

use foldhash::HashMap;

use super::list::{Phrase, Phrases};
use super::spelling::spell;
use crate::corpus::counter::WordCounter;
use crate::corpus::tokenise::LINE_START;

/// Two neighbours' ids as one number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Pair(u64);

impl Pair {
    /// If the second token starts a line, it keeps that mark, and so the pair equals no phrase's.
    pub fn new(first: u32, second: u32) -> Self {
        Self(u64::from(first & !LINE_START) << 32 | u64::from(second))
    }

    pub fn ids(self) -> [usize; 2] {
        [(self.0 >> 32) as usize, self.0 as u32 as usize]
    }
}

pub struct Joiner {
    /// Each phrase's place in `phrases`.
    places: HashMap<Pair, u32>,
    /// Each phrase's words, and its own id.
    phrases: Vec<(Pair, u32)>,
}

impl Joiner {
    pub fn of_each_pass(phrases: &Phrases, counter: &mut WordCounter) -> Vec<Self> {
        phrases
            .0
            .chunk_by(|a, b| a.pass == b.pass)
            .map(|pass| Self::new(pass, |word| counter.add(word, 0)))
            .collect()
    }

    /// `id_of` numbers the phrases and their words.
    pub(super) fn new(phrases: &[Phrase], mut id_of: impl FnMut(&[u8]) -> u32) -> Self {
        let mut spelling = Vec::new();
        let number = |phrase: &Phrase| {
            let [first, second] = phrase.words.each_ref().map(String::as_bytes);
            spell(first, second, &mut spelling);
            let pair = Pair::new(id_of(first), id_of(second));
            (pair, id_of(&spelling))
        };
        let phrases: Vec<_> = phrases.iter().map(number).collect();
        let places = phrases.iter().map(|&(pair, _)| pair).zip(0..).collect();
        Self { places, phrases }
    }

    pub fn phrases(&self) -> usize {
        self.phrases.len()
    }

    /// Joins from the left, so that of two phrases which overlap the first wins. `on_join` gets a phrase's place.
    pub fn join(&self, tokens: &mut Vec<u32>, mut on_join: impl FnMut(usize)) {
        let mut read = 0;
        let mut written = 0;
        while let Some(mut token) = tokens.get(read).copied() {
            read += 1;
            if let Some(&next) = tokens.get(read)
                && let Some(&place) = self.places.get(&Pair::new(token, next))
            {
                token = self.phrases[place as usize].1 | (token & LINE_START);
                on_join(place as usize);
                read += 1;
            }
            tokens[written] = token;
            written += 1;
        }
        tokens.truncate(written);
    }

    /// Whether `join` would leave the last token single, so that it could still join one that follows.
    pub fn leaves_last_single(&self, tokens: &[u32]) -> bool {
        let is_phrase = |pair: &&[u32]| self.places.contains_key(&Pair::new(pair[0], pair[1]));
        tokens.windows(2).rev().take_while(is_phrase).count() % 2 == 0
    }

    /// The ids of a phrase's two words, and its own.
    pub fn ids(&self, place: usize) -> ([usize; 2], usize) {
        let (pair, id) = self.phrases[place];
        (pair.ids(), id as usize)
    }
}
