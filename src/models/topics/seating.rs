//! The Pitman-Yor seating process, for restaurants that remember only each dish's customers and tables.
//!
//! Seating a customer needs no more than those counts. Taking one away needs the chance that it sat alone,
//! S(n - 1, t - 1) / S(n, t) in generalised Stirling numbers, which sum over the forgotten table sizes.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};
use libm::{lgamma, log};
use serde::{Deserialize, Serialize};

use crate::math::random::{CounterRng, unit};

/// A topic in a document's restaurant, or a word in a topic's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
// It is written as an array, which is one of the forms that serde reads a struct from.
#[serde(into = "[u32; 3]")]
#[repr(C)]
pub struct Dish {
    pub topic: u32,
    pub customers: u32,
    pub tables: u32,
}

impl Dish {
    /// The weight of joining any of its tables.
    #[inline(always)]
    pub fn weight(self, discount: f32) -> f32 {
        self.customers as f32 - discount * self.tables as f32
    }

    /// Whether a new customer opens a table, which has the weight `opening`, by the uniform `draw`.
    #[inline(always)]
    pub fn opens(self, discount: f32, opening: f32, draw: f32) -> bool {
        let joining = self.weight(discount);
        draw * (joining + opening) >= joining
    }

    #[inline(always)]
    pub fn enter(&mut self, opens: bool) {
        self.customers += 1;
        self.tables += u32::from(opens);
    }
}

impl From<Dish> for [u32; 3] {
    fn from(dish: Dish) -> Self {
        bytemuck::cast(dish)
    }
}

/// Two independent numbers in `0.0..1.0`.
#[inline(always)]
pub fn two_uniforms(rng: &mut CounterRng) -> (f32, f32) {
    let bits = rng.draw();
    (unit(bits), unit(bits << 32))
}

/// Dishes with fewer customers have their exact chance in a table.
const TABULATED: u32 = 512;

pub struct Seating {
    pub discount: f32,
    /// A triangle: the chance of sitting alone, by customers and then by tables.
    alone: Vec<f32>,
}

impl Seating {
    pub fn new(discount: f32) -> Self {
        let mut alone = Vec::with_capacity(Self::place(TABULATED, 0));
        alone.extend([0.0, 0.0, 1.0]);
        // S(n, t - 1) / S(n, t) by t, which stays in range where S itself would not.
        let mut ratios = vec![0.0; 2];
        for customers in 1..TABULATED as usize - 1 {
            alone.push(0.0);
            let mut previous_growth = 0.0;
            for (tables, ratio) in ratios.iter_mut().enumerate().skip(1) {
                let growth = *ratio + customers as f64 - f64::from(discount) * tables as f64;
                let chance = *ratio / growth;
                alone.push(chance as f32);
                *ratio = chance * previous_growth;
                previous_growth = growth;
            }
            alone.push(1.0);
            ratios.push(previous_growth);
        }
        Self { discount, alone }
    }

    #[inline(always)]
    fn place(customers: u32, tables: u32) -> usize {
        customers as usize * (customers as usize + 1) / 2 + tables as usize
    }

    /// Whether a customer picked at random, by the uniform `draw`, has a table to itself.
    #[inline(always)]
    pub fn is_alone(&self, Dish { customers, tables, .. }: Dish, draw: f32) -> bool {
        let large = customers >= TABULATED;
        // All tables but one could be single. Most draws fail this bound, and need no logarithm.
        if draw * ((customers - 1) as f32) < select_unpredictable(large, tables - 1, 0) as f32 {
            return self.is_alone_among_many(customers, tables, draw);
        }
        draw < self.alone[select_unpredictable(large, 0, Self::place(customers, tables))]
    }

    /// The saddle-point form: with g(x) = (1 - (1 - x)^a) / a, the chance is (t - 1) / (n - 1) · x / g(x), where
    /// n - 1 = x / (1 - x) · (1 - a + (t - 1) (1 - x)^a / g(x)). Bisection stops once the draw is decided.
    #[cold]
    fn is_alone_among_many(&self, customers: u32, tables: u32, draw: f32) -> bool {
        if tables == customers {
            return true;
        }
        let a = f64::from(self.discount);
        let (others, other_tables) = (f64::from(customers - 1), f64::from(tables - 1));
        let draw = f64::from(draw) * others / other_tables;
        if draw < a {
            return true;
        }
        // Bounds on -ln(1 - x).
        let (mut low, mut high) = (0.0, log(1.0 + others / (1.0 - a)));
        for _ in 0..30 {
            let middle = (low + high) / 2.0;
            let rest = libm::exp(-middle);
            let power = libm::exp(-a * middle);
            let x = 1.0 - rest;
            let g = (1.0 - power) / a;
            let beyond = x * (1.0 - a + other_tables * power / g) > others * rest;
            if beyond == (draw * g < x) {
                return beyond;
            }
            (low, high) = if beyond { (low, middle) } else { (middle, high) };
        }
        false
    }

    /// Takes a random customer from `dish`, and tells whether that closed a table.
    #[inline(always)]
    pub fn leave(&self, dish: &mut Dish, draw: f32) -> bool {
        let closes = self.is_alone(*dish, draw);
        dish.customers -= 1;
        dish.tables -= u32::from(closes);
        closes
    }

