//! Labels one block of points.
//!
//! The bounds are first loosened by how far the centres have moved. A point is a candidate for a change of label if
//! a lower bound no longer exceeds its upper bound. Candidates get their bounds tightened, and those that are still
//! candidates are assigned by exact distances.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use itertools::izip;

use super::bounds::BoundQuantizer;
use super::kernel::{self, BOUNDS_PER_STEP, TILE, Tile};
use super::panels::Panels;
use super::points::Points;
use crate::math::padded::{self, CacheLine, prefetch};

/// The label of a point that has none yet.
pub const UNLABELLED: u32 = u32::MAX;

/// How far ahead rows are fetched, to outlast a trip to main memory.
const VALUES_AHEAD: usize = 1024;

/// A point's change of cluster.
#[derive(Clone, Copy)]
pub struct Move {
    pub row: usize,
    pub from: u32,
    pub to: u32,
}

/// What all blocks read during one pass over the points.
pub struct Pass<'a> {
    pub points: &'a Points,
    pub centres: Vec<f32>,
    pub panels: Panels,
    pub quantizer: BoundQuantizer,
    /// How far each centre has moved since the last pass, and then 0 for a point without one.
    pub drifts: Vec<u16>,
    /// The greatest drift in each group.
    pub group_drifts: Vec<u16>,
}

impl Pass<'_> {
    fn is_batched(&self) -> bool {
        self.points.dim < CacheLine::LEN && self.panels.groups() == 1
    }

    #[inline(always)]
    pub fn centre(&self, cluster: u32) -> &[f32] {
        &self.centres[cluster as usize * self.points.dim..][..self.points.dim]
    }
}

pub struct Scratch {
    pub moves: Vec<Move>,
    /// The places of the candidates within the block.
    list: Vec<u16>,
    /// Each point's least lower bound, and the group that has it.
    least: Vec<u16>,
    likeliest: Vec<u32>,
    candidates: Vec<Candidate>,
    /// Rows of the next block that were fetched while this one was screened.
    fetched: usize,
    origin: Vec<f32>,
    distances: Vec<CacheLine>,
    /// The candidates for `assign_batched`, sixteen to a cache line, with a line for each coordinate.
    columns: Vec<CacheLine>,
}

/// What a pass has worked out for a candidate.
#[derive(Clone, Copy, Default)]
struct Candidate {
    own_distance: f32,
    bias: f32,
    slot: u32,
}

impl Scratch {
    pub fn new(rows: usize, pass: &Pass) -> Self {
        Self {
            moves: Vec::new(),
            list: vec![0; rows + BOUNDS_PER_STEP],
            least: vec![0; rows],
            likeliest: vec![0; rows],
            candidates: vec![Candidate::default(); rows],
            columns: CacheLine::zeros(if pass.is_batched() { rows * pass.points.dim } else { 0 }),
            fetched: 0,
            origin: vec![0.0; pass.points.dim],
            distances: vec![CacheLine::default(); pass.panels.panels_per_group],
        }
    }
}

pub struct Block<'a> {
    pub pass: &'a Pass<'a>,
    pub first: usize,
    pub labels: &'a mut [u32],
    /// It is padded to the full size of a block, as is each group's part of `lower`.
    pub upper: &'a mut [u16],
    pub lower: &'a mut [u16],
}

