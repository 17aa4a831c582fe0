//! The sampler for few topics or long documents, which weighs all topics in SIMD.
//!
//! One draw is a long chain of steps that each wait for the last, and the next token of its word must wait for it
//! in turn. So several words are interleaved, each in a lane: in a round, a token of each leaves, all are drawn, and
//! all enter. Lanes never share a word, and a draw misses only the other lanes' tokens.
//!
//! | Part | Job |
//! | --- | --- |
//! | `matrix` | The documents' restaurants, with a cell for every topic |
//! | `factors` | The topics' totals, and the factors that they give to every draw |

mod factors;
mod matrix;

use std::ops::Range;

use factors::TopicFactors;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};
use matrix::Cell;
pub use matrix::CountMatrix;

use super::block_sweep::{BlockSweep, BlockTokens, Likelihood, SharedState, SweepKind, WordTokens};
use super::categorical::Categorical;
use super::dense_counts::DenseCounts;
use crate::math::padded::{CacheLine, floats_mut, prefetch};
use crate::math::random::CounterRng;
use crate::math::simd;

const MOST_LANES: usize = CacheLine::LEN / 2;
/// Keeps the other lanes' tokens a negligible part of a block. A small block has one lane, and is sampled exactly.
const TOKENS_PER_LANE: usize = 500;
/// Tokens are fetched this far ahead: a cache line of topics, or two of owners.
const TOKENS_AHEAD: usize = 32;

/// Whether this sampler is the faster one. Where it is, its cells take about 12 bytes a token at most,
/// and five lines a document.
pub fn suits(topics: usize, mean_document: usize, longest_document: u64) -> bool {
    topics <= 3 * mean_document + 64 && longest_document <= Cell::MOST_CUSTOMERS.into()
}

/// A word, and the token of it that is being drawn.
#[derive(Default)]
struct Lane {
    counts: DenseCounts,
    /// The weight of joining any of the word's tables, by topic.
    weights: Vec<CacheLine>,
    /// The word's remaining tokens. The first is the current one.
    tokens: Range<usize>,
    document: usize,
    topic: usize,
    /// All that the document holds, without the token.
    seated: Cell,
    /// What the topics' `openings` and `root` are multiplied by for this token.
    base: f32,
    opening: f32,
    categorical: Categorical,
}

impl Lane {
    fn new(topics: usize) -> Self {
        let counts = DenseCounts::new(1, topics);
        Self {
            counts,
            weights: CacheLine::zeros(topics),
            categorical: Categorical::new(topics),
            ..Self::default()
        }
    }

    /// Puts its word back and takes the next, if there is one.
    fn next_word(&mut self, next: Option<&WordTokens>, shared: &SharedState, sweep: &mut BlockSweep) {
        let Self { counts, weights, .. } = self;
        let weights = floats_mut(weights);
        counts.store(&shared.rows, sweep.changes.as_mut());
        let Some((word, tokens)) = next else { return };
        counts.load(*word, &shared.tree, &shared.rows);
        weights.fill(0.0);
        let discount = shared.priors.levels[0].discount;
        counts.held.for_each(|topic| weights[topic] = counts.dishes[topic].weight(discount));
        self.tokens = tokens.clone();
    }
}

pub fn sweep(
    shared: &SharedState,
    matrix: &mut CountMatrix,
    tokens: BlockTokens,
    rng: CounterRng,
    sweep: &mut BlockSweep,
) {
    let sampler =
        DenseSampler { shared, matrix, topics: TopicFactors::new(&shared.priors, &sweep.totals), rng };
    dispatch!(simd::level(), simd => sampler.sweep(simd, tokens, sweep));
}

struct DenseSampler<'a> {
    shared: &'a SharedState,
    matrix: &'a mut CountMatrix,
    topics: TopicFactors,
    rng: CounterRng,
}

