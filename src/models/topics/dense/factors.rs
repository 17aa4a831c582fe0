//! A worker's copy of the topics' totals, and the factors that they give to every draw of a round.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::math::padded::CacheLine;
use crate::models::topics::counts::TopicTotals;
use crate::models::topics::priors::Priors;

/// A number for each of sixteen topics: what it was when the block began, and a count of what came and went since.
#[derive(Clone, Copy, Default)]
struct RunningCounts {
    start: CacheLine,
    change: [i32; CacheLine::LEN],
}

impl RunningCounts {
    /// The present values, where each unit of change adds `step`.
    #[inline(always)]
    fn now<S: Simd>(&self, simd: S, step: f32) -> f32x16<S> {
        let change: f32x16<S> = i32x16::load_array_ref(simd, &self.change).to_float();
        change.mul_add(step, self.start.get(simd))
    }
}

/// The factors of sixteen topics.
#[derive(Clone, Copy, Default)]
pub struct Factors {
    /// The weight of a new table in the topic, and one over the sum of all its weights.
    pub openings: CacheLine,
    pub scales: CacheLine,
    /// The topic's weight in the documents' base.
    pub root: CacheLine,
    customers: RunningCounts,
    tables: RunningCounts,
    document_tables: RunningCounts,
}

pub struct TopicFactors {
    pub lines: Vec<Factors>,
    /// The tables of words and of documents, over all topics.
    pub tables: i64,
    pub document_tables: i64,
}

impl TopicFactors {
    pub fn new(priors: &Priors, totals: &TopicTotals) -> Self {
        let level = &priors.levels[0];
        let mut padding = Factors::default();
        padding.customers.start.0.fill(1.0);
        let mut lines = vec![padding; CacheLine::count_for(priors.topics())];
        for (topic, (&seats, &root)) in totals.seats.iter().zip(&totals.root).enumerate() {
            let (line, at) = (&mut lines[topic / CacheLine::LEN], topic % CacheLine::LEN);
            line.customers.start.0[at] = seats.customers as f32 + level.strengths[topic];
            line.tables.start.0[at] = level.opening_and_scale(topic, seats).0;
            line.document_tables.start.0[at] = priors.root_weight(root);
        }
        Self { lines, tables: totals.word_tables(), document_tables: totals.root.iter().sum() }
    }

    /// A customer comes or goes, by `sign`, and with it perhaps a table of its word and one of its document.
    #[inline(always)]
    pub fn count(&mut self, topic: usize, sign: i32, table: bool, document_table: bool) {
        let (line, at) = (&mut self.lines[topic / CacheLine::LEN], topic % CacheLine::LEN);
        let (table, document_table) = (sign * i32::from(table), sign * i32::from(document_table));
        line.customers.change[at] += sign;
        line.tables.change[at] += table;
        line.document_tables.change[at] += document_table;
        self.tables += i64::from(table);
        self.document_tables += i64::from(document_table);
    }

    /// Brings the factors up to date with what was counted.
    #[inline(always)]
    pub fn refresh<S: Simd>(&mut self, simd: S, priors: &Priors) {
        let discount = priors.levels[0].discount;
        let root_step = if priors.root.is_some() { 1.0 } else { 0.0 };
        for line in &mut self.lines {
            line.scales.set(f32x16::splat(simd, 1.0) / line.customers.now(simd, 1.0));
            line.openings.set(line.tables.now(simd, discount));
            line.root.set(line.document_tables.now(simd, root_step));
        }
    }

    /// Adds what was counted to the totals that this began with.
    pub fn add_to(&self, totals: &mut TopicTotals) {
        for (topic, (seats, root)) in totals.seats.iter_mut().zip(&mut totals.root).enumerate() {
            let (line, at) = (&self.lines[topic / CacheLine::LEN], topic % CacheLine::LEN);
            seats.add(line.customers.change[at].into(), line.tables.change[at].into());
            *root += i64::from(line.document_tables.change[at]);
        }
    }
}
