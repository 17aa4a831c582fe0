//! A document's restaurant, which lists only the topics that it serves.

use super::seating::{Dish, Seating};

#[derive(Clone, Debug, Default)]
pub struct Restaurant {
    pub dishes: Vec<Dish>,
    pub customers: u32,
    pub tables: u32,
}

impl Restaurant {
    pub fn serving(dishes: Vec<Dish>) -> Self {
        let sum = |count: fn(&Dish) -> u32| dishes.iter().map(count).sum();
        Self { customers: sum(|dish| dish.customers), tables: sum(|dish| dish.tables), dishes }
    }

    #[inline(always)]
    pub fn find(&self, topic: usize) -> Option<usize> {
        self.dishes.iter().position(|dish| dish.topic == topic as u32)
    }

    /// Tells whether a table closed.
    #[inline(always)]
    pub fn leave(&mut self, topic: usize, seating: &Seating, draw: f32) -> bool {
        let place = self.find(topic).expect("a token's document serves its topic");
        let closed = seating.leave(&mut self.dishes[place], draw);
        if self.dishes[place].customers == 0 {
            self.dishes.swap_remove(place);
        }
        self.customers -= 1;
        self.tables -= u32::from(closed);
        closed
    }

    /// The weight of joining any table, for a word with this `likelihood` by topic. `sums` gets the running sum.
    #[inline(always)]
    pub fn weigh(&self, discount: f32, sums: &mut [f32], likelihood: impl Fn(usize) -> f32) -> f32 {
        let mut total = 0.0;
        for (dish, sum) in self.dishes.iter().zip(sums) {
            total += dish.weight(discount) * likelihood(dish.topic as usize);
            *sum = total;
        }
        total
    }

    /// Joins the dish whose running sum is the first in `sums` above `target`, and gives its topic.
    #[inline(always)]
    pub fn join_at(&mut self, sums: &[f32], target: f32) -> usize {
        self.join(sums.iter().position(|&sum| target < sum).expect("the draw is below the total"))
    }

    #[inline(always)]
    pub fn join(&mut self, place: usize) -> usize {
        self.customers += 1;
        self.dishes[place].customers += 1;
        self.dishes[place].topic as usize
    }

    #[inline(always)]
    pub fn open(&mut self, topic: usize) {
        let place = self.find(topic).unwrap_or_else(|| {
            self.dishes.push(Dish { topic: topic as u32, customers: 0, tables: 0 });
            self.dishes.len() - 1
        });
        self.join(place);
        self.tables += 1;
        self.dishes[place].tables += 1;
    }
}