impl DenseSampler<'_> {
    #[inline(always)]
    fn sweep<S: Simd>(mut self, simd: S, mut tokens: BlockTokens, sweep: &mut BlockSweep) {
        let kind = sweep.kind;
        let size: usize = tokens.words.iter().map(|(_, tokens)| tokens.len()).sum();
        let lanes = 0..(size / TOKENS_PER_LANE).clamp(1, MOST_LANES);
        let mut lanes: Vec<_> = lanes.map(|_| Lane::new(self.shared.priors.topics())).collect();
        let mut words = tokens.words.iter();
        loop {
            for lane in lanes.iter_mut().filter(|lane| lane.tokens.is_empty()) {
                lane.next_word(words.next(), self.shared, sweep);
                if let [_, (soon, _), _, _, (later, _), ..] = words.as_slice() {
                    self.shared.rows.prefetch(*soon, *later);
                }
            }
            lanes.retain(|lane| !lane.tokens.is_empty());
            let Some(rounds) = lanes.iter().map(|lane| lane.tokens.len()).min() else { break };
            for _ in 0..rounds {
                self.leave(simd, &mut lanes, &tokens, kind);
                self.prepare(simd, &mut lanes);
                if kind == SweepKind::Sample {
                    self.draw(simd, &mut lanes, &mut sweep.likelihood);
                }
                self.enter(simd, &mut lanes, &mut tokens);
                crate::io::heartbeat();
            }
        }
        self.topics.add_to(&mut sweep.totals);
    }

    /// Two uniform numbers for each lane.
    #[inline(always)]
    fn uniforms<S: Simd>(&mut self, simd: S) -> [[f32; 2]; MOST_LANES] {
        let bits: [u64; MOST_LANES] = std::array::from_fn(|_| self.rng.draw());
        let fractions = u32x16::load_array(simd, bytemuck::cast(bits)) >> (u32::BITS - f32::MANTISSA_DIGITS);
        let units = fractions.cast_signed().to_float::<f32x16<S>>() / (1 << f32::MANTISSA_DIGITS) as f32;
        bytemuck::cast(units.to_array())
    }

    /// Takes up each lane's token, and unseats it if it has a seat.
    #[inline(always)]
    fn leave<S: Simd>(&mut self, simd: S, lanes: &mut [Lane], tokens: &BlockTokens, kind: SweepKind) {
        let BlockTokens { owners, topics, .. } = tokens;
        let document_seating = &self.shared.document_seating;
        let seating = &self.shared.level_seatings[0];
        for (lane, [in_document, in_topic]) in lanes.iter_mut().zip(self.uniforms(simd)) {
            let token = lane.tokens.start;
            let document = owners[token] as usize;
            let topic = usize::from(topics[token]);
            prefetch(owners.as_ptr().wrapping_add(token + TOKENS_AHEAD));
            prefetch(topics.as_ptr().wrapping_add(token + TOKENS_AHEAD));
            let (cell, sum) = self.matrix.cells(document, topic);
            if kind == SweepKind::Sample {
                let closed_in_document = document_seating.is_alone(cell.dish(topic), in_document);
                cell.leave(closed_in_document);
                sum.leave(closed_in_document);
                let dish = &mut lane.counts.dishes[topic];
                let closed = seating.leave(dish, in_topic);
                floats_mut(&mut lane.weights)[topic] = dish.weight(seating.discount);
                lane.counts.tables -= i64::from(closed);
                self.topics.count(topic, -1, closed, closed_in_document);
            }
            lane.document = document;
            lane.topic = topic;
            lane.seated = *sum;
            if let Some(&next) = owners.get(token + 1) {
                self.matrix.prefetch(next as usize);
            }
        }
    }

    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, lanes: &mut [Lane]) {
        let SharedState { priors, tree, .. } = self.shared;
        self.topics.refresh(simd, priors);
        let per_root = 1.0 / priors.root_mass(self.topics.document_tables);
        for lane in lanes {
            let background = priors.background_share(lane.counts.tables, self.topics.tables, tree.words);
            lane.base = background.unwrap_or(lane.counts.uniform_base);
            lane.opening = priors.documents.opening(lane.seated.tables()) * per_root;
        }
    }

    /// Each step has a loop of its own: the shorter a loop, the more lanes the processor overlaps.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, lanes: &mut [Lane], likelihood: &mut Likelihood) {
        let process = self.shared.priors.documents;
        for &mut Lane { ref weights, document, base, opening, ref mut categorical, .. } in &mut *lanes {
            let lines = self.topics.lines.iter().zip(weights).zip(self.matrix.row(document));
            let joint = lines.map(
                #[inline(always)]
                |((factors, own), cells)| {
                    let word =
                        factors.openings.get(simd).mul_add(base, own.get(simd)) * factors.scales.get(simd);
                    word * factors.root.get(simd).mul_add(opening, cells.weights(simd, process.discount))
                },
            );
            categorical.fill(simd, joint);
        }
        for lane in &mut *lanes {
            lane.categorical.add_up(simd);
        }
        for (lane, [draw, _]) in lanes.iter_mut().zip(self.uniforms(simd)) {
            lane.categorical.locate(simd, draw);
        }
        for lane in lanes {
            lane.topic = lane.categorical.sample();
            let mass = lane.seated.customers() as f32 + process.strength;
            likelihood.add(lane.categorical.total() / mass);
        }
    }

    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, lanes: &mut [Lane], tokens: &mut BlockTokens) {
        let process = self.shared.priors.documents;
        let discount = self.shared.priors.levels[0].discount;
        for (lane, [in_document, in_topic]) in lanes.iter_mut().zip(self.uniforms(simd)) {
            let topic = lane.topic;
            tokens.topics[lane.tokens.start] = topic as u16;
            lane.tokens.start += 1;
            let factors = &self.topics.lines[topic / CacheLine::LEN];
            let at = topic % CacheLine::LEN;

            let (cell, sum) = self.matrix.cells(lane.document, topic);
            let opening = lane.opening * factors.root.0[at];
            let opened_in_document = cell.dish(topic).opens(process.discount, opening, in_document);
            cell.enter(opened_in_document);
            sum.enter(opened_in_document);

            let dish = &mut lane.counts.dishes[topic];
            let opened = dish.opens(discount, lane.base * factors.openings.0[at], in_topic);
            dish.enter(opened);
            floats_mut(&mut lane.weights)[topic] = dish.weight(discount);
            lane.counts.tables += i64::from(opened);
            lane.counts.held.insert(topic);
            self.topics.count(topic, 1, opened, opened_in_document);
        }
    }
}
