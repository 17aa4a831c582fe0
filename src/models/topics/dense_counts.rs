//! One word's counts, copied from its sparse rows into arrays by topic while a worker samples it.

use super::backoff::BackoffTree;
use super::counts::{Change, WordRows};
use super::seating::Dish;

#[derive(Default)]
pub struct DenseCounts {
    topics: usize,
    /// The word's nodes, each with the product of the shares below it.
    pub path: Vec<(u32, f32)>,
    /// Its probability below its last level, where there is no background.
    pub uniform_base: f32,
    /// Its dishes, by level and then by topic.
    pub dishes: Vec<Dish>,
    /// Its tables in all topics, at level 0.
    pub tables: i64,
    pub held: TopicSet,
}

/// A bit for each topic that has held one of the word's nodes since they were loaded.
#[derive(Default)]
pub struct TopicSet(Vec<u64>);

impl TopicSet {
    #[inline(always)]
    pub fn insert(&mut self, topic: usize) {
        self.0[topic / 64] |= 1 << (topic % 64);
    }

    #[inline(always)]
    pub fn for_each(&self, mut each: impl FnMut(usize)) {
        for (group, mut bits) in self.0.iter().copied().enumerate() {
            while bits != 0 {
                each(group * 64 + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}

impl DenseCounts {
    pub fn new(levels: usize, topics: usize) -> Self {
        let held = TopicSet(vec![0; topics.div_ceil(64)]);
        Self { topics, dishes: vec![Dish::default(); levels * topics], held, ..Self::default() }
    }

    #[inline(always)]
    pub fn load(&mut self, word: u32, tree: &BackoffTree, rows: &WordRows) {
        self.path.clear();
        self.uniform_base = 1.0;
        self.tables = 0;
        for (level, node) in tree.path(word).enumerate() {
            self.path.push((node, self.uniform_base));
            self.uniform_base *= tree.nodes[node as usize].share;
            for &dish in rows.get(node).iter() {
                self.dishes[level * self.topics + dish.topic as usize] = dish;
                self.held.insert(dish.topic as usize);
                self.tables += if level == 0 { dish.tables.into() } else { 0 };
            }
        }
    }

    /// Puts the counts back, and lists what differs if other ranks need to know.
    pub fn store(&mut self, rows: &WordRows, mut changes: Option<&mut Vec<Change>>) {
        for (&(node, _), dishes) in self.path.iter().zip(self.dishes.chunks_mut(self.topics)) {
            let mut row = rows.get(node);
            if let Some(changes) = &mut changes {
                let mut earlier = row.iter().copied().peekable();
                self.held.for_each(|topic| {
                    let before = earlier.next_if(|dish| dish.topic as usize == topic).unwrap_or_default();
                    let customers = dishes[topic].customers.wrapping_sub(before.customers) as i32;
                    let tables = dishes[topic].tables.wrapping_sub(before.tables) as i32;
                    if customers | tables != 0 {
                        changes.push(Change { node, topic: topic as u32, customers, tables });
                    }
                });
            }
            row.clear();
            self.held.for_each(|topic| {
                let dish = std::mem::take(&mut dishes[topic]);
                row.push(Dish { topic: topic as u32, ..dish });
                // An empty dish is dropped without a branch, since that would be unpredictable.
                let kept = row.len() - usize::from(dish.customers == 0);
                row.truncate(kept);
            });
        }
        self.held.0.fill(0);
    }
}
