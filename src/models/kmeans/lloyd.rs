//! An iteration over all ranks: label the points, add up the clusters in one all-reduce, move the centres.

use std::cmp::Reverse;
use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;

use super::fixed_point::FixedPoint;
use super::points::{Points, partition};
use super::search::{PassStats, Search};
use super::sums::{self, ClusterSums};
use crate::cluster::Cluster;
use crate::math::simd;
use crate::worker::StepStats;

pub struct Lloyd<'a> {
    cluster: &'a Cluster,
    points: &'a Points,
    fixed: &'a FixedPoint,
    pub search: Search<'a>,
    sums: ClusterSums<'a>,
    pub centres: Vec<f32>,
    /// The sums of all ranks.
    table: Vec<i64>,
    scratch: Vec<i64>,
}

/// The outcome of an iteration, over all ranks.
pub struct Iteration {
    pub pass: PassStats,
    pub inertia: f64,
    pub sizes: Vec<u64>,
    pub reseeded: u64,
    /// What this rank spent on it.
    pub stats: StepStats,
}

impl<'a> Lloyd<'a> {
    pub fn new(cluster: &'a Cluster, points: &'a Points, fixed: &'a FixedPoint, centres: Vec<f32>) -> Self {
        let clusters = centres.len() / points.dim;
        let search = Search::new(points, clusters, simd::level());
        let sums = ClusterSums::new(points, fixed, clusters);
        Self { cluster, points, fixed, search, sums, centres, table: Vec::new(), scratch: Vec::new() }
    }

    pub fn iterate(&mut self) -> Iteration {
        let start = Instant::now();
        let own = self.search.assign(&self.centres, |moves| self.sums.apply(moves));

        let mut stats = StepStats::default();
        let mut counts = [own.changed as i64, own.distances as i64];
        self.all_reduce(&mut counts, &mut stats);
        let pass = PassStats { changed: counts[0] as u64, distances: counts[1] as u64 };
        let mut reseeded = 0;
        while let moved @ 1.. = self.reseed() {
            reseeded += moved;
            self.all_reduce(&mut [], &mut stats);
        }
        let inertia = sums::recentre(&self.table, self.fixed, &mut self.centres);
        stats.times.compute_s = start.elapsed().as_secs_f64() - stats.times.wait_s - stats.times.transfer_s;
        Iteration { pass, inertia, sizes: sums::sizes(&self.table, self.points.dim), reseeded, stats }
    }

    /// Sums the table over the ranks, and `counts` in the same message.
    fn all_reduce(&mut self, counts: &mut [i64], stats: &mut StepStats) {
        self.sums.total(&mut self.table);
        let length = self.table.len();
        self.table.extend(&*counts);
        let start = Instant::now();
        self.cluster.barrier();
        let all_arrived = Instant::now();
        stats.traffic += self.cluster.tree_all_reduce(0, &mut self.table, &mut self.scratch);
        stats.add_stall(start, all_arrived);
        counts.iter_mut().set_from(self.table.drain(length..));
    }

    /// Moves the points farthest from their centres into the empty clusters, and tells how many.
    fn reseed(&mut self) -> u64 {
        let mut sizes = sums::sizes(&self.table, self.points.dim);
        let empty = sizes.iter().positions(|&size| size == 0).collect_vec();
        if empty.is_empty() {
            return 0;
        }
        let resolution = self.fixed.resolution();
        let outlier = |row: usize| {
            let label = self.search.labels[row];
            let squared = self.search.distance_of(row);
            let can_move = sizes[label as usize] > 1 && squared > resolution;
            can_move.then(|| (Reverse(squared.to_bits()), self.points.first + row, label))
        };
        let parts = 4 * rayon::current_num_threads();
        let part = |index| partition(self.points.rows(), parts, index).filter_map(outlier);
        let own: Vec<_> =
            (0..parts).into_par_iter().flat_map_iter(|i| part(i).k_smallest(empty.len())).collect();
        let all = self.cluster.all_gather_json(&own.into_iter().k_smallest(empty.len()).collect_vec());

        let mut moved = 0;
        for (_, row, from) in all.into_iter().flatten().k_smallest(empty.len()) {
            if sizes[from as usize] > 1 {
                sizes[from as usize] -= 1;
                if let Some(row) = self.points.local(row) {
                    let change = self.search.relabel(row, empty[moved] as u32);
                    self.sums.apply(&[change]);
                }
                moved += 1;
            }
        }
        moved as u64
    }
}
