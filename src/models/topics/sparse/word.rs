//! The word that the sparse sampler is at, and its probability in each topic.
//!
//! That probability is `own[k] + base * smoothing[k]`. Only the topics that hold the word have an `own` part, and
//! `smoothing` is the same for every word of one depth, so neither a word nor a token costs a pass over all topics.

use std::mem::{replace, take};

use fearless_simd::prelude::*;

use crate::math::padded::{CacheLine, floats, floats_mut};
use crate::math::random::{CounterRng, unit};
use crate::models::topics::block_sweep::SharedState;
use crate::models::topics::categorical::Categorical;
use crate::models::topics::counts::{Change, TopicTotals};
use crate::models::topics::dense_counts::DenseCounts;

pub struct CurrentWord<'a> {
    shared: &'a SharedState,
    totals: &'a mut TopicTotals,
    counts: DenseCounts,
    categorical: Categorical,
    own: Vec<CacheLine>,
    smoothing: Vec<CacheLine>,
    root: Vec<CacheLine>,
    /// The sums over topics of `own * root`, `smoothing * root` and `root`.
    own_mass: f64,
    smoothing_mass: f64,
    root_mass: f64,
    /// The tables of all words, at level 0.
    all_tables: i64,
}

impl<'a> CurrentWord<'a> {
    pub fn new(shared: &'a SharedState, totals: &'a mut TopicTotals) -> Self {
        let topics = shared.priors.topics();
        let mut root = CacheLine::zeros(topics);
        let weights = totals.root.iter().map(|&tables| shared.priors.root_weight(tables));
        floats_mut(&mut root).iter_mut().zip(weights).for_each(|(slot, weight)| *slot = weight);
        Self {
            shared,
            counts: DenseCounts::new(shared.tree.levels, topics),
            categorical: Categorical::new(topics),
            own: CacheLine::zeros(topics),
            smoothing: CacheLine::zeros(topics),
            own_mass: 0.0,
            smoothing_mass: 0.0,
            root_mass: floats(&root).iter().copied().map(f64::from).sum(),
            root,
            all_tables: totals.word_tables(),
            totals,
        }
    }

    #[inline(always)]
    fn depth<const FLAT: bool>(&self) -> usize {
        if FLAT { 1 } else { self.counts.path.len() }
    }

    #[inline(always)]
    fn topics(&self) -> usize {
        self.totals.root.len()
    }

    #[inline(always)]
    pub fn load<const FLAT: bool>(&mut self, word: u32) {
        let previous_depth = self.counts.path.len();
        self.counts.load(word, &self.shared.tree, &self.shared.rows);
        if self.counts.path.len() != previous_depth {
            (0..self.topics()).for_each(|topic| self.resmoothing::<FLAT>(topic, 0));
        }
        let held = take(&mut self.counts.held);
        held.for_each(|topic| self.resmoothing::<FLAT>(topic, 0));
        self.counts.held = held;
    }

    pub fn store(&mut self, changes: Option<&mut Vec<Change>>) {
        self.counts.held.for_each(|topic| floats_mut(&mut self.own)[topic] = 0.0);
        self.own_mass = 0.0;
        self.counts.store(&self.shared.rows, changes);
    }

    /// A level's part of `own`, and the factor that it passes on to the next level.
    #[inline(always)]
    fn at_level(&self, level: usize, topic: usize) -> (f32, f32) {
        let place = level * self.topics() + topic;
        let priors = &self.shared.priors.levels[level];
        let (opening, scale) = priors.opening_and_scale(topic, self.totals.seats[place]);
        let share = if level == 0 { 1.0 } else { self.counts.path[level].1 };
        (self.counts.dishes[place].weight(priors.discount) * scale * share, opening * scale)
    }

