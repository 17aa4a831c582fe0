//! k-means++ in a few passes over the points, in place of one for each centre.
//!
//! A round draws many candidates in proportion to their squared distance from the centres so far. Each is then
//! kept with the probability that its distance has shrunk to, given those kept before it. That is rejection
//! sampling, so the centres have exactly the distribution of k-means++.

use itertools::Itertools;
use rayon::prelude::*;

use super::points::Points;
use super::search::{Search, distance};
use crate::cluster::Cluster;
use crate::math::random::{CounterRng, below, unit};
use crate::math::simd;

/// Checking a round's candidates takes the square of their number.
const MOST_CANDIDATES: usize = 1024;

pub fn plus_plus(cluster: &Cluster, points: &Points, clusters: usize, seed: u64) -> Vec<f32> {
    let dim = points.dim;
    let level = simd::level();
    let mut rng = CounterRng::new(seed);
    let first = below(rng.draw(), points.total as u64) as usize;
    let mut newest = points.fetch(cluster, [points.local(first)].into_iter());
    let mut centres = newest.clone();
    let mut nearest = vec![f32::INFINITY; points.rows()];
    while centres.len() < clusters * dim {
        let mut search = Search::new(points, newest.len() / dim, level);
        search.assign(&newest, |_| {});
        nearest.par_iter_mut().enumerate().for_each(|(row, old)| *old = old.min(search.distance_of(row)));
        let count = (4 * centres.len() / dim).clamp(32, MOST_CANDIDATES);
        let Some(drawn) = draw(cluster, points.total, &nearest, count, &mut rng) else { break };
        let mut weights = drawn.iter().map(|row| row.map_or(0.0, |row| nearest[row])).collect_vec();
        cluster.tree_all_reduce(0, &mut weights, &mut Vec::new());

        newest.clear();
        for (candidate, weight) in points.fetch(cluster, drawn.into_iter()).chunks(dim).zip(weights) {
            let threshold = unit(rng.draw()) * weight;
            if newest.chunks(dim).all(|kept| distance(level, candidate, kept) > threshold) {
                newest.extend(candidate);
            }
        }
        centres.extend(&newest);
    }
    // With too few distinct points, centres repeat.
    centres.iter().copied().cycle().take(clusters * dim).collect()
}

/// Draws `count` rows in proportion to `nearest`, unless that is zero everywhere. A rank sees only its own.
fn draw(
    cluster: &Cluster,
    total: usize,
    nearest: &[f32],
    count: usize,
    rng: &mut CounterRng,
) -> Option<Vec<Option<usize>>> {
    let own_farthest = nearest.iter().copied().fold(0.0, f32::max);
    let farthest = cluster.all_gather(own_farthest).into_iter().fold(0.0, f32::max);
    if farthest == 0.0 {
        return None;
    }
    // Integer weights add up alike however the rows are divided.
    let scale = (i64::MAX as usize / 2 / total) as f64 / f64::from(farthest);
    let weight = |squared: f32| (f64::from(squared) * scale) as i64 as u64;
    let sums = cluster.all_gather(nearest.iter().copied().map(weight).sum::<u64>());
    let all = sums.iter().sum();
    let mut passed: u64 = sums[..cluster.rank()].iter().sum();
    let own = passed..passed + sums[cluster.rank()];

    let targets = (0..count).map(|turn| (below(rng.draw(), all), turn));
    let mut drawn = vec![None; count];
    let mut next = 0;
    for (target, turn) in targets.filter(|(target, _)| own.contains(target)).sorted() {
        while passed <= target {
            passed += weight(nearest[next]);
            next += 1;
        }
        drawn[turn] = Some(next - 1);
    }
    Some(drawn)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectors::Shape;

    #[test]
    fn the_start_has_the_distribution_of_k_means_plus_plus() {
        const DRAWS: u64 = 4000;
        let places = [0.0, 1.0, 4.0, 6.0f32];
        let cluster = Cluster::single_process();
        let mut points = Points::zeros(&cluster, Shape { rows: 4, dim: 1 }).unwrap();
        points.values.copy_from_slice(&places);
        let key = |centres: &[f32]| centres.iter().map(|&centre| centre as u8).collect_vec();
        let counts = (0..DRAWS).map(|seed| key(&plus_plus(&cluster, &points, 3, seed))).counts();
        for order in places.into_iter().permutations(3) {
            let chance = |turn: usize| {
                let weight = |place: f32| {
                    order[..turn].iter().map(|centre| (place - centre).powi(2)).fold(f32::MAX, f32::min)
                };
                weight(order[turn]) / places.map(weight).iter().sum::<f32>()
            };
            let expected = DRAWS as f32 / 4.0 * chance(1) * chance(2);
            let seen = counts.get(&key(&order)).map_or(0.0, |&count| count as f32);
            assert!((seen - expected).abs() < 4.0 * expected.sqrt(), "{order:?}: {seen}, not {expected}");
        }
    }
}
