//! Keeps every point with its nearest centre while the centres move.
//!
//! As in Yinyang k-means, a point has an upper bound on the distance to its own centre and a lower bound for each
//! group of the others. Bounds only spare work: a label is always the centre at the least `kernel::distance`, the
//! lowest on a tie, so nothing here shows in the result.

use fearless_simd::{Level, dispatch};
use itertools::Itertools;
use rayon::prelude::*;

use super::block::{Block, Move, Pass, Scratch, UNLABELLED};
use super::bounds::BoundQuantizer;
use super::kernel::{self, BOUNDS_PER_STEP};
use super::panels::Panels;
use super::points::Points;
use crate::math::padded::CacheLine;
use crate::math::random::{CounterRng, below};

/// Lower bounds take a quarter of the points' memory at most, or this much if that is more.
const SMALL_BOUNDS_BYTES: usize = 8 << 20;

fn most_groups(rows: usize, dim: usize) -> usize {
    (dim / 2).max(SMALL_BOUNDS_BYTES / size_of::<u16>() / rows.max(1)).max(1)
}

/// The most that a point's label and bounds take. A group has at least two panels.
pub fn bytes_per_point(rows: usize, dim: usize, clusters: usize) -> usize {
    let groups = most_groups(rows, dim).min(clusters.div_ceil(2 * CacheLine::LEN));
    size_of::<u32>() + (1 + groups) * size_of::<u16>()
}

pub struct Search<'a> {
    /// It holds the centres of the last pass.
    pub pass: Pass<'a>,
    level: Level,
    block_rows: usize,
    pub labels: Vec<u32>,
    upper: Vec<u16>,
    /// The order is by block, then by group, then by point.
    lower: Vec<u16>,
    /// Whether so many points moved in the last pass that better groups are worth more than the bounds.
    regroup: bool,
}

/// What a pass did.
#[derive(Clone, Copy, Default)]
pub struct PassStats {
    pub changed: u64,
    /// Pairs of a point and a centre that the bounds did not rule out.
    pub distances: u64,
}

impl<'a> Search<'a> {
    pub fn new(points: &'a Points, clusters: usize, level: Level) -> Self {
        let (rows, dim) = (points.rows(), points.dim);
        let panels = Panels::new(clusters, dim, most_groups(rows, dim));
        // A block's rows stay in the second-level cache while the groups pass over them.
        let block_rows = (100_000 / dim).clamp(128, 1024).next_multiple_of(BOUNDS_PER_STEP);
        let upper = vec![u16::MAX; rows.next_multiple_of(block_rows)];
        let lower = vec![0; upper.len() * panels.groups()];
        let quantizer = BoundQuantizer::new(typical_distance(points, level), dim);
        let pass = Pass { points, panels, quantizer, centres: vec![], drifts: vec![], group_drifts: vec![] };
        Self { pass, level, block_rows, labels: vec![UNLABELLED; rows], upper, lower, regroup: true }
    }

    /// Takes new centres, and works out how far they have moved.
    fn move_centres(&mut self, centres: &[f32]) {
        let Pass { points, centres: previous, panels, quantizer, drifts, group_drifts } = &mut self.pass;
        let pairs = previous.chunks(points.dim).zip(centres.chunks(points.dim));
        let drift = |squared| if squared > 0.0 { quantizer.upper_one(squared) } else { 0 };
        *drifts = pairs.map(|(old, new)| drift(distance(self.level, old, new))).chain([0]).collect();
        centres.clone_into(previous);
        if self.regroup {
            panels.arrange(centres);
            *group_drifts = vec![u16::MAX; panels.groups()];
        } else {
            let greatest =
                |clusters: &[u32]| clusters.iter().fold(0, |most, &c| drifts[c as usize].max(most));
            *group_drifts =
                (0..panels.groups()).map(|group| greatest(panels.group(group).clusters)).collect();
        }
        panels.fill(centres);
    }

    /// Labels the points by `centres`, and tells `moved` of the changes, a block at a time.
    pub fn assign(&mut self, centres: &[f32], moved: impl Fn(&[Move]) + Sync) -> PassStats {
        self.move_centres(centres);
        let Self { ref pass, level, block_rows, .. } = *self;
        let blocks = (
            self.labels.par_chunks_mut(block_rows),
            self.upper.par_chunks_mut(block_rows),
            self.lower.par_chunks_mut(block_rows * self.pass.panels.groups()),
        );
        let counts = blocks.into_par_iter().enumerate().map_init(
            || Scratch::new(block_rows, pass),
            |scratch, (index, (labels, upper, lower))| {
                let mut block = Block { pass, first: index * block_rows, labels, upper, lower };
                let distances = dispatch!(level, simd => block.assign(simd, scratch));
                moved(&scratch.moves);
                crate::io::heartbeat();
                (scratch.moves.len() as u64, distances)
            },
        );
        let (changed, distances) = counts.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        self.regroup = changed as usize > self.labels.len() / 4;
        PassStats { changed, distances }
    }

