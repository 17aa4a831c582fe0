//! The hyperparameters, and how they are drawn from what the restaurants hold.

use std::collections::BTreeMap;

use libm::{exp, lgamma, log};
use serde::{Deserialize, Serialize};

use super::counts::{Seats, TopicTotals};
use super::schedule::WARM_STRENGTHS;
use super::seating::{ln_arrivals, ln_openings};
use super::settings::{Backoff, TopicsSettings};
use super::slice_sampler;
use crate::math::random::CounterRng;

/// The mean of every strength's exponential prior. Discounts have a uniform one.
const MEAN_STRENGTH: f64 = 1000.0;
const DISCOUNTS: (f64, f64) = (0.001, 0.95);
/// Strengths lie between a thousandth and ten million.
const LN_STRENGTHS: (f64, f64) = (-7.0, 16.0);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PitmanYor {
    pub discount: f32,
    pub strength: f32,
}

impl PitmanYor {
    /// The weight of opening a table beside so many, before the base's probability of its dish.
    #[inline(always)]
    pub fn opening(self, tables: u32) -> f32 {
        self.strength + self.discount * tables as f32
    }
}

/// The topics' restaurants at one level of back-off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub discount: f32,
    pub strengths: Vec<f32>,
}

impl Level {
    /// The weight of opening a table in a topic's restaurant, and one over the sum of all weights.
    #[inline(always)]
    pub fn opening_and_scale(&self, topic: usize, seats: Seats) -> (f32, f32) {
        let strength = self.strengths[topic];
        (strength + self.discount * seats.tables as f32, 1.0 / (seats.customers as f32 + strength))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Priors {
    pub documents: PitmanYor,
    pub levels: Vec<Level>,
    /// What the shared root adds to each topic's count of document tables, if there is a root.
    pub root: Option<f32>,
    /// What the background adds to each word's count of topic tables, if there is a background.
    pub background: Option<f32>,
}

/// How often each number occurs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    pub fn add(&mut self, number: u64, times: u64) {
        *self.0.entry(number).or_default() += times;
    }

    /// Leaves out zeros: what is empty says nothing.
    fn sum(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.0.range(1..).map(|(&number, &times)| times as f64 * term(number as f64)).sum()
    }
}

/// The sufficient statistics for the hyperparameters, from one worker's part of the counts or from all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SufficientStats {
    pub document_customers: Histogram,
    pub document_tables: Histogram,
    pub word_tables: Histogram,
    /// Sums of `Seating::draw_power`.
    pub document_power: u64,
    pub level_powers: Vec<u64>,
}

impl SufficientStats {
    pub fn merge(mut self, other: Self) -> Self {
        for (own, theirs) in [
            (&mut self.document_customers, other.document_customers),
            (&mut self.document_tables, other.document_tables),
            (&mut self.word_tables, other.word_tables),
        ] {
            theirs.0.into_iter().for_each(|(number, times)| own.add(number, times));
        }
        self.document_power += other.document_power;
        self.level_powers.iter_mut().zip(other.level_powers).for_each(|(own, theirs)| *own += theirs);
        self
    }
}

impl Priors {
    /// These hold through the warm-up. The root starts nearly flat, so that no topic dies early.
    pub fn starting(settings: &TopicsSettings, levels: usize) -> Self {
        Self {
            documents: PitmanYor { discount: 0.1, strength: WARM_STRENGTHS.1 },
            levels: vec![Level { discount: 0.5, strengths: vec![100.0; settings.topics] }; levels],
            root: settings.hierarchical.then_some(10_000.0),
            background: (settings.backoff == Backoff::Background).then_some(1.0),
        }
    }

    /// With these, the sums of so many states give the probabilities of their mean. Documents keep theirs.
    pub fn for_sums(mut self, samples: f32) -> Self {
        let strengths = self.levels.iter_mut().flat_map(|level| &mut level.strengths);
        strengths.chain(&mut self.root).chain(&mut self.background).for_each(|strength| *strength *= samples);
        self
    }

    pub fn topics(&self) -> usize {
        self.levels[0].strengths.len()
    }

    /// A topic's weight in the documents' base, given its tables in all documents.
    #[inline(always)]
    pub fn root_weight(&self, tables: i64) -> f32 {
        self.root.map_or(1.0, |smoothing| tables as f32 + smoothing)
    }

    /// The sum of `root_weight` over the topics, given all documents' tables.
    #[inline(always)]
    pub fn root_mass(&self, tables: i64) -> f32 {
        let topics = self.topics() as f32;
        self.root.map_or(topics, |smoothing| tables as f32 + smoothing * topics)
    }

    /// A word's probability in the background, given its tables in all topics and those of all words.
    #[inline(always)]
    pub fn background_share(&self, tables: i64, all_tables: i64, words: usize) -> Option<f32> {
        self.background.map(|each| (tables as f32 + each) / (all_tables as f32 + each * words as f32))
    }

