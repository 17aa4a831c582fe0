//! The tree-structured Parzen estimator of Bergstra and others (2011), with one joint kernel over all keys.
//!
//! The best trials make one mixture of kernels and the others a second. Candidates are drawn from the first, and
//! ranked by how much likelier they are under it than under the second.

use std::f64::consts::TAU;

use itertools::Itertools;

use super::observation::{Observation, Outcome, Point};
use crate::math::random::{CounterRng, unit};
use crate::spec::Domain;

const GOOD_FRACTION: f64 = 0.2;
const MOST_GOOD: usize = 25;
/// Only the latest of the other trials count, so that a draw takes no longer as the search grows.
const MOST_BAD: usize = 400;
const CANDIDATES: usize = 32;
/// The kernels' width after ten trials. It falls with the square root of their number.
const WIDTH_AT_TEN: f64 = 0.12;
const LEAST_WIDTH: f64 = 0.02;
/// A kernel moves a choice with a chance of this many times its width.
const CHOICE_CHANGE_OVER_WIDTH: f64 = 3.0;
/// Each mixture also has a uniform part, with the weight of this many trials.
const GOOD_PRIOR: f64 = 0.3;
const BAD_PRIOR: f64 = 3.0;
/// A pruned trial may only have been slow to start, so it counts less against its neighbourhood.
const PRUNED_WEIGHT: f64 = 0.3;

/// Gives the candidates, the most promising first. `snap` takes positions to the trial that they stand for.
///
/// `pending` trials have no result yet. They count as bad, which keeps trials that run together apart.
pub fn candidates(
    domains: &[&Domain],
    history: &[&Observation],
    pending: &[&Point],
    snap: impl Fn(&[f64]) -> Point,
    random: &mut CounterRng,
) -> Vec<Vec<f64>> {
    let width = (WIDTH_AT_TEN * (10.0 / history.len() as f64).sqrt()).max(LEAST_WIDTH);
    let kernels = domains.iter().map(|domain| Kernel::new(domain, width)).collect_vec();
    let (good, bad) = split(history, pending);
    let candidate = |_| {
        let positions = good.draw(&kernels, random);
        let point = snap(&positions);
        (good.density(&kernels, &point) / bad.density(&kernels, &point), positions)
    };
    let ranked = (0..CANDIDATES).map(candidate).sorted_by(|a, b| b.0.total_cmp(&a.0));
    ranked.map(|(_, positions)| positions).collect()
}

fn split<'a>(history: &[&'a Observation], pending: &[&'a Point]) -> (Mixture<'a>, Mixture<'a>) {
    let has_score = |index: &usize| matches!(history[*index].outcome, Outcome::Finished(_) | Outcome::Pruned);
    let count = ((GOOD_FRACTION * history.len() as f64).ceil() as usize).clamp(2, MOST_GOOD);
    let best = (0..history.len())
        .filter(has_score)
        .k_smallest_by(count, |&a, &b| history[a].best_first(history[b]).then(a.cmp(&b)));
    let best = best.collect_vec();

    // The weights fall with the square of the rank, and their mean is 1.
    let weights = (1..=best.len()).rev().map(|rank| (rank * rank) as f64);
    let mean = weights.clone().sum::<f64>() / best.len() as f64;
    let good = best.iter().zip(weights).map(|(&index, weight)| (&history[index].point, weight / mean));

    let others = (0..history.len()).rev().filter(|index| !best.contains(index)).map(|index| history[index]);
    let weight = |trial: &Observation| if trial.outcome == Outcome::Pruned { PRUNED_WEIGHT } else { 1.0 };
    let others = others.map(|trial| (&trial.point, weight(trial))).take(MOST_BAD);
    let bad = pending.iter().rev().take(MOST_BAD).map(|&point| (point, 1.0)).chain(others);
    (Mixture { parts: good.collect(), prior: GOOD_PRIOR }, Mixture { parts: bad.collect(), prior: BAD_PRIOR })
}

struct Mixture<'a> {
    /// Each kernel's centre and weight.
    parts: Vec<(&'a Point, f64)>,
    prior: f64,
}

impl Mixture<'_> {
    fn total_weight(&self) -> f64 {
        self.parts.iter().map(|(_, weight)| weight).sum::<f64>() + self.prior
    }

    /// A key that does not apply to the centre is uniform there, and one that does not apply to `point` is left out.
    fn density(&self, kernels: &[Kernel], point: &Point) -> f64 {
        let part = |(centre, weight): &(&Point, f64)| {
            let shared = kernels.iter().zip(centre.iter().zip(point));
            let logs =
                shared.filter_map(|(kernel, (centre, at))| Some(kernel.log_density((*centre)?, (*at)?)));
            weight * libm::exp(logs.sum())
        };
        (self.parts.iter().map(part).sum::<f64>() + self.prior) / self.total_weight()
    }

    fn draw(&self, kernels: &[Kernel], random: &mut CounterRng) -> Vec<f64> {
        let mut rest = uniform(random) * self.total_weight();
        let chosen = self.parts.iter().find(|(_, weight)| {
            rest -= weight;
            rest < 0.0
        });
        let position = |(index, kernel): (usize, &Kernel)| match chosen.and_then(|(centre, _)| centre[index])
        {
            Some(centre) => kernel.draw(centre, random),
            None => uniform(random),
        };
        kernels.iter().enumerate().map(position).collect()
    }
}

/// One key's factor of the joint kernel.
enum Kernel {
    Gaussian {
        width: f64,
        log_peak: f64,
    },
    /// With the chance `change` it takes any choice, and otherwise keeps its own.
    Choice {
        count: f64,
        change: f64,
        log_same: f64,
        log_other: f64,
    },
}

impl Kernel {
    fn new(domain: &Domain, width: f64) -> Self {
        let count = domain.count().map_or(f64::INFINITY, |count| count as f64);
        if let Domain::Choice(_) = domain {
            let change = (CHOICE_CHANGE_OVER_WIDTH * width).min(0.9);
            let log_same = libm::log((1.0 - change) * count + change);
            return Self::Choice { count, change, log_same, log_other: libm::log(change) };
        }
        // It must reach the next whole number.
        let width = width.max(0.5 / count);
        Self::Gaussian { width, log_peak: -libm::log(width * TAU.sqrt()) }
    }

    /// A Gaussian's cut at the ends of the range is ignored. It would raise both mixtures about alike.
    fn log_density(&self, centre: f64, position: f64) -> f64 {
        match *self {
            Self::Gaussian { width, log_peak } => {
                let distance = (position - centre) / width;
                log_peak - 0.5 * distance * distance
            }
            Self::Choice { count, log_same, .. } if (position - centre).abs() * count < 0.5 => log_same,
            Self::Choice { log_other, .. } => log_other,
        }
    }

    fn draw(&self, centre: f64, random: &mut CounterRng) -> f64 {
        match *self {
            Self::Gaussian { width, .. } => loop {
                let position = centre + width * normal(random);
                if (0.0..=1.0).contains(&position) {
                    return position;
                }
            },
            Self::Choice { change, .. } if uniform(random) < change => uniform(random),
            Self::Choice { .. } => centre,
        }
    }
}

pub fn uniform(random: &mut CounterRng) -> f64 {
    unit(random.draw()).into()
}

/// By the method of Box and Muller.
fn normal(random: &mut CounterRng) -> f64 {
    (-2.0 * libm::log(1.0 - uniform(random))).sqrt() * libm::cos(TAU * uniform(random))
}
