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
use crate::cluster::{Cluster, MAX_MESSAGE_BYTES, Traffic};
use crate::math::simd;
use crate::record::{Requests, Times};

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
    pub requests: Requests,
    pub traffic: Traffic,
    pub times: Times,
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

    /// `requests` is asked after the pass, and rank 0's answer counts.
    pub fn step(&mut self, requests: impl FnOnce() -> Requests) -> Step {
        let (cluster, start) = (self.cluster, Instant::now());
        let own = self.pool.install(|| self.search.assign(&self.centres, |moves| self.sums.apply(moves)));

        // The counts and each rank's time travel with the sums.
        let requests = if cluster.is_root() { bytemuck::cast(requests()) } else { 0 };
        let mut extras = vec![own.changed as i64, own.distances as i64, requests];
        extras.resize(3 + cluster.size(), 0);
        extras[3 + cluster.rank()] = start.elapsed().as_nanos() as i64;
        let mut traffic = Traffic::default();
        let collective_s = self.all_reduce(&mut extras, &mut traffic);
        let passes_s = extras[3..].iter().map(|&nanoseconds| nanoseconds as f64 / 1e9).collect_vec();
        let slowest_s = passes_s.iter().copied().fold(0.0, f64::max);
        let wait_s = slowest_s - passes_s.iter().sum::<f64>() / passes_s.len() as f64;
        let mut transfer_s = (collective_s - (slowest_s - passes_s[cluster.rank()])).max(0.0);

        let mut reseeded = 0;
        while let moved @ 1.. = self.reseed() {
            reseeded += moved;
            transfer_s += self.all_reduce(&mut [], &mut traffic);
        }
        let inertia = sums::recentre(&self.table, self.frame, &mut self.centres);
        let compute_s = (start.elapsed().as_secs_f64() - wait_s - transfer_s).max(0.0);
        Step {
            effort: Effort { changed: extras[0] as u64, distances: extras[1] as u64 },
            inertia,
            sizes: sums::sizes(&self.table, self.points.dim),
            reseeded,
            requests: bytemuck::cast(extras[2]),
            traffic,
            times: Times { compute_s, wait_s, transfer_s },
        }
    }

    /// Sums the table and `extras` over the ranks, and gives the seconds spent on the network.
    fn all_reduce(&mut self, extras: &mut [i64], traffic: &mut Traffic) -> f64 {
        self.sums.total(&mut self.table);
        let length = self.table.len();
        self.table.extend(&*extras);
        let start = Instant::now();
        self.cluster.tree_sum(0, &mut self.table, &mut self.scratch);
        // Each edge of the tree carries the table up and down.
        let (trips, bytes) = (2 * (self.cluster.size() as u64 - 1), size_of_val(&self.table[..]) as u64);
        *traffic +=
            Traffic { messages: trips * bytes.div_ceil(MAX_MESSAGE_BYTES as u64), bytes: trips * bytes };
        extras.iter_mut().set_from(self.table.drain(length..));
        start.elapsed().as_secs_f64()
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
        let all = self.cluster.all_describe(&own.into_iter().k_smallest(empty.len()).collect_vec());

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
