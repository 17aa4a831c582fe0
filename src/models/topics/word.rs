//! The word that a worker is sampling: its counts spread out by topic, and its probability in each topic.
//!
//! That probability is `own[k] + base * fresh[k]`. Only the topics that hold the word have an `own` part, and
//! `fresh` is the same for every word of one depth, so a word costs no pass over all topics, and nor does a token.

use fearless_simd::prelude::*;

use super::counts::{Change, Rows, Totals};
use super::priors::Priors;
use super::restaurant::topic_along;
use super::seating::{Dish, Seating};
use super::tree::Tree;
use crate::math::line::{Line, floats, floats_mut};
use crate::math::random::{Stream, unit};

pub struct Word<'a> {
    priors: &'a Priors,
    seatings: &'a [Seating],
    tree: &'a Tree,
    /// The worker's copy, which misses what others are doing just now.
    pub totals: Totals,
    /// The word's nodes, each with the product of the shares below it.
    path: Vec<(u32, f32)>,
    uniform_base: f32,
    /// By level, then by topic.
    dishes: Vec<Dish>,
    /// A bit for each topic that has held one of the nodes.
    present: Vec<u64>,
    own: Vec<Line>,
    fresh: Vec<Line>,
    root: Vec<Line>,
    /// The sums over topics of `own * root`, `fresh * root` and `root`.
    own_mass: f64,
    fresh_mass: f64,
    root_mass: f64,
    /// At level 0: this word's, and all words'.
    tables: i64,
    all_tables: i64,
}

impl<'a> Word<'a> {
    pub fn new(priors: &'a Priors, seatings: &'a [Seating], tree: &'a Tree, totals: Totals) -> Self {
        let topics = priors.topics();
        let mut root = Line::zeros(topics);
        floats_mut(&mut root)
            .iter_mut()
            .zip(&totals.root)
            .for_each(|(to, &from)| *to = priors.root_weight(from));
        Self {
            priors,
            seatings,
            tree,
            path: Vec::new(),
            uniform_base: 0.0,
            dishes: vec![Dish::default(); tree.levels * topics],
            present: vec![0; topics.div_ceil(64)],
            own: Line::zeros(topics),
            fresh: Line::zeros(topics),
            own_mass: 0.0,
            fresh_mass: 0.0,
            root_mass: floats(&root).iter().copied().map(f64::from).sum(),
            root,
            tables: 0,
            all_tables: totals.seats[..topics].iter().map(|seats| seats.tables).sum(),
            totals,
        }
    }

    /// `FLAT` promises that the tree has one level, which removes the loops over levels.
    #[inline(always)]
    fn depth<const FLAT: bool>(&self) -> usize {
        if FLAT { 1 } else { self.path.len() }
    }

    #[inline(always)]
    fn topics(&self) -> usize {
        self.totals.root.len()
    }

    #[inline(always)]
    pub fn load<const FLAT: bool>(&mut self, word: u32, rows: &Rows) {
        let (topics, previous_depth) = (self.topics(), self.path.len());
        self.path.clear();
        (self.uniform_base, self.tables) = (1.0, 0);
        for (level, node) in self.tree.path(word).enumerate() {
            self.path.push((node, self.uniform_base));
            self.uniform_base *= self.tree.nodes[node as usize].share;
            for &dish in rows.get(node).iter() {
                self.dishes[level * topics + dish.topic as usize] = dish;
                self.present[dish.topic as usize / 64] |= 1 << (dish.topic % 64);
                self.tables += if level == 0 { dish.tables.into() } else { 0 };
            }
        }
        if self.path.len() != previous_depth {
            (0..topics).for_each(|topic| self.refresh::<FLAT>(topic, 0));
        }
        for group in 0..self.present.len() {
            set_bits(group, self.present[group]).for_each(|topic| self.refresh::<FLAT>(topic, 0));
        }
    }

    /// Puts the counts back, and lists what differs if other ranks need to know.
    pub fn store(&mut self, rows: &Rows, mut changes: Option<&mut Vec<Change>>) {
        let present = || self.present.iter().enumerate().flat_map(|(group, &bits)| set_bits(group, bits));
        for (&(node, _), dishes) in self.path.iter().zip(self.dishes.chunks_mut(self.totals.root.len())) {
            let mut row = rows.get(node);
            if let Some(changes) = &mut changes {
                let mut earlier = row.iter().copied().peekable();
                for topic in present() {
                    let before = earlier.next_if(|dish| dish.topic as usize == topic).unwrap_or_default();
                    let customers = dishes[topic].customers.wrapping_sub(before.customers) as i32;
                    let tables = dishes[topic].tables.wrapping_sub(before.tables) as i32;
                    if customers | tables != 0 {
                        changes.push(Change { node, topic: topic as u32, customers, tables });
                    }
                }
            }
            row.clear();
            present().for_each(|topic| {
                let dish = std::mem::take(&mut dishes[topic]);
                if dish.customers > 0 {
                    row.push(Dish { topic: topic as u32, ..dish });
                }
            });
        }
        present().for_each(|topic| floats_mut(&mut self.own)[topic] = 0.0);
        self.present.fill(0);
        self.own_mass = 0.0;
    }

    /// A level's part of `own`, and the factor that it passes on to the next level.
    #[inline(always)]
    fn at_level(&self, level: usize, topic: usize) -> (f32, f32) {
        let (place, priors) = (level * self.topics() + topic, &self.priors.levels[level]);
        let (opening, scale) = priors.opening_and_scale(topic, self.totals.seats[place]);
        let share = if level == 0 { 1.0 } else { self.path[level].1 };
        (self.dishes[place].weight(priors.discount) * scale * share, opening * scale)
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
        let swap =
            |lines: &mut [Line], value| f64::from(std::mem::replace(&mut floats_mut(lines)[topic], value));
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
            self.tables += tables;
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
        stream: &mut Stream,
    ) {
        for level in 0..self.depth::<FLAT>() {
            let place = level * self.topics() + topic;
            let closed = self.seatings[level].leave(&mut self.dishes[place], draw);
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
            self.dishes[place].customers += 1;
            self.dishes[place].tables += u32::from(opens);
            self.count(level, topic, 1, opens.into());
            if !opens {
                break;
            }
        }
        self.present[topic / 64] |= 1 << (topic % 64);
        self.refresh::<FLAT>(topic, document_opened.into());
    }

    /// The word's probability below its last level.
    #[inline(always)]
    pub fn base(&self) -> f32 {
        self.priors
            .background_share(self.tables, self.all_tables, self.tree.words)
            .unwrap_or(self.uniform_base)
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

    /// The topic of that table, `along` the way through the numerator.
    #[inline(always)]
    pub fn topic_of_new_table<S: Simd>(&self, simd: S, base: f32, along: f32) -> usize {
        let lines = self.own.iter().zip(&self.fresh).zip(&self.root);
        let weights = lines.map(
            #[inline(always)]
            |((own, fresh), root)| (own.get(simd) + fresh.get(simd) * base) * root.get(simd),
        );
        topic_along(self.topics(), along, weights)
    }
}

#[inline(always)]
fn set_bits(group: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| group * 64 + bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
