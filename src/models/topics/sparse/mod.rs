//! The sampler for many topics or several levels, whose draws pass over a document's own topics only.
//!
//! | Part | Job |
//! | --- | --- |
//! | `word` | The word being sampled, and its probability in each topic |

mod word;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use word::CurrentWord;

use super::block_sweep::{BlockSweep, BlockTokens, Likelihood, SharedState, SweepKind};
use super::counts::Change;
use super::restaurant::Restaurant;
use super::seating::two_uniforms;
use crate::math::padded::prefetch;
use crate::math::random::CounterRng;
use crate::math::simd;

const TOKENS_PER_HEARTBEAT: usize = 1 << 16;

pub fn sweep(
    shared: &SharedState,
    restaurants: &mut [Restaurant],
    tokens: BlockTokens,
    rng: CounterRng,
    sweep: &mut BlockSweep,
) {
    let BlockSweep { kind, ref mut totals, ref mut changes, ref mut likelihood } = *sweep;
    let word = CurrentWord::new(shared, totals);
    let sums = vec![0.0; shared.priors.topics()];
    let sampler = SparseSampler { shared, kind, word, rng, sums, changes, likelihood };
    match shared.tree.levels {
        1 => dispatch!(simd::level(), simd => sampler.sweep::<_, true>(simd, restaurants, tokens)),
        _ => dispatch!(simd::level(), simd => sampler.sweep::<_, false>(simd, restaurants, tokens)),
    }
}

struct SparseSampler<'a> {
    shared: &'a SharedState,
    kind: SweepKind,
    word: CurrentWord<'a>,
    rng: CounterRng,
    sums: Vec<f32>,
    changes: &'a mut Option<Vec<Change>>,
    likelihood: &'a mut Likelihood,
}

impl SparseSampler<'_> {
    /// `FLAT` promises that the tree has one level, which removes the loops over levels.
    #[inline(always)]
    fn sweep<S: Simd, const FLAT: bool>(
        mut self,
        simd: S,
        restaurants: &mut [Restaurant],
        tokens: BlockTokens,
    ) {
        let BlockTokens { words, owners, topics } = tokens;
        let kind = self.kind;
        for (word, tokens) in words {
            self.word.load::<FLAT>(*word);
            for token in tokens.clone() {
                if let Some([.., near, _, _, _, far]) = owners[token..].first_chunk::<8>() {
                    prefetch(restaurants.as_ptr().wrapping_add(*far as usize));
                    let dishes = restaurants[*near as usize].dishes.as_ptr().cast::<u8>();
                    (0..3).for_each(|line| prefetch(dishes.wrapping_add(64 * line)));
                }
                let document = &mut restaurants[owners[token] as usize];
                let topic = usize::from(topics[token]);
                match kind {
                    SweepKind::Seat => self.seat(document, topic),
                    SweepKind::Sample => topics[token] = self.redraw::<S, FLAT>(simd, document, topic) as u16,
                }
                if token % TOKENS_PER_HEARTBEAT == 0 {
                    crate::io::heartbeat();
                }
            }
            self.word.store(self.changes.as_mut());
        }
    }

    #[inline(never)]
    fn seat(&mut self, document: &mut Restaurant, topic: usize) {
        let process = self.shared.priors.documents;
        let (in_document, in_topic) = two_uniforms(&mut self.rng);
        let opening = process.opening(document.tables) * self.word.root_share(topic);
        let joins = |&place: &usize| !document.dishes[place].opens(process.discount, opening, in_document);
        let joined = document.find(topic).filter(joins);
        match joined {
            Some(place) => _ = document.join(place),
            None => document.open(topic),
        }
        self.word.enter::<false>(topic, joined.is_none(), self.word.base(), in_topic);
    }

    /// One draw settles both the topic and whether the token joins a table of its document or opens one.
    #[inline(always)]
    fn redraw<S: Simd, const FLAT: bool>(&mut self, simd: S, document: &mut Restaurant, old: usize) -> usize {
        let word = &mut self.word;
        let process = self.shared.priors.documents;
        let (in_document, in_topic) = two_uniforms(&mut self.rng);
        let closed = document.leave(old, &self.shared.document_seating, in_document);
        word.leave::<FLAT>(old, closed, in_topic, &mut self.rng);

        let base = word.base();
        let joining = document.weigh(process.discount, &mut self.sums, word.probability(base));
        let (mass, root_mass) = word.at_new_table(base);
        let scale = process.opening(document.tables) / root_mass;
        let total = joining + scale * mass;
        self.likelihood.add(total / (document.customers as f32 + process.strength));

        let (choice, in_topic) = two_uniforms(&mut self.rng);
        let target = choice * total;
        let opens = target >= joining;
        let new = if opens {
            let topic = word.topic_of_new_table(simd, base, (target - joining) / (scale * mass));
            document.open(topic);
            topic
        } else {
            document.join_at(&self.sums, target)
        };
        word.enter::<FLAT>(new, opens, base, in_topic);
        new
    }
}