    /// The squared distance from a point to its centre.
    pub fn distance_of(&self, row: usize) -> f32 {
        distance(self.level, self.pass.points.row(row), self.pass.centre(self.labels[row]))
    }

    /// Puts a point in a cluster whose centre is not its nearest.
    pub fn relabel(&mut self, row: usize, to: u32) -> Move {
        let from = std::mem::replace(&mut self.labels[row], to);
        let (block, place) = (row / self.block_rows, row % self.block_rows);
        let group = block * self.pass.panels.groups() + self.pass.panels.group_of(from);
        self.lower[group * self.block_rows + place] = 0;
        self.upper[row] = u16::MAX;
        Move { row, from, to }
    }
}

pub fn distance(level: Level, a: &[f32], b: &[f32]) -> f32 {
    dispatch!(level, simd => kernel::distance(simd, a, b))
}

/// A typical distance between two points. It is a quantile, so that a few outliers do not coarsen everyone's bounds.
fn typical_distance(points: &Points, level: Level) -> f32 {
    let mut rng = CounterRng::new(0);
    let mut any = || points.row(below(rng.draw(), points.rows() as u64) as usize);
    let pairs = (0..points.rows().min(256)).map(|_| distance(level, any(), any()));
    let apart = pairs.filter(|&squared| squared > 0.0).sorted_by(f32::total_cmp).collect_vec();
    apart.get(apart.len() * 3 / 4).map_or(1.0, |squared| squared.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Cluster;
    use crate::math::random::unit;
    use crate::math::simd;
    use crate::vectors::Shape;

    #[test]
    fn bounds_never_change_a_label() {
        type Draw = fn(u64) -> f32;
        let smooth: Draw = unit;
        let tied: Draw = |bits| below(bits, 3) as f32;
        let far_apart: Draw = |bits| unit(bits) + if bits % 64 == 0 { 1e5 } else { 0.0 };
        let offset: Draw = |bits| unit(bits) + 1e3;
        let shapes = [
            (1, 1),
            (1, 40),
            (2, 700),
            (2, 200),
            (9, 4),
            (15, 60),
            (16, 17),
            (20, 100),
            (37, 130),
            (130, 70),
        ];
        let draws = [smooth, tied, far_apart, offset];
        // The levels take turns, so that each meets every shape and every kind of points.
        let levels = simd::levels().into_iter().cycle();
        for ((name, level), ((dim, clusters), draw)) in levels.zip(itertools::iproduct!(shapes, draws)) {
            let mut rng = CounterRng::new(dim as u64);
            let mut points = Points::zeros(&Cluster::single_process(), Shape { rows: 1100, dim }).unwrap();
            points.values.fill_with(|| draw(rng.draw()));
            let mut centres = points.values[..clusters * dim].to_vec();
            let mut search = Search::new(&points, clusters, level);
            for step in [0.0, 0.02, 0.001, 0.0, 0.01, 0.5, 0.001] {
                centres.iter_mut().for_each(|value| *value += step * (unit(rng.draw()) - 0.5));
                let before = search.labels.clone();
                let changed = search.assign(&centres, |_| {}).changed;
                let nearest = |point| {
                    let distances = centres.chunks(dim).map(|centre| distance(level, point, centre));
                    distances.position_min_by(f32::total_cmp).unwrap() as u32
                };
                let expected = points.values.chunks(dim).map(nearest).collect_vec();
                assert!(search.labels == expected, "{name}: {dim} x {clusters} after a step of {step}");
                assert_eq!(changed as usize, before.iter().zip(&expected).filter(|(a, b)| a != b).count());
                search.relabel(5, below(rng.draw(), clusters as u64) as u32);
            }
        }
    }

    #[test]
    fn the_deciding_distance_is_the_sum_of_squares() {
        for ((name, level), dim) in simd::levels().into_iter().cartesian_product(1..70) {
            let point = |seed| (0..dim).map(|i| below(CounterRng::new(seed).at(i), 100) as f32).collect_vec();
            let [a, b] = [1, 2].map(point);
            let exact: f32 = a.iter().zip(&b).map(|(a, b)| (a - b).powi(2)).sum();
            assert_eq!(distance(level, &a, &b), exact, "{name}: {dim}");
        }
    }
}
