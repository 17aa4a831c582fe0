//! What is trained of each document, and by whom.

use crate::corpus::{Document, Term};
use crate::spec::TopicsSettings;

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

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub document: Document<'a>,
    pub number: u64,
    pub bag: Bag<'a>,
    pub held_out: bool,
}

impl<'a> Member<'a> {
    pub fn trained(&self) -> Bag<'a> {
        if self.held_out { Bag::default() } else { self.bag }
    }
}

/// Held-out documents are evenly spaced, so that every seed and layout is scored on the same ones.
pub fn members<'a>(
    documents: impl Iterator<Item = Document<'a>> + Clone,
    settings: &TopicsSettings,
) -> impl Iterator<Item = Member<'a>> + Clone {
    let held_out_among = |documents: u64| (documents as f64 * settings.holdout) as u64;
    documents.zip(0..).map(move |(document, number)| Member {
        document,
        number,
        bag: Bag::new(document.terms, settings),
        held_out: held_out_among(number + 1) > held_out_among(number),
    })
}

/// Deals documents, in order, to the worker whose equal share of all tokens holds the document's middle.
pub fn dealer(total: u64, workers: usize) -> impl FnMut(u64) -> usize {
    let mut before = 0;
    move |size| {
        let twice_middle = 2 * u128::from(before) + u128::from(size);
        before += size;
        ((twice_middle * workers as u128 / (2 * u128::from(total))) as usize).min(workers - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_worker_is_a_whole_document_from_its_share(
            sizes in prop::collection::vec(prop_oneof![0..4u64, 0..1u64 << 40], 0..40),
            workers in 1..50usize,
        ) {
            let sizes = [&sizes[..], &[1]].concat();
            let total = sizes.iter().sum();
            let owners: Vec<_> = sizes.iter().copied().map(dealer(total, workers)).collect();
            prop_assert!(owners.is_sorted());
            let mut loads = vec![0; workers];
            owners.iter().zip(&sizes).for_each(|(&owner, size)| loads[owner] += size);
            let largest = *sizes.iter().max().unwrap();
            prop_assert!(loads.iter().all(|load| load.abs_diff(total / workers as u64) <= largest));
        }
    }
}
