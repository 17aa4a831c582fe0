//! One worker's documents, and the Gibbs sampler that visits their tokens word by word.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::counts::{Change, Rows, Totals};
use super::partition::Bag;
use super::priors::Priors;
use super::restaurant::Restaurant;
use super::seating::{Seating, two_units};
use super::sums::Sums;
use super::tree::Tree;
use super::word::Word;
use crate::math::line::prefetch;
use crate::math::random::{Stream, below};
use crate::math::simd;
use crate::record;

pub const BYTES_PER_TOKEN: u64 = 6;
const TOKENS_PER_PULSE: usize = 1 << 16;

/// What all workers read during a step.
pub struct Shared {
    pub tree: Tree,
    pub rows: Rows,
    pub priors: Priors,
    pub document_seating: Seating,
    pub level_seatings: Vec<Seating>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Seats each token at the topic that it starts with.
    Seat,
    Sample,
}

pub struct Shard {
    pub restaurants: Vec<Restaurant>,
    pub sums: Sums,
    /// Each token's document and topic, by block and then by word.
    pub owners: Vec<u32>,
    pub topics: Vec<u16>,
    /// Each block's words, with their tokens.
    pub blocks: Vec<Vec<(u32, Range<usize>)>>,
}

/// What came of one worker's visit to one block.
pub struct Visit {
    pub totals: Totals,
    pub changes: Vec<Change>,
    /// The sum of ln p(token | all other tokens).
    pub log_likelihood: f64,
}

impl Shard {
    /// Tokens start at random topics, which depend on their document's number and not on who holds it.
    pub fn new<'a>(
        documents: impl Iterator<Item = (u64, Bag<'a>)> + Clone,
        blocks: &[Vec<u32>],
        topics: usize,
        stream: Stream,
    ) -> Self {
        let mut places = vec![0; blocks.iter().map(Vec::len).sum()];
        documents.clone().flat_map(|(_, bag)| bag.tokens()).for_each(|word| places[word as usize] += 1);
        let mut total = 0;
        let mut claim = |&word: &u32| {
            let start = total;
            total += std::mem::replace(&mut places[word as usize], start);
            (total > start).then_some((word, start..total))
        };
        let blocks = blocks.iter().map(|words| words.iter().filter_map(&mut claim).collect()).collect();
        let mut shard = Self {
            restaurants: Vec::new(),
            sums: Sums::default(),
            owners: vec![0; total],
            topics: vec![0; total],
            blocks,
        };
        for (number, bag) in documents {
            let mut stream = stream.branch(number);
            for word in bag.tokens() {
                let place = &mut places[word as usize];
                shard.owners[*place] = shard.restaurants.len() as u32;
                shard.topics[*place] = below(stream.draw(), topics as u64) as u16;
                *place += 1;
            }
            shard.restaurants.push(Restaurant::default());
        }
        Self { sums: Sums::new(shard.restaurants.len()), ..shard }
    }

    /// No other worker may be in the same block.
    pub fn visit(
        &mut self,
        block: usize,
        pass: Pass,
        shared: &Shared,
        totals: &Totals,
        stream: Stream,
        lists_changes: bool,
    ) -> Visit {
        let word = Word::new(&shared.priors, &shared.level_seatings, &shared.tree, totals.clone());
        let sums = vec![0.0; shared.priors.topics()];
        let mut sampler = Sampler { shared, word, stream, sums, product: 1.0, log_likelihood: 0.0 };
        let mut changes = Vec::new();
        let listed = lists_changes.then_some(&mut changes);
        match shared.tree.levels {
            1 => dispatch!(simd::level(), simd => sampler.visit::<_, true>(simd, self, block, pass, listed)),
            _ => dispatch!(simd::level(), simd => sampler.visit::<_, false>(simd, self, block, pass, listed)),
        }
        let log_likelihood = sampler.log_likelihood + sampler.product.ln();
        Visit { totals: sampler.word.totals, changes, log_likelihood }
    }
}

struct Sampler<'a> {
    shared: &'a Shared,
    word: Word<'a>,
    stream: Stream,
    sums: Vec<f32>,
    /// The probabilities that are not yet in `log_likelihood`: one logarithm serves dozens of tokens.
    product: f64,
    log_likelihood: f64,
}

impl Sampler<'_> {
    #[inline(always)]
    fn visit<S: Simd, const FLAT: bool>(
        &mut self,
        simd: S,
        Shard { restaurants, owners, topics, blocks, .. }: &mut Shard,
        block: usize,
        pass: Pass,
        mut changes: Option<&mut Vec<Change>>,
    ) {
        for (word, tokens) in &blocks[block] {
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
                    record::pulse();
                }
            }
            self.word.store(&self.shared.rows, changes.as_deref_mut());
        }
    }

    #[inline(never)]
    fn seat(&mut self, document: &mut Restaurant, topic: usize) {
        let (process, (in_document, in_topic)) = (self.shared.priors.documents, two_units(&mut self.stream));
        let opening = document.opening(process) * self.word.root_share(topic);
        let joined = document.find(topic).filter(|&place| {
            let joining = document.dishes[place].weight(process.discount);
            in_document * (joining + opening) < joining
        });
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
        let scale = document.opening(process) / root_mass;
        let total = joining + scale * mass;
        self.product *=
            f64::from((total / (document.customers as f32 + process.strength)).max(f32::MIN_POSITIVE));
        if self.product < 1e-250 {
            self.log_likelihood += std::mem::replace(&mut self.product, 1.0).ln();
        }

        let (choice, in_topic) = two_units(&mut self.stream);
        let along = choice * total;
        let opens = along >= joining;
        let new = if opens {
            let topic = word.topic_of_new_table(simd, base, (along - joining) / scale);
            document.open(topic);
            topic
        } else {
            document.join_along(&self.sums, along)
        };
        word.enter::<FLAT>(new, opens, base, in_topic);
        new
    }
}
