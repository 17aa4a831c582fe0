//! k-means++ in a few passes over the points, in place of one for each centre.
//!
//! A round draws many candidates in proportion to their squared distance from the centres so far. Each is then
//! kept with the probability that its distance has shrunk to, given those kept before it. That is rejection
//! sampling, so the centres have exactly the distribution of k-means++.

use itertools::Itertools;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::points::Points;
use super::search::{Search, distance};
use crate::cluster::Cluster;
use crate::math::random::{CounterRng, below, unit};
use crate::math::simd;

/// Checking a round's candidates takes the square of their number.
const MOST_CANDIDATES: usize = 1024;

pub fn plus_plus(
    cluster: &Cluster,
    pool: &ThreadPool,
    points: &Points,
    clusters: usize,
    seed: u64,
) -> Vec<f32> {
    let (dim, level, mut stream) = (points.dim, simd::level(), CounterRng::new(seed));
    let first = below(stream.draw(), points.total as u64) as usize;
    let mut newest = points.fetch(cluster, [points.local(first)].into_iter());
    let mut centres = newest.clone();
    let mut nearest = vec![f32::INFINITY; points.rows()];
    while centres.len() < clusters * dim {
        pool.install(|| {
            let mut search = Search::new(points, newest.len() / dim, level);
            search.assign(&newest, |_| {});
            nearest
                .par_iter_mut()
                .enumerate()
                .for_each(|(row, least)| *least = least.min(search.distance_of(row)));
        });
        let count = (4 * centres.len() / dim).clamp(32, MOST_CANDIDATES);
        let Some(drawn) = draw(cluster, points.total, &nearest, count, &mut stream) else { break };
        let mut weights = drawn.iter().map(|row| row.map_or(0.0, |row| nearest[row])).collect_vec();
        cluster.tree_all_reduce(0, &mut weights, &mut Vec::new());

        newest.clear();
        for (candidate, weight) in points.fetch(cluster, drawn.into_iter()).chunks(dim).zip(weights) {
            let bar = unit(stream.draw()) * weight;
            if newest.chunks(dim).all(|kept| distance(level, candidate, kept) > bar) {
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
    stream: &mut CounterRng,
) -> Option<Vec<Option<usize>>> {
    let farthest =
        cluster.all_gather(nearest.iter().copied().fold(0.0, f32::max)).into_iter().fold(0.0, f32::max);
    if farthest == 0.0 {
        return None;
    }
    // Whole weights add up alike however the rows are divided.
    let scale = (i64::MAX as usize / 2 / total) as f64 / f64::from(farthest);
    let weight = |squared: f32| (f64::from(squared) * scale) as i64 as u64;
    let shares = cluster.all_gather(nearest.iter().copied().map(weight).sum::<u64>());
    let (all, mut passed) = (shares.iter().sum(), shares[..cluster.rank()].iter().sum::<u64>());
    let own = passed..passed + shares[cluster.rank()];

    let marks =
        (0..count).map(|turn| (below(stream.draw(), all), turn)).filter(|(mark, _)| own.contains(mark));
    let (mut drawn, mut next) = (vec![None; count], 0);
    for (mark, turn) in marks.sorted() {
        while passed <= mark {
            passed += weight(nearest[next]);
            next += 1;
        }
        drawn[turn] = Some(next - 1);
    }
    Some(drawn)
}
