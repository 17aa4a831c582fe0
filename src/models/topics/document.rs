//! What is trained of each document.

use super::settings::TopicsSettings;
use crate::corpus::{Document, Term};

/// A document's terms, as the settings count them.
#[derive(Clone, Copy, Default)]
pub struct Bag<'a> {
    terms: &'a [Term],
    binary: bool,
}

impl<'a> Bag<'a> {
    /// `terms` come most frequent first.
    pub fn new(terms: &'a [Term], settings: &TopicsSettings) -> Self {
        let kept = settings.max_terms.unwrap_or(usize::MAX).min(terms.len());
        Self { terms: &terms[..kept], binary: settings.binary }
    }

    pub fn terms(self) -> impl ExactSizeIterator<Item = Term> + Clone {
        self.terms.iter().map(move |&term| if self.binary { Term { count: 1, ..term } } else { term })
    }

    pub fn tokens(self) -> impl Iterator<Item = u32> + Clone {
        self.terms().flat_map(|term| std::iter::repeat_n(term.word, term.count as usize))
    }

    pub fn size(self) -> u64 {
        self.terms().map(|term| u64::from(term.count)).sum()
    }
}

/// A document of the corpus, with its part in training.
#[derive(Clone, Copy)]
pub struct TopicDocument<'a> {
    pub source: Document<'a>,
    pub number: u64,
    pub bag: Bag<'a>,
    pub held_out: bool,
}

impl<'a> TopicDocument<'a> {
    pub fn trained(&self) -> Bag<'a> {
        if self.held_out { Bag::default() } else { self.bag }
    }
}

/// Held-out documents are evenly spaced, so that every seed and number of workers is scored on the same ones.
pub fn documents<'a>(
    documents: impl Iterator<Item = Document<'a>> + Clone,
    settings: &TopicsSettings,
) -> impl Iterator<Item = TopicDocument<'a>> + Clone {
    let held_out_among = |documents: u64| (documents as f64 * settings.holdout) as u64;
    documents.zip(0..).map(move |(document, number)| TopicDocument {
        source: document,
        number,
        bag: Bag::new(document.terms, settings),
        held_out: held_out_among(number + 1) > held_out_among(number),
    })
}
