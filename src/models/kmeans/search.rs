//! Keeps every point with its nearest centre while the centres move.
//!
//! As in Yinyang k-means, a point has an upper bound on the distance to its own centre and a lower bound for each
//! group of the others. Bounds only spare work: a label is always the centre at the least `kernel::distance`, the
//! lowest on a tie, so nothing here shows in the result.

use fearless_simd::{Level, dispatch};
use itertools::Itertools;
use rayon::prelude::*;

use super::block::{Block, Move, Pass, Scratch};
use super::kernel::{self, BOUNDS_PER_STEP};
use super::panels::Panels;
use super::points::Points;
use super::ruler::Ruler;
use crate::math::random::{CounterRng, below};

/// The label of a point that has none yet.
pub const UNLABELLED: u32 = u32::MAX;

/// Lower bounds take a quarter of the points' memory at most, or this much if that is more.
const SMALL_BOUNDS_BYTES: usize = 8 << 20;

pub struct Search<'a> {
    points: &'a Points,
    level: Level,
    ruler: Ruler,
    /// Those of the last pass.
    centres: Vec<f32>,
    panels: Panels,
    block_rows: usize,
    labels: Vec<u32>,
    upper: Vec<u16>,
    /// By block, then by group, then by point.
    lower: Vec<u16>,
    /// So many points moved in the last pass that the bounds are worth less than better groups.
    unsettled: bool,
}

/// What a pass did.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub changed: u64,
    /// Pairs of a point and a centre that the bounds did not rule out.
    pub distances: u64,
}

impl<'a> Search<'a> {
    pub fn new(points: &'a Points, clusters: usize, level: Level) -> Self {
        let (rows, dim) = (points.rows(), points.dim);
        let most_groups = (dim / 2).max(SMALL_BOUNDS_BYTES / size_of::<u16>() / rows.max(1)).max(1);
        let panels = Panels::new(clusters, dim, most_groups);
        // A block's rows stay in the second-level cache while the groups pass over them.
        let block_rows = (100_000 / dim).clamp(128, 1024).next_multiple_of(BOUNDS_PER_STEP);
        let padded = rows.next_multiple_of(block_rows);
        Self {
            points,
            level,
            ruler: Ruler::new(typical_distance(points, level), dim),
            centres: Vec::new(),
            block_rows,
            labels: vec![UNLABELLED; rows],
            upper: vec![u16::MAX; padded],
            lower: vec![0; padded * panels.groups()],
            panels,
            unsettled: true,
        }
    }

    pub fn centres(&self) -> &[f32] {
        &self.centres
    }

    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    pub fn into_labels(self) -> Vec<u32> {
        self.labels
    }

    /// Labels the points by `centres`, and tells `moved` of the changes, a block at a time.
    pub fn assign(&mut self, centres: &[f32], moved: impl Fn(&[Move]) + Sync) -> Effort {
        let (level, dim, block_rows) = (self.level, self.points.dim, self.block_rows);
        let steps = self.centres.chunks(dim).zip(centres.chunks(dim));
        let drifts =
            steps.map(|(old, new)| self.ruler.drift(distance(level, old, new))).chain([0]).collect_vec();
        centres.clone_into(&mut self.centres);
        if self.unsettled {
            self.panels.arrange(centres);
        }
        self.panels.fill(centres);
        let group_drift = |group| match self.unsettled {
            true => u16::MAX,
            false => {
                self.panels.group(group).clusters.iter().fold(0, |most, &c| drifts[c as usize].max(most))
            }
        };
        let group_drifts = (0..self.panels.groups()).map(group_drift).collect_vec();
        let pass = Pass {
            points: self.points,
            centres,
            panels: &self.panels,
            ruler: self.ruler,
            drifts,
            group_drifts,
        };

        let blocks = (
            self.labels.par_chunks_mut(block_rows),
            self.upper.par_chunks_mut(block_rows),
            self.lower.par_chunks_mut(block_rows * self.panels.groups()),
        );
        let efforts = blocks.into_par_iter().enumerate().map_init(
            || Scratch::new(block_rows, &pass),
            |scratch, (index, (labels, upper, lower))| {
                let mut block = Block { pass: &pass, first: index * block_rows, labels, upper, lower };
                let distances = dispatch!(level, simd => block.assign(simd, scratch));
                moved(&scratch.moves);
                crate::io::heartbeat();
                (scratch.moves.len() as u64, distances)
            },
        );
        let (changed, distances) = efforts.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        self.unsettled = changed as usize > self.labels.len() / 4;
        Effort { changed, distances }
    }

    /// The squared distance from a point to its centre.
    pub fn distance_of(&self, row: usize) -> f32 {
        let dim = self.points.dim;
        distance(self.level, self.points.row(row), &self.centres[self.labels[row] as usize * dim..][..dim])
    }

    /// Puts a point in a cluster whose centre is not its nearest.
    pub fn relabel(&mut self, row: usize, to: u32) -> Move {
        let from = std::mem::replace(&mut self.labels[row], to);
        let (block, place) = (row / self.block_rows, row % self.block_rows);
        self.lower[(block * self.panels.groups() + self.panels.group_of(from)) * self.block_rows + place] = 0;
        self.upper[row] = u16::MAX;
        Move { row, from, to }
    }
}

pub fn distance(level: Level, a: &[f32], b: &[f32]) -> f32 {
    dispatch!(level, simd => kernel::distance(simd, a, b))
}

/// Between two points. A quantile, so that a few outliers do not coarsen everyone's bounds.
fn typical_distance(points: &Points, level: Level) -> f32 {
    let mut stream = CounterRng::new(0);
    let mut any = || points.row(below(stream.draw(), points.rows() as u64) as usize);
    let pairs = (0..points.rows().min(256)).map(|_| distance(level, any(), any()));
    let apart = pairs.filter(|&squared| squared > 0.0).sorted_by(f32::total_cmp).collect_vec();
    apart.get(apart.len() * 3 / 4).map_or(1.0, |squared| squared.sqrt())
}
