//! The counts that every rank holds in full, and the changes by which ranks keep them equal.

use std::sync::{Mutex, MutexGuard};

use bytemuck::{Pod, Zeroable};

use super::backoff::BackoffTree;
use super::seating::Dish;
use crate::math::padded::{CacheLine, prefetch};

/// All of one restaurant's customers and tables.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seats {
    pub customers: i64,
    pub tables: i64,
}

impl Seats {
    #[inline(always)]
    pub fn add(&mut self, customers: i64, tables: i64) {
        self.customers += customers;
        self.tables += tables;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TopicTotals {
    /// The topics' restaurants, by level and then by topic.
    pub seats: Vec<Seats>,
    /// Each topic's tables in all documents.
    pub root: Vec<i64>,
}

impl TopicTotals {
    pub fn of(tree: &BackoffTree, rows: &[Vec<Dish>], root: Vec<i64>) -> Self {
        let mut seats = vec![Seats::default(); tree.levels * root.len()];
        for (node, row) in tree.nodes.iter().zip(rows) {
            for dish in row {
                let place = node.level as usize * root.len() + dish.topic as usize;
                seats[place].add(dish.customers.into(), dish.tables.into());
            }
        }
        Self { seats, root }
    }

    /// The tables of all words in all topics.
    pub fn word_tables(&self) -> i64 {
        self.seats[..self.root.len()].iter().map(|seats| seats.tables).sum()
    }

    /// Adds what a worker did to its copy.
    pub fn add_difference(&mut self, after: &Self, before: &Self) {
        for ((own, after), before) in self.seats.iter_mut().zip(&after.seats).zip(&before.seats) {
            own.add(after.customers - before.customers, after.tables - before.tables);
        }
        for ((own, after), before) in self.root.iter_mut().zip(&after.root).zip(&before.root) {
            *own += after - before;
        }
    }
}

/// The net change of one dish. Counts are below 2^31, so their differences fit.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Change {
    pub node: u32,
    pub topic: u32,
    pub customers: i32,
    pub tables: i32,
}

/// It stands for the node in a change of `TopicTotals::root`.
pub const ROOT: u32 = u32::MAX;

/// Each node's dishes, in the order of their topics. A node has one worker at a time, so no lock is ever waited for.
pub struct WordRows(Vec<WordRow>);

/// Each has a cache line to itself, since neighbouring words belong to different workers.
#[repr(align(64))]
struct WordRow(Mutex<Vec<Dish>>);

impl WordRows {
    pub fn new(rows: Vec<Vec<Dish>>) -> Self {
        Self(rows.into_iter().map(|dishes| WordRow(Mutex::new(dishes))).collect())
    }

    pub fn get(&self, node: u32) -> MutexGuard<'_, Vec<Dish>> {
        self.0[node as usize].0.lock().expect("a worker's panic ends the run")
    }

    /// Fetches the dishes of a node that this worker will `soon` load, and the way to those of one that comes `later`.
    pub fn prefetch(&self, soon: u32, later: u32) {
        prefetch(&self.0[later as usize]);
        let dishes = self.get(soon).as_ptr().cast::<CacheLine>();
        (0..2).for_each(|line| prefetch(dishes.wrapping_add(line)));
    }

    /// Takes in another rank's changes to one node.
    pub fn apply(&self, changes: &[Change], tree: &BackoffTree, totals: &mut TopicTotals) {
        let node = changes[0].node;
        if node == ROOT {
            changes.iter().for_each(|change| totals.root[change.topic as usize] += i64::from(change.tables));
            return;
        }
        let seats = &mut totals.seats[tree.nodes[node as usize].level as usize * totals.root.len()..];
        let mut row = self.get(node);
        for &Change { topic, customers, tables, .. } in changes {
            seats[topic as usize].add(customers.into(), tables.into());
            let place = row.binary_search_by_key(&topic, |dish| dish.topic).unwrap_or_else(|place| {
                row.insert(place, Dish { topic, ..Dish::default() });
                place
            });
            row[place].customers = row[place].customers.wrapping_add_signed(customers);
            row[place].tables = row[place].tables.wrapping_add_signed(tables);
        }
        row.retain(|dish| dish.customers > 0);
    }
}