    /// Draws the power of (1 - discount) in the dish's probability, which is all it has to say of the discount.
    ///
    /// A customer who joined n others at t tables gave the factor n - a·t = (n - t) + t·(1 - a). This replays
    /// the arrivals backwards, and picks one of the two terms for each.
    pub fn draw_power(&self, mut dish: Dish, rng: &mut CounterRng) -> u64 {
        let mut power = 0;
        while dish.customers > dish.tables {
            let (alone, term) = two_uniforms(rng);
            let joined = !self.leave(&mut dish, alone);
            let spare = (dish.customers - dish.tables) as f32;
            power += u64::from(joined & (term * dish.weight(self.discount) >= spare));
        }
        power
    }
}

/// ln of (b + a)(b + 2a)…(b + (T - 1)a): what a restaurant's tables contribute to a seating's probability.
pub fn ln_openings(discount: f64, strength: f64, tables: f64) -> f64 {
    (tables - 1.0) * log(discount) + ln_arrivals(strength / discount, tables)
}

/// ln of (b + 1)(b + 2)…(b + n - 1), which divides it.
pub fn ln_arrivals(strength: f64, customers: f64) -> f64 {
    lgamma(customers + strength) - lgamma(1.0 + strength)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// ln S(n, t) for all n and t up to `most`.
    fn stirling(a: f64, most: usize) -> Vec<Vec<f64>> {
        let mut s = vec![vec![f64::NEG_INFINITY; most + 1]; most + 1];
        s[0][0] = 0.0;
        for n in 1..=most {
            for t in 1..=n {
                let opens = s[n - 1][t - 1];
                let joins = s[n - 1][t] + ((n - 1) as f64 - a * t as f64).max(0.0).ln();
                s[n][t] = opens.max(joins) + (-(opens - joins).abs()).exp().ln_1p();
            }
        }
        s
    }

    fn chance_alone(seating: &Seating, customers: usize, tables: usize) -> f64 {
        let dish = Dish { topic: 0, customers: customers as u32, tables: tables as u32 };
        let step = |found: f32, bit: i32| {
            let tried = found + 0.5f32.powi(bit);
            if tried < 1.0 && seating.is_alone(dish, tried) { tried } else { found }
        };
        (1..40).fold(0.0, step).into()
    }

    /// The table sizes of every way to seat `customers`.
    fn seatings(customers: usize) -> Vec<Vec<usize>> {
        let grow = |sizes: Vec<usize>| {
            (0..=sizes.len()).map(move |table| {
                let mut sizes = sizes.clone();
                sizes.resize(sizes.len().max(table + 1), 0);
                sizes[table] += 1;
                sizes
            })
        };
        (0..customers).fold(vec![vec![]], |all, _| all.into_iter().flat_map(grow).collect())
    }

    #[test]
    fn the_probabilities_of_all_seatings_sum_to_one() {
        for (a, b) in [(0.001, 0.3), (0.5, 1.0), (0.9, 40.0)] {
            for customers in 1..=8 {
                let probability = |sizes: &Vec<usize>| {
                    let joins: f64 =
                        sizes.iter().map(|&size| lgamma(size as f64 - a) - lgamma(1.0 - a)).sum();
                    (ln_openings(a, b, sizes.len() as f64) - ln_arrivals(b, customers as f64) + joins).exp()
                };
                let total: f64 = seatings(customers).iter().map(probability).sum();
                assert!((total - 1.0).abs() < 1e-9, "{total} at {a}, {b}, {customers}");
            }
        }
    }

    #[test]
    fn the_chance_of_sitting_alone_is_exact_in_the_table_and_close_beyond() {
        for a in [0.001, 0.1, 0.3, 0.6, 0.95] {
            let seating = Seating::new(a);
            let s = stirling(a.into(), 900);
            for n in [1, 2, 3, 10, 511, 512, 900] {
                for t in 1..=n {
                    let exact = (s[n - 1][t - 1] - s[n][t]).exp();
                    let found = chance_alone(&seating, n, t);
                    let allowed = if n < 512 { 1e-5 } else { 0.2 / (t as f64).sqrt() };
                    assert!((found - exact).abs() <= allowed * exact, "{found} for {exact}: {a}, {n}, {t}");
                }
            }
        }
    }

    #[test]
    fn the_drawn_power_has_the_slope_of_the_stirling_number() {
        const DRAWS: u32 = 40_000;
        let a = 0.4;
        let seating = Seating::new(a as f32);
        let mut rng = CounterRng::new(1);
        for (n, t) in [(2, 1), (7, 3), (30, 4), (30, 25)] {
            let slope = (stirling(a + 1e-5, n)[n][t] - stirling(a, n)[n][t]) / 1e-5;
            let dish = Dish { topic: 0, customers: n as u32, tables: t as u32 };
            let total: u64 = (0..DRAWS).map(|_| seating.draw_power(dish, &mut rng)).sum();
            let mean = total as f64 / f64::from(DRAWS);
            assert!((mean + slope * (1.0 - a)).abs() < 0.04, "{mean} for slope {slope} at {n}, {t}");
        }
    }
}
