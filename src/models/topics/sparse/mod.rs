//! The sampler for many topics or several levels, whose draws pass over a document's own topics only.

mod word;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use word::Word;

use super::counts::Change;
use super::restaurant::Restaurant;
use super::seating::two_units;
use super::visit::{Likelihood, Pass, Shared, Tokens, Visit};

use crate::math::padded::prefetch;
use crate::math::random::CounterRng;
use crate::math::simd;

const TOKENS_PER_PULSE: usize = 1 << 16;

pub fn visit(
    shared: &Shared,
    restaurants: &mut [Restaurant],
    tokens: Tokens,
    pass: Pass,
    stream: CounterRng,
    visit: &mut Visit,
) {
    let Visit { totals, changes, likelihood } = visit;
    let word = Word::new(&shared.priors, &shared.level_seatings, &shared.tree, totals);
    let sums = vec![0.0; shared.priors.topics()];
    let sampler = Sampler { shared, word, stream, sums, changes, likelihood };
    match shared.tree.levels {
        1 => dispatch!(simd::level(), simd => sampler.visit::<_, true>(simd, restaurants, tokens, pass)),
        _ => dispatch!(simd::level(), simd => sampler.visit::<_, false>(simd, restaurants, tokens, pass)),
    }
}

struct Sampler<'a> {
    shared: &'a Shared,
    word: Word<'a>,
    stream: CounterRng,
    sums: Vec<f32>,
    changes: &'a mut Option<Vec<Change>>,
    likelihood: &'a mut Likelihood,
}

impl Sampler<'_> {
    /// `FLAT` promises that the tree has one level, which removes the loops over levels.
    #[inline(always)]
    fn visit<S: Simd, const FLAT: bool>(
        mut self,
        simd: S,
        restaurants: &mut [Restaurant],
        Tokens { words, owners, topics }: Tokens,
        pass: Pass,
    ) {
        for (word, tokens) in words {
            self.word.load::<FLAT>(*word, &self.shared.rows);
            for token in tokens.clone() {
                if let Some([.., near, _, _, _, far]) = owners[token..].first_chunk::<8>() {
                    prefetch(restaurants.as_ptr().wrapping_add(*far as usize));
                    let dishes = restaurants[*near as usize].dishes.as_ptr().cast::<u8>();
                    (0..3).for_each(|line| prefetch(dishes.wrapping_add(64 * line)));
                }
                let (document, topic) =
                    (&mut restaurants[owners[token] as usize], usize::from(topics[token]));
                match pass {
                    Pass::Seat => self.seat(document, topic),
                    Pass::Sample => topics[token] = self.redraw::<S, FLAT>(simd, document, topic) as u16,
                }
                if token % TOKENS_PER_PULSE == 0 {
                    crate::io::heartbeat();
                }
            }
            self.word.store(&self.shared.rows, self.changes.as_mut());
        }
    }

    #[inline(never)]
    fn seat(&mut self, document: &mut Restaurant, topic: usize) {
        let (process, (in_document, in_topic)) = (self.shared.priors.documents, two_units(&mut self.stream));
        let opening = process.opening(document.tables) * self.word.root_share(topic);
        let joined = document
            .find(topic)
            .filter(|&place| !document.dishes[place].opens(process.discount, opening, in_document));
        match joined {
            Some(place) => _ = document.join(place),
            None => document.open(topic),
        }
        self.word.enter::<false>(topic, joined.is_none(), self.word.base(), in_topic);
    }

    /// One draw settles both the topic and whether the token joins a table of its document or opens one.
    #[inline(always)]
    fn redraw<S: Simd, const FLAT: bool>(&mut self, simd: S, document: &mut Restaurant, old: usize) -> usize {
        let (word, process) = (&mut self.word, self.shared.priors.documents);
        let (in_document, in_topic) = two_units(&mut self.stream);
        let closed = document.leave(old, &self.shared.document_seating, in_document);
        word.leave::<FLAT>(old, closed, in_topic, &mut self.stream);

        let base = word.base();
        let joining = document.weigh(process.discount, &mut self.sums, word.probability(base));
        let (mass, root_mass) = word.at_new_table(base);
        let scale = process.opening(document.tables) / root_mass;
        let total = joining + scale * mass;
        self.likelihood.add(total / (document.customers as f32 + process.strength));

        let (choice, in_topic) = two_units(&mut self.stream);
        let along = choice * total;
        let opens = along >= joining;
        let new = if opens {
            let topic = word.topic_of_new_table(simd, base, (along - joining) / (scale * mass));
            document.open(topic);
            topic
        } else {
            document.join_along(&self.sums, along)
        };
        word.enter::<FLAT>(new, opens, base, in_topic);
        new
    }
}
