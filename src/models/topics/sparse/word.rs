//! The word that the sparse sampler is at, and its probability in each topic.
//!
//! That probability is `own[k] + base * fresh[k]`. Only the topics that hold the word have an `own` part, and
//! `fresh` is the same for every word of one depth, so a word costs no pass over all topics, and nor does a token.

use fearless_simd::prelude::*;

use crate::math::padded::{CacheLine, floats, floats_mut};
use crate::math::random::{CounterRng, unit};
use crate::models::topics::counts::{Change, Rows, Totals};
use crate::models::topics::lottery::Lottery;
use crate::models::topics::priors::Priors;
use crate::models::topics::seating::Seating;
use crate::models::topics::spread::Spread;
use crate::models::topics::tree::Tree;

pub struct Word<'a> {
    priors: &'a Priors,
    seatings: &'a [Seating],
    tree: &'a Tree,
    totals: &'a mut Totals,
    counts: Spread,
    lottery: Lottery,
    own: Vec<CacheLine>,
    fresh: Vec<CacheLine>,
    root: Vec<CacheLine>,
    /// The sums over topics of `own * root`, `fresh * root` and `root`.
    own_mass: f64,
    fresh_mass: f64,
    root_mass: f64,
    /// Of all words, at level 0.
    all_tables: i64,
}

impl<'a> Word<'a> {
    pub fn new(priors: &'a Priors, seatings: &'a [Seating], tree: &'a Tree, totals: &'a mut Totals) -> Self {
        let topics = priors.topics();
        let mut root = CacheLine::zeros(topics);
        floats_mut(&mut root)
            .iter_mut()
            .zip(&totals.root)
            .for_each(|(to, &from)| *to = priors.root_weight(from));
        Self {
            priors,
            seatings,
            tree,
            counts: Spread::new(tree.levels, topics),
            lottery: Lottery::new(topics),
            own: CacheLine::zeros(topics),
            fresh: CacheLine::zeros(topics),
            own_mass: 0.0,
            fresh_mass: 0.0,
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
    pub fn load<const FLAT: bool>(&mut self, word: u32, rows: &Rows) {
        let previous_depth = self.counts.path.len();
        self.counts.load(word, self.tree, rows);
        if self.counts.path.len() != previous_depth {
            (0..self.topics()).for_each(|topic| self.refresh::<FLAT>(topic, 0));
        }
        let held = std::mem::take(&mut self.counts.held);
        held.for_each(|topic| self.refresh::<FLAT>(topic, 0));
        self.counts.held = held;
    }

    pub fn store(&mut self, rows: &Rows, changes: Option<&mut Vec<Change>>) {
        self.counts.held.for_each(|topic| floats_mut(&mut self.own)[topic] = 0.0);
        self.own_mass = 0.0;
        self.counts.store(rows, changes);
    }

    /// A level's part of `own`, and the factor that it passes on to the next level.
    #[inline(always)]
    fn at_level(&self, level: usize, topic: usize) -> (f32, f32) {
        let (place, priors) = (level * self.topics() + topic, &self.priors.levels[level]);
        let (opening, scale) = priors.opening_and_scale(topic, self.totals.seats[place]);
        let share = if level == 0 { 1.0 } else { self.counts.path[level].1 };
        (self.counts.dishes[place].weight(priors.discount) * scale * share, opening * scale)
    }

    /// Brings a topic up to date, after documents gained `document_tables` of it.
    #[inline(always)]
    fn refresh<const FLAT: bool>(&mut self, topic: usize, document_tables: i64) {
        let (mut own, mut fresh) = self.at_level(0, topic);
        for level in 1..self.depth::<FLAT>() {
            let (part, passed) = self.at_level(level, topic);
            own += fresh * part;
            fresh *= passed;
        }
        self.totals.root[topic] += document_tables;
        let root = self.priors.root_weight(self.totals.root[topic]);
        let swap = |lines: &mut [CacheLine], value| {
            f64::from(std::mem::replace(&mut floats_mut(lines)[topic], value))
        };
        let (old_root, new_root) = (swap(&mut self.root, root), f64::from(root));
        self.own_mass += f64::from(own) * new_root - swap(&mut self.own, own) * old_root;
        self.fresh_mass += f64::from(fresh) * new_root - swap(&mut self.fresh, fresh) * old_root;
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
        stream: &mut CounterRng,
    ) {
        for level in 0..self.depth::<FLAT>() {
            let place = level * self.topics() + topic;
            let closed = self.seatings[level].leave(&mut self.counts.dishes[place], draw);
            self.count(level, topic, -1, -i64::from(closed));
            if FLAT || !closed {
                break;
            }
            draw = unit(stream.draw());
        }
        self.refresh::<FLAT>(topic, -i64::from(document_closed));
    }

    /// Gives a token to `topic`. It opens tables down to the level whose part of the probability `draw` falls in.
    #[inline(always)]
    pub fn enter<const FLAT: bool>(&mut self, topic: usize, document_opened: bool, base: f32, draw: f32) {
        let (mut along, mut fresh) = (draw * self.probability(base)(topic), 1.0);
        for level in 0..self.depth::<FLAT>() {
            let (part, passed) =
                if FLAT { (floats(&self.own)[topic], 0.0) } else { self.at_level(level, topic) };
            along -= fresh * part;
            fresh *= passed;
            let (opens, place) = (along >= 0.0, level * self.topics() + topic);
            self.counts.dishes[place].enter(opens);
            self.count(level, topic, 1, opens.into());
            if !opens {
                break;
            }
        }
        self.counts.held.insert(topic);
        self.refresh::<FLAT>(topic, document_opened.into());
    }

    /// The word's probability below its last level.
    #[inline(always)]
    pub fn base(&self) -> f32 {
        self.priors
            .background_share(self.counts.tables, self.all_tables, self.tree.words)
            .unwrap_or(self.counts.uniform_base)
    }

    #[inline(always)]
    pub fn probability(&self, base: f32) -> impl Fn(usize) -> f32 {
        let own = floats(&self.own);
        let fresh = &floats(&self.fresh)[..own.len()];
        move |topic| own[topic] + base * fresh[topic]
    }

    /// A topic's probability in the documents' base.
    pub fn root_share(&self, topic: usize) -> f32 {
        floats(&self.root)[topic] / self.root_mass as f32
    }

    /// The word's probability at a new table of a document, as a numerator and a denominator.
    #[inline(always)]
    pub fn at_new_table(&self, base: f32) -> (f32, f32) {
        ((self.own_mass as f32).max(0.0) + base * self.fresh_mass as f32, self.root_mass as f32)
    }

    /// The topic of that table, by the uniform `draw`.
    #[inline(always)]
    pub fn topic_of_new_table<S: Simd>(&mut self, simd: S, base: f32, draw: f32) -> usize {
        let lines = self.own.iter().zip(&self.fresh).zip(&self.root);
        let weights = lines.map(
            #[inline(always)]
            |((own, fresh), root)| (own.get(simd) + fresh.get(simd) * base) * root.get(simd),
        );
        self.lottery.pick(simd, weights, draw)
    }
}
