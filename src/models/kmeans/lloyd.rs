//! An iteration over all ranks: label the points, add up the clusters in one all-reduce, move the centres.

use std::cmp::Reverse;
use std::time::Instant;

use itertools::Itertools;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::frame::Frame;
use super::points::Points;
use super::search::{Effort, Search};
use super::sums::{self, Sums};
use crate::cluster::Cluster;
use crate::math::simd;
use crate::worker::StepStats;

pub struct Lloyd<'a> {
    cluster: &'a Cluster,
    pool: &'a ThreadPool,
    points: &'a Points,
    frame: &'a Frame,
    search: Search<'a>,
    sums: Sums<'a>,
    centres: Vec<f32>,
    /// The sums of all ranks.
    table: Vec<i64>,
    scratch: Vec<i64>,
}

/// An iteration, over all ranks.
pub struct Step {
    pub effort: Effort,
    pub inertia: f64,
    pub sizes: Vec<u64>,
    pub reseeded: u64,
    /// What this rank spent on it.
    pub stats: StepStats,
}

impl<'a> Lloyd<'a> {
    pub fn new(
        cluster: &'a Cluster,
        pool: &'a ThreadPool,
        points: &'a Points,
        frame: &'a Frame,
        centres: Vec<f32>,
    ) -> Self {
        let clusters = centres.len() / points.dim;
        let search = Search::new(points, clusters, simd::level());
        let sums = Sums::new(points, frame, clusters, pool.current_num_threads());
        Self { cluster, pool, points, frame, search, sums, centres, table: Vec::new(), scratch: Vec::new() }
    }

    /// The centres that the last step began with. A step from them restores the labels too.
    pub fn centres_before(&self) -> &[f32] {
        self.search.centres()
    }

    /// The centres in the file's coordinates, and this rank's labels.
    pub fn finish(self) -> (Vec<f32>, Vec<u32>) {
        (self.frame.leave(&self.centres), self.search.into_labels())
    }

    pub fn step(&mut self) -> Step {
        let start = Instant::now();
        let own = self.pool.install(|| self.search.assign(&self.centres, |moves| self.sums.apply(moves)));

        let mut stats = StepStats::default();
        let mut counts = [own.changed as i64, own.distances as i64];
        self.all_reduce(&mut counts, &mut stats);
        let mut reseeded = 0;
        while let moved @ 1.. = self.reseed() {
            reseeded += moved;
            self.all_reduce(&mut [], &mut stats);
        }
        let inertia = sums::recentre(&self.table, self.frame, &mut self.centres);
        stats.times.compute_s = start.elapsed().as_secs_f64() - stats.times.wait_s - stats.times.transfer_s;
        Step {
            effort: Effort { changed: counts[0] as u64, distances: counts[1] as u64 },
            inertia,
            sizes: sums::sizes(&self.table, self.points.dim),
            reseeded,
            stats,
        }
    }

    /// Sums the table over the ranks, and `counts` in the same message.
    fn all_reduce(&mut self, counts: &mut [i64], stats: &mut StepStats) {
        self.sums.total(&mut self.table);
        let length = self.table.len();
        self.table.extend(&*counts);
        let start = Instant::now();
        let all_arrived = start + self.cluster.barrier();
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
        let (search, grain) = (&self.search, self.frame.grain());
        let candidate = |row: usize| {
            let (label, squared) = (search.labels()[row], search.distance_of(row));
            (sizes[label as usize] > 1 && squared > grain)
                .then(|| (Reverse(squared.to_bits()), self.points.first + row, label))
        };
        let own = self.pool.install(|| {
            let parts = rayon::iter::split(0..self.points.rows(), |rows| {
                let middle = rows.start.midpoint(rows.end);
                if rows.len() > 1 { (rows.start..middle, Some(middle..rows.end)) } else { (rows, None) }
            });
            parts.flat_map_iter(|rows| rows.filter_map(candidate).k_smallest(empty.len())).collect::<Vec<_>>()
        });
        let all = self.cluster.all_gather_json(&own.into_iter().k_smallest(empty.len()).collect_vec());

        let mut moved = 0;
        for (_, row, from) in all.into_iter().flatten().k_smallest(empty.len()) {
            if sizes[from as usize] > 1 {
                sizes[from as usize] -= 1;
                if let Some(row) = self.points.local(row) {
                    self.sums.apply(&[self.search.relabel(row, empty[moved] as u32)]);
                }
                moved += 1;
            }
        }
        moved as u64
    }
}