    /// Brings a topic up to date, after documents gained `document_tables` of it.
    #[inline(always)]
    fn resmoothing<const FLAT: bool>(&mut self, topic: usize, document_tables: i64) {
        let (mut own, mut smoothing) = self.at_level(0, topic);
        for level in 1..self.depth::<FLAT>() {
            let (part, passed) = self.at_level(level, topic);
            own += smoothing * part;
            smoothing *= passed;
        }
        self.totals.root[topic] += document_tables;
        let root = self.shared.priors.root_weight(self.totals.root[topic]);
        let swap = |lines: &mut [CacheLine], new| f64::from(replace(&mut floats_mut(lines)[topic], new));
        let old_root = swap(&mut self.root, root);
        let old_own = swap(&mut self.own, own);
        let old_smoothing = swap(&mut self.smoothing, smoothing);
        let new_root = f64::from(root);
        self.own_mass += f64::from(own) * new_root - old_own * old_root;
        self.smoothing_mass += f64::from(smoothing) * new_root - old_smoothing * old_root;
        self.root_mass += new_root - old_root;
    }

    #[inline(always)]
    fn count(&mut self, level: usize, topic: usize, customers: i64, tables: i64) {
        let place = level * self.topics() + topic;
        self.totals.seats[place].add(customers, tables);
        if level == 0 {
            self.counts.tables += tables;
            self.all_tables += tables;
        }
    }

    /// Takes a token from `topic`. A table that closes takes its customer from the next level.
    #[inline(always)]
    pub fn leave<const FLAT: bool>(
        &mut self,
        topic: usize,
        document_closed: bool,
        mut draw: f32,
        rng: &mut CounterRng,
    ) {
        for level in 0..self.depth::<FLAT>() {
            let place = level * self.topics() + topic;
            let closed = self.shared.level_seatings[level].leave(&mut self.counts.dishes[place], draw);
            self.count(level, topic, -1, -i64::from(closed));
            if FLAT || !closed {
                break;
            }
            draw = unit(rng.draw());
        }
        self.resmoothing::<FLAT>(topic, -i64::from(document_closed));
    }

    /// Gives a token to `topic`. It opens tables down to the level whose part of the probability `draw` falls in.
    #[inline(always)]
    pub fn enter<const FLAT: bool>(&mut self, topic: usize, document_opened: bool, base: f32, draw: f32) {
        let mut target = draw * self.probability(base)(topic);
        let mut smoothing = 1.0;
        for level in 0..self.depth::<FLAT>() {
            let (part, passed) =
                if FLAT { (floats(&self.own)[topic], 0.0) } else { self.at_level(level, topic) };
            target -= smoothing * part;
            smoothing *= passed;
            let opens = target >= 0.0;
            let place = level * self.topics() + topic;
            self.counts.dishes[place].enter(opens);
            self.count(level, topic, 1, opens.into());
            if !opens {
                break;
            }
        }
        self.counts.held.insert(topic);
        self.resmoothing::<FLAT>(topic, document_opened.into());
    }

    /// The word's probability below its last level.
    #[inline(always)]
    pub fn base(&self) -> f32 {
        let SharedState { priors, tree, .. } = self.shared;
        let background = priors.background_share(self.counts.tables, self.all_tables, tree.words);
        background.unwrap_or(self.counts.uniform_base)
    }

    #[inline(always)]
    pub fn probability(&self, base: f32) -> impl Fn(usize) -> f32 {
        let own = floats(&self.own);
        let smoothing = &floats(&self.smoothing)[..own.len()];
        move |topic| own[topic] + base * smoothing[topic]
    }

    /// A topic's probability in the documents' base.
    pub fn root_share(&self, topic: usize) -> f32 {
        floats(&self.root)[topic] / self.root_mass as f32
    }

    /// The word's probability at a new table of a document, as a numerator and a denominator.
    #[inline(always)]
    pub fn at_new_table(&self, base: f32) -> (f32, f32) {
        ((self.own_mass as f32).max(0.0) + base * self.smoothing_mass as f32, self.root_mass as f32)
    }

    /// The topic of that table, by the uniform `draw`.
    #[inline(always)]
    pub fn topic_of_new_table<S: Simd>(&mut self, simd: S, base: f32, draw: f32) -> usize {
        let lines = self.own.iter().zip(&self.smoothing).zip(&self.root);
        let weights = lines.map(
            #[inline(always)]
            |((own, smoothing), root)| (own.get(simd) + smoothing.get(simd) * base) * root.get(simd),
        );
        self.categorical.fill_and_sample(simd, weights, draw)
    }
}