impl Block<'_> {
    /// Leaves the changes in `scratch.moves`, and gives the number of distances screened.
    #[inline(always)]
    pub fn assign<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) -> u64 {
        scratch.moves.clear();
        scratch.fetched = 0;
        self.loosen(&mut scratch.least);
        if self.pass.is_batched() {
            return self.assign_batched(simd, scratch);
        }
        if self.tighten_upper(simd, scratch) == 0 {
            return 0;
        }
        let mut distances = 0;
        for group in 0..self.pass.panels.groups() {
            distances += self.tighten_lower(simd, group, scratch);
        }

        scratch.least.fill(u16::MAX);
        for (group, lower) in self.lower.chunks_exact(self.upper.len()).enumerate() {
            for (least, likeliest, &lower) in izip!(&mut scratch.least, &mut scratch.likeliest, lower) {
                *likeliest = if lower <= *least { group as u32 } else { *likeliest };
                *least = lower.min(*least);
            }
        }
        let count =
            kernel::candidates(simd, &scratch.least, self.upper, self.labels.len(), &mut scratch.list);
        for index in 0..count {
            self.assign_exact(simd, scratch.list[index].into(), scratch);
        }
        distances as u64
    }

    #[inline(always)]
    fn loosen(&mut self, least: &mut [u16]) {
        let drifts = &self.pass.drifts[..];
        for (drift, &label) in least.iter_mut().zip(&*self.labels) {
            *drift = drifts[(label as usize).min(drifts.len() - 1)];
        }
        self.upper.iter_mut().zip(&*least).for_each(|(upper, &drift)| *upper = upper.saturating_add(drift));
        least.fill(u16::MAX);
        for (lower, &drift) in self.lower.chunks_exact_mut(least.len()).zip(&self.pass.group_drifts) {
            for (lower, least) in lower.iter_mut().zip(&mut *least) {
                *lower = lower.saturating_sub(drift);
                *least = (*least).min(*lower);
            }
        }
    }

    /// Gives the number of candidates.
    #[inline(always)]
    fn tighten_upper<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) -> usize {
        let pass = self.pass;
        let count =
            kernel::candidates(simd, &scratch.least, self.upper, self.labels.len(), &mut scratch.list);
        let list = &scratch.list[..count];
        let ahead = VALUES_AHEAD.div_ceil(pass.points.dim);
        let bias_factor = (pass.quantizer.slack - 1.0) / 2.0;
        for (first, places) in (0..).step_by(CacheLine::LEN).zip(list.chunks(CacheLine::LEN)) {
            let mut own = CacheLine::default();
            for ((index, &place), own_distance) in (first..).zip(places).zip(&mut own.0) {
                if let Some(&soon) = list.get(index + ahead) {
                    let row = pass.points.row(self.first + usize::from(soon));
                    row.iter().step_by(CacheLine::LEN).for_each(|value| prefetch(value));
                }
                let place = usize::from(place);
                let point = pass.points.row(self.first + place);
                let label = self.labels[place];
                *own_distance = match label {
                    UNLABELLED => f32::INFINITY,
                    _ => kernel::distance(simd, point, pass.centre(label)),
                };
                let bias = kernel::distance(simd, point, &scratch.origin) * bias_factor;
                scratch.candidates[place] =
                    Candidate { own_distance: *own_distance, bias, slot: pass.panels.slot(label) };
            }
            for (&place, bound) in places.iter().zip(pass.quantizer.upper(own.get(simd))) {
                let upper = &mut self.upper[usize::from(place)];
                *upper = bound.min(*upper);
            }
        }
        count
    }

    /// Gives the number of distances screened.
    #[inline(always)]
    fn tighten_lower<S: Simd>(&mut self, simd: S, group: usize, scratch: &mut Scratch) -> usize {
        let Pass { points, ref panels, quantizer, .. } = *self.pass;
        let lower = &mut self.lower[group * self.upper.len()..][..self.upper.len()];
        let count = kernel::candidates(simd, lower, self.upper, self.labels.len(), &mut scratch.list);
        let Some(&last) = scratch.list[..count].last() else { return 0 };
        scratch.list[count..][..TILE].fill(last);
        let group = panels.group(group);
        for places in scratch.list[..count.next_multiple_of(TILE)].as_chunks::<TILE>().0 {
            let next_block = self.first + self.upper.len();
            let ahead = points.values.as_ptr().wrapping_add((next_block + scratch.fetched) * points.dim);
            scratch.fetched = (scratch.fetched + TILE).min(self.upper.len());
            let mut tile = Tile { rows: [&[]; TILE], biases: [0.0; TILE], slots: [0; TILE], ahead };
            for (i, &place) in places.iter().enumerate() {
                let place = usize::from(place);
                tile.rows[i] = points.row(self.first + place);
                tile.biases[i] = scratch.candidates[place].bias;
                tile.slots[i] = scratch.candidates[place].slot;
            }
            let squared = kernel::screen(simd, &tile, &group, points.dim).max(0.0);
            for (&place, bound) in places.iter().zip(quantizer.lower(squared)) {
                lower[usize::from(place)] = bound;
            }
        }
        count * group.clusters.len()
    }

    /// With few coordinates and centres, trying them all for sixteen points at once costs less than the bounds would
    /// to tighten. Gives the number of distances.
    #[inline(always)]
    fn assign_batched<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) -> u64 {
        let Pass { points, ref centres, quantizer, .. } = *self.pass;
        let count = kernel::candidates(simd, self.lower, self.upper, self.labels.len(), &mut scratch.list);
        let rows = &points.values[self.first * points.dim..];
        let columns = &mut scratch.columns[..count.div_ceil(CacheLine::LEN) * points.dim];
        let list = &scratch.list[..count];
        for (places, columns) in list.chunks(CacheLine::LEN).zip(columns.chunks_exact_mut(points.dim)) {
            for (coordinate, column) in columns.iter_mut().enumerate() {
                for (value, &place) in column.0.iter_mut().zip(places) {
                    *value = rows[usize::from(place) * points.dim + coordinate];
                }
            }
        }
        for (places, columns) in list.chunks(CacheLine::LEN).zip(columns.chunks_exact(points.dim)) {
            let (nearest, least, second) = kernel::two_nearest(simd, columns, centres);
            let labelled = izip!(places, nearest, quantizer.upper(least), quantizer.lower(second));
            for (&place, to, upper, lower) in labelled {
                let place = usize::from(place);
                (self.upper[place], self.lower[place]) = (upper, lower);
                let from = std::mem::replace(&mut self.labels[place], to);
                if from != to {
                    scratch.moves.push(Move { row: self.first + place, from, to });
                }
            }
        }
        (count * centres.len() / points.dim) as u64
    }

    /// Finds the point's nearest centre among the groups that may hold it.
    #[inline(always)]
    fn assign_exact<S: Simd>(&mut self, simd: S, place: usize, scratch: &mut Scratch) {
        let pass = self.pass;
        let stride = self.upper.len();
        let point = pass.points.row(self.first + place);
        let from = self.labels[place];
        let mut best = (scratch.candidates[place].own_distance, from);
        let likeliest = scratch.likeliest[place] as usize;
        let groups = pass.group_drifts.len();
        let mut upper = self.upper[place];
        for turn in likeliest..likeliest + groups {
            let index = if turn < groups { turn } else { turn - groups };
            if self.lower[index * stride + place] > upper {
                continue;
            }
            let group = pass.panels.group(index);
            let before = best;
            let distances = &mut scratch.distances[..group.biases.len()];
            let least = kernel::scan(simd, point, &group, distances).min(best.0);
            let within = least * (1.0 + pass.quantizer.slack) + f32::MIN_POSITIVE;
            for (panel, line) in distances.iter().enumerate() {
                let mut rivals = line.get(simd).simd_le(within).to_bitmask();
                while rivals != 0 {
                    let cluster = group.clusters[panel * CacheLine::LEN + rivals.trailing_zeros() as usize];
                    let rival = (kernel::distance(simd, point, pass.centre(cluster)), cluster);
                    best = if rival < best { rival } else { best };
                    rivals &= rivals - 1;
                }
            }

            if best.1 != before.1 && before.1 != UNLABELLED {
                let lower = &mut self.lower[pass.panels.group_of(before.1) * stride + place];
                *lower = pass.quantizer.lower_one(before.0).min(*lower);
            }
            let own = (pass.panels.slot(best.1) as usize).wrapping_sub(group.first_slot);
            if let Some(own) = padded::floats_mut(distances).get_mut(own) {
                *own = f32::INFINITY;
            }
            let mut others = f32x16::splat(simd, f32::INFINITY);
            for line in &*distances {
                others = others.min(line.get(simd));
            }
            self.lower[index * stride + place] = pass.quantizer.lower_one(others.reduce_min());
            upper = pass.quantizer.upper_one(best.0);
        }
        self.labels[place] = best.1;
        self.upper[place] = upper;
        if best.1 != from {
            scratch.moves.push(Move { row: self.first + place, from, to: best.1 });
        }
    }
}
