//! Counts added up over several states of the chain. Their mean predicts better than any one state.

use rayon::prelude::*;

use super::seating::Dish;

/// Adds the current dishes of each node or document to its sums, which are in the order of their topics.
pub fn add_sample(sums: &mut [Vec<Dish>], dishes_of: impl Fn(usize) -> Vec<Dish> + Sync) {
    sums.par_iter_mut().enumerate().for_each(|(index, sums)| add_dishes(sums, dishes_of(index)));
}

fn add_dishes(sums: &mut Vec<Dish>, mut dishes: Vec<Dish>) {
    dishes.sort_unstable_by_key(|dish| dish.topic);
    let known = sums.len();
    let mut place = 0;
    // Most topics are there from earlier states.
    for dish in dishes {
        place += sums[place..known].iter().take_while(|sum| sum.topic < dish.topic).count();
        if let Some(sum) = sums[..known].get_mut(place).filter(|sum| sum.topic == dish.topic) {
            sum.customers += dish.customers;
            sum.tables += dish.tables;
        } else {
            sums.push(dish);
        }
    }
    if sums.len() > known {
        sums.sort_by_key(|sum| sum.topic);
    }
}
