//! Counts added up over several states of the chain. Their mean predicts better than any one state.

use std::io::{self, Write};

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
            let (mut dishes, known, mut place) = (dishes_of(index), sums.len(), 0);
            dishes.sort_unstable_by_key(|dish| dish.topic);
            // Most topics are there from earlier states.
            for dish in dishes {
                place += sums[place..known].iter().take_while(|sum| sum.topic < dish.topic).count();
                match sums[..known].get_mut(place).filter(|sum| sum.topic == dish.topic) {
                    Some(sum) => {
                        (sum.customers, sum.tables) =
                            (sum.customers + dish.customers, sum.tables + dish.tables)
                    }
                    None => sums.push(dish),
                }
            }
            if sums.len() > known {
                sums.sort_by_key(|sum| sum.topic);
            }
        });
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.iter().try_for_each(|dishes| write_list(out, dishes))
    }

    pub fn restore(&mut self, saved: &mut &[u8]) -> io::Result<()> {
        self.0.iter_mut().try_for_each(|dishes| read_list(saved).map(|read| *dishes = read))
    }
}