    /// One Gibbs step for each hyperparameter. Ranks with the same arguments get the same result.
    pub fn resample(
        &mut self,
        stats: &SufficientStats,
        totals: &TopicTotals,
        words: usize,
        rng: &mut CounterRng,
    ) {
        let PitmanYor { discount, strength } = &mut self.documents;
        let openings = |a, b| stats.document_tables.sum(|tables| ln_openings(a, b, tables));
        draw_strength(strength, rng, |b| {
            openings(f64::from(*discount), b) - stats.document_customers.sum(|n| ln_arrivals(b, n))
        });
        draw_discount(discount, stats.document_power, rng, |a| openings(a, f64::from(*strength)));

        let topics = self.topics();
        let levels = self.levels.iter_mut().zip(totals.seats.chunks(topics)).zip(&stats.level_powers);
        for ((Level { discount, strengths }, seats), &power) in levels {
            // An empty restaurant has the probability of one with a single customer: 1.
            let openings = |a, b, seats: &Seats| ln_openings(a, b, seats.tables.max(1) as f64);
            for (strength, seats) in strengths.iter_mut().zip(seats) {
                draw_strength(strength, rng, |b| {
                    openings(f64::from(*discount), b, seats) - ln_arrivals(b, seats.customers.max(1) as f64)
                });
            }
            draw_discount(discount, power, rng, |a| {
                strengths.iter().zip(seats).map(|(&b, seats)| openings(a, b.into(), seats)).sum()
            });
        }

        if let Some(smoothing) = &mut self.root {
            let mut tables = Histogram::default();
            totals.root.iter().for_each(|&count| tables.add(count as u64, 1));
            draw_smoothing(smoothing, &tables, topics, rng);
        }
        if let Some(smoothing) = &mut self.background {
            draw_smoothing(smoothing, &stats.word_tables, words, rng);
        }
    }
}

fn draw_discount(discount: &mut f32, power: u64, rng: &mut CounterRng, ln_openings: impl Fn(f64) -> f64) {
    let ln_density = |a: f64| power as f64 * log(1.0 - a) + ln_openings(a);
    *discount = slice_sampler::draw(f64::from(*discount), 0.05, DISCOUNTS, rng, ln_density) as f32;
}

/// Draws the logarithm, since strengths differ by orders of magnitude.
fn draw_strength(strength: &mut f32, rng: &mut CounterRng, ln_likelihood: impl Fn(f64) -> f64) {
    let ln_density = |ln_b: f64| ln_likelihood(exp(ln_b)) - exp(ln_b) / MEAN_STRENGTH + ln_b;
    let start = log(f64::from(*strength));
    *strength = exp(slice_sampler::draw(start, 1.0, LN_STRENGTHS, rng, ln_density)) as f32;
}

/// Draws the concentration of a symmetric Dirichlet over `outcomes`, which were seen as often as `counts` says.
fn draw_smoothing(smoothing: &mut f32, counts: &Histogram, outcomes: usize, rng: &mut CounterRng) {
    let total = counts.sum(|count| count);
    draw_strength(smoothing, rng, |each| {
        let all = each * outcomes as f64;
        counts.sum(|count| lgamma(count + each) - lgamma(each)) - lgamma(total + all) + lgamma(all)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::unit;
    use crate::models::topics::seating::{Dish, Seating};

    /// The table sizes of a restaurant whose every table has a dish of its own.
    fn seat(customers: u32, process: PitmanYor, rng: &mut CounterRng) -> Vec<u32> {
        let mut sizes = Vec::new();
        for seated in 0..customers {
            let mut target = unit(rng.draw()) * (seated as f32 + process.strength);
            let joined = sizes.iter_mut().find(|size| {
                target -= **size as f32 - process.discount;
                target < 0.0
            });
            match joined {
                Some(size) => *size += 1,
                None => sizes.push(1),
            }
        }
        sizes
    }

    #[test]
    fn resampling_finds_the_processes_that_seated_the_customers() {
        let in_documents = PitmanYor { discount: 0.3, strength: 2.0 };
        let in_topics = PitmanYor { discount: 0.6, strength: 30.0 };
        let mut rng = CounterRng::new(1);
        let mut stats = SufficientStats::default();
        let documents: Vec<_> = (0..1500).map(|_| seat(40, in_documents, &mut rng)).collect();
        let topics: Vec<_> = (0..20).map(|_| seat(2000, in_topics, &mut rng)).collect();
        stats.document_customers.add(40, 1500);
        documents.iter().for_each(|sizes| stats.document_tables.add(sizes.len() as u64, 1));
        let seats =
            topics.iter().map(|sizes| Seats { customers: 2000, tables: sizes.len() as i64 }).collect();
        let totals = TopicTotals { seats, root: vec![0; 20] };

        let levels = vec![Level { discount: 0.3, strengths: vec![100.0; 20] }];
        let mut priors = Priors { documents: in_topics, levels, root: None, background: None };
        for _ in 0..150 {
            let mut power = |restaurants: &[Vec<u32>], discount| {
                let seating = Seating::new(discount);
                let dish = |customers| Dish { topic: 0, customers, tables: 1 };
                restaurants.iter().flatten().map(|&size| seating.draw_power(dish(size), &mut rng)).sum()
            };
            stats.document_power = power(&documents, priors.documents.discount);
            stats.level_powers = vec![power(&topics, priors.levels[0].discount)];
            priors.resample(&stats, &totals, 1, &mut rng);
        }
        let Level { discount, strengths } = &priors.levels[0];
        let level = PitmanYor { discount: *discount, strength: strengths.iter().sum::<f32>() / 20.0 };
        for (found, planted) in [(priors.documents, in_documents), (level, in_topics)] {
            assert!((found.discount - planted.discount).abs() < 0.04, "{found:?}");
            // Given so few customers, the exact posterior of the topics' mean strength is about 35 ± 3.
            assert!((found.strength / planted.strength - 1.0).abs() < 0.5, "{found:?}");
        }
    }
}
