//! Counts added up over several states of the chain. Their mean predicts better than any one state.

use std::io::{self, Write};

use itertools::Itertools;
use rayon::prelude::*;

use super::lists::{read_list, write_list};
use super::seating::Dish;

/// A list of dishes for each node, or for each document, in the order of their topics.
#[derive(Default)]
pub struct Sums(pub Vec<Vec<Dish>>);

impl Sums {
    pub fn new(lists: usize) -> Self {
        Self(vec![Vec::new(); lists])
    }

    pub fn add(&mut self, dishes_of: impl Fn(usize) -> Vec<Dish> + Sync) {
        self.0.par_iter_mut().enumerate().for_each(|(index, sums)| {
            let dishes = dishes_of(index).into_iter().sorted_unstable_by_key(|dish| dish.topic);
            let both = |a: Dish, b: Dish| Dish {
                customers: a.customers + b.customers,
                tables: a.tables + b.tables,
                ..a
            };
            let pairs = sums.iter().copied().merge_join_by(dishes, |a, b| a.topic.cmp(&b.topic));
            *sums = pairs.map(|pair| pair.reduce(both)).collect();
        });
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.iter().try_for_each(|dishes| write_list(out, dishes))
    }

    pub fn restore(&mut self, saved: &mut &[u8]) -> io::Result<()> {
        self.0.iter_mut().try_for_each(|dishes| read_list(saved).map(|read| *dishes = read))
    }
}
